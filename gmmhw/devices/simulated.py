"""An engine in compiled RTL simulation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from amaranth.lib import wiring
from numpy.typing import ArrayLike

from gmmhw.blocks.bus.config import ADDRESS_BITS, CONTROL
from gmmhw.boards.board import Board
from gmmhw.boards.staging import Ahead
from gmmhw.flow.conditions import Conditions
from gmmhw.flow.simulator import Dram
from gmmhw.words import Words

_BUS_LATENCY_LIMIT = 10_000
_SLOWEST_BOARD_DRAM = Dram(latency=100, bytes_per_cycle=1)  # sets the cycle limit only


class SimulatedPort:
    """The `Port` of `engine`, which `config` generated.

    With a `board`, its DRAM controller serves the engine, at the ratio of the two clocks.
    """

    def __init__(
        self,
        engine: wiring.Component,
        config: object,
        conditions: Conditions | None = None,
        board: Board | None = None,
    ) -> None:
        self._conditions = conditions or Conditions()
        if board is None or board.dram is None or "memory" not in engine.signature.members:
            self.simulator = self._conditions.simulator(engine, config)
        else:
            from gmmhw.boards.virtual import simulate_with_dram

            self.simulator = simulate_with_dram(
                engine,
                config,
                board,
                board.dram,
                vcd=self._conditions.vcd,
                seed=self._conditions.seed,
            )
            self._conditions = replace(self._conditions, dram=_SLOWEST_BOARD_DRAM)
        self._used = False

    @property
    def memory_bytes(self) -> int:
        return len(self.simulator.memory)

    @contextmanager
    def turn(self) -> Iterator[bool]:
        yield self._used
        self._used = True

    def _request(self, addresses: ArrayLike, words: ArrayLike, write: bool) -> Words:
        addresses, words = np.broadcast_arrays(addresses, np.asarray(words, np.int64))
        beats = np.stack([words.ravel(), addresses.ravel() | write << ADDRESS_BITS], 1)
        replies = self.simulator.run(
            {"request": beats.astype(np.uint32)},
            {"reply": 0 if write else len(beats)},
            max_cycles=len(beats) + _BUS_LATENCY_LIMIT,
        )
        return replies["reply"]

    def write(self, addresses: ArrayLike, words: ArrayLike) -> None:
        self._request(addresses, words, True)

    def read(self, addresses: ArrayLike) -> Words:
        return self._request(addresses, 0, False).reshape(np.shape(addresses))

    def upload(self, address: int, data: ArrayLike, *, first: bool = False) -> None:
        raw = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
        self.simulator.memory[address : address + len(raw)] = raw

    def stage(self, address: int, data: ArrayLike) -> None:
        self.upload(address, data)

    def run(self, data: Words | None, max_cycles: int, ahead: Ahead | None = None) -> Words:
        if ahead:
            self.stage(ahead.address, ahead.data)
        self.write(CONTROL.address, 1)
        return self.simulator.run(
            {} if data is None else {"data": data},
            {"results": 0},
            while_high="busy",
            max_cycles=self._conditions.cycle_limit(max_cycles),
            gaps=self._conditions.gaps,
            stalls=self._conditions.stalls,
        )["results"]

    def elapsed(self, cycles: int) -> int:
        return cycles

    def close(self) -> None:
        self.simulator.close()
