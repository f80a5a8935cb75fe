"""The default posterior engine's number formats and DRAM records. Results depend on these alone."""

from gmmhw.blocks.bus.config import LINE_BYTES
from gmmhw.blocks.softmax.config import SoftmaxConfig
from gmmhw.checks import ceil_div

MAX_DIMS = 128
MAX_COMPONENTS = 16_384

OPERAND_BITS = 18
COEFFICIENT_BITS = 16
FEATURE_LIMIT = (1 << OPERAND_BITS - 1) - (1 << COEFFICIENT_BITS - 1)
"""A feature's greatest magnitude: with a coefficient added, it still fits a multiplier."""
SQUARE_DROP = 16
SQUARE_BIAS = 1 << 16
"""Selection's second operand is `(x * x >> SQUARE_DROP) - SQUARE_BIAS`."""

SOFTMAX = SoftmaxConfig()
SCORE_BITS = SOFTMAX.score_bits
SCORE_FRACTION = SOFTMAX.fraction_bits
ABSENT = SOFTMAX.absent
"""The least score. It stands for anything too far away to hold, and for a gap in a list."""
SHARE_SHIFT = SCORE_FRACTION - SOFTMAX.logs.fraction_bits
"""From the softmax's logarithms to scores."""

SHIFT_BITS = 4
MIN_SHIFT = 3
MAX_SHIFT = MIN_SHIFT + (1 << SHIFT_BITS) - 1
OFFSET_BITS = 44
"""A row's value is `(dot product + offset) >> shift`."""

ROW_OFFSET_BITS = 26
ROW_OFFSET_DROP = 13
"""A row of a full Gaussian stores the top bits of its offset only."""
WHITENED_FRACTION = 13
TOTAL_FRACTION = 16
TOTAL_BITS = SCORE_BITS + TOTAL_FRACTION - SCORE_FRACTION
"""A full Gaussian's constant, from which the squares of its rows' values are taken."""

WORD_BITS = 64
WORDS_PER_LINE = 8 * LINE_BYTES // WORD_BITS
VALUES_PER_WORD = WORD_BITS // OPERAND_BITS
"""Of a staged batch: features, and then entries of lists."""


def pairs(dims: int) -> int:
    """Dimensions go in pairs, a pair to a DRAM word; an odd one is padded with zeros."""
    return ceil_div(dims, 2)


def diagonal_lines(dims: int, components: int) -> int:
    """The lines of a whole diagonal model."""
    return ceil_div(components * (1 + pairs(dims)), WORDS_PER_LINE)


def batch_lines(values: int) -> int:
    """The lines of a staged batch."""
    return ceil_div(values, VALUES_PER_WORD * WORDS_PER_LINE)


def full_lines(dims: int) -> int:
    """The lines of one full Gaussian."""
    return ceil_div((pairs(dims) + 1) * (pairs(dims) + 2) // 2, WORDS_PER_LINE)
