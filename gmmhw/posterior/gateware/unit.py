"""One link of the engine's chain. It owns its frames from their arrival to their full scores."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.heap.gateware import HeapOp
from gmmhw.blocks.multiplier import Place
from gmmhw.blocks.pipeline import delay, register, replica
from gmmhw.blocks.queues.small import Queue, push
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.gateware.bank import Bank
from gmmhw.posterior.gateware.chain import (
    ENTRY_LATENCY,
    Op,
    chain_signature,
    drive,
    hop,
    token_layout,
)
from gmmhw.posterior.gateware.pairs import Pairs
from gmmhw.posterior.gateware.scorer import Scorer

_QUEUE_DEPTH = 32


class Unit(wiring.Component):
    """Holds every `units`-th frame of the batch, starting with frame `index`.

        frame memory -> Scorer -> queue -> heap FSM <-> list entries
              ^           |-------- full scores -------->    |
              '------------------ next pair -----------------'

    upstream
        The chain, from the controller or the unit before.
    downstream
        The same one cycle later, with this unit's status and entries added.

    Nothing here can stall. When its heap falls behind, the unit raises `status.congested` while
    its queue still has room for `margin` words.
    """

    tail_latency = max(Scorer.score_latency, Scorer.total_latency + Pairs.store_latency)
    """From a pass's last sum until its result has been queued or stored."""

    def __init__(self, config: PosteriorConfig, index: int, margin: int) -> None:
        self._config, self._index, self._margin = config, index, margin
        chain = chain_signature(config)
        super().__init__({"upstream": In(chain), "downstream": Out(chain)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, chain = self._config, hop(m, self.upstream)
        m.submodules.scorer = scorer = Scorer(config, self._index)
        m.submodules.pairs = pairs = Pairs(config, self._index)
        for sink, source in (
            (self.downstream, chain),
            (pairs.chain, chain),
            (scorer.rows, chain.rows),
            (scorer.fetch, chain.fetch),
        ):
            drive(m, sink, source)
        m.d.comb += pairs.chain.rescoring.eq(replica(m, chain.rescoring))
        wiring.connect(m, scorer.totals, pairs.totals)
        m.d.comb += [
            scorer.rescoring.eq(replica(m, chain.rescoring)),
            scorer.feature.eq(self._feature(m, chain, pairs.frame)),
            pairs.total_buffer.eq(scorer.total_buffer),
        ]

        queue = self._queue_commands(m, scorer, pairs.commands)
        status, before = self.downstream.status, chain.status
        m.d.comb += [
            self.downstream.rows.offset.eq(chain.rows.offset | register(m, pairs.entry, "entry")),
            status.congested.eq(before.congested | ~queue.room),
            status.sorting.eq(before.sorting | register(m, ~queue.empty | ~pairs.idle, "sorting")),
            status.more.eq(before.more | pairs.more),
        ]
        return m

    def _feature(self, m: Module, chain: wiring.PureInterface, pair_frame: Value) -> Value:
        """The frame memory, read from the fetched frame's first feature on."""
        bus, config = chain.bus, self._config
        beside = Place(self._index, 3 * config.lanes // 4)
        m.submodules.frames = frames = Bank(
            fmt.OPERAND_BITS, config.unit_features, beside, staged=True
        )
        address = Signal.like(pair_frame, reset_less=True)
        starting = delay(m, chain.fetch.start, ENTRY_LATENCY + 1, reset=True)
        first = register(m, Mux(chain.rescoring, pair_frame, chain.frame_or_gaussian), "first")
        m.d.sync += address.eq(Mux(starting, first, address + 1))
        mine = (bus.op == Op.FEATURE) & (bus.unit == self._index)
        m.d.comb += [
            frames.write_enable.eq(register(m, mine, "mine")),
            frames.write_address.eq(replica(m, bus.address)),
            frames.write_data.eq(replica(m, bus.value)),
            frames.read_address.eq(address),
        ]
        return frames.read_data

    def _queue_commands(self, m: Module, scorer: Scorer, commands: stream.Interface) -> Queue:
        """Scores wait here while the heap is busy. The last one is followed by SORT."""
        scores, token = scorer.scores, token_layout(self._config)
        word = data.StructLayout({"op": HeapOp, "value": max(token.size, fmt.SCORE_BITS)})
        m.submodules.queue = queue = Queue(word, _QUEUE_DEPTH, self._margin)
        sorting = delay(m, scores.valid & scorer.closed, 1, reset=True)
        op = Mux(sorting, HeapOp.SORT, Mux(scorer.opened, HeapOp.OPEN, HeapOp.OFFER))
        push(m, queue, Cat(op, scores.payload), scores.valid | sorting)

        given, command = queue.pop.payload, commands.payload
        opened = token(given.value[: token.size])
        m.d.comb += [
            command.op.eq(given.op),
            command.score.eq(given.value),
            command.base.eq(opened.base),
            command.count.eq(opened.count),
            commands.valid.eq(queue.pop.valid),
            queue.pop.ready.eq(commands.ready),
        ]
        return queue
