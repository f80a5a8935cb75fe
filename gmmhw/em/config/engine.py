"""The size and arrangement of an EM engine."""

from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from gmmhw.arrays import Ints
from gmmhw.blocks.bus.config import COMMON, LINE_ADDRESS_BITS, Register
from gmmhw.checks import bits_for_count, ceil_div, require_range
from gmmhw.em.config import formats
from gmmhw.errors import InputError

MAX_DIMS = 256
MAX_FULL_DIMS = 32
MAX_COMPONENTS = 256
MAX_ROWS = 8
MAX_MODELS = 8
MAX_PARALLEL_LANES = 256
MAX_STEPS = 1984
FOLDED_LANE_DIMS = 3
FULL_LANE_DIMS = 8
SPARSE_LANE_DIMS = 9
SPARSE_MAX_CHUNKS = 8  # two blocks of them fill a LUT RAM
SPARSE_SHORTEST_CHUNK = 6  # cycles before a cost so far, or a sum, can be read back
SIDE_WORDS = 3  # an offset and a mask
STEP_SLACK = 64  # the differences in flight beyond one block's, in a folded engine
MASK_COMPONENTS = 64
BLOCK_BITS = 21  # a run's length fits this register, and the accumulators are sized for it
FLAGS_OFFSET = 24  # in the first word of a result
INDEX_BITS = FLAGS_OFFSET - 1  # of a result of a shared pass, which counts every model's blocks
MODEL_BASE = 1 << 16
SLOT_WORDS = 4
PACKINGS = (8, 16, 32)  # the bits of a value in DRAM
_NORMALISER = 7
_SHORTEST_STRETCH = 256  # two of them fill a block RAM
_TURN_CYCLES = 128  # more than a change of model takes, beside its time on the ring

Index = TypeVar("Index", int, Ints)


class Mode(IntEnum):
    """What a run returns. All but a sparse engine gather statistics in every mode."""

    TRAIN = 0  # a result for each block with a flagged row
    LIKELIHOOD = 1  # each row's normaliser
    RESPONSIBILITY = 2
    TOTALS = 3  # the sums behind the normaliser, to be merged across tiles


@dataclass(frozen=True)
class EmConfig:
    """An engine for models of up to `components` x `dims`.

    rows: the rows in a block, which the engine works on side by side.
    steps: with 0 the engine is parallel: it has a lane for each row, component and dimension, and
        takes a block a cycle. Otherwise it is folded: it makes one step through the model a cycle,
        and holds models of up to this many. `component_steps` counts them.
    paper: the datapath as Guo, Fu and Luk published it.
    memory_bits: rows come from DRAM in words of this width or, with 0, from the `data` stream.
    full: the covariances are full matrices, not diagonal.
    weighted: each row comes with a weight.
    streaming: sums can be read and parameters replaced while rows flow.
    models: how many can share one pass over the rows in DRAM.
    """

    dims: int
    components: int
    rows: int = 1
    steps: int = 0
    paper: bool = False
    memory_bits: int = 0
    full: bool = False
    weighted: bool = False
    streaming: bool = False
    models: int = 1

    def __post_init__(self) -> None:
        require_range("dims", self.dims, 1, most_dims(paper=self.paper, full=self.full))
        require_range("components", self.components, 2 if self.folded else 1, MAX_COMPONENTS)
        require_range("rows", self.rows, 1, MAX_ROWS)
        if self.paper and (self.folded or self.full or self.weighted or self.streaming):
            raise InputError(
                "the paper's engine is parallel and diagonal, and has no weights or streaming"
            )
        if self.streaming and (self.folded or self.memory_bits):
            raise InputError("a streaming engine is parallel, and takes no rows from DRAM")
        require_range("models", self.models, 1, MAX_MODELS)
        if self.sharing and (self.folded or self.paper or not self.memory_bits):
            raise InputError(
                "models share a pass only in a parallel engine for a board with DRAM, "
                "and not in the paper's"
            )
        if self.folded:
            require_range("steps", self.steps, max(self.component_steps(self.dims), 2), MAX_STEPS)
        elif self.lanes > MAX_PARALLEL_LANES:
            raise InputError(
                f"an unfolded engine has at most {MAX_PARALLEL_LANES} lanes, but rows x "
                f"components x dims is {self.lanes:,}"
            )

    @property
    def folded(self) -> bool:
        return self.steps != 0

    @property
    def sharing(self) -> bool:
        return self.models > 1

    @property
    def batched(self) -> bool:
        """The lanes have a spare copy of each parameter and sum, which they swap between rows."""
        return self.streaming or self.sharing

    @property
    def stretch(self) -> int:
        """The blocks that each model of a shared pass meets in its turn.

        They last while the ring reads the sums of the turn before and writes the next parameters.
        """
        turn = (2 * SLOT_WORDS + 1) * self.units * self.slots + _TURN_CYCLES
        return max(1 << bits_for_count(turn), _SHORTEST_STRETCH)

    @property
    def lane_dims(self) -> int:
        """The dimensions in a chunk: those that the engine works on side by side."""
        if not self.folded:
            return self.dims
        return FULL_LANE_DIMS if self.full else FOLDED_LANE_DIMS

    @property
    def lane_components(self) -> int:
        return 1 if self.folded else self.components

    @property
    def lanes(self) -> int:
        return self.rows * self.lane_components * self.lane_dims

    @property
    def couplings(self) -> list[tuple[int, int]]:
        """The entries (i, j) below the diagonal that a parallel engine has multipliers for."""
        dims = self.dims if self.full and not self.folded else 0
        return [(i, j) for i in range(dims) for j in range(i)]

    def chunks(self, dims: int) -> int:
        return ceil_div(dims, self.lane_dims)

    def chunk_steps(self, chunk: Index) -> Index | int:
        """The steps that a folded engine spends on one chunk of one component.

        With full covariances, that is a step for each dimension up to the end of the chunk.
        """
        return self.lane_dims * (chunk + 1) if self.full else 1

    def component_steps(self, dims: int) -> int:
        return sum(map(self.chunk_steps, range(self.chunks(dims))))

    def tile_components(self, dims: int) -> int:
        """The most components that the engine holds at once."""
        if not self.folded:
            return self.components
        return min(self.components, self.steps // self.component_steps(dims))

    @property
    def row_values(self) -> int:
        """The 32-bit values of one row in a chunk. A weight is the last."""
        return self.lane_dims + self.weighted

    @property
    def beat_values(self) -> int:
        """The 32-bit values in one beat of rows."""
        if not self.folded:
            return self.rows * self.row_values
        return 1 if self.full else self.row_values

    @property
    def row_beats(self) -> int:
        """The beats that a folded engine takes for one row of a chunk."""
        return self.row_values // self.beat_values

    @property
    def shortest_chunk(self) -> int:
        """The fewest cycles that a folded engine spends on a chunk: its beats, and a launch."""
        return 1 + (max(self.rows, 3) * self.row_beats if self.full else MAX_ROWS)

    @property
    def constant_bits(self) -> int:
        return formats.PAPER_DENSITY_BITS if self.paper else formats.constant_bits(self.dims)

    @property
    def normaliser_bits(self) -> int:
        """Signed; above the coarse cost are a bit for the squares and one for the mask."""
        return formats.constant_bits(self.dims) - formats.COARSE_DROP + 3

    @property
    def growth_bits(self) -> int:
        """What an accumulator grows by over the longest run; in a shared pass, over a turn."""
        if self.sharing:
            return bits_for_count(self.stretch)
        return BLOCK_BITS + (bits_for_count(self.rows) if self.folded else 0)

    @property
    def row_result_words(self) -> int:
        return ceil_div(self.lane_components, 2)

    @property
    def result_words(self) -> int:
        return 1 + self.rows * self.row_result_words

    @property
    def units(self) -> int:
        """A unit is a component of one of the rows, or one step of a folded engine."""
        return self.steps or self.rows * self.components

    @property
    def own_slot(self) -> int:
        """The slot of the component itself. Its lanes' come before, and its couplings' after.

        In a folded engine for full covariances, two lanes share a slot, and the centre has one.
        """
        return self.lane_dims // 2 + 1 if self.full and self.folded else self.lane_dims

    @property
    def slots(self) -> int:
        return self.own_slot + 1 + len(self.couplings)

    @property
    def slot_bits(self) -> int:
        return bits_for_count(self.slots)

    def address(self, unit: Index, slot: Index | int) -> Index:
        """The first word of a slot."""
        return MODEL_BASE + (unit << self.slot_bits | slot) * SLOT_WORDS

    @property
    def bank_words(self) -> int:
        """From an address of one model of a shared pass to the same of the next."""
        return SLOT_WORDS << self.slot_bits + bits_for_count(self.units)

    @property
    def normaliser_address(self) -> int:
        """The sum of normalisers. Each model of a shared pass has its own, after its first eta."""
        return self.address(0, self.own_slot) + SLOT_WORDS // 2 if self.sharing else _NORMALISER

    @property
    def registers(self) -> tuple[Register, ...]:
        return _registers(self)


@dataclass(frozen=True)
class SparseConfig(EmConfig):
    """A folded engine for diagonal models, whose lanes skip the components that no row has.

    chunk_dims: the dimensions that it works on side by side.
    """

    chunk_dims: int = SPARSE_LANE_DIMS

    def __post_init__(self) -> None:
        require_range("chunk_dims", self.chunk_dims, SIDE_WORDS, SPARSE_LANE_DIMS)
        super().__post_init__()
        if self.full or self.weighted or self.memory_bits or not self.folded:
            raise InputError("a sparse engine is folded and diagonal, and has no weights or DRAM")
        require_range("dims", self.dims, 1, SPARSE_MAX_CHUNKS * self.chunk_dims)

    @property
    def lane_dims(self) -> int:
        return self.chunk_dims

    @property
    def buffered_chunks(self) -> int:
        """The chunks of rows that the lanes hold: at least two blocks."""
        return 2 * SPARSE_MAX_CHUNKS

    @property
    def shortest_chunk(self) -> int:
        return SPARSE_SHORTEST_CHUNK


def most_dims(*, paper: bool, full: bool) -> int:
    return formats.PAPER_MAX_DIMS if paper else MAX_FULL_DIMS if full else MAX_DIMS


def _registers(config: EmConfig) -> tuple[Register, ...]:
    run = (
        Register("mode", 3, "rw", "0 train, 1 likelihood, 2 responsibility, 3 totals.", 2),
        Register("last_block", 4, "rw", "The run's blocks of rows, less one.", BLOCK_BITS),
        Register("tail", 5, "rw", "A bit for each real row of the last block.", config.rows),
        Register("dither", 6, "rw", "The first row's index times 40503, modulo 2^16.", 16),
        Register("normaliser_low", _NORMALISER, "r", "The sum of the unflagged rows' normalisers."),
        Register("normaliser_high", _NORMALISER + 1, "r", "The signed upper half of that sum."),
    )
    component_bits = bits_for_count(config.components)
    chunk_bits = max(bits_for_count(config.chunks(config.dims)), 1)
    folding = (
        Register("last_component", 9, "rw", "The components, less one.", component_bits),
        Register("last_chunk", 10, "rw", "The chunks of dimensions, less one.", chunk_bits),
        Register("side", 11, "rw", "Each block starts with an offset and a mask a row.", 1),
        Register("given", 12, "rw", "The offset has normalised the row already.", 1),
    )
    memory = (
        Register("first_line", 13, "rw", "Where the rows start in DRAM.", LINE_ADDRESS_BITS),
        Register("lines", 14, "rw", "The 64-byte lines that they fill.", LINE_ADDRESS_BITS),
        Register("packing", 15, "rw", "A value takes 8 bits (0), 16 (1) or 32 (2).", 2),
    )
    streaming = (
        Register("endless", 16, "rw", "Set before a run, which then lasts until it is cleared.", 1),
        Register("swap", 17, "w", "Write 1 to end a batch and start the next.", 1),
        Register("batches", 18, "r", "The batches that have ended in this run, modulo 2^16.", 16),
        Register("batch_blocks", 19, "r", "The blocks that the latest batch summed."),
        Register("batch_flagged", 20, "r", "The flagged rows among them."),
        Register("batch_skipped", 21, "r", "Its blocks beyond `last_block`, up to 2^31."),
    )
    model_bits = bits_for_count(config.models)
    sharing = (
        Register("last_model", 22, "rw", "The run's models, less one; 0 to score.", model_bits),
    )
    model = Register(
        "model",
        MODEL_BASE,
        "rw",
        "Four words a slot. Writes set parameters; reads give the latest run's statistics.",
        count=config.address(config.units, 0)
        - MODEL_BASE
        + (config.models - 1) * config.bank_words,
    )
    optional = folding * config.folded + memory * bool(config.memory_bits)
    optional += streaming * config.streaming + sharing * config.sharing
    return (*COMMON, *run, *optional, model)
