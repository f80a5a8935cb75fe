"""Plays the rows of a block from the Gaussian memory down the chain, once for each pass."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.dot.gateware import dot_latency
from gmmhw.blocks.pipeline import delay, register, replica
from gmmhw.blocks.queues.small import tally
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.config.records import DIAGONAL_HEADER, FULL_CONSTANT, ROW_HEADER
from gmmhw.posterior.gateware.chain import (
    ROW_PERIOD,
    SLOT_LEAD,
    chunk_bits,
    rows_signature,
    token_layout,
)
from gmmhw.posterior.gateware.layouts import view
from gmmhw.posterior.gateware.loader import RING_LATENCY, ring_signature
from gmmhw.posterior.gateware.scorer import Scorer
from gmmhw.posterior.gateware.settings import settings_layout
from gmmhw.posterior.gateware.unit import Unit


def pass_layout(config: PosteriorConfig) -> data.StructLayout:
    """`rows` of the oldest block against the frames in `buffer`.

    `release` marks the block's last pass, and `final` the frames' last tile.
    """
    rows = range(max(config.tile, config.dims) + 1)
    return data.StructLayout(
        {"rows": rows, "token": token_layout(config), "buffer": 1, "release": 1, "final": 1}
    )


class Sequencer(wiring.Component):
    """Sends a pass's opening row of zeros and then its rows, a chunk of `lanes` a cycle.

    A diagonal Gaussian's row has every chunk; a factor's row stops at its diagonal. With 6
    dimensions on 2 lanes, each cycle issues a chunk of this row (z is the row of zeros):

        selecting   zzz.000.111.222.     a row takes at least ROW_PERIOD cycles
        rescoring   z012233444555......  then the total is finished

    passes
        Stream in: see `pass_layout`. A pass starts once its block is in the ring.
    ring
        The Gaussian memory: see `ring_signature`.
    rows
        To the chain, `latency` cycles after a chunk is issued.
    start, rescoring, settings
        A pulse before each phase, which phase it is, and the run's settings.
    congested
        No chunk is issued on the cycle after this is high.
    finished
        A pulse once a pass has left the first unit's pipeline, and so freed its frame buffer.
    working, starved, held
        How each cycle is spent: on a chunk, waiting for DRAM, or waiting for a heap.
    """

    latency = RING_LATENCY + 1

    def __init__(self, config: PosteriorConfig) -> None:
        self._config = config
        super().__init__(
            {
                "passes": In(stream.Signature(pass_layout(config))),
                "ring": Out(ring_signature(config)),
                "rows": Out(rows_signature(config)),
                "settings": In(settings_layout(config)),
                **{name: In(1) for name in ("start", "rescoring", "congested")},
                **{name: Out(1) for name in ("finished", "working", "starved", "held")},
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, ring, given = self._config, self.ring, self.passes.payload
        rescoring = replica(m, self.rescoring)
        running, go = Signal(), Signal()
        opening, odd = Signal(reset_less=True), Signal(reset_less=True)
        current = Signal.like(given, reset_less=True)
        chunk, row_start = Signal(chunk_bits(config)), Signal.like(ring.address)
        # Counters start short, so that a sign marks a row's last chunk and a pass's last row.
        chunks_left, span = (Signal(signed(len(chunk) + 1), name=n) for n in ("left", "span"))
        rows_left = Signal(signed(len(given.rows) + 1))
        growth = Signal(config.lanes)  # one-hot: a factor's rows gain a chunk every `lanes` rows
        first_span = register(m, Mux(rescoring, -1, self.settings.chunks - 2), "first_span")
        short = [
            ~rescoring & (self.settings.chunks < ROW_PERIOD - i) for i in range(ROW_PERIOD - 1)
        ]
        row_rest, rest = register(m, Cat(short), "row_rest"), Signal(Scorer.pass_gap - 1)

        last, closing = chunks_left[-1], rows_left[-1]
        ending = go & last & closing
        released = delay(m, ending & current.release, 1, "released", reset=True)
        blocks = tally(m, ring.loaded, released, config.ring_depth)
        starting = self.passes.valid & self.passes.ready
        pausing = go & last & (closing | row_rest[0])
        m.d.sync += go.eq((running | starting) & ~pausing & ~rest[0] & ~self.congested)
        moves = Signal(reset_less=True)  # selection's opening row has no address of its own
        m.d.sync += rest.eq(rest >> 1)
        m.d.comb += self.passes.ready.eq(~running & ~released & ~blocks[-1])

        with m.If(~running):
            m.d.sync += [
                running.eq(starting),
                current.eq(given),
                rows_left.eq(given.rows - 1),
                opening.eq(1),
                moves.eq(rescoring),
                odd.eq(1),
                growth.eq(1),
                chunks_left.eq(first_span),
                span.eq(first_span),
                chunk.eq(0),
                ring.address.eq(ring.oldest),
                row_start.eq(ring.oldest),
            ]
        with m.If(go):
            m.d.sync += [chunk.eq(chunk + 1), chunks_left.eq(chunks_left - 1)]
            m.d.sync += ring.address.eq(ring.address + moves)
            with m.If(last):
                m.d.sync += [chunk.eq(0), chunks_left.eq(span), rows_left.eq(rows_left - 1)]
                m.d.sync += [opening.eq(0), odd.eq(~odd), growth.eq(growth.rotate_left(1))]
                m.d.sync += moves.eq(1)
                m.d.sync += [span.eq(span + (growth[-1] & rescoring)), rest.eq(row_rest[1:])]
                # Two rows of a factor share their addresses.
                with m.If(rescoring & ~odd):
                    m.d.sync += ring.address.eq(row_start)
                with m.Else():
                    m.d.sync += row_start.eq(ring.address + 1)
                with m.If(closing):
                    m.d.sync += running.eq(0)
                with m.If(closing & rescoring):
                    m.d.sync += rest.eq(-1)
        with m.If(released):
            m.d.sync += ring.oldest.eq(ring.address)
        with m.If(self.start):
            m.d.sync += ring.oldest.eq(0)

        to_sum = self.latency + dot_latency(config.dot)
        rows, high = self.rows, rescoring & odd
        marks = Cat(opening, closing & (rescoring | current.final), current.buffer)
        m.d.comb += [
            rows.slot.eq(delay(m, Cat(chunk, current.buffer), self.latency - SLOT_LEAD)),
            rows.valid.eq(delay(m, go, self.latency, "valid", reset=True)),
            rows.last.eq(delay(m, last, self.latency, "last")),
            Cat(rows.opening, rows.closing, rows.buffer).eq(delay(m, marks, to_sum, "marks")),
            self.finished.eq(delay(m, ending, to_sum + Unit.tail_latency, "finished", reset=True)),
        ]
        early = delay(m, Cat(opening, high, opening | rescoring), RING_LATENCY - 1)
        self._coefficients(m, early)
        self._header(m, replica(m, early), rescoring, current.token)
        m.d.sync += [
            self.working.eq(go),
            self.starved.eq(~running & self.passes.valid & blocks[-1]),
            self.held.eq(running & self.congested),
        ]
        return m

    def _coefficients(self, m: Module, early: Value) -> None:
        for lane, cell in enumerate(self.ring.cells):
            opening, high, no_square = replica(m, early)
            a, b = Mux(no_square, 0, cell[1]), Mux(opening, 0, Mux(high, cell[1], cell[0]))
            for name, value in ((f"a{lane}", a), (f"b{lane}", b)):
                port = getattr(self.rows, name)
                m.d.comb += port.eq(register(m, value[: len(port)], name))

    def _header(self, m: Module, flags: Value, rescoring: Value, token: data.View) -> None:
        """An opening row carries the token or the constant through the shifter unchanged."""
        header, (opening, high, _) = self.ring.header, flags
        row, diagonal = (
            view(ROW_HEADER, Mux(high, header[32:], header[:32])),
            view(DIAGONAL_HEADER, header),
        )
        constant = view(FULL_CONSTANT, header).constant.as_unsigned()
        carried = Mux(rescoring, constant, token.as_value())
        offset = Mux(rescoring, row.offset.shift_left(fmt.ROW_OFFSET_DROP), diagonal.offset)
        offset = Mux(opening, Cat(Const(0, fmt.MIN_SHIFT), carried), offset)[: fmt.OFFSET_BITS]
        shift = Mux(rescoring, row.shift, diagonal.shift)
        to_sum = 1 + dot_latency(self._config.dot)
        m.d.comb += [
            self.rows.offset.eq(delay(m, offset, to_sum + 1, "offset")),
            self.rows.shift.eq(delay(m, Mux(opening, 0, shift), to_sum + 2)),
        ]
