"""A frame's log-likelihood under a whole diagonal model, from an engine that gives only the best.

A run returns the 64 best Gaussians of a part of the model, and none of the others in that part
scores above the last. That bounds the likelihood left out. Frames for which the bound is too high
go again with the model in smaller parts, down to parts of 64, which leave nothing out.
"""

import numpy as np

from gmmhw.arrays import Flags, Floats, Ints
from gmmhw.blocks.heap.config import MAX_BEST
from gmmhw.checks import ceil_div
from gmmhw.posterior.config.engine import Mode
from gmmhw.posterior.host.engines import GoldenEngine, Models, RtlEngine
from gmmhw.posterior.model.quantise import NEGLIGIBLE_NATS, RESCORING_NOISE_LIMIT

LEFT_OUT_LIMIT = 0.001
"""The share of a frame's likelihood that may be left out, and so the most nats that it costs."""
_SPLIT = 4


def frame_totals(
    engine: GoldenEngine | RtlEngine, models: Models, mode: Mode, features: Ints
) -> tuple[Floats, Flags]:
    """The log-likelihoods, and which are too inexact to use. `mode` selects, and may rescore."""
    assert models.diagonal is not None
    totals, errors = np.empty((2, len(features)))
    pending, size = np.arange(len(features)), models.components
    step = engine.run_frames
    while len(pending):
        parts = [range(models.components)[i : i + size] for i in range(0, models.components, size)]
        left_out = np.empty(len(features))
        for batch in np.split(pending, range(step, len(pending), step)):
            sums = [_sums(engine, models, mode, features[batch], part) for part in parts]
            totals[batch], errors[batch], left_out[batch] = np.logaddexp.reduce(sums)
        pending = pending[left_out[pending] > totals[pending] + np.log(LEFT_OUT_LIMIT)]
        size = MAX_BEST * ceil_div(size, _SPLIT * MAX_BEST)
    too_low = totals < models.diagonal.floor + NEGLIGIBLE_NATS
    return totals, too_low | (errors > totals + np.log(RESCORING_NOISE_LIMIT))


def _sums(
    engine: GoldenEngine | RtlEngine, models: Models, mode: Mode, features: Ints, part: range
) -> tuple[Floats, Floats, Floats]:
    """Logs of the likelihood found in `part`, of its expected error, and of the most left out."""
    assert models.diagonal is not None and models.full is not None
    best = min(len(part), MAX_BEST)
    selected, rescored, _ = engine.run(mode, features, best, part=part)
    assert selected is not None
    indices, found = selected.tags + part.start, models.diagonal.nats(selected.scores)
    with np.errstate(divide="ignore"):
        left_out = np.log(len(part) - best) + found[:, -1]
    noise = models.diagonal.noise[indices]
    if rescored:
        finer = models.full.nats(rescored.scores)
        usable = np.isfinite(finer) & ~models.full.coarse[indices]
        found, noise = np.where(usable, finer, found), np.where(usable, 0, noise)
    peak = np.fmax(found.max(axis=1), models.diagonal.floor)
    terms = np.exp(found - peak[:, None])
    with np.errstate(divide="ignore"):
        return peak + np.log(terms.sum(axis=1)), peak + np.log(np.vecdot(terms, noise)), left_out
