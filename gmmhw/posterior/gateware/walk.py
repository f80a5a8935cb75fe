"""Visits the batch's features or list entries in order, over the chain's bus."""

from amaranth import Cat, Module, Mux, Signal, signed, unsigned
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.pipeline import delay, register
from gmmhw.blocks.states import OneHot
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.gateware.chain import LINK_LAG, Op, bus_signature
from gmmhw.posterior.gateware.settings import mode_flags, settings_layout


class Walk(wiring.Component):
    """Repeats an operation for every feature (FEATURE) or entry (LIST, READ, LINK) of the batch.

    Frame f is in unit f mod `units`. LINK visits a frame in every unit at once.

    begin, busy
        The operation, for one cycle; and whether a walk is under way, from the next cycle on.
    data, staged
        Streams in of the values that FEATURE and LIST store. The mode says which is used.
    scoring
        What `bus.value` carries while the walk has no use for it.
    allowed
        READ makes a step only while this is high.
    bus, last
        To the chain, `latency` cycles after each step. `last` marks a frame's last operation.
    frame
        The address of the frames being visited.
    settings
        The run's settings.

    It makes one step a cycle, and rests for two after each frame.
    """

    latency = 2

    def __init__(self, config: PosteriorConfig) -> None:
        self._config = config
        super().__init__(
            {
                "begin": In(Op),
                "busy": Out(1),
                "data": In(stream.Signature(unsigned(32))),
                "staged": In(stream.Signature(signed(fmt.OPERAND_BITS))),
                "scoring": In(config.heap.index_bits),
                "allowed": In(1),
                "bus": Out(bus_signature(config)),
                "last": Out(1),
                "frame": Out(range(config.unit_features)),
                "settings": In(settings_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, settings, bus = self._config, self.settings, self.bus
        op, unit = Signal(Op), Signal.like(bus.unit)
        address, entry = Signal.like(bus.address), Signal.like(bus.address, name="entry")
        frames_left = Signal(signed(len(settings.frames) + 1))
        left = Signal(signed(max(len(settings.dims), len(settings.best)) + 1))
        features, lists, wide = (register(m, op == o) for o in (Op.FEATURE, Op.LIST, Op.LINK))
        storing = register(m, (op == Op.FEATURE) | (op == Op.LIST), "storing")
        wraps = register(m, wide | (unit == config.units - 1), "wraps")
        few = register(m, frames_left <= config.units, "few")
        final = register(m, Mux(wide, frames_left <= config.units, frames_left == 1), "final")
        step, staged = Signal(), register(m, mode_flags(settings).staged, "staged")
        offered = self.data.ready & self.data.valid | self.staged.ready & self.staged.valid
        readies = Cat(self.data.ready, self.staged.ready)

        with OneHot(m) as fsm:
            with fsm.state("IDLE"):
                m.d.sync += [op.eq(self.begin), frames_left.eq(settings.frames)]
                m.d.sync += [unit.eq(0), entry.eq(0), self.frame.eq(0)]
                with m.If(self.begin != Op.NONE):
                    fsm.goto("LOAD", after=1)
            with fsm.state("LOAD"):
                m.d.sync += address.eq(Mux(features, self.frame, entry))
                m.d.sync += left.eq(Mux(features, settings.dims, settings.best) - 2)
                m.d.sync += readies.eq(Cat(storing & ~staged, storing & staged))
                fsm.goto("VISIT")
            with fsm.state("VISIT"):
                m.d.comb += step.eq(offered | ~storing & (wide | self.allowed))
                with m.If(step):
                    m.d.sync += [address.eq(address + 1), left.eq(left - 1)]
                with m.If(step & left[-1]):
                    m.d.sync += readies.eq(0)
                    fsm.goto("ADVANCE")
            with fsm.state("ADVANCE"):
                m.d.sync += frames_left.eq(frames_left - Mux(wide, config.units, 1))
                m.d.sync += unit.eq(Mux(wraps, 0, unit + 1))
                with m.If(wraps):
                    m.d.sync += [entry.eq(address), self.frame.eq(self.frame + config.dims)]
                fsm.goto("LOAD")
                with m.If(final):
                    fsm.goto("IDLE")
        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE"))

        # A list's gap is any word that names no Gaussian.
        given = Mux(staged, self.staged.payload.as_unsigned(), self.data.payload)
        bits = len(settings.components)
        word = register(m, Mux(storing, given, self.scoring), "word")
        known = (given[:bits] - settings.components)[-1]
        gap = register(m, given[bits:].any(), "huge") | ~register(m, known, "known")
        frame = delay(m, self.frame, self.latency - 1 + LINK_LAG, "late_frame")
        value = Mux(delay(m, wide, LINK_LAG), frame, word[: fmt.OPERAND_BITS])
        top = Mux(lists, gap, value[-1])
        reached = Mux(wide, Mux(few, frames_left[: len(unit)], config.units), unit)
        m.d.sync += [bus.value.eq(value), bus.value[-1].eq(top)]
        m.d.comb += [
            bus.op.eq(delay(m, Mux(step, op, Op.NONE), self.latency, "op", reset=True)),
            bus.unit.eq(delay(m, reached, self.latency, "unit")),
            bus.address.eq(delay(m, address, self.latency, "address")),
            self.last.eq(delay(m, left[-1], self.latency)),
        ]
        return m
