"""An engine in compiled RTL simulation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from amaranth.lib import wiring

from gmmhw.config.boards.board import Board
from gmmhw.config.registers import ADDRESS_BITS, CONTROL, LINE_BYTES
from gmmhw.flow.simulator import Dram, Simulator
from gmmhw.flow.words import Words

_BUS_LATENCY_LIMIT = 10_000
_SLOWEST_BOARD_DRAM = Dram(latency=100, bytes_per_cycle=1)  # sets the cycle limit only


@dataclass(frozen=True)
class Conditions:
    """What surrounds a simulated design. By default nothing makes it wait."""

    gaps: float = 0.0
    stalls: float = 0.0
    dram: Dram = Dram()  # noqa: RUF009
    seed: int = 0
    vcd: str | Path | None = None
    brief: bool = False  # a testbench keeps its stimulus short, for slower simulators

    def simulator(self, component: wiring.Component, key: object = None) -> Simulator:
        return Simulator(component, key=key, dram=self.dram, vcd=self.vcd, seed=self.seed)

    def cycle_limit(self, unhindered: int) -> int:
        """A generous bound on work that takes `unhindered` cycles when nothing waits."""
        pace = (1 - self.gaps) * (1 - self.stalls) * (1 - self.dram.stalls)
        pace *= min(self.dram.bytes_per_cycle / LINE_BYTES, 1) / (1 + self.dram.latency // 32)
        return int(2 * unhindered / pace) + 100 * self.dram.latency


class SimulatedPort:
    """The `Port` of `engine`, which `config` generated.

    With a `board`, its DRAM controller serves the engine, at the ratio of the two clocks.
    `link_words` counts what a link would have carried, uploads aside, for `wire_seconds`.
    """

    def __init__(
        self,
        engine: wiring.Component,
        config: object,
        conditions: Conditions | None = None,
        board: Board | None = None,
    ) -> None:
        self._conditions = conditions or Conditions()
        if board is None or "memory" not in engine.signature.members:
            self.simulator = self._conditions.simulator(engine, config)
        else:
            from gmmhw.flow.boards.virtual import simulate_with_dram

            self.simulator = simulate_with_dram(
                engine, config, board, vcd=self._conditions.vcd, seed=self._conditions.seed
            )
            self._conditions = replace(self._conditions, dram=_SLOWEST_BOARD_DRAM)
        self._used = False
        self.link_words = 0

    @property
    def memory_bytes(self) -> int:
        return len(self.simulator.memory)

    @contextmanager
    def turn(self) -> Iterator[bool]:
        yield self._used
        self._used = True

    def _request(self, addresses: Any, words: Any, write: bool) -> Words:
        addresses, words = np.broadcast_arrays(addresses, np.asarray(words, np.int64))
        beats = np.stack([words.ravel(), addresses.ravel() | write << ADDRESS_BITS], 1)
        replies = self.simulator.run(
            {"request": beats.astype(np.uint32)},
            {"reply": 0 if write else len(beats)},
            max_cycles=len(beats) + _BUS_LATENCY_LIMIT,
        )
        self.link_words += len(beats) * (1 + write)
        return replies["reply"]

    def write(self, addresses: Any, words: Any) -> None:
        self._request(addresses, words, True)

    def read(self, addresses: Any) -> Words:
        return self._request(addresses, 0, False).reshape(np.shape(addresses))

    def upload(self, address: int, data: Any) -> None:
        raw = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
        self.simulator.memory[address : address + len(raw)] = raw

    def run(self, data: Words | None, max_cycles: int) -> Words:
        self.write(CONTROL.address, 1)
        results = self.simulator.run(
            {} if data is None else {"data": data},
            {"results": 0},
            while_high="busy",
            max_cycles=self._conditions.cycle_limit(max_cycles),
            gaps=self._conditions.gaps,
            stalls=self._conditions.stalls,
        )["results"]
        self.link_words += results.size + (0 if data is None else np.size(data))
        return results

    def close(self) -> None:
        self.simulator.close()
