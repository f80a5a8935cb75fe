"""The `Port` of an engine on a board, real or served."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gmmhw.boards.host import uploads
from gmmhw.boards.host.channel import Channel
from gmmhw.boards.host.dram import DramStarter
from gmmhw.boards.host.keys import user_key
from gmmhw.boards.host.packets import Reply
from gmmhw.boards.host.streaming import Run
from gmmhw.boards.host.transports import LinkError, Transport, open_transport
from gmmhw.boards.identity import Identity
from gmmhw.boards.protocol import DIRECTORY_BYTES, IDENTITY_WORDS, Op, Space, Status
from gmmhw.boards.staging import Ahead
from gmmhw.errors import GmmhwError, InputError
from gmmhw.progress import log
from gmmhw.words import Words

Config = TypeVar("Config")

_ASK_AGAIN_SECONDS = 0.01
_WAIT_WORTH_TELLING = 10.0
_GAP_WORTH_READING = 10  # words; about what another request and its reply would cost


class RemotePort:
    """Every method but `close` and `free` belongs inside a `turn`.

    A board with Ethernet gets the user's key by either link, so that what goes in by the serial
    line cannot be read from the network.
    """

    def __init__(self, transport: Transport, key: bytes | None = None) -> None:
        self.channel, self._clock = Channel(transport), transport.clock
        with transport.exclusive():
            self.identity = self._identify()
        self.channel.buffer_words = self.identity.buffers[transport.kind]
        if self.identity.buffers["udp"]:
            self.channel.key = key or user_key()
        self._memory_started = False
        self._directory: list[uploads.Entry] | None = None  # of uploads, if it is known
        self._last_session = 0  # of the last turn, if it ended well
        self._give_way_until = 0.0

    def _identify(self) -> Identity:
        count = int(self.channel.read(Space.IDENTITY, 0, 1)[0]) % IDENTITY_WORDS
        packed = self.channel.read(Space.IDENTITY, 1, count).tobytes()
        return Identity.from_bytes(packed, self.channel.transport.name)

    @property
    def memory_bytes(self) -> int:
        dram = self.identity.dram
        return dram["bytes"] - DIRECTORY_BYTES if dram else 0

    @contextmanager
    def turn(self) -> Iterator[bool]:
        channel = self.channel
        self._clock.sleep(max(self._give_way_until - self._clock.monotonic(), 0))
        with channel.transport.exclusive():
            kept = bool(self._acquire().kept)
            self._last_session = 0
            try:
                if not kept:
                    self._prepare()
                yield kept
            except LinkError:
                raise
            except BaseException:
                with suppress(LinkError):
                    self._release()
                raise
            self._release()
            self._last_session = channel.session

    def _acquire(self) -> Reply:
        self.channel.new_session()
        tell_at = self._clock.monotonic() + _WAIT_WORTH_TELLING
        while (reply := self.channel.acquire(self._last_session)).status == Status.TAKEN:
            if self._clock.monotonic() > tell_at:
                log.info(
                    "Waiting for another client to finish with %s", self.channel.transport.name
                )
                tell_at = float("inf")
            self._clock.sleep(_ASK_AGAIN_SECONDS)
        return reply

    def _release(self) -> None:
        self.channel.flush()
        if self.channel.call(Op.RELEASE).wanted:
            self._give_way_until = self._clock.monotonic() + 3 * _ASK_AGAIN_SECONDS

    def _prepare(self) -> None:
        """Since the last turn, anything may have happened: even a new bitstream."""
        if self._identify() != self.identity:
            raise GmmhwError(
                f"{self.channel.transport.name} has been given another design; start again"
            )
        self.channel.call(Op.RESET)
        self.channel.counters = dict.fromkeys(self.channel.counters, 0)
        self._memory_started, self._directory = False, None

    def free(self) -> None:
        """Make the board forget its key, so that the next client claims it. Not over UDP."""
        with self.turn():
            self.channel.call(Op.FREE)

    def write(self, addresses: ArrayLike, words: ArrayLike) -> None:
        pairs = np.stack(np.broadcast_arrays(addresses, np.asarray(words, np.int64)), axis=-1)
        self.channel.write(Space.REGISTERS, 0, pairs.ravel())

    def read(self, addresses: ArrayLike) -> Words:
        """Reads have no side effects, so one request runs across small gaps between addresses."""
        wanted = np.unique(np.asarray(addresses, np.int64))
        groups = np.split(wanted, np.flatnonzero(np.diff(wanted) > _GAP_WORTH_READING) + 1)
        spans = [range(group[0], group[-1] + 1) for group in groups if len(group)]
        requests = [
            r for s in spans for r in self.channel.post_reads(Space.REGISTERS, s.start, len(s))
        ]
        fetched = [address for span in spans for address in span]
        return self.channel.collect(requests)[np.searchsorted(fetched, addresses)]

    def _start_memory(self) -> None:
        if self.identity.dram and not self._memory_started:
            DramStarter(self.channel, self.identity.dram).ensure_started()
            self._memory_started = True

    def upload(self, address: int, data: ArrayLike, *, first: bool = False) -> None:
        self._start_memory()
        self._directory = None
        uploads.upload(self.channel, self.memory_bytes, address, data)

    def stage(self, address: int, data: ArrayLike) -> None:
        self._start_memory()
        channel, size = self.channel, self.memory_bytes
        if self._directory is None:
            self._directory = uploads.read_directory(channel, size)
        self._directory = uploads.stage(channel, size, address, data, self._directory)

    def run(self, data: Words | None, max_cycles: int, ahead: Ahead | None = None) -> Words:
        words = np.ravel(np.zeros(0, np.uint32) if data is None else data)
        run = Run(self.channel, words, self.identity.buffers["data"], max_cycles)
        run.start()
        if ahead:
            run.wait_for(ahead.after_cycles)
            self.stage(ahead.address, ahead.data)
        return run.complete().reshape(-1, self.identity.result_words)

    def elapsed(self, cycles: int) -> int:
        return cycles

    def close(self) -> None:
        self.channel.transport.close()


def connect(name: str, config_type: type[Config]) -> tuple[RemotePort, Config]:
    """Reach the board at `name`, and refuse it unless it holds a `config_type` of this version."""
    transport = open_transport(name)
    try:
        port = RemotePort(transport)
        held = port.identity
        if held.engine != config_type.__name__:
            found, needed = (n.removesuffix("Config") for n in (held.engine, config_type.__name__))
            raise InputError(
                f"{name} holds the {found} engine, and this job needs the {needed} engine"
            )
        return port, config_type(**held.config)
    except BaseException:
        transport.close()
        raise
