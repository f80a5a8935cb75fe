"""Bit-exact model of the EM engine. `rows` is (rows, dims), of 8, 16 or 32-bit integers.

`mask` (rows, components) says which components a row may belong to: at least one each.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gmmhw.config.em import formats
from gmmhw.golden.arith import Ints
from gmmhw.golden.em import lanes, normaliser, paper
from gmmhw.golden.em.records import Flags, Parameters, Statistics, Verdicts

_MASKED = 1 << 48
_TILE = 1 << 15
_SPARSE = 0.4  # the share of rows below which picking them out beats multiplying by zero
_KEPT_VALUES = 1 << 19


def _blocks(count: int, parameters: Parameters) -> Iterator[slice]:
    """Blocks of rows whose working arrays stay in the processor's cache."""
    size = max(512, min((1 << 15) // parameters.dims, (1 << 18) // parameters.components))
    return (slice(start, start + size) for start in range(0, count, size))


def _evaluate(
    x: Ints, parameters: Parameters, mask: Flags | None
) -> tuple[Ints, Verdicts, list[Ints]]:
    """Responsibilities (components, rows), verdicts, and the differences if they are few."""
    count = parameters.components
    if parameters.paper:
        return *paper.evaluate(x, parameters), [paper.raw(x)] * count
    costs = np.full((count, x.shape[1]), _MASKED)
    saturated = np.zeros(costs.shape, bool)
    kept = []
    for k in range(count):
        which = slice(None) if mask is None else np.flatnonzero(mask[:, k])
        d, overflow = lanes.differences(x[:, which], parameters, k)
        costs[k, which] = lanes.cost(d, parameters, k)
        if overflow is not None:
            saturated[k, which] = overflow
        if mask is None and x.size * count <= _KEPT_VALUES:
            kept.append(d)
    tiles = [
        normaliser.totals(costs[k : k + _TILE], saturated[k : k + _TILE])
        for k in range(0, count, _TILE)
    ]
    verdicts = normaliser.verdicts(normaliser.merged(tiles) if tiles[1:] else tiles[0])
    return normaliser.responsibilities(costs, verdicts), verdicts, kept


def accumulate(
    rows: Any, parameters: Parameters, first_row: int = 0, mask: Flags | None = None
) -> Statistics:
    """The statistics of up to 2^28 rows, the first of which is row `first_row` of the data."""
    eta = np.zeros(parameters.components, np.int64)
    rho, tau = np.zeros((2, *parameters.bias.shape), np.int64)
    total, flagged = 0, [np.zeros(0, np.int64)]
    for block in _blocks(len(rows), parameters):
        x = lanes.aligned(rows[block])
        shares, verdicts, kept = _evaluate(x, parameters, None if mask is None else mask[block])
        index = np.arange(x.shape[1]) + (first_row + block.start)
        dither = lanes.dither(index)
        total += int(verdicts.normaliser.sum(where=~verdicts.flagged))
        flagged.append(index[verdicts.flagged])
        eta += shares.sum(axis=1)
        for k, used in enumerate(np.count_nonzero(shares, axis=1)):
            if not used:
                continue
            which = np.flatnonzero(shares[k]) if used < _SPARSE * len(index) else slice(None)
            d = kept[k][:, which] if kept else lanes.differences(x[:, which], parameters, k)[0]
            first, second = lanes.moments(shares[k, which], d, dither[which])
            rho[k] += first
            tau[k] += second
    return Statistics(eta, rho, tau, total, np.concatenate(flagged))


def score(rows: Any, parameters: Parameters) -> Verdicts:
    found = Verdicts(np.empty(len(rows), np.int64), np.empty(len(rows), bool))
    for block in _blocks(len(rows), parameters):
        verdicts = _evaluate(lanes.aligned(rows[block]), parameters, None)[1]
        found.normaliser[block], found.flagged[block] = verdicts
    return found


def responsibilities(rows: Any, parameters: Parameters) -> Any:
    """(rows, components) in 16 bits, with all ones for 1.0. A flagged row is all zeros."""
    found = np.empty((len(rows), parameters.components), np.uint16)
    for block in _blocks(len(rows), parameters):
        shares = _evaluate(lanes.aligned(rows[block]), parameters, None)[0]
        found[block] = np.minimum(shares, (1 << formats.RESPONSIBILITY_FRACTION_BITS) - 1).T
    return found
