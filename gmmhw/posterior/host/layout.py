"""Lays quantised models and batches out as the default posterior engine reads them in DRAM."""

import numpy as np
from numpy.typing import NDArray

from gmmhw.arrays import Ints
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.records import DIAGONAL_HEADER, FULL_CONSTANT, ROW_HEADER, pack
from gmmhw.posterior.model.quantise import QuantisedDiagonal, QuantisedFull

Image = NDArray[np.uint64]
_Whole = NDArray[np.signedinteger]


def _even(array: _Whole, axes: int = 1) -> _Whole:
    """Pad the last axes with zeros to an even length."""
    return np.pad(array, [(0, 0)] * (array.ndim - axes) + [(0, array.shape[-1] % 2)] * axes)


def _words(fields: _Whole, dtype: str) -> Image:
    """Join the fields of each Gaussian, lowest bits first."""
    return np.ascontiguousarray(fields.reshape(len(fields), -1).astype(dtype)).view("<u8")


def batch_image(values: Ints) -> Image:
    """Features, and then any lists' entries, three to a word from its lowest bits up."""
    fields = np.zeros(
        fmt.batch_lines(len(values)) * fmt.WORDS_PER_LINE * fmt.VALUES_PER_WORD, "<i8"
    )
    fields[: len(values)] = values & (1 << fmt.OPERAND_BITS) - 1
    places = 1 << fmt.OPERAND_BITS * np.arange(fmt.VALUES_PER_WORD)
    return (fields.reshape(-1, fmt.VALUES_PER_WORD) @ places).view("<u8")


def diagonal_image(model: QuantisedDiagonal) -> Image:
    """For each Gaussian a header word, then a word for each pair of dimensions."""
    # The engine multiplies (x + quadratic) by (square + linear), so their product comes off here.
    offsets = model.offsets - (model.quadratic * model.linear).sum(axis=1)
    header = pack(DIAGONAL_HEADER, offset=offsets, shift=model.shifts - fmt.MIN_SHIFT)
    body = _words(np.stack([_even(model.linear), _even(model.quadratic)], axis=-1), "<i2")
    image = np.hstack([_words(header, "<i8"), body]).ravel()
    return np.pad(image, (0, -len(image) % fmt.WORDS_PER_LINE))


def full_image(model: QuantisedFull) -> Image:
    """For each Gaussian its constant, then for each pair of rows a header and their words."""
    count, dims = model.shifts.shape
    header = pack(
        ROW_HEADER,
        offset=model.offsets >> fmt.ROW_OFFSET_DROP,
        shift=model.shifts - fmt.MIN_SHIFT,
        top=model.diagonals >> fmt.COEFFICIENT_BITS,
    )
    headers = _words(_even(header), "<u4")
    image = np.zeros((count, fmt.full_lines(dims) * fmt.WORDS_PER_LINE), "<u8")
    image[:, 0] = pack(FULL_CONSTANT, constant=model.constants)

    factors, start = _even(model.factors.astype(np.int16), model.factors.ndim - 1), 1
    for pair in range(fmt.pairs(dims)):
        both, end = slice(2 * pair, 2 * pair + 2), start + pair + 2
        if model.is_diagonal:  # only the last word of these rows is not zero
            columns = factors[:, both, None] * np.eye(2, dtype=np.int16)
        else:
            columns = factors[:, both, : both.stop].transpose(0, 2, 1)
        words = _words(columns, "<i2")
        image[:, start], image[:, end - words.shape[1] : end] = headers[:, pair], words
        start = end
    return image.ravel()
