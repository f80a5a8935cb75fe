"""The ports that every engine has, and that simulation, the host link and AXI all drive."""

from collections.abc import Iterator

from amaranth import Const, ValueLike, unsigned
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.bus.config import ADDRESS_BITS, LINE_ADDRESS_BITS, LINE_BYTES
from gmmhw.errors import InputError

BusRequest = data.StructLayout({"data": 32, "address": ADDRESS_BITS, "write": 1})


class Ports(wiring.Signature):
    """A component's signature, for one with streams that are always ready.

    Their `ready` is a constant, which Amaranth's back ends refuse as a port. This leaves it out.
    """

    def flatten(self, obj: object) -> Iterator[tuple[tuple[str, ...], wiring.Member, ValueLike]]:
        ports = wiring.Signature.flatten(self, obj)
        return (port for port in ports if not isinstance(port[-1], Const))


def bus_members() -> dict[str, wiring.Member]:
    """The register bus, seen from the engine.

    It takes a request on every cycle. Each read gets one reply, in order, some cycles later.
    """
    return {
        "request": In(stream.Signature(BusRequest, always_ready=True)),
        "reply": Out(stream.Signature(unsigned(32), always_ready=True)),
    }


class MemoryPort(wiring.Signature):
    """Reads DRAM. A request is the address of a 64-byte line, counted in lines.

    Each line comes back as `512 / width` little-endian words, in the order of the requests. If
    it is `shared`, the host may be writing other lines at full speed while the engine reads.
    """

    def __init__(self, width: int, *, shared: bool = False) -> None:
        if width not in (32, 64, 128, 256, 512):
            raise InputError(f"a memory word is 32, 64, 128, 256 or 512 bits, not {width}")
        self.width, self.shared = width, shared
        self.words_per_line = 8 * LINE_BYTES // width
        super().__init__(
            {
                "request": Out(stream.Signature(unsigned(LINE_ADDRESS_BITS))),
                "response": In(stream.Signature(unsigned(width))),
            }
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MemoryPort) and other.width == self.width


def engine_members(
    data_words: int, result_words: int, memory_bits: int = 0
) -> dict[str, wiring.Member]:
    """An engine's ports; `memory` is left out where `memory_bits` is 0.

    `busy` rises on the cycle after the request that starts a run, and falls once the run's last
    result has been taken.
    """
    members = bus_members() | {
        "data": In(stream.Signature(unsigned(32 * data_words))),
        "results": Out(stream.Signature(unsigned(32 * result_words))),
        "busy": Out(1),
    }
    if memory_bits:
        members["memory"] = Out(MemoryPort(memory_bits))
    return members
