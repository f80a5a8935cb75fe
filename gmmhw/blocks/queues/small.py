"""Small memories in LUT RAM, which leave the block RAM to frames and lists."""

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.hdl import ShapeLike, ValueLike
from amaranth.lib import memory, wiring

from gmmhw.blocks.bus.ports import Ports
from gmmhw.blocks.pipeline import register, replica
from gmmhw.blocks.queues.ports import forbid_overflow, queue_members
from gmmhw.checks import bits_for_count


def lut_ram(
    m: Module,
    depth: int,
    read_address: ValueLike,
    write_address: ValueLike,
    value: ValueLike,
    enable: ValueLike,
) -> ValueLike:
    """A memory of words like `value`. Returns the one at `read_address`, on the same cycle."""
    cells = memory.Memory(
        shape=value.shape(), depth=depth, init=(), attrs={"ram_style": "distributed"}
    )
    m.submodules += cells
    write, read = cells.write_port(), cells.read_port(domain="comb")
    m.d.comb += [write.addr.eq(write_address), write.data.eq(value), write.en.eq(enable)]
    m.d.comb += read.addr.eq(read_address)
    return read.data


def short_delay_line(m: Module, value: Value, cycles: int) -> Value:
    """`value`, `cycles` later, in fewer registers than a chain. `cycles` is at least 3."""
    bits = bits_for_count(cycles)
    head, tail = Signal(bits), Signal(bits)
    m.d.comb += [
        head.eq(replica(m, (head + 1)[:bits])),
        tail.eq(replica(m, (head - (cycles - 2))[:bits])),
    ]
    return register(m, lut_ram(m, 1 << bits, tail, head, value, 1), "delayed")


def tally(m: Module, up: Value, down: Value, most: int, start: int = 0) -> Signal:
    """A count of up to `most`, held as one less so that its top bit says "none"."""
    count = Signal(signed(most.bit_length() + 1), init=start - 1, name="tally")
    with m.If(up ^ down):
        m.d.sync += count.eq(count + Mux(up, 1, -1))
    return count


class Queue(wiring.Component):
    """Holds `depth` words, a power of two, and gives them from a register.

    Its ports are `push`, `pop`, `room` and `empty`: see `queue_members`. A word takes `latency`
    cycles to pass through. `capacity` counts the register too; a word more fails a simulation.
    """

    latency = 2

    def __init__(self, shape: ShapeLike, depth: int, margin: int = 0) -> None:
        self._depth, self._margin = depth, margin
        self.capacity = depth + 1
        super().__init__(Ports(queue_members(shape)))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        head, tail = Signal(range(self._depth)), Signal(range(self._depth))
        oldest = lut_ram(m, self._depth, tail, head, self.push.payload, self.push.valid)
        advance, fetch = ~self.pop.valid | self.pop.ready, Signal()
        stored = tally(m, self.push.valid, fetch, self._depth)
        overflow = self.push.valid & ~fetch & (stored == self._depth - 1)
        forbid_overflow(m, platform, overflow, f"a Queue of {self._depth} words")
        shown = Signal.like(self.pop.payload, reset_less=True)
        with m.If(self.push.valid):
            m.d.sync += head.eq(head + 1)
        with m.If(fetch):
            m.d.sync += tail.eq(tail + 1)
        with m.If(advance):
            m.d.sync += [self.pop.valid.eq(~stored[-1]), shown.eq(oldest)]
        m.d.sync += self.room.eq((stored - (self._depth - self._margin - 2))[-1])
        m.d.comb += [
            fetch.eq(advance & ~stored[-1]),
            self.pop.payload.eq(shown),
            self.empty.eq(stored[-1] & ~self.pop.valid),
        ]
        return m


def push(m: Module, queue: Queue, word: ValueLike, valid: ValueLike) -> None:
    m.d.comb += [queue.push.payload.eq(word), queue.push.valid.eq(valid)]
