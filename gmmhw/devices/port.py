"""What the host can do to an engine, wherever the engine is."""

from contextlib import AbstractContextManager
from typing import Protocol

from numpy.typing import ArrayLike

from gmmhw.boards.staging import Ahead
from gmmhw.words import Words


class Port(Protocol):
    @property
    def memory_bytes(self) -> int:
        """The size of the DRAM that `upload` fills."""

    def turn(self) -> AbstractContextManager[bool]:
        """Hold the engine, which others may share, from settings to the last register read.

        Yields True if it is as this client left it. Otherwise write every setting and upload
        again. Do no slow work on the host inside.
        """

    def write(self, addresses: ArrayLike, words: ArrayLike) -> None:
        """Write registers, in order. Both arguments are numbers or arrays of one shape."""

    def read(self, addresses: ArrayLike) -> Words:
        """Read registers; the result has the shape of `addresses`."""

    def upload(self, address: int, data: ArrayLike, *, first: bool = False) -> None:
        """Copy the bytes of an array into DRAM. `address` is in bytes, a multiple of 64.

        The `first` upload of a table's rows, or of a model, is no part of the time `elapsed`.
        """

    def stage(self, address: int, data: ArrayLike) -> None:
        """As `upload`, for whole lines that one run reads: no record is kept, nor read back."""

    def run(self, data: Words | None, max_cycles: int, ahead: Ahead | None = None) -> Words:
        """Start a run, feed it `data` (beats, words), and return its results (beats, words).

        `max_cycles` bounds the engine's own work, given input and DRAM that never make it wait.
        Anything `ahead` is staged during the run.
        """

    def elapsed(self, cycles: int) -> int:
        """What to report for a turn that has ended, in whose run the engine counted `cycles`."""

    def close(self) -> None: ...
