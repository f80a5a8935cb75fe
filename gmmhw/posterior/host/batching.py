"""Sorts frames into batches of like frames, which list fewer Gaussians between them.

A batch reads every Gaussian that it lists from DRAM, so this saves reads. It changes no result.
"""

import numpy as np
from numpy.typing import NDArray

from gmmhw.arrays import Floats, Ints
from gmmhw.checks import ceil_div
from gmmhw.mixtures import DiagonalGmm

_SAMPLE = 1024  # frames from which a direction is found
_WIDENING_STEPS, _PARTING_STEPS = 6, 4

_Points = NDArray[np.float32]


def telling_weights(model: DiagonalGmm) -> Floats:
    """For each dimension, how many sigmas of a frame's own Gaussian's mean one unit predicts."""
    with np.errstate(all="ignore"):
        within = model.weights @ model.variances
        between = model.weights @ np.square(model.means - model.weights @ model.means)
        return np.nan_to_num(between / (between + within) / np.sqrt(within), posinf=0)


def alike_batches(features: Ints, weights: Floats, size: int) -> list[Ints]:
    """The frames of each of the fewest batches of up to `size`, by halving the frames repeatedly.

    Within a batch, like frames are neighbours. They then fall to different units, which share the
    work on their Gaussians.
    """
    points = features.astype(np.float32) * (weights / (weights.max() or 1)).astype(np.float32)

    def divide(frames: Ints, batches: int) -> list[Ints]:
        own, lower = points[frames], batches // 2
        share = lower / batches or 0.5
        frames = frames[np.argsort(np.einsum("nd,d->n", own, _direction(own, share)))]
        if batches == 1:
            return [frames]
        cut = len(frames) * lower // batches
        return divide(frames[:cut], lower) + divide(frames[cut:], batches - lower)

    return divide(np.arange(len(points)), ceil_div(len(points), size))


def _direction(points: _Points, share: float) -> _Points:
    """One along which to part a `share` of the points from the rest.

    It starts as their widest axis, and is then moved to join the centres of the two sides.
    """
    sample = points[:: ceil_div(len(points), _SAMPLE)]
    sample = sample - sample.mean(axis=0)
    direction = np.ones(sample.shape[1], np.float32)
    for step in range(_WIDENING_STEPS + _PARTING_STEPS):
        pull = np.einsum("nd,d->n", sample, direction)
        if step >= _WIDENING_STEPS:
            pull = (pull > np.quantile(pull, share)).astype(np.float32)
        direction = np.einsum("nd,n->d", sample, pull)
        direction /= np.abs(direction).max() or 1
    return direction
