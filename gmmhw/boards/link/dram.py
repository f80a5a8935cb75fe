"""Shares LiteDRAM's native port between the engine and the link."""

from amaranth import Cat, DomainRenamer, Module, Mux, ResetInserter, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out, connect, flipped
from amaranth.utils import exact_log2

from gmmhw.blocks.bus.config import LINE_BYTES
from gmmhw.blocks.bus.ports import MemoryPort
from gmmhw.blocks.queues.skid import SkidBuffer
from gmmhw.boards.link.crossing import Crossing, Resizer
from gmmhw.boards.link.executor import Bus

Command = data.StructLayout({"address": 28, "write": 1})  # the address counts beats
_WRITE_BEATS = 16
_ENGINE_BEATS, _LINK_BEATS = 32, 16  # the reads that each side may have under way
_LINGER_CYCLES = 4  # from a packet's last word until its beat has been asked for


class NativePort(wiring.Signature):
    """LiteDRAM's native port, seen from its user.

    The controller takes `write_data` when it pulses `write_taken` and delivers `read_data` with
    `read_valid`. It waits for neither, so a command needs its data, or its space, first.
    """

    def __init__(self, width: int) -> None:
        super().__init__(
            {
                "command": Out(stream.Signature(Command)),
                "write_data": Out(width),
                "write_taken": In(1),
                "read_data": In(width),
                "read_valid": In(1),
            }
        )


class ReadBuffer(wiring.Component):
    """Room for the beats that one client has asked for.

    Ports: `reserve`, allowed while `available`; `arrived` with `beat`; `o`; `empty`, when nothing
    is held or awaited.
    """

    def __init__(self, width: int, depth: int) -> None:
        self.width, self.depth = width, depth
        flags = {"reserve": In(1), "available": Out(1), "empty": Out(1), "arrived": In(1)}
        super().__init__({**flags, "beat": In(width), "o": Out(stream.Signature(width))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fifo = fifo = SyncFIFOBuffered(width=self.width, depth=self.depth + 1)
        reserved = Signal(range(self.depth + 1))
        m.d.sync += reserved.eq(reserved + self.reserve - (self.o.valid & self.o.ready))
        m.d.comb += [self.available.eq(~reserved[-1]), self.empty.eq(reserved == 0)]
        m.d.comb += [fifo.w_en.eq(self.arrived), fifo.w_data.eq(self.beat)]
        connect(m, fifo.r_stream, flipped(self.o))
        return m


class DramBridge(wiring.Component):
    """The engine's memory port, in domain `engine`, and the link's MEMORY space, on one port.

    The link goes first. The port changes hands only when no read is under way, and each side has
    its own buffer, so a stalled engine never blocks the link. If `memory` is `shared`, the link
    also keeps the port between the beats of a packet: to hand it over for each would be slower
    than the wire.

    Ports: `memory`; `bus`, for whole lines; `native`; `flush` (domain `sync`) and `engine_reset`
    (domain `engine`), to be raised together until `flushed`. Adds about 10 cycles of each clock
    to the controller's latency, and sustains its full rate.
    """

    def __init__(self, memory: MemoryPort, native_width: int) -> None:
        self.native_width, self._shared = native_width, memory.shared
        flags = {"flush": In(1), "flushed": Out(1), "engine_reset": In(1)}
        super().__init__(
            {
                "memory": In(memory),
                "bus": In(Bus()),
                "native": Out(NativePort(native_width)),
                **flags,
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.commands = commands = SkidBuffer(Command)
        connect(m, commands.pop, flipped(self.native.command))
        m.submodules.engine_beats = engine_beats = ReadBuffer(self.native_width, _ENGINE_BEATS)
        m.submodules.link_beats = link_beats = ReadBuffer(self.native_width, _LINK_BEATS)
        engine, link = self._engine_commands(m, engine_beats), self._link_commands(m, link_beats)

        link_has_port = Signal()
        awaited = Signal(range(max(_ENGINE_BEATS, _LINK_BEATS) + 1))
        arrived, beat = Signal(), Signal(self.native_width, reset_less=True)
        m.d.sync += [arrived.eq(self.native.read_valid), beat.eq(self.native.read_data)]
        m.d.sync += awaited.eq(awaited + (engine_beats.reserve | link_beats.reserve) - arrived)
        claimed = link.valid
        if self._shared:
            lately = Signal(_LINGER_CYCLES)
            m.d.sync += lately.eq(Mux(self.bus.access.valid | link.valid, -1, lately[1:]))
            claimed = lately[0]
        with m.If((awaited == 0) & (claimed | engine.valid)):
            m.d.sync += link_has_port.eq(claimed)

        for client, beats, has_port, may_ask in (
            (engine, engine_beats, ~link_has_port, ~claimed),
            (link, link_beats, link_has_port, 1),
        ):
            m.d.comb += [beats.arrived.eq(arrived & has_port), beats.beat.eq(beat)]
            with m.If(has_port):
                m.d.comb += [
                    commands.push.payload.eq(client.payload),
                    commands.push.valid.eq(client.valid & may_ask),
                    client.ready.eq(commands.push.ready & may_ask),
                ]
            m.d.comb += beats.reserve.eq(client.valid & client.ready & ~client.payload.write)
        m.d.comb += self.flushed.eq(engine_beats.empty)
        return m

    def _engine_commands(self, m: Module, beats: ReadBuffer) -> stream.Interface:
        """Turn the engine's line addresses into reads, and their beats into its words."""
        memory = self.memory
        word_width = len(memory.response.payload)
        lane = min(self.native_width, 64)  # DDR3 gives a 128-bit beat at most every other cycle
        parts = {
            "lines": Crossing(memory.request.payload.shape(), "engine", "sync"),
            "to_lanes": Resizer(self.native_width, lane),
            "lanes": Crossing(lane, "sync", "engine"),
            "line_skid": DomainRenamer("engine")(SkidBuffer(memory.request.payload.shape())),
            "to_words": DomainRenamer("engine")(Resizer(lane, word_width)),
            "word_skid": DomainRenamer("engine")(SkidBuffer(word_width)),
        }
        for name, part in parts.items():
            m.submodules[name] = ResetInserter({"sync": self.flush, "engine": self.engine_reset})(
                part
            )
        lines, to_lanes, lanes, line_skid, to_words, word_skid = parts.values()
        connect(m, flipped(memory.request), line_skid.push)
        connect(m, line_skid.pop, lines.i)
        connect(m, beats.o, to_lanes.i)
        connect(m, to_lanes.o, lanes.i)
        connect(m, lanes.o, to_words.i)
        connect(m, to_words.o, word_skid.push)
        connect(m, word_skid.pop, flipped(memory.response))

        command = stream.Signature(Command).create()
        index = Signal(exact_log2(8 * LINE_BYTES // self.native_width))
        m.d.comb += [
            command.valid.eq(lines.o.valid & beats.available & ~self.flush),
            command.payload.address.eq(Cat(index, lines.o.payload)),
        ]
        with m.If(command.valid & command.ready):
            m.d.sync += index.eq(index + 1)
            m.d.comb += lines.o.ready.eq(index.all())
        with m.If(self.flush):
            m.d.sync += index.eq(0)
            m.d.comb += beats.o.ready.eq(1)
        return command

    def _link_commands(self, m: Module, beats: ReadBuffer) -> stream.Interface:
        """Make one command of the word accesses that fall in one beat."""
        m.submodules.link_skid = skid = SkidBuffer(self.bus.access.payload.shape())
        connect(m, flipped(self.bus.access), skid.push)
        access = skid.pop
        m.submodules.link_words = words = Resizer(self.native_width, 32)
        connect(m, beats.o, words.i)
        connect(m, words.o, flipped(self.bus.reply))

        m.submodules.writes = writes = SyncFIFOBuffered(
            width=self.native_width, depth=_WRITE_BEATS + 1
        )
        m.d.comb += [
            self.native.write_data.eq(writes.r_data),
            writes.r_en.eq(self.native.write_taken),
        ]

        within = exact_log2(self.native_width // 32)
        ends_beat = access.payload.address[:within].all()
        earlier = Signal(self.native_width - 32, reset_less=True)
        command = stream.Signature(Command).create()
        fits = (access.payload.write & writes.w_rdy) | (~access.payload.write & beats.available)
        m.d.comb += [
            command.valid.eq(access.valid & ends_beat & fits),
            command.payload.address.eq(access.payload.address[within:]),
            command.payload.write.eq(access.payload.write),
            access.ready.eq(~ends_beat | (command.ready & fits)),
            writes.w_data.eq(Cat(earlier, access.payload.data)),
            writes.w_en.eq(command.valid & command.ready & access.payload.write),
        ]
        with m.If(access.valid & access.ready):
            m.d.sync += earlier.eq(writes.w_data[32:])
        return command
