"""Takes a sparse array's beats, a block ahead of its lanes."""

from amaranth import Module, Mux, Signal, unsigned
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.pipeline import delay, register
from gmmhw.blocks.queues.small import tally
from gmmhw.blocks.states import OneHot
from gmmhw.em.config.engine import SparseConfig
from gmmhw.em.gateware.array import settings_layout


class SparseIntake(wiring.Component):
    """Gives each chunk the next slot of the lanes' buffers, in two cycles more than its beats.

    settings: the model's size, and whether a block starts with a chunk of offsets and masks.
    rows: beats. A block is begun only while `open`, and only once the one before is `taken`.
    beat, slot: the beat of the cycle before, and its chunk's slot.
    capture, side_capture: a bit for that beat's row, if it has values or an offset and a mask.
    begun: a pulse when a block has begun, and its masks are in.
    filled, freed: pulses for each slot that it has filled, and that the lanes have done with.
    """

    def __init__(self, config: SparseConfig) -> None:
        self._config, width = config, 32 * config.beat_values
        super().__init__(
            dict.fromkeys(("open", "taken", "freed"), In(1))
            | dict.fromkeys(("begun", "filled"), Out(1))
            | dict.fromkeys(("capture", "side_capture"), Out(config.rows))
            | {
                "settings": In(settings_layout(config)),
                "rows": In(stream.Signature(unsigned(width))),
                "beat": Out(width),
                "slot": Out(range(config.buffered_chunks)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, settings, slots = self._config, self.settings, self._config.buffered_chunks
        turn = Signal(config.rows, init=1)
        accept = self.rows.valid & self.rows.ready
        with m.If(accept):
            m.d.sync += turn.eq(turn.rotate_left(1))
        waiting, is_side, begun, filled = Signal(), Signal(), Signal(), Signal()
        chunk = Signal.like(settings.last_chunk)
        last_chunk = register(m, chunk == settings.last_chunk, "last_chunk")
        free = tally(m, self.freed, filled, slots, slots)
        with m.If(self.taken):
            m.d.sync += waiting.eq(0)

        with OneHot(m) as fsm:
            with fsm.state("BLOCK"), m.If(self.open & ~waiting):
                m.d.sync += [waiting.eq(1), is_side.eq(settings.side)]
                m.d.comb += begun.eq(~settings.side)
                fsm.goto("ROOM")
            with fsm.state("ROOM"), m.If(~free[-1]):
                fsm.goto("BEATS")
            with fsm.state("BEATS"), m.If(self.rows.valid & turn[-1]):
                fsm.goto("NEXT")
            with fsm.state("NEXT"):
                m.d.comb += [begun.eq(is_side), filled.eq(~is_side)]
                m.d.sync += is_side.eq(0)
                fsm.goto("ROOM")
                with m.If(~is_side):
                    m.d.sync += [
                        self.slot.eq(self.slot + 1),
                        chunk.eq(Mux(last_chunk, 0, chunk + 1)),
                    ]
                with m.If(~is_side & last_chunk):
                    fsm.goto("BLOCK")
        m.d.comb += [
            self.rows.ready.eq(fsm.ongoing("BEATS")),
            self.beat.eq(register(m, self.rows.payload, "beat")),
            self.capture.eq(register(m, Mux(accept & ~is_side, turn, 0), "capture")),
            self.side_capture.eq(register(m, Mux(accept & is_side, turn, 0), "side_capture")),
            self.begun.eq(delay(m, begun, 1, "begun", reset=True)),
            self.filled.eq(delay(m, filled, 1, "filled", reset=True)),
        ]
        return m
