"""The control of a sparse array: which walk comes next, and its steps."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.pipeline import delay, register
from gmmhw.blocks.queues.small import tally
from gmmhw.blocks.ram import READ_LATENCY
from gmmhw.blocks.states import OneHot
from gmmhw.checks import bits_for_count
from gmmhw.em.config.engine import SPARSE_SHORTEST_CHUNK, SparseConfig
from gmmhw.em.gateware.array import settings_layout
from gmmhw.em.gateware.sequencer import step_layout
from gmmhw.em.gateware.sparse.lists import summary_layout

_FLAGS = ("summing", "fresh", "final")
_OFFER_CYCLES = 4  # the states from one chunk's start to the next's
_SCAN_GAP = 8  # cycles between the scans of two blocks' costs, at least


def walk_step_layout(config: SparseConfig) -> data.StructLayout:
    """A step of either walk, with its chunk's `slot`.

    It is `fresh` in the run's first block, and `final` in its last.
    """
    own = {"slot": range(config.buffered_chunks)} | dict.fromkeys(_FLAGS, 1)
    return data.StructLayout(step_layout(config).members | own)


def _chunk_layout(config: SparseConfig) -> data.StructLayout:
    """The steps for one chunk: one for each entry of the list with this `parity`."""
    counts = {"entries": range(config.components), "base": bits_for_count(config.steps)}
    flags = dict.fromkeys((*_FLAGS, "first_chunk", "last_chunk", "parity"), 1)
    return data.StructLayout(counts | {"slot": range(config.buffered_chunks)} | flags)


class Scheduler(wiring.Component):
    """Takes each block through a cost walk, and later through a statistics walk.

    The next block's cost walk fills the wait for this one's responsibilities:

        lanes   |costs A|costs B|sums A|costs C|sums B|

    start: a pulse before each run.
    last: the next block to be costed ends the run.
    cost_list, sum_list: a summary of each list, as it becomes ready.
    filled: a pulse for each chunk of rows that is in the buffers.
    chunks: stream out of `_chunk_layout`, at least `SPARSE_SHORTEST_CHUNK` cycles apart.
    """

    def __init__(self, config: SparseConfig) -> None:
        self._config = config
        summary = In(stream.Signature(summary_layout(config), always_ready=True))
        super().__init__(
            dict.fromkeys(("start", "last", "filled"), In(1))
            | {"settings": In(settings_layout(config)), "cost_list": summary, "sum_list": summary}
            | {"chunks": Out(stream.Signature(_chunk_layout(config)))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, settings = self._config, self.settings
        chunk = Signal(_chunk_layout(config), reset_less=True)
        number = Signal.like(settings.last_chunk, reset_less=True)
        components = register(m, settings.last_component + 1, "components")
        m.d.comb += self.chunks.payload.eq(chunk)
        m.d.sync += chunk.last_chunk.eq(number == settings.last_chunk)

        # Each of these has the cost walk's first, and then the statistics walk's.
        chosen, parities, fresh = Signal(2), Signal(2), Signal(2, reset_less=True)
        slots = Signal(data.ArrayLayout(len(chunk.slot), 2))
        m.d.sync += [parities.eq(parities ^ chosen), fresh.eq(Mux(self.start, -1, fresh & ~chosen))]
        to_cost, cost_entries = self._waiting(m, self.cost_list, chosen[0], parities[0])
        to_sum, sum_list = self._waiting(m, self.sum_list, chosen[1], parities[1])
        may_cost = register(m, ~tally(m, chosen[1], chosen[0], 2, 2)[-1], "may_cost")
        used = Signal()
        buffered = ~tally(m, self.filled, used, config.buffered_chunks)[-1]
        # A block's costs are scanned once they are whole, and the scan must end before the next's.
        scanning = Signal(signed(len(chunk.entries) + bits_for_count(_SCAN_GAP) + 2), init=-1)
        with m.If(~scanning[-1]):
            m.d.sync += scanning.eq(scanning - 1)

        with OneHot(m) as fsm:
            with fsm.state("CHOOSE"):
                m.d.sync += [chunk.summing.eq(to_sum), number.eq(0)]
                with m.If(to_sum | to_cost & may_cost & buffered):
                    fsm.goto("BEGIN")
            with fsm.state("BEGIN"):
                m.d.comb += chosen.eq(Cat(~chunk.summing, chunk.summing))
                m.d.sync += [
                    chunk.entries.eq(Mux(chunk.summing, sum_list.entries, cost_entries.entries)),
                    chunk.final.eq(Mux(chunk.summing, sum_list.final, self.last)),
                    chunk.parity.eq(parities.bit_select(chunk.summing, 1)),
                    chunk.fresh.eq(fresh.bit_select(chunk.summing, 1)),
                    chunk.slot.eq(slots[chunk.summing]),
                    chunk.first_chunk.eq(1),
                    chunk.base.eq(0),
                ]
                fsm.goto("WAIT")
            with (
                fsm.state("WAIT"),
                m.If(chunk.summing | buffered & (~chunk.last_chunk | scanning[-1])),
            ):
                fsm.goto("OFFER")
            with fsm.state("OFFER"), m.If(self.chunks.ready):
                fsm.goto("ADVANCE")
            with fsm.state("ADVANCE"):
                m.d.comb += used.eq(~chunk.summing)
                m.d.sync += [
                    chunk.base.eq(chunk.base + components),
                    chunk.slot.eq(chunk.slot + 1),
                    slots[chunk.summing].eq(chunk.slot + 1),
                    chunk.first_chunk.eq(0),
                    number.eq(number + 1),
                ]
                with m.If(chunk.last_chunk & ~chunk.summing):
                    m.d.sync += scanning.eq(chunk.entries.shift_left(1) + _SCAN_GAP)
                fsm.goto("WAIT", after=SPARSE_SHORTEST_CHUNK - _OFFER_CYCLES + 1)
                with m.If(chunk.last_chunk):
                    fsm.goto("CHOOSE", after=SPARSE_SHORTEST_CHUNK - _OFFER_CYCLES - 1)
        m.d.comb += self.chunks.valid.eq(fsm.ongoing("OFFER"))
        return m

    def _waiting(
        self, m: Module, summaries: stream.Interface, taken: Value, oldest: Value
    ) -> tuple[Value, data.View]:
        """Whether a list waits for its walk, and the summary of that of parity `oldest`."""
        held = Signal(data.ArrayLayout(summaries.payload.shape(), 2), reset_less=True)
        newest = Signal()
        with m.If(summaries.valid):
            m.d.sync += [held[newest].eq(summaries.payload), newest.eq(~newest)]
        return ~tally(m, summaries.valid, taken, 2)[-1], register(m, held[oldest], "summary")


class Stepper(wiring.Component):
    """Makes a step for each entry of a chunk's list, with no gap between chunks.

    chunks: stream in from the `Scheduler`.
    address, components: reads both lists, the cost walk's first. See `Shortlist`.
    step: `latency` cycles after its `address`.
    """

    latency = READ_LATENCY + 2

    def __init__(self, config: SparseConfig) -> None:
        self._config = config
        super().__init__(
            {
                "chunks": In(stream.Signature(_chunk_layout(config))),
                "address": Out(bits_for_count(config.components) + 1),
                "components": In(range(config.components)).array(2),
                "step": Out(walk_step_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        given, step = self.chunks.payload, self.step
        chunk, entry = (
            Signal.like(given, reset_less=True),
            Signal.like(given.entries, reset_less=True),
        )
        left = Signal(signed(len(entry) + 1), init=-1)  # negative on the last step, and when idle
        going, first, last = Signal(), register(m, left[-1], "first"), left[-1]
        m.d.comb += [self.chunks.ready.eq(last), self.address.eq(Cat(entry, chunk.parity))]
        m.d.sync += [entry.eq(entry + 1), left.eq(left - 1)]
        with m.If(last):
            m.d.sync += [chunk.eq(given), entry.eq(0), going.eq(self.chunks.valid)]
            m.d.sync += left.eq(Mux(self.chunks.valid, given.entries - 1, -1))

        listed = delay(m, chunk, READ_LATENCY, "listed")
        component = register(m, Mux(listed.summing, *self.components[::-1]), "component")
        late = delay(m, listed, self.latency - READ_LATENCY, "chunk")
        ends = {"valid": going, "closes": going, "ends_chunk": going & last}
        ends["ends_block"] = going & last & chunk.last_chunk
        for name, pulse in ends.items():
            m.d.comb += step[name].eq(delay(m, pulse, self.latency, name, reset=True))
        m.d.comb += [
            step.index.eq(register(m, register(m, listed.base) + component, "index")),
            step.component.eq(register(m, component)),
            step.first_component.eq(delay(m, first, self.latency, "first")),
            *(step[name].eq(late[name]) for name in (*_FLAGS, "slot", "first_chunk", "last_chunk")),
        ]
        return m
