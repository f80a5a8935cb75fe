"""Turns the entries that come back along the chain into the engine's results."""

from amaranth import Cat, Module, Mux, Signal, Value, unsigned
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.heap.gateware import entry_layout
from gmmhw.blocks.pipeline import delay, register, replica
from gmmhw.blocks.queues.ports import margin_for
from gmmhw.blocks.queues.small import Queue, push, tally
from gmmhw.blocks.softmax.gateware import Softmax
from gmmhw.checks import bits_for_count
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.config.records import KEPT_RESULT, RESULT
from gmmhw.posterior.gateware.chain import ENTRY_LATENCY, round_trip
from gmmhw.posterior.gateware.layouts import layout_of
from gmmhw.posterior.gateware.settings import mode_flags, settings_layout
from gmmhw.posterior.gateware.walk import Walk

_SLACK = 8  # words of the entries' queue beyond its margin, so that reads need not pause
_RESULT_LATENCY = 2  # from taking an entry to pushing its result

Result, KeptResult = layout_of(RESULT), layout_of(KEPT_RESULT)


class Readout(wiring.Component):
    """Gives selection's entries as they are, and the second phase's through the softmax.

    asked, last
        High as a READ goes onto the chain, and if that is for the last entry of its list.
    entry, arrived
        What comes back along the chain, and the same entries as a stream that cannot stall.
    allowed
        Falls in time to stop the reads before the queue overflows.
    rescoring, settings
        Whether entries go through the softmax, and the run's settings.
    results
        Stream out of `Result` or `KeptResult`. It gets through an entry a cycle, or one every
        other cycle with the softmax.
    idle
        High once every entry that was asked for has been taken.
    """

    def __init__(self, config: PosteriorConfig) -> None:
        self._entry = entry_layout(config.heap)
        self._latency = round_trip(config) + ENTRY_LATENCY + 1  # and the unit's own register
        super().__init__(
            {
                **dict.fromkeys(("asked", "last", "rescoring"), In(1)),
                **dict.fromkeys(("allowed", "idle"), Out(1)),
                "entry": In(self._entry),
                "arrived": Out(stream.Signature(self._entry, always_ready=True)),
                "settings": In(settings_layout(config)),
                "results": Out(stream.Signature(unsigned(Result.size))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        rescoring = replica(m, self.rescoring)
        margin = margin_for(1 + Walk.latency + self._latency)  # from `room` through `allowed`
        layout = data.StructLayout({"entry": self._entry, "last": 1})
        m.submodules.entries = entries = Queue(layout, 1 << bits_for_count(margin + _SLACK), margin)
        m.submodules.softmax = softmax = Softmax(
            fmt.SOFTMAX, screening=True, tag_bits=len(self.entry.index)
        )
        arrived = delay(m, self.asked, self._latency, "arrived", reset=True)
        push(m, entries, Cat(self.entry, delay(m, self.last, self._latency)), arrived)
        m.d.comb += [self.arrived.valid.eq(arrived), self.arrived.payload.eq(self.entry)]
        m.d.sync += self.allowed.eq(entries.room)

        m.submodules.results = results = Queue(Result.size, 16, margin_for(_RESULT_LATENCY))
        wiring.connect(m, results.pop, wiring.flipped(self.results))
        given, mode = entries.pop.payload, register(m, mode_flags(self.settings), "mode")
        m.d.comb += [
            softmax.prune.eq(register(m, self.settings.prune, "prune")),
            softmax.screen.eq(mode.screen),
            softmax.scores.payload.eq(Cat(given.entry.score, given.entry.index, given.last)),
            softmax.scores.valid.eq(entries.pop.valid & rescoring),
            softmax.posteriors.ready.eq(results.room),
            entries.pop.ready.eq(Mux(rescoring, softmax.scores.ready, results.room)),
        ]
        taking = results.room & Mux(rescoring, softmax.posteriors.valid, entries.pop.valid)
        taken = delay(m, taking, 1, "taken", reset=True)
        soft, plain = softmax.posteriors.payload, Signal(Result, reset_less=True)
        m.d.sync += [
            plain.score.eq(Mux(rescoring, soft.score, given.entry.score)),
            plain.tag.eq(Mux(rescoring, soft.posterior, given.entry.index)),
        ]
        brief = register(m, rescoring & mode.kept, "brief")
        kept, matters = self._kept(m, soft, taken & rescoring)
        wanted = Mux(brief, matters, register(m, rescoring | given.last | ~mode.cutoff, "wanted"))
        word = register(m, Mux(brief, kept, plain), "word")
        push(m, results, word, delay(m, taken & wanted, 1, reset=True))

        inside = tally(m, self.asked, taken, entries.capacity + softmax.capacity + 1)
        pushing = delay(m, taken, 1, reset=True)
        m.d.sync += self.idle.eq(inside[-1] & ~pushing & results.empty)
        return m

    def _kept(self, m: Module, entry: data.View, taken: Value) -> tuple[Value, Value]:
        """An entry's `KeptResult` a cycle later, as `taken` is, and whether to give it."""
        result, share = Signal(KeptResult), entry.share.shift_left(fmt.SHARE_SHIFT)
        matters = register(m, entry.posterior.any() | (entry.score == fmt.ABSENT), "matters")
        last, first = register(m, entry.last, "last"), Signal(init=1)
        with m.If(taken):
            m.d.sync += first.eq(last | first & ~matters)
        m.d.comb += [
            result.total.eq(register(m, entry.score + share, "total")),
            result.first.eq(first),
            result.index.eq(register(m, entry.tag, "index")),
            result.posterior.eq(register(m, entry.posterior, "posterior")),
        ]
        return result.as_value(), matters
