"""Softmax over each frame's list, with Kaldi's min-post pruning."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.logarithms.gateware import Exp2, Log2
from gmmhw.blocks.pipeline import delay, register
from gmmhw.blocks.queues.ports import margin_for
from gmmhw.blocks.queues.small import Queue, push, tally
from gmmhw.blocks.softmax.config import SoftmaxConfig
from gmmhw.checks import bits_for_count, ceil_div

_DONE_DEPTH = 16
_GAP_LATENCY = 2  # from taking an entry to its gap: an adder, and the saturation
_PRUNE_LATENCY = 2  # from a gap to its comparison with `prune`; even, to keep the passes' turns


class _Store:
    """Holds each list's entries until a summary of the whole list is known.

    The pass before it raises `claim` for each entry it will push, and only while `room` is high.
    """

    def __init__(
        self, m: Module, depth: int, fields: dict[str, ShapeLike], summary: ShapeLike
    ) -> None:
        self.entries = Queue(data.StructLayout(fields | {"last": 1}), depth)
        self.summaries = Queue(summary, depth)
        self.entry, self.summary = self.entries.pop.payload, self.summaries.pop.payload
        self.claim, self.taken = Signal(), Signal()
        self.room = ~tally(m, self.taken, self.claim, depth, depth)[-1]
        m.submodules += [self.entries, self.summaries]
        m.d.comb += [
            self.entries.pop.ready.eq(self.taken),
            self.summaries.pop.ready.eq(self.taken & self.entry.last),
        ]

    def take(self, m: Module, allowed: Value) -> Value:
        """Take an entry on the cycle after `allowed`, which is never high twice running."""
        m.d.sync += self.taken.eq(allowed & self.entries.pop.valid & self.summaries.pop.valid)
        return self.taken


class Softmax(wiring.Component):
    """Posteriors from base-2 log-likelihoods, in four passes that work on successive lists.

        scores -> maximum -> sum of exp2 -> prune, sum of the rest -> exp2 -> posteriors

    scores
        Stream in of {score, last}, where `last` ends a list of up to `config.best`.
    prune
        The greatest -log2(posterior) that is kept: see `pruning_gap`. Hold it steady.
    screen
        Only with `screening`. While it is high, an entry over `prune` below its list's maximum is
        left out of the first sum too.
    posteriors
        Stream out of {score, posterior, last}, in the same order. The first maximum is always
        kept, and an absent score gets zero.

    With `tag_bits`, an entry's `tag` passes through beside its score. Its result then also has its
    `share`: -log2 of its posterior before pruning, in the format of `prune`.

    The passes share one `Exp2` and one `Log2` on alternate cycles, so an entry takes two cycles; a
    list of n leaves about 6n + 45 cycles after it starts. At most `capacity` entries are inside.
    Model: `gmmhw.blocks.softmax.model.softmax`.
    """

    def __init__(
        self, config: SoftmaxConfig, *, screening: bool = False, tag_bits: int = 0
    ) -> None:
        self._config, self._screening = config, screening
        self._carried = {"score": signed(config.score_bits), "tag": tag_bits}
        self._share = {"share": config.gap_bits if tag_bits else 0}
        given, result = (
            data.StructLayout(
                {name: shape for name, shape in fields.items() if shape} | {"last": 1}
            )
            for fields in (
                self._carried,
                self._carried | self._share | {"posterior": config.posterior_bits + 1},
            )
        )
        self._depth = max(16, 1 << bits_for_count(config.best))
        self.capacity = 3 * self._depth + _DONE_DEPTH + 1
        self._sum_bits = config.posterior_bits + config.best.bit_length()
        super().__init__(
            {
                "scores": In(stream.Signature(given)),
                "prune": In(config.gap_bits),
                "posteriors": Out(stream.Signature(result)),
            }
            | ({"screen": In(1)} if screening else {})
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, logs = self._config, self._config.logs
        m.submodules.exp = exp = Exp2(logs, config.gap_bits - logs.fraction_bits, config.guard_bits)
        m.submodules.log = log = Log2(logs, self._sum_bits, config.posterior_bits)
        score, gap = signed(config.score_bits), config.gap_bits
        log_bits = logs.fraction_bits + 3
        entry = self._carried | {"gap": gap, "present": 1}
        scored = _Store(m, self._depth, self._carried, score)
        summed = _Store(m, self._depth, entry | {"term": len(exp.value), "top": 1}, log_bits)
        pruned = _Store(m, self._depth, entry | self._share, log_bits)
        term_delay = _GAP_LATENCY + 1 + exp.latency  # from taking an entry to its exp2
        margin = ceil_div(margin_for(1 + term_delay), 2)
        m.submodules.done = done = Queue(self.posteriors.payload.shape(), _DONE_DEPTH, margin)
        wiring.connect(m, done.pop, wiring.flipped(self.posteriors))

        odd = Signal()
        m.d.sync += odd.eq(~odd)
        self._find_maximum(m, scored, ~odd)

        # The second pass and the fourth reach `exp` two cycles after they take an entry.
        m.d.comb += summed.claim.eq(scored.take(m, odd & summed.room))
        below = register(m, (scored.summary - scored.entry.score).as_unsigned(), "below")
        first_gap = self._gap(m, below[config.fraction_bits - logs.fraction_bits :])
        pruned.take(m, ~odd & done.room)
        last_gap = self._gap(m, register(m, pruned.entry.gap + pruned.summary))
        m.d.comb += exp.x.eq(register(m, Mux(odd, last_gap, first_gap)))

        valid, seen = delay(m, scored.taken, term_delay, reset=True), Signal()
        early = delay(m, scored.entry, term_delay)
        top = delay(m, below == 0, term_delay - 1)
        with m.If(valid):
            m.d.sync += seen.eq((seen | top) & ~early.last)
        fields = (
            early.score,
            early.tag,
            delay(m, first_gap, term_delay - _GAP_LATENCY),
            early.score != config.absent,
        )
        push(m, summed.entries, Cat(*fields, exp.value, top & ~seen, early.last), valid)
        counted = valid
        if self._screening:
            distant = delay(m, (self.prune - first_gap)[-1], term_delay - _GAP_LATENCY - 1)
            nearly_valid = delay(m, scored.taken, term_delay - 1, reset=True)
            counted = register(m, nearly_valid & ~(distant & self.screen), "counted", reset=True)
        first_sum = self._sum(m, exp.value, counted, valid & early.last)

        # The third pass starts on the cycle that keeps its sums apart from the second's.
        allowed = odd if term_delay % 2 else ~odd
        m.d.comb += pruned.claim.eq(summed.take(m, allowed & pruned.room))
        share = self._gap(m, register(m, summed.entry.gap + summed.summary))
        valid = delay(m, summed.taken, _GAP_LATENCY + _PRUNE_LATENCY, reset=True)
        late = delay(m, summed.entry, _GAP_LATENCY + _PRUNE_LATENCY)
        kept = delay(m, ~(self.prune - share)[-1], _PRUNE_LATENCY) | late.top
        unpruned = delay(m, share[: len(pruned.entry.share)], _PRUNE_LATENCY, "share")
        judged = Cat(late.score, late.tag, late.gap, late.present & kept, unpruned, late.last)
        push(m, pruned.entries, judged, valid)
        second_sum = self._sum(m, Mux(kept, late.term, 0), valid, valid & late.last)

        m.d.comb += log.value.eq(register(m, Mux(first_sum[1], first_sum[0], second_sum[0])))
        log_total = register(m, log.log - (config.posterior_bits << logs.fraction_bits))
        log_delay = 1 + log.latency + 1
        for store, (_, complete) in ((summed, first_sum), (pruned, second_sum)):
            push(m, store.summaries, log_total, delay(m, complete, log_delay, reset=True))

        final = delay(m, pruned.entry, term_delay)
        result = Cat(
            final.score, final.tag, final.share, Mux(final.present, exp.value, 0), final.last
        )
        push(m, done, result, delay(m, pruned.taken, term_delay, reset=True))
        return m

    def _find_maximum(self, m: Module, store: _Store, allowed: Value) -> None:
        taken = self.scores.valid & self.scores.ready
        m.d.sync += self.scores.ready.eq(allowed & store.room)
        m.d.comb += store.claim.eq(taken)
        given, valid = register(m, self.scores.payload), delay(m, taken, 2, reset=True)
        entry, started = register(m, given), Signal()
        greatest = Signal.like(entry.score, reset_less=True)
        greater = register(m, (greatest - given.score)[-1] | ~started, "greater")
        with m.If(valid):
            m.d.sync += started.eq(~entry.last)
        with m.If(valid & greater):
            m.d.sync += greatest.eq(entry.score)
        push(m, store.entries, entry, valid)
        push(m, store.summaries, greatest, delay(m, valid & entry.last, 1, reset=True))

    def _gap(self, m: Module, wide: Value) -> Value:
        """`wide`, saturated to a gap, one cycle later."""
        bits = self._config.gap_bits
        return register(m, wide[:bits] | wide[bits:].any().replicate(bits), "gap")

    def _sum(self, m: Module, term: Value, valid: Value, ending: Value) -> tuple[Value, Value]:
        """The running sum of a list's terms, and a pulse on the cycle when it is complete."""
        total, complete = Signal(self._sum_bits), delay(m, ending, 1, reset=True)
        with m.If(complete):
            m.d.sync += total.eq(0)
        with m.Elif(valid):
            m.d.sync += total.eq(total + term)
        return total, complete
