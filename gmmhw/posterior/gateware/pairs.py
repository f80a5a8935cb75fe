"""A unit's list entries, which are heaps, then lists of pairs by Gaussian, then full scores."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.heap.gateware import HeapFsm, command_layout, entry_layout
from gmmhw.blocks.multiplier import Place
from gmmhw.blocks.pipeline import delay, register
from gmmhw.blocks.queues.small import lut_ram
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.gateware.bank import Bank
from gmmhw.posterior.gateware.chain import (
    ENTRY_LATENCY,
    FRAME_BUFFERS,
    LINK_LAG,
    WINDOW_BITS,
    Op,
    chain_signature,
)


class Pairs(wiring.Component):
    """One entry for each (frame, Gaussian) pair, which stays in its place through every phase.

        selection   {index, score}   a heap for each frame, sorted in the end
        grouping    {next, frame}    a linked list for each Gaussian of the current window
        rescoring   {index, score}   with the full score

    chain
        The chain, as this unit sees it. One entry can be listed, linked or read on every cycle.
    commands, idle
        Stream in for the heaps, and whether their state machine has nothing to do.
    totals, total_buffer
        A full score, for the pair whose frame was fetched into `total_buffer`. The chain's
        `bus.value` then has its Gaussian.
    entry
        Zero, except `ENTRY_LATENCY` cycles after a READ of this unit.
    frame
        The address of the fetched pair's features, `ENTRY_LATENCY` cycles after `fetch.start`.
    more
        High while the current Gaussian has a pair here that is not fetched yet.
    """

    store_latency = 1 + Bank.write_latency
    """From a full score, or any other new entry, until it is in the memory."""
    link_latency = LINK_LAG + store_latency
    seek_latency = 3 + 1
    """From SEEK until the memory has the first pair's address: the registers `slot`, `head` and
    `cursor`, and the memory's own."""

    def __init__(self, config: PosteriorConfig, index: int) -> None:
        self._config, self._index = config, index
        self._pointer = data.StructLayout({"address": range(config.unit_entries), "valid": 1})
        self._link = data.StructLayout(
            {"next": self._pointer, "frame": range(config.unit_features)}
        )
        super().__init__(
            {
                "chain": In(chain_signature(config)),
                "commands": In(stream.Signature(command_layout(config.heap))),
                "idle": Out(1),
                "totals": In(stream.Signature(signed(fmt.SCORE_BITS), always_ready=True)),
                "total_buffer": In(1),
                "entry": Out(entry_layout(config.heap).size),
                "frame": Out(range(config.unit_features)),
                "more": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, bus, fetch = self._config, self.chain.bus, self.chain.fetch
        index_bits = config.heap.index_bits
        beside = Place(self._index, config.lanes // 4)
        m.submodules.bank = bank = Bank(config.entry_bits, config.unit_entries, beside)
        m.submodules.heap = heap = HeapFsm(config.heap, ENTRY_LATENCY)
        wiring.connect(m, wiring.flipped(self.commands), heap.commands)
        m.d.comb += [heap.best.eq(self.chain.best), self.idle.eq(heap.idle)]
        m.d.comb += heap.read_data.eq(bank.read_data)

        mine = bus.unit == self._index
        asked = delay(m, (bus.op == Op.READ) & mine, ENTRY_LATENCY, "asked")
        m.d.comb += self.entry.eq(Mux(asked, bank.read_data, 0))

        # Each fetch moves the cursor on by a pair. `jobs` remembers which pair went into each frame
        # buffer, so that its full score can be written back to it.
        cursor = Signal(self._pointer, reset_less=True)
        link = self._link(bank.read_data[: self._link.size])
        jobs = Signal(data.ArrayLayout(self._pointer, FRAME_BUFFERS), reset_less=True)
        with m.If(delay(m, fetch.start, ENTRY_LATENCY, reset=True)):
            m.d.sync += [jobs[fetch.buffer].eq(cursor), cursor.address.eq(link.next.address)]
            m.d.sync += cursor.valid.eq(cursor.valid & link.next.valid)
        m.d.comb += [self.frame.eq(link.frame), self.more.eq(cursor.valid)]
        job = register(m, jobs[self.total_buffer], "job")

        linking, address, linked = self._group(m, bank.read_data, cursor)
        listing = (bus.op == Op.LIST) & mine
        listed = Cat(bus.value[:index_bits], Const(0, fmt.SCORE_BITS - 1), bus.value[-1])
        total = Cat(bus.value[:index_bits], self.totals.payload)
        # The phases never overlap. Only the heap, whose pace depends on it, skips a register.
        enable = delay(m, linking | listing | self.totals.valid & job.valid, 1, reset=True)
        word = Mux(linking, linked, Mux(self.chain.rescoring, total, listed))
        target = Mux(linking, address, Mux(self.chain.rescoring, job.address, bus.address))
        scanning = (bus.op == Op.READ) | (bus.op == Op.LINK)
        source = Mux(
            scanning, bus.address, Mux(self.chain.rescoring, cursor.address, heap.read_address)
        )
        m.d.comb += [
            bank.write_enable.eq(enable | heap.write_enable),
            bank.write_address.eq(Mux(enable, register(m, target), heap.write_address)),
            bank.write_data.eq(Mux(enable, register(m, word), heap.write_data)),
            bank.read_address.eq(source),
        ]
        return m

    def _group(self, m: Module, word: Value, cursor: data.View) -> tuple[Value, Value, Value]:
        """Put each scanned entry of the window at the head of its Gaussian's list.

        Returns the write to make: its enable, address and word.
        """
        bus, component = self.chain.bus, self.chain.frame_or_gaussian
        layout = entry_layout(self._config.heap)
        entry = layout(word[: layout.size])
        scanned = delay(
            m, (bus.op == Op.LINK) & (bus.unit > self._index), ENTRY_LATENCY, reset=True
        )
        inside = entry.index[WINDOW_BITS:] == component[WINDOW_BITS:]
        present = register(m, entry.score != fmt.ABSENT, "present")
        wanted = delay(m, scanned & inside, 1, "inside", reset=True) & present
        address = delay(m, bus.address[: len(cursor.address)], ENTRY_LATENCY + 1, "address")

        seeking = delay(m, bus.op == Op.SEEK, 1, "seeking", reset=True)
        slot = Mux(bus.op == Op.SEEK, component[:WINDOW_BITS], entry.index[:WINDOW_BITS])
        slot = register(m, slot, "slot")
        newest = Cat(address, wanted)
        head = register(
            m, lut_ram(m, 1 << WINDOW_BITS, slot, slot, newest, wanted | seeking), "head"
        )
        with m.If(register(m, seeking)):
            m.d.sync += cursor.eq(head)
        return (
            delay(m, wanted, 1, reset=True),
            register(m, address),
            Cat(head, bus.value)[: self._link.size],
        )
