"""A weighted sample that stands for every row of a large table in k-means."""

from collections.abc import Iterator

import numpy as np
from sklearn.cluster import kmeans_plusplus

from gmmhw.arrays import Floats, Table
from gmmhw.em.host.rows import sample

_BLOCK_VALUES = 1 << 17
_OVERFILL = 1.5  # the candidates that gather between two sortings


def _nearest(x: Table, centres: Floats) -> Iterator[tuple[slice, Floats]]:
    """Block by block: each row's squared distance to its nearest centre."""
    origin = np.median(centres, axis=0)  # distances are found from products, which need one
    centres, size = centres - origin, max(256, _BLOCK_VALUES // max(centres.shape))
    for start in range(0, len(x), size):
        rows = x[start : start + size] - origin
        partial = -2 * centres @ rows.T
        partial += np.vecdot(centres, centres)[:, None]
        squares = partial.min(axis=0) + np.einsum("nd,nd->n", rows, rows)
        yield slice(start, start + size), np.maximum(squares, 0)


def coreset(
    x: Table, weights: Floats | None, size: int, components: int, rng: np.random.RandomState
) -> tuple[Floats, Floats]:
    """Up to `size` rows, and the weight that each stands for, in one pass and bounded memory.

    A row's chance grows with its squared distance from some rough centres, so a small, far cluster
    is sure to be in. This is priority sampling: the rows kept are those whose importance, over a
    uniform number, is highest, and the first priority left out sets their weights.
    """
    rough = sample(x, max(size // 8, components))
    origin = rough.mean(axis=0)
    centres = origin + kmeans_plusplus(rough - origin, components, random_state=rng)[0]
    usual = sum(squares.sum() for _, squares in _nearest(rough, centres)) / len(rough) or 1.0

    parts, threshold = [], 0.0  # of candidates: each one's priority, row and relative distance
    for rows, squares in _nearest(x, centres):
        remoteness = 1 + squares / usual
        importance = remoteness if weights is None else remoteness * weights[rows]
        priority = importance / (1 - rng.random_sample(len(squares)))
        high = np.flatnonzero(priority > threshold)
        parts.append(np.array([priority[high], rows.start + high, remoteness[high]]))
        if rows.stop >= len(x) or sum(part.shape[1] for part in parts) > _OVERFILL * size:
            kept, parts = np.hstack(parts), []
            if kept.shape[1] > size:
                threshold = np.partition(kept[0], -size - 1)[-size - 1]
            parts = [kept := kept[:, kept[0] > threshold]]
    chosen = kept[1].astype(np.int64)
    own = 1.0 if weights is None else weights[chosen]
    return np.asarray(x[chosen], np.float64), np.maximum(own, threshold / kept[2])
