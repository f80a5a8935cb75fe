"""Sorts frames into batches of like frames, which list fewer Gaussians between them.

A batch reads every Gaussian that it lists from DRAM, so this saves reads. It changes no result.
"""

import numpy as np
from numpy.typing import NDArray

from gmmhw.arrays import Floats, Ints
from gmmhw.checks import ceil_div
from gmmhw.mixtures import DiagonalGmm

_SAMPLE = 512  # frames from which a direction is found
_WIDENING_STEPS, _PARTING_STEPS = 4, 3
_EXCHANGES, _PARTNERS = 6, 4
_NEIGHBOURHOODS = 8  # of a batch

_Points = NDArray[np.float32]


def telling_weights(model: DiagonalGmm) -> Floats:
    """For each dimension, how many sigmas of a frame's own Gaussian's mean one unit predicts."""
    with np.errstate(all="ignore"):
        within = model.weights @ model.variances
        between = model.weights @ np.square(model.means - model.weights @ model.means)
        return np.nan_to_num(between / (between + within) / np.sqrt(within), posinf=0)


def alike_batches(features: Ints, weights: Floats, size: int) -> list[Ints]:
    """The frames of each of the fewest batches of up to `size`. Only the first is not full.

    Within a batch, like frames are neighbours. They then fall to different units, which share the
    work on their Gaussians.
    """
    points = features.astype(np.float32) * (weights / (weights.max() or 1)).astype(np.float32)
    batches = _divided(points, np.arange(len(points)), size)
    for _ in range(_EXCHANGES):
        _exchange(points, batches)
    return [
        np.concatenate(_divided(points, own, ceil_div(size, _NEIGHBOURHOODS))) for own in batches
    ]


def _along(points: _Points, frames: Ints, direction: _Points) -> Ints:
    return frames[np.argsort(np.einsum("nd,d->n", points[frames], direction))]


def _divided(points: _Points, frames: Ints, size: int) -> list[Ints]:
    """Halve the frames until no part has more than `size`."""
    cut = len(frames) - ceil_div(len(frames), size) // 2 * size
    if cut == len(frames):
        return [frames]
    sample = points[frames[:: ceil_div(len(frames), _SAMPLE)]]
    frames = _along(points, frames, _direction(sample, cut / len(frames)))
    return _divided(points, frames[:cut], size) + _divided(points, frames[cut:], size)


def _exchange(points: _Points, batches: list[Ints]) -> None:
    """Let each batch swap frames with the nearest others, as k-means would at fixed sizes."""
    centres = np.array([points[own].mean(axis=0) for own in batches])
    nearest = [np.argsort(np.square(centres - own).sum(axis=1))[: _PARTNERS + 1] for own in centres]
    for i, j in sorted(
        {(min(i, j), max(i, j)) for i, own in enumerate(nearest) for j in own if i != j}
    ):
        both = _along(points, np.concatenate([batches[i], batches[j]]), centres[j] - centres[i])
        batches[i], batches[j] = np.split(both, [len(batches[i])])


def _direction(points: _Points, share: float) -> _Points:
    """One along which to part a `share` of the points from the rest.

    It starts as their widest axis, and is then moved to join the centres of the two sides.
    """
    sample = points - points.mean(axis=0)
    direction = np.ones(sample.shape[1], np.float32)
    for step in range(_WIDENING_STEPS + _PARTING_STEPS):
        pull = np.einsum("nd,d->n", sample, direction)
        if step >= _WIDENING_STEPS:
            pull = (pull > np.sort(pull)[int(share * (len(pull) - 1))]).astype(np.float32)
        direction = np.einsum("nd,n->d", sample, pull)
        direction /= np.abs(direction).max() or 1
    return direction
