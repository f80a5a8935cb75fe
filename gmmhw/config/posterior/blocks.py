"""Sizes of the blocks that both posterior engines are wired from."""

from dataclasses import dataclass

from gmmhw.config.checks import bits_for_count, require_range
from gmmhw.config.logarithms import LogFormat

MAX_BEST = 64
"""The longest list of Gaussians that a frame can have."""


@dataclass(frozen=True)
class DotConfig:
    """`lanes` products of signed words, summed over up to `chunks` vectors.

    Each product first loses its low `drop_bits`, rounding down. The sum never overflows.
    """

    lanes: int = 64
    word_bits: int = 18
    drop_bits: int = 0
    chunks: int = 32

    def __post_init__(self) -> None:
        require_range("lanes", self.lanes, 1, 256)
        require_range("word_bits", self.word_bits, 2, 32)
        require_range("drop_bits", self.drop_bits, 0, self.word_bits)
        require_range("chunks", self.chunks, 1, 1 << 16)

    @property
    def sum_bits(self) -> int:
        return 2 * self.word_bits - self.drop_bits + bits_for_count(self.lanes * self.chunks)


@dataclass(frozen=True)
class HeapConfig:
    """Heaps of up to `best` signed scores, out of `components`, in a pool of `entries`."""

    best: int = MAX_BEST
    score_bits: int = 25
    components: int = 2048
    entries: int = 512

    def __post_init__(self) -> None:
        require_range("best", self.best, 1, MAX_BEST)
        require_range("score_bits", self.score_bits, 2, 48)
        require_range("components", self.components, 1, 1 << 16)
        require_range("entries", self.entries, max(self.best, 2), 1 << 14)

    @property
    def index_bits(self) -> int:
        return max(bits_for_count(self.components), 1)


@dataclass(frozen=True)
class SoftmaxConfig:
    """Lists of up to `best` signed base-2 log-likelihoods, with `fraction_bits` below the point.

    The least value of `score_bits` marks an absent entry.
    """

    best: int = MAX_BEST
    score_bits: int = 25
    fraction_bits: int = 11

    def __post_init__(self) -> None:
        require_range("best", self.best, 1, MAX_BEST)
        require_range("score_bits", self.score_bits, self.logs.fraction_bits + 7, 32)
        require_range(
            "fraction_bits", self.fraction_bits, self.logs.fraction_bits, self.score_bits - 7
        )

    @property
    def logs(self) -> LogFormat:
        return LogFormat()

    @property
    def absent(self) -> int:
        return -1 << (self.score_bits - 1)

    @property
    def gap_bits(self) -> int:
        """A distance below the best score saturates at 32 octaves, where exp2 gives zero."""
        return 5 + self.logs.fraction_bits

    @property
    def guard_bits(self) -> int:
        """Extra fraction bits in the terms of a sum."""
        return 4

    @property
    def posterior_bits(self) -> int:
        """The fraction bits of a posterior; 1.0 is exact."""
        return self.logs.value_bits + self.guard_bits
