"""The default posterior engine's sizes and registers."""

from dataclasses import dataclass
from enum import IntFlag

from gmmhw.blocks.bus.config import COMMON, LINE_ADDRESS_BITS, Register
from gmmhw.blocks.dot.config import DotConfig
from gmmhw.blocks.heap.config import MAX_BEST, HeapConfig
from gmmhw.checks import bits_for_count, ceil_div, require_range
from gmmhw.errors import InputError
from gmmhw.families.blockram import MAX_DEPTH, block_rams
from gmmhw.families.targets import Resources
from gmmhw.posterior.config import formats as fmt

BANK_PIECE = 2048
"""A deep memory is cut into pieces of this many words, each of whole block RAMs."""
RING_MARGIN = 8
"""Addresses of the Gaussian memory that stay free, for words already on their way."""
MAX_UNITS = 32


class Mode(IntFlag):
    """What a run does. It selects, rescores or does both; the others modify that."""

    SELECT = 1
    RESCORE = 2
    """Score the lists in full, and give their posteriors. Without SELECT, they come on `data`."""
    SOFTMAX = 4
    """Give the posteriors of selection's own scores. It adds nothing to RESCORE."""
    SCREEN = 8
    """First drop entries below min-post times the best, as Kaldi's `gmm-global-get-post` does."""
    STAGED = 16
    """The batch is in DRAM, and nothing comes on `data`."""
    CUTOFF = 32
    """Of each list that it selects, give only the last entry."""
    KEPT = 64
    """Of the softmax's entries, give only those with a posterior or with no score."""

    @property
    def gives_posteriors(self) -> bool:
        return bool(self & (Mode.RESCORE | Mode.SOFTMAX))


def bank_pieces(depth: int) -> list[int]:
    """The depths of the pieces of a memory."""
    whole, rest = divmod(depth, BANK_PIECE)
    return [BANK_PIECE] * whole + ([max(1 << bits_for_count(rest), 2)] if rest else [])


def _bank_rams(width: int, depth: int) -> int:
    return sum(block_rams(width, piece) for piece in bank_pieces(depth))


@dataclass(frozen=True)
class PosteriorConfig:
    """An engine for models of up to `dims` (even) and `components`.

    It is a chain of `units`, each with `lanes` multipliers, memory for `unit_frames` frames, and
    a pool of `unit_entries` list entries.
    """

    dims: int
    components: int
    lanes: int
    units: int
    unit_frames: int
    unit_entries: int

    def __post_init__(self) -> None:
        require_range("dims", self.dims, 2, fmt.MAX_DIMS)
        require_range("components", self.components, 1, fmt.MAX_COMPONENTS)
        require_range("lanes", self.lanes, 2, self.dims)
        require_range("units", self.units, 1, MAX_UNITS)
        require_range("unit_frames", self.unit_frames, 1, MAX_DEPTH // self.dims)
        require_range("unit_entries", self.unit_entries, MAX_BEST, MAX_DEPTH)
        if self.dims % 2 or self.lanes % 2:
            raise InputError("dims and lanes must be even")

    def chunks(self, dims: int) -> int:
        """The cycles that one row of `dims` coefficients takes."""
        return ceil_div(dims, self.lanes)

    def batch_frames(self, best: int) -> int:
        """The most frames in a run with lists of this length."""
        return self.units * min(self.unit_frames, self.unit_entries // best)

    @property
    def dot(self) -> DotConfig:
        return DotConfig(self.lanes, fmt.OPERAND_BITS, 0, self.chunks(self.dims))

    @property
    def heap(self) -> HeapConfig:
        return HeapConfig(MAX_BEST, fmt.SCORE_BITS, self.components, self.unit_entries)

    @property
    def unit_features(self) -> int:
        return self.unit_frames * self.dims

    @property
    def entry_bits(self) -> int:
        """An entry holds an index and a score, or a link and where its frame is."""
        link = 1 + bits_for_count(self.unit_entries) + bits_for_count(self.unit_features)
        return max(self.heap.index_bits + fmt.SCORE_BITS, link)

    @property
    def ring_depth(self) -> int:
        """The addresses of the Gaussian memory, which holds at least two full Gaussians."""
        full = 1 + sum(self.chunks(width) for width in range(2, self.dims + 1, 2))
        return max(512, 1 << bits_for_count(2 * full + RING_MARGIN))

    @property
    def tile(self) -> int:
        """The diagonal Gaussians that stay still while the batch passes; two tiles fit."""
        return (self.ring_depth - RING_MARGIN) // 2 // self.chunks(self.dims)

    @property
    def batch_lines(self) -> int:
        """The most lines that a staged batch can fill."""
        return fmt.batch_lines(self.units * (self.unit_features + self.unit_entries))

    @property
    def resources(self) -> Resources:
        """Exact in multipliers and block RAMs, and an estimate in LUTs."""
        unit_rams = _bank_rams(fmt.OPERAND_BITS, self.unit_features)
        unit_rams += _bank_rams(self.entry_bits, self.unit_entries)
        ring = self.lanes // 2 * block_rams(4 * fmt.OPERAND_BITS, self.ring_depth)
        shared = ring + block_rams(fmt.WORD_BITS, self.ring_depth) + 2 + 2  # reader, softmax
        lane_luts = 90 + 70 * ceil_div(self.chunks(self.dims), 8)
        luts = 6000 + self.components // 6 + self.units * (2000 + self.lanes * lane_luts)
        return Resources(luts, self.units * (self.lanes + 1), self.units * unit_rams + shared)

    @property
    def registers(self) -> tuple[Register, ...]:
        frames = self.batch_frames(1).bit_length()
        dims, components = self.dims.bit_length(), self.components.bit_length()
        line, best, prune = LINE_ADDRESS_BITS, MAX_BEST.bit_length(), fmt.SOFTMAX.gap_bits
        settings = {
            "mode": (
                "1 selects; 2 rescores lists given on `data`; 3 does both; 5 selects, and gives "
                "the posteriors of those scores. Add 8 to screen the lists before pruning, 16 "
                "if the batch is in DRAM, 32 for only the last entry of each selection, and 64 "
                "for only the posteriors that are kept.",
                len(Mode),
            ),
            "frames": ("Frames in the batch.", frames),
            "dims": ("Features in a frame, even: pad an odd model and its frames with 0.", dims),
            "components": ("Gaussians in the model.", components),
            "best": ("Entries in each frame's list; when selecting, at most `components`.", best),
            "prune": (
                "The least posterior kept, as floor(-1024 * log2(min_post)); all ones keeps all.",
                prune,
            ),
            "diagonal_base": ("The DRAM line where the diagonal model starts.", line),
            "diagonal_lines": ("Its exact length in lines.", line),
            "full_base": ("The DRAM line where the full model starts.", line),
            "batch_base": ("The DRAM line where a staged batch starts.", line),
            "batch_lines": ("Its length in lines.", self.batch_lines.bit_length()),
        }
        status = {
            "refused": ("1 if the latest run ended at once, with a setting out of range.", 1),
            "dram_lines": ("Lines that the latest run read from DRAM.", 32),
            "row_cycles": ("Its cycles in which the multipliers worked.", 32),
            "dram_waits": ("Its cycles in which they waited for a Gaussian from DRAM.", 32),
            "heap_waits": ("Its cycles in which they waited for a heap.", 32),
        }
        return (
            *COMMON,
            *(Register(name, i, "rw", *settings[name]) for i, name in enumerate(settings, 4)),
            *(Register(name, i, "r", *status[name]) for i, name in enumerate(status, 16)),
        )
