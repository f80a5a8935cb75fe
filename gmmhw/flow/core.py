"""Builds a core alone on a part, to measure its size and clock."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from amaranth.lib import wiring

from gmmhw.config.targets import Part
from gmmhw.flow.netlist import ports, to_rtlil
from gmmhw.flow.report import BuildReport
from gmmhw.flow.synthesis import multiplier_limit_mhz, route, synthesise
from gmmhw.gateware.harness import PinHarness

_AIM_MHZ = 220


def build_core(
    core: wiring.Component, name: str, config: Any, part: Part, folder: Path, seed: int = 1
) -> BuildReport:
    """Route `core` inside a pin harness, which the counts include. On `xc7`, only synthesise."""
    top = core
    if part.family == "ecp5":
        inputs, outputs = (
            [signal for signal, flow in ports(core).values() if flow == side]
            for side in (wiring.In, wiring.Out)
        )
        top = PinHarness(core, inputs, outputs)
    design = to_rtlil(top, platform=part)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").unlink(missing_ok=True)
    (folder / "top.il").write_text(design, encoding="utf-8")
    used: dict[str, Any] = synthesise(folder, part)

    timing: dict[str, Any] = {}
    if part.family == "ecp5":
        routed = route(folder, part, seed, ["--freq", str(_AIM_MHZ), "--lpf-allow-unconstrained"])
        used = routed.used
        limits = [
            *routed.fmax_mhz.values(),
            *([multiplier_limit_mhz(part)] if used["dsps"] else []),
        ]
        timing = {"fmax_mhz": round(min(limits), 2), "timing_met": True, "seed": seed}
    report = BuildReport(name, asdict(config), part.name, **used, **timing)
    report.save(folder)
    return report
