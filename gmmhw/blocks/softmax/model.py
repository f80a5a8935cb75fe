"""Bit-exact model of the softmax."""

import math

import numpy as np

from gmmhw.arrays import Flags, Ints
from gmmhw.blocks.logarithms.model import exp2, log2
from gmmhw.blocks.softmax.config import SoftmaxConfig


def pruning_gap(min_post: float, config: SoftmaxConfig) -> int:
    """`min_post` as the softmax takes it: the greatest -log2(posterior) that is kept."""
    widest = (1 << config.gap_bits) - 1
    if min_post <= 0:
        return widest
    gap = math.floor(-math.log2(min_post) * (1 << config.logs.fraction_bits))
    return min(max(gap, 0), widest)


def softmax(scores: Ints, prune: int, config: SoftmaxConfig, *, screen: bool = False) -> Ints:
    """Each row's posteriors, pruned at the gap `prune` and renormalised.

    A row's first maximum is always kept, unless the row is all absent. With `screen`, entries more
    than `prune` below the maximum count for nothing, even before pruning.
    """
    return softmax_and_shares(scores, prune, config, screen=screen)[0]


def softmax_and_shares(
    scores: Ints, prune: int, config: SoftmaxConfig, *, screen: bool = False
) -> tuple[Ints, Ints]:
    """Also gives -log2 of each posterior before pruning, in the format of `prune`."""
    logs, widest = config.logs, (1 << config.gap_bits) - 1
    below = scores.max(axis=-1, keepdims=True) - scores
    gaps = np.minimum(below >> (config.fraction_bits - logs.fraction_bits), widest)
    present = scores != config.absent
    terms = exp2(gaps, logs, config.guard_bits)

    def shares(kept: Flags | bool) -> Ints:
        total = np.where(kept, terms, 0).sum(axis=-1, keepdims=True)
        log_total = log2(total, logs) - (config.posterior_bits << logs.fraction_bits)
        return np.minimum(gaps + log_total, widest)

    first_maximum = np.arange(scores.shape[-1]) == below.argmin(axis=-1, keepdims=True)
    unpruned = shares(gaps <= prune if screen else True)
    kept = (unpruned <= prune) | first_maximum
    return np.where(kept & present, exp2(shares(kept), logs, config.guard_bits), 0), unpruned
