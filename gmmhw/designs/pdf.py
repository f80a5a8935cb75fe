"""The paper's PDF evaluation unit as a design."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.config.em import formats
from gmmhw.config.targets import Target
from gmmhw.designs.base import Design, Outcome, require_equal
from gmmhw.devices.simulated import Conditions
from gmmhw.flow.words import pack
from gmmhw.gateware.arith.fifo import queue_behind
from gmmhw.gateware.em.layouts import Difference
from gmmhw.gateware.em.pdf import Pdf
from gmmhw.golden.em.paper import pdf


@dataclass(frozen=True)
class PdfConfig:
    """Eq. 33 fixes everything."""


class PdfStream(wiring.Component):
    """`Pdf` between two streams: one value a cycle, with back-pressure."""

    def __init__(self) -> None:
        u, phi = stream.Signature(Difference), stream.Signature(formats.PDF_BITS)
        super().__init__({"u": In(u), "phi": Out(phi)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.unit = unit = Pdf()
        m.d.comb += unit.u.eq(self.u.payload)
        queue_behind(m, self.u, unit.phi, unit.latency, self.phi)
        return m


def configure(target: Target | None) -> PdfConfig:
    return PdfConfig()


def testbench(config: PdfConfig, conditions: Conditions) -> Outcome:
    """Every input there is, unless `brief`."""
    half = 1 << formats.DIFFERENCE_BITS - 1
    u = np.random.default_rng(conditions.seed).permutation(np.arange(-half, half))
    if conditions.brief:
        u = np.append(u[:1000] >> np.arange(1000) % 8, [-half, half - 1])
    with conditions.simulator(PdfStream()) as sim:
        phi = sim.run(
            {"u": pack([(u, formats.DIFFERENCE_BITS)])},
            {"phi": len(u)},
            max_cycles=conditions.cycle_limit(len(u)),
            gaps=conditions.gaps,
            stalls=conditions.stalls,
        )["phi"]
    require_equal("phi", phi[:, 0], pdf(u))
    return Outcome(len(u), "inputs", sim.cycles)


DESIGN = Design("The Gaussian PDF unit of Eq. 33.", configure, lambda _: PdfStream(), testbench)
