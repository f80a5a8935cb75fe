"""Bit-exact models of the dot product, the heap and the softmax."""

import math
from typing import Any

import numpy as np

from gmmhw.config.checks import bits_for_count
from gmmhw.config.posterior.blocks import DotConfig, SoftmaxConfig
from gmmhw.golden.arith import Ints, exp2, log2


def dot(a: Ints, b: Ints, config: DotConfig) -> Any:
    """Sums over the last axis, which holds all the chunks. Past 63 bits they are Python ints."""
    products = (a * b) >> config.drop_bits
    return products.sum(axis=-1, dtype=np.int64 if config.sum_bits < 64 else object)


def top(scores: Ints, best: int) -> tuple[Ints, Ints]:
    """The indices and scores of each row's `best`, best first; a tie goes to the higher index."""
    count = scores.shape[-1]
    index_bits = bits_for_count(count)
    keys = scores.astype(np.int64) << index_bits | np.arange(count)
    keys = best_keys(keys, best).astype(np.int64)
    return keys & ((1 << index_bits) - 1), keys >> index_bits


def best_keys(keys: Any, best: int) -> Any:
    """Each row's `best` greatest keys, in falling order. It reorders `keys`."""
    first = max(keys.shape[-1] - best, 0)
    keys.partition(first, axis=-1)
    return np.sort(keys[..., first:], axis=-1)[..., ::-1]


def pruning_gap(min_post: float, config: SoftmaxConfig) -> int:
    """`min_post` as the softmax takes it: the greatest -log2(posterior) that is kept."""
    widest = (1 << config.gap_bits) - 1
    if min_post <= 0:
        return widest
    gap = math.floor(-math.log2(min_post) * (1 << config.logs.fraction_bits))
    return min(max(gap, 0), widest)


def softmax(scores: Ints, prune: int, config: SoftmaxConfig) -> Ints:
    """Each row's posteriors, pruned at the gap `prune` and renormalised.

    A row's first maximum is always kept, unless the row is all absent.
    """
    logs, widest = config.logs, (1 << config.gap_bits) - 1
    below = scores.max(axis=-1, keepdims=True) - scores
    gaps = np.minimum(below >> (config.fraction_bits - logs.fraction_bits), widest)
    present = scores != config.absent
    terms = exp2(gaps, logs, config.guard_bits)

    def shares(kept: Any) -> Ints:
        total = np.where(kept, terms, 0).sum(axis=-1, keepdims=True)
        log_total = log2(total, logs) - (config.posterior_bits << logs.fraction_bits)
        return np.minimum(gaps + log_total, widest)

    first_maximum = np.arange(scores.shape[-1]) == below.argmin(axis=-1, keepdims=True)
    kept = (shares(True) <= prune) | first_maximum
    return np.where(kept & present, exp2(shares(kept), logs, config.guard_bits), 0)
