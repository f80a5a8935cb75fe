"""The bit-exact model of the default posterior engine.

Every sum is a whole number below 2^53, and every shift a power of two, so float64 matrix products
give the gateware's integers exactly.
"""

from itertools import pairwise

import numpy as np

from gmmhw.arrays import Flags, Floats, Ints
from gmmhw.blocks.heap.model import best_keys
from gmmhw.checks import bits_for_count
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.model.quantise import QuantisedDiagonal, QuantisedFull

_BLOCK_VALUES = 1 << 17  # values worked on at once: a block that stays in cache


def squares(features: Ints) -> Ints:
    return (features * features >> fmt.SQUARE_DROP) - fmt.SQUARE_BIAS


def select(model: QuantisedDiagonal, features: Ints, best: int) -> tuple[Ints, Ints]:
    """Each frame's `best` Gaussians and their scores, best first."""
    count = len(model.shifts)
    index_bits, index = bits_for_count(count), np.arange(count, dtype=np.float64)
    rows = np.column_stack([model.quadratic, model.linear, model.offsets])
    weights = np.ascontiguousarray(rows.T * 2.0**-model.shifts)
    operands = np.column_stack([squares(features), features, np.ones(len(features))])

    keys = np.empty((len(features), min(best, count)), np.int64)
    step = max(_BLOCK_VALUES // count, 16)
    for start in range(0, len(features), step):
        scores = operands[start : start + step] @ weights
        np.floor(scores, out=scores)
        np.clip(scores, fmt.ABSENT, ~fmt.ABSENT, out=scores)
        scores *= 1 << index_bits
        scores += index
        keys[start : start + step] = best_keys(scores, best)
    return keys & ((1 << index_bits) - 1), keys >> index_bits


def listed_among(
    model: QuantisedDiagonal, marked: Flags, features: Ints, last: Ints, least: Ints
) -> Flags:
    """The frames whose lists have a `marked` Gaussian, from each list's `last` and its score."""
    if not marked.any():
        return np.zeros(len(features), bool)
    chosen = np.flatnonzero(marked)
    places, scores = (table[:, 0] for table in select(model.only(chosen), features, 1))
    return (scores > least) | (scores == least) & (chosen[places] >= last)


def _whiten(model: QuantisedFull, k: Ints, rows: Floats) -> Floats:
    """Each row times the factor of its Gaussian `k`, which is sorted."""
    y = np.empty_like(rows)
    for low, high in pairwise([0, *(np.flatnonzero(np.diff(k)) + 1).tolist(), len(k)]):
        np.dot(rows[low:high], model.factors[k[low]].T.astype(np.float64), out=y[low:high])
    return y


def rescore(model: QuantisedFull, features: Ints, lists: Ints) -> Ints:
    """The full score of each listed Gaussian; `ABSENT` where the list has none."""
    count, dims = model.shifts.shape
    listed = np.flatnonzero((lists >= 0) & (lists < count))
    listed = listed[np.argsort(lists.ravel()[listed].astype(np.uint16), kind="stable")]
    x, gains = features.astype(np.float64), 2.0**-model.shifts
    scores = np.full(lists.size, fmt.ABSENT)

    limit, step = 1 << fmt.OPERAND_BITS - 1, _BLOCK_VALUES // (4 * dims)
    for start in range(0, len(listed), step):
        slots = listed[start : start + step]
        k, rows = lists.ravel()[slots], x[slots // lists.shape[1]]
        y = rows * model.factors[k] if model.is_diagonal else _whiten(model, k, rows)
        y += model.offsets[k]
        y *= gains[k]
        np.floor(y, out=y)
        far = ((y < -limit) | (y >= limit)).any(axis=1)
        y *= y
        y *= 2.0 ** (fmt.TOTAL_FRACTION - 2 * fmt.WHITENED_FRACTION)
        distances = np.where(far, 1 << fmt.TOTAL_BITS, np.floor(y, out=y).sum(axis=1))
        totals = model.constants[k] - distances.astype(np.int64)
        scores[slots] = np.maximum(totals >> fmt.TOTAL_FRACTION - fmt.SCORE_FRACTION, fmt.ABSENT)
    return scores.reshape(lists.shape)
