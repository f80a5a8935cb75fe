"""Kaldi's selection and pruning rules in float64, for the frames that fixed point cannot hold."""

from collections.abc import Iterator

import numpy as np

from gmmhw.arrays import Flags, Floats, Ints
from gmmhw.mixtures import DiagonalGmm, FullGmm

_BLOCK_VALUES = 1 << 18


def _blocks(frames: Floats, values_per_frame: int) -> Iterator[slice]:
    """Cut the frames so that the work on each piece takes bounded memory."""
    step = max(_BLOCK_VALUES // values_per_frame, 1)
    return (slice(start, start + step) for start in range(0, len(frames), step))


def select(model: DiagonalGmm, frames: Floats, best: int) -> tuple[Ints, Floats]:
    """Each frame's `best` Gaussians and log-likelihoods, best first; ties go to the higher."""
    shape = len(frames), min(best, model.components)
    indices, likelihoods = np.empty(shape, np.int64), np.empty(shape)
    for block in _blocks(frames, model.components):
        joint = model.log_joint(frames[block])
        indices[block] = np.argsort(joint, axis=1, kind="stable")[:, ::-1][:, :best]
        likelihoods[block] = np.take_along_axis(joint, indices[block], axis=1)
    return indices, likelihoods


def totals(model: DiagonalGmm, frames: Floats) -> Floats:
    """Each frame's log-likelihood under the whole model."""
    result = np.empty(len(frames))
    for block in _blocks(frames, model.components):
        result[block] = np.logaddexp.reduce(model.log_joint(frames[block]), axis=1)
    return result


def log_sums(likelihoods: Floats) -> Floats:
    """The log of each frame's total likelihood."""
    best = np.fmax(likelihoods.max(axis=1), np.finfo(np.float64).min)
    with np.errstate(divide="ignore"):
        return best + np.log(np.exp(likelihoods - best[:, None]).sum(axis=1))


def rescore(model: DiagonalGmm | FullGmm, frames: Floats, lists: Ints) -> Floats:
    """The listed Gaussians' log-likelihoods; -inf where a list has -1.

    Each pair has a product of its own, so not even the last bit depends on the other frames.
    """
    distances = np.empty(lists.shape)
    for block in _blocks(frames, lists.shape[1] * model.dims**2):
        k = lists[block]
        with np.errstate(over="ignore", invalid="ignore"):
            offsets = frames[block, None] - model.means[k]
            if isinstance(model, FullGmm):
                whitened = (model.cholesky[k] @ offsets[..., None])[..., 0]
            else:
                whitened = offsets / np.sqrt(model.variances[k])
            distances[block] = np.square(whitened).sum(axis=2)
    return np.where(
        (lists >= 0) & (distances < np.inf), model.log_peaks[lists] - distances / 2, -np.inf
    )


def posteriors(likelihoods: Floats, listed: Flags, min_post: float, screen: bool = False) -> Floats:
    """Softmax over the `listed` entries, without those below `min_post`, renormalised.

    The first maximum always stays. With `screen`, entries below `min_post` times the maximum go
    before any posterior is worked out.
    """
    scores = np.where(listed, np.fmax(likelihoods, np.finfo(np.float64).min), -np.inf)
    first_maximum = np.arange(scores.shape[1]) == scores.argmax(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        terms = np.nan_to_num(np.exp(likelihoods - scores.max(axis=1, keepdims=True)))
    terms = np.where(first_maximum, 1.0, terms * (terms >= (min_post if screen else 0)))
    terms *= first_maximum | (terms >= min_post * terms.sum(axis=1, keepdims=True))
    return listed * terms / terms.sum(axis=1, keepdims=True)
