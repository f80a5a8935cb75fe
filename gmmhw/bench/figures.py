"""One line of a benchmark."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from threadpoolctl import threadpool_limits

from gmmhw.bench.builds import Build


@dataclass(frozen=True)
class Figure:
    """The `rate` of `runner` on `job`, in `unit` a second.

    A hardware figure is `items` in simulated `cycles` at the routed `mhz`, and has no rate until
    its `build` is made. `bounds` has the rates that the multipliers and DRAM alone would allow,
    and `shares` says where the cycles went.
    """

    job: str
    unit: str
    runner: str
    rate: float | None
    items: int
    cycles: int | None = None
    mhz: float | None = None
    build: str | None = None
    bounds: dict[str, float] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of_hardware(
        cls,
        job: str,
        unit: str,
        build: Build,
        report: Any,
        busy_cycles: int,
        waits: dict[str, int],
    ) -> "Figure":
        """`busy_cycles` is the work that the multipliers must do, however well they are fed."""
        mhz, board = build.mhz, build.choice.board
        shares = {"busy": busy_cycles, **waits}
        shares["other"] = max(report.cycles - sum(shares.values()), 0)
        bounds = {}
        if mhz:
            bounds["multipliers"] = 1e6 * mhz * report.items / busy_cycles
        if board:
            from gmmhw.config.boards.catalogue import find_board

            supply = 1e6 * find_board(board).dram.read_mb_per_s
            bounds["DRAM"] = supply * report.items / report.dram_bytes
        return cls(
            job,
            unit,
            f"{build.hardware}, {'with DRAM' if board else 'core'}",
            1e6 * mhz * report.items / report.cycles if mhz else None,
            report.items,
            report.cycles,
            mhz,
            " ".join(["gmmhw", *build.arguments]),
            bounds,
            {name: cycles / report.cycles for name, cycles in shares.items()},
        )


def processor_seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The least processor time of a few runs, on one thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    return max(min(times), 1e-9)
