"""The packed words that the default engine reads from DRAM and gives as results.

The gateware, the host, the data sheet and the manual all follow these.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from gmmhw.arrays import Ints
from gmmhw.checks import bits_for_count
from gmmhw.posterior.config import formats as fmt
from gmmhw.words import Words, field


class Field(NamedTuple):
    bits: int
    signed: bool
    doc: str


Record = dict[str, Field]
"""Fields by name, from the lowest bit up."""


def _offsets(record: Record) -> dict[str, int]:
    starts = accumulate((part.bits for part in record.values()), initial=0)
    return dict(zip(record, starts, strict=False))


def pack(record: Record, **values: Ints) -> Ints:
    """Join the low bits of each field's values, for a record of under 64 bits."""
    parts = [(values[n] & (1 << record[n].bits) - 1) << at for n, at in _offsets(record).items()]
    return np.bitwise_or.reduce(parts)


def unpack(record: Record, words: Words) -> dict[str, Ints]:
    """Each field of the records whose 32-bit words lie along the last axis."""
    return {
        name: field(words, offset, record[name].bits, signed=record[name].signed)
        for name, offset in _offsets(record).items()
    }


def _coefficients(**docs: str) -> Record:
    return {name: Field(fmt.COEFFICIENT_BITS, True, doc) for name, doc in docs.items()}


_SHIFT = Field(fmt.SHIFT_BITS, False, f"The shift, less {fmt.MIN_SHIFT}.")

DIAGONAL_HEADER = {
    "offset": Field(fmt.OFFSET_BITS, True, "The offset, less the sum of a b over the dimensions."),
    "shift": _SHIFT,
}
DIAGONAL_PAIR = _coefficients(
    b0="The linear coefficient of dimension 2j.",
    a0="Its quadratic coefficient.",
    b1="The linear coefficient of dimension 2j + 1.",
    a1="Its quadratic coefficient.",
)
FULL_CONSTANT = {
    "constant": Field(
        fmt.TOTAL_BITS, True, f"The score at the mean, with {fmt.TOTAL_FRACTION} fraction bits."
    ),
}
ROW_HEADER = {
    "offset": Field(fmt.ROW_OFFSET_BITS, True, f"The offset, over 2^{fmt.ROW_OFFSET_DROP}."),
    "shift": _SHIFT,
    "top": Field(
        fmt.OPERAND_BITS - fmt.COEFFICIENT_BITS,
        True,
        f"The top of the {fmt.OPERAND_BITS}-bit coefficient on L's diagonal.",
    ),
}
FULL_PAIR = _coefficients(
    l00="L[2r][2j]", l10="L[2r + 1][2j]", l01="L[2r][2j + 1]", l11="L[2r + 1][2j + 1]"
)
RESULT = {
    "score": Field(
        32,
        True,
        f"A base-2 log-likelihood with {fmt.SCORE_FRACTION} fraction bits, less an origin.",
    ),
    "tag": Field(
        32,
        False,
        "From selection, the Gaussian's index. From the softmax, its posterior with "
        f"{fmt.SOFTMAX.posterior_bits} fraction bits.",
    ),
}
KEPT_RESULT = {
    "total": Field(28, True, "The frame's score over its whole list, before pruning."),
    "first": Field(1, False, "1 on a frame's first result."),
    "index": Field(bits_for_count(fmt.MAX_COMPONENTS), False, "The Gaussian."),
    "posterior": Field(
        fmt.SOFTMAX.posterior_bits + 1, False, "Its posterior, or 0 if its score is absent."
    ),
}
