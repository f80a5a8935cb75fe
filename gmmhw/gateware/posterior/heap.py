"""Top-k selection by heap sort: one state machine, and many min-heaps in one memory."""

from enum import Enum
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.config.posterior_blocks import HeapConfig
from gmmhw.gateware.arith.pipeline import delay, register
from gmmhw.gateware.arith.ram import READ_LATENCY, Ram, read, write


class HeapOp(Enum):
    OFFER = 0
    """Offer `score` to the open heap. Its index is the number of scores offered before it."""
    OPEN = 1
    """Turn to the heap at `base`, which has been offered `count` scores; 0 empties it."""
    SORT = 2
    """Sort the open heap in place, best first. It is then a heap no longer."""


def command_layout(config: HeapConfig) -> data.StructLayout:
    return data.StructLayout(
        {
            "op": HeapOp,
            "score": signed(config.score_bits),
            "base": range(config.entries),
            "count": range(config.components + 1),
        }
    )


def entry_layout(config: HeapConfig) -> data.StructLayout:
    """As one signed number, an entry orders by score and then by index: Kaldi's tie rule."""
    return data.StructLayout({"index": config.index_bits, "score": signed(config.score_bits)})


def _less(a: Any, b: Any) -> Any:
    return (a.as_signed() - b.as_signed())[-1]


class HeapFsm(wiring.Component):
    """Keeps the `best` greatest scores of each heap, in a memory outside it.

    Ports: `commands` (see `HeapOp`); `best`, steady while a heap is in use; `idle`; `size`, the
    entries in the open heap; a write port; and a read port whose `read_data` follows
    `read_address` by `read_latency` cycles.

    A score below the root of a full heap takes one cycle. One that enters takes about
    `read_latency + 3` cycles for each level that it moves.
    """

    def __init__(self, config: HeapConfig, read_latency: int) -> None:
        self._config, self._read_latency = config, read_latency
        address, entry = range(config.entries), entry_layout(config).size
        super().__init__(
            {
                "commands": In(stream.Signature(command_layout(config))),
                "best": In(range(config.best + 1)),
                "idle": Out(1),
                "size": Out(range(config.best + 1)),
                "read_address": Out(address),
                "read_data": In(entry),
                "write_enable": Out(1),
                "write_address": Out(address),
                "write_data": Out(entry),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, command, size = self._config, self.commands.payload, self.size

        def state(shape: Any, name: str) -> Any:
            return Signal(shape, name=name, reset_less=True)

        # Positions count from 1, so the children of p are 2p and 2p + 1. `item` is the entry
        # that looks for its place, and `hole` the position that is free for it.
        origin, count = state(len(command.base), "origin"), state(len(command.count), "count")
        item, root = state(len(self.read_data), "item"), state(command.score.shape(), "root")
        hole, probe = state(len(size), "hole"), state(len(size) + 1, "probe")
        offered, sorting = Signal(name="offered"), Signal(name="sorting")
        filling, beats_root = state(1, "filling"), state(1, "beats_root")
        full, at_root = register(m, size == self.best, "full"), hole == 1

        few = register(m, count < self.best, "few")

        # A step reads two entries on successive cycles, and raises `reading` on the second.
        reading = Signal()
        arrived = delay(m, reading, self._read_latency + 1, "arrived", reset=True)
        second = register(m, self.read_data, "second")
        first = register(m, second, "first")
        second_below_item = register(m, _less(self.read_data, item), "second_below_item")
        first_below_item = register(m, second_below_item, "first_below_item")
        has_left = register(m, Cat(Const(0, 1), hole) <= size, "has_left")
        has_right = register(m, Cat(Const(1, 1), hole) <= size, "has_right")
        go_right = register(m, _less(self.read_data, second) & has_right, "go_right")

        # What a step would write is laid out on every cycle, so only the enable waits for it.
        placing, written, wrote_root = Signal(), state(len(item), "written"), Signal()
        take_second = Signal()
        m.d.sync += written.eq(Mux(placing, item, Mux(take_second, second, first)))
        m.d.sync += [self.write_enable.eq(0), wrote_root.eq(at_root)]
        m.d.comb += [
            self.read_address.eq(origin + probe),
            self.write_address.eq(register(m, origin + hole)),
            self.write_data.eq(written),
        ]
        with m.If(self.write_enable & wrote_root):
            m.d.sync += root.eq(written[config.index_bits :])

        with m.FSM():
            with m.State("TAKE"):
                enters = offered & (filling | beats_root)
                # A root that is still being written must land before the next comparison.
                taking = ~enters & ~self.write_enable
                m.d.comb += [self.commands.ready.eq(taking), self.idle.eq(taking)]
                m.d.sync += [
                    offered.eq(0),
                    filling.eq(~full),
                    beats_root.eq(~_less(command.score, root)),
                    hole.eq(Mux(filling, size + 1, 1)),
                    probe.eq(2),
                    sorting.eq(0),
                ]
                with m.If(~enters):
                    m.d.sync += item.eq(Cat(count[: config.index_bits], command.score))
                with m.If(enters & filling):
                    m.d.sync += size.eq(size + 1)
                    m.next = "UP"
                with m.Elif(enters):
                    m.next = "DOWN"
                with m.Elif(taking & self.commands.valid), m.Switch(command.op):
                    with m.Case(HeapOp.OFFER):
                        m.d.sync += [offered.eq(1), count.eq(count + 1)]
                    with m.Case(HeapOp.OPEN):
                        m.d.sync += [origin.eq(command.base - 1), count.eq(command.count)]
                        m.d.sync += probe.eq(1)
                        m.next = "OPEN"
                    with m.Case(HeapOp.SORT):
                        m.d.sync += sorting.eq(1)
                        m.next = "POP"

            with m.State("OPEN"):
                m.d.comb += reading.eq(1)
                m.next = "OPEN_ROOT"
            with m.State("OPEN_ROOT"):
                m.d.sync += size.eq(Mux(few, count, self.best))
                m.d.sync += root.eq(second[config.index_bits :])
                with m.If(arrived):
                    m.next = "TAKE"

            # Heap-up: the item rises past every parent that is greater.
            with m.State("UP"):
                m.d.sync += probe.eq(hole >> 1)
                m.next = "UP_READ"
                with m.If(at_root):
                    m.next = "PLACE"
            with m.State("UP_READ"):
                m.d.comb += reading.eq(1)
                m.next = "UP_COMPARE"
            with m.State("UP_COMPARE"):
                m.d.comb += take_second.eq(1)
                with m.If(arrived & second_below_item):
                    m.next = "PLACE"
                with m.Elif(arrived):
                    m.d.sync += [self.write_enable.eq(1), hole.eq(probe)]
                    m.next = "UP"

            # Heap-down: the item sinks past the lesser child, while that is less.
            with m.State("DOWN"):
                m.d.sync += probe[0].eq(1)
                m.next = "DOWN_RIGHT"
            with m.State("DOWN_RIGHT"):
                m.d.comb += reading.eq(has_left)
                m.next = "DOWN_COMPARE"
                with m.If(~has_left):
                    m.next = "PLACE"
            with m.State("DOWN_COMPARE"):
                m.d.comb += take_second.eq(go_right)
                with m.If(arrived & Mux(go_right, second_below_item, first_below_item)):
                    m.d.sync += [self.write_enable.eq(1), hole.eq(Cat(go_right, hole))]
                    m.d.sync += probe.eq(Cat(Const(0, 1), go_right, hole))
                    m.next = "DOWN"
                with m.Elif(arrived):
                    m.next = "PLACE"

            with m.State("PLACE"):
                m.d.comb += placing.eq(1)
                m.d.sync += self.write_enable.eq(1)
                m.next = "TAKE"
                with m.If(sorting):
                    m.next = "POP"

            # Sorting: the root changes places with the last entry, and the heap shrinks.
            with m.State("POP"):
                m.d.sync += [probe.eq(1), hole.eq(size)]
                m.next = "POP_ROOT"
                with m.If(size[1:] == 0):
                    m.next = "TAKE"
            with m.State("POP_ROOT"):
                m.d.sync += [probe.eq(size), size.eq(size - 1)]
                m.next = "POP_LAST"
            with m.State("POP_LAST"):
                m.d.comb += reading.eq(1)
                m.next = "POP_SWAP"
            with m.State("POP_SWAP"):
                m.d.sync += item.eq(second)
                with m.If(arrived):
                    m.d.sync += [self.write_enable.eq(1), hole.eq(1), probe.eq(2)]
                    m.next = "DOWN"
        return m


class Heap(wiring.Component):
    """A `HeapFsm` with its block RAM, which streams out each heap that it sorts.

    Ports: `commands` and `best` as for `HeapFsm`; `sorted` {index, score, last}, best first, an
    entry every six cycles.
    """

    def __init__(self, config: HeapConfig) -> None:
        self._config = config
        fields = {name: field.shape for name, field in entry_layout(config)}
        super().__init__(
            {
                "commands": In(stream.Signature(command_layout(config))),
                "best": In(range(config.best + 1)),
                "sorted": Out(stream.Signature(data.StructLayout(fields | {"last": 1}))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.fsm = fsm = HeapFsm(self._config, READ_LATENCY + 1)
        m.submodules.ram = ram = Ram(len(fsm.read_data), self._config.entries)
        command = self.commands.payload
        base, cursor = Signal.like(command.base), Signal.like(command.base)
        left, listing, reading = Signal.like(fsm.size), Signal(), Signal()
        write(m, ram, fsm.write_address, fsm.write_data, fsm.write_enable)
        entry = read(m, ram, register(m, Mux(listing, cursor, fsm.read_address)))
        arrived = delay(m, reading, READ_LATENCY + 1, "arrived", reset=True)
        m.d.comb += [fsm.best.eq(self.best), fsm.read_data.eq(entry)]
        m.d.comb += fsm.commands.payload.eq(command)

        with m.FSM():
            with m.State("PASS"):
                m.d.comb += fsm.commands.valid.eq(self.commands.valid)
                m.d.comb += self.commands.ready.eq(fsm.commands.ready)
                m.d.sync += [cursor.eq(base), left.eq(fsm.size)]
                with m.If(self.commands.valid & self.commands.ready):
                    with m.If(command.op == HeapOp.OPEN):
                        m.d.sync += base.eq(command.base)
                    with m.If(command.op == HeapOp.SORT):
                        m.next = "SORT"
            with m.State("SORT"), m.If(fsm.idle):
                m.next = "READ"
            with m.State("READ"):
                m.d.comb += [listing.eq(1), reading.eq(left != 0)]
                m.d.sync += [cursor.eq(cursor + 1), left.eq(left - 1)]
                m.next = "WAIT"
                with m.If(left == 0):
                    m.next = "PASS"
            with m.State("WAIT"), m.If(arrived):
                m.d.sync += self.sorted.payload.eq(Cat(entry, left == 0))
                m.next = "GIVE"
            with m.State("GIVE"):
                m.d.comb += self.sorted.valid.eq(1)
                with m.If(self.sorted.ready):
                    m.next = "READ"
        return m
