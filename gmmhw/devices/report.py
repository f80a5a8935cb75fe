"""What a run did, and where."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from gmmhw.files import write_text


@dataclass
class RunReport:
    """`items` counts rows or frames over all passes, and `host_items` those the host evaluated.

    `cycles` is the engine's clock from each start to its last result, and None on `golden`.
    """

    device: str
    items: int = 0
    host_items: int = 0
    cycles: int | None = None
    dram_bytes: int = 0

    @property
    def host_share(self) -> float:
        return self.host_items / max(self.items, 1)

    def add_cycles(self, cycles: int) -> None:
        self.cycles = (self.cycles or 0) + int(cycles)

    def __add__(self, other: "RunReport") -> "RunReport":
        return RunReport(
            self.device,
            self.items + other.items,
            self.host_items + other.host_items,
            None if self.cycles is None else self.cycles + (other.cycles or 0),
            self.dram_bytes + other.dram_bytes,
        )

    def save(self, path: str | Path) -> None:
        write_text(path, json.dumps(asdict(self), indent=2) + "\n")
