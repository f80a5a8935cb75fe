"""One run on a board: data goes in as there is room, and results come out as they are made."""

from collections import deque

import numpy as np

from gmmhw.blocks.bus.config import CONTROL, CYCLES
from gmmhw.boards.host.channel import Channel, Request
from gmmhw.boards.protocol import MAX_PAYLOAD_WORDS, Op, Space
from gmmhw.errors import GmmhwError
from gmmhw.words import Words

_LONGEST_PAUSE = 0.02  # between polls of an engine that has nothing new
_WATCH_SECONDS = 0.5
_PAUSE_SHARE = 1 / 256  # of the time that it has been quiet, so pauses add no more to a run
_DRAM_SLOWDOWN = 64  # an engine asks for at most 64 bytes a cycle, and a board gives more than 1


class Run:
    """Positions in the results count words since the engine's reset, as the board does."""

    def __init__(self, channel: Channel, data: Words, queue_words: int, max_cycles: int) -> None:
        self._channel, self._data, self._queue_words = channel, data, queue_words
        self._cycle_limit = _DRAM_SLOWDOWN * max_cycles + 100_000
        self._before = dict(channel.counters)
        self._sent = 0
        self._asked = self._received = self._freed = channel.counters["produced"]
        self._reads: deque[Request] = deque()
        self._results = bytearray()
        self._cycles: int | None = None  # the engine's count, when it was last watched

    def start(self) -> None:
        self._channel.write(Space.REGISTERS, 0, np.array([CONTROL.address, 1]))

    def wait_for(self, cycles: int) -> None:
        """Return once the engine has run for so long, or has stopped."""
        before = -1
        while before < (count := self._count()) < cycles:
            before = count

    def _count(self) -> int:
        return int(self._channel.read(Space.REGISTERS, CYCLES.address, 1)[0])

    def complete(self) -> Words:
        channel, counters = self._channel, self._channel.counters
        seen = None
        while counters["runs"] == self._before["runs"] or self._received < counters["produced"]:
            if seen != counters:
                seen, self._quiet_since = dict(counters), self._channel.clock.monotonic()
                self._watched_at, self._cycles, self._quiet_cycles = self._quiet_since, None, 0
            elif not channel.pending:
                self._pause()
            self._feed()
            self._fetch()
            if channel.pending:
                channel.wait()
            while self._reads and (reply := self._reads[0].reply):
                self._reads.popleft()
                self._results += reply.payload
                self._received += reply.length
        if counters["consumed"] - self._before["consumed"] < len(self._data):
            raise GmmhwError(
                f"the engine of {channel.transport.name} ended its run before its data"
            )
        return np.frombuffer(self._results, "<u4")

    def _feed(self) -> None:
        while len(piece := self._data[self._sent : self._sent + MAX_PAYLOAD_WORDS]):
            queued = self._sent - (self._channel.counters["consumed"] - self._before["consumed"])
            if queued + len(piece) > self._queue_words:
                return
            self._channel.write(Space.STREAM, 0, piece)
            self._sent += len(piece)

    def _fetch(self) -> None:
        """Ask for what is known to be ready. An empty read still frees space, and brings news."""
        channel = self._channel
        while True:
            count = min(channel.counters["produced"] - self._asked, MAX_PAYLOAD_WORDS)
            worth_asking = count == MAX_PAYLOAD_WORDS or (count and not self._reads)
            if not (worth_asking or self._freed < self._received or not channel.pending):
                return
            address = self._received % 2**16 << 16 | self._asked % 2**16
            self._reads.append(channel.post(Op.READ, Space.STREAM, address, count))
            self._asked, self._freed = self._asked + count, self._received

    def _pause(self) -> None:
        """Wait a little, and give up on an engine that is quiet for more cycles than it needs."""
        now = self._channel.clock.monotonic()
        self._channel.clock.sleep(min((now - self._quiet_since) * _PAUSE_SHARE, _LONGEST_PAUSE))
        if now - self._watched_at < _WATCH_SECONDS:
            return
        cycles = self._count()
        if self._cycles is not None:
            self._quiet_cycles += (cycles - self._cycles) % 2**32
        if cycles == self._cycles or self._quiet_cycles > self._cycle_limit:
            raise GmmhwError(f"the engine of {self._channel.transport.name} did not finish its run")
        self._watched_at, self._cycles = now, cycles
