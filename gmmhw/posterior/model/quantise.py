"""Turns float64 mixtures into the integers that the default posterior engine computes with."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gmmhw.arrays import Flags, Floats, Ints
from gmmhw.mixtures import DiagonalGmm, FullGmm
from gmmhw.posterior.config import formats as fmt

_LOG2_E = float(np.log2(np.e))
_TAIL_HEIGHT = 1e-6
_LEAST_SIGMAS = 3.5
_ROUNDING_NOISE = 12**-0.5
_COEFFICIENT_LIMIT = (1 << fmt.COEFFICIENT_BITS - 1) - 1
_DIAGONAL_LIMIT = (1 << fmt.OPERAND_BITS - 1) - 1
_TOP = (1 << fmt.SCORE_BITS - fmt.SCORE_FRACTION - 1) - 64  # the highest peak's score, in bits
_BLOCK = 32  # full Gaussians quantised at once, to stay in cache

SELECTION_NOISE_LIMIT = 0.05
RESCORING_NOISE_LIMIT = 0.01
"""A Gaussian whose expected rounding error is above these, in nats, is `coarse`."""
SOFTMAX_NOISE_LIMIT = 0.003
"""The most rounding error in selection, over a model, for its scores to give posteriors."""
POSTERIOR_TOLERANCE = 0.002
NEGLIGIBLE_NATS = 20
"""A Gaussian this far below a frame's best changes no result."""


@dataclass(frozen=True, eq=False)
class Scale:
    """A feature is `round((x - centre) / step)`."""

    centre: Floats
    step: Floats

    @classmethod
    def around(cls, model: DiagonalGmm) -> "Scale":
        """Span every live Gaussian's tails: 5.3 sigma for all the weight, 3.5 for a little."""
        live = model.weights > 0
        heights = model.weights[live, None] / model.weights.sum() / _TAIL_HEIGHT
        sigmas_squared = np.maximum(2 * np.log(heights), _LEAST_SIGMAS**2)
        means, reach = model.means[live], np.sqrt(sigmas_squared) * np.sqrt(model.variances[live])
        low, high = (means - reach).min(axis=0), (means + reach).max(axis=0)
        # A coarse grid gives a model and its float32 copy the same scale.
        spread = np.maximum(high - low, reach.max(axis=0))
        step = 2 ** (np.ceil(32 * np.log2(spread / (2 * fmt.FEATURE_LIMIT - 512))) / 32)
        return cls(np.rint((low + high) / (1024 * step)) * 512 * step, step)

    def units(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (x - self.centre) / self.step

    def features(self, frames: Floats) -> tuple[Ints, Flags]:
        """The frames as clipped integers, and which of them were out of range."""
        x = np.rint(self.units(frames))
        clipped = np.clip(x, -fmt.FEATURE_LIMIT, fmt.FEATURE_LIMIT)
        return clipped.astype(np.int64), (x != clipped).any(axis=1)


@dataclass(frozen=True, eq=False)
class Quantised:
    """What both models have. A score of 0 stands for `origin` nats.

    A `coarse` Gaussian is too narrow for the format, so the host redoes the frames that list it.
    """

    offsets: Ints
    shifts: Ints
    origin: float
    coarse: Flags

    @property
    def floor(self) -> float:
        """The least log-likelihood that a score can hold."""
        return float(self.nats(np.array(fmt.ABSENT + 1)))

    def only(self, part: range | Ints) -> Self:
        """The Gaussians in `part`, as a model of their own."""
        arrays = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "origin"}
        chosen = slice(part.start, part.stop) if isinstance(part, range) else part
        return replace(self, **{name: array[chosen] for name, array in arrays.items()})

    def nats(self, scores: Ints) -> Floats:
        values = scores / (_LOG2_E * (1 << fmt.SCORE_FRACTION)) + self.origin
        return np.where(scores == fmt.ABSENT, -np.inf, values)


@dataclass(frozen=True, eq=False)
class QuantisedDiagonal(Quantised):
    """score = (quadratic . squares(x) + linear . x + offset) >> shift, for each Gaussian.

    `noise` is each one's expected rounding error in nats. A coarse Gaussian's is so large that only
    a negligible share of a frame's likelihood excuses it.
    """

    quadratic: Ints
    linear: Ints
    noise: Floats

    def suits_softmax(self, weights: Floats) -> bool:
        """Whether these scores are fine enough to give posteriors with no rescoring."""
        squares = np.where(self.coarse, 0, self.noise) ** 2
        return bool(np.average(squares, weights=weights) <= SOFTMAX_NOISE_LIMIT**2)

    def blurs(self, lists: Ints, posteriors: Floats) -> Flags:
        """The frames in which a Gaussian's noise is expected to move its posterior too far."""
        errors = self.noise[lists] * posteriors * (1 - posteriors)
        return np.any(errors > POSTERIOR_TOLERANCE, axis=1)


@dataclass(frozen=True, eq=False)
class QuantisedFull(Quantised):
    """y = (factor x + offsets) >> shifts, and score = constant - |y|^2, for each Gaussian.

    `factors` are lower triangular, (K, D, D). A diagonal model's are just their diagonals, (K, D).
    """

    factors: NDArray[np.int32]
    constants: Ints

    @property
    def is_diagonal(self) -> bool:
        return self.factors.ndim == 2

    @property
    def diagonals(self) -> Ints:
        own = self.factors if self.is_diagonal else np.diagonal(self.factors, axis1=1, axis2=2)
        return own.astype(np.int64)


def _peaks(log_peaks: Floats) -> tuple[Floats, float]:
    """Each peak as a score in bits, with the lowest just out of range; and the origin."""
    origin = float(log_peaks.max()) - _TOP / _LOG2_E
    return np.maximum((log_peaks - origin) * _LOG2_E, -_TOP - 256), origin


def _shifts(load: Floats) -> Ints:
    """The greatest shifts at which `load << shift` stays within 1."""
    with np.errstate(divide="ignore"):
        return np.clip(np.floor(-np.log2(load)), fmt.MIN_SHIFT, fmt.MAX_SHIFT).astype(np.int64)


def _means(model: DiagonalGmm | FullGmm, scale: Scale) -> tuple[Floats, Flags]:
    means = scale.units(model.means)
    clipped = np.clip(means, -fmt.FEATURE_LIMIT, fmt.FEATURE_LIMIT)
    return clipped, (means != clipped).any(axis=1)


def quantise_diagonal(model: DiagonalGmm, scale: Scale) -> QuantisedDiagonal:
    """The expanded form. Each constant is computed from the rounded coefficients."""
    live, square_step = model.weights > 0, 1 << fmt.SQUARE_DROP
    means, _ = _means(model, scale)
    sigmas = np.clip(np.sqrt(model.variances) / scale.step, 1, fmt.FEATURE_LIMIT)
    wanted = _LOG2_E / 2 * (1 << fmt.SCORE_FRACTION) / sigmas**2 * live[:, None]

    # A Gaussian that fits at no shift is widened, which can only raise its scores.
    load = (np.maximum(square_step, 2 * np.abs(means)) + 1) / (_COEFFICIENT_LIMIT - 2)
    curvature = np.minimum(wanted, 1 / (load * (1 << fmt.MIN_SHIFT)))
    shifts = _shifts((curvature * load).max(axis=1))
    gain = 2.0**shifts
    quadratic = -np.rint(curvature * gain[:, None] * square_step)
    linear = np.rint(-2 * quadratic * means / square_step)

    noise = np.sqrt((quadratic**2 + sigmas**2 + (sigmas**2 / square_step) ** 2).sum(axis=1))
    noise *= _ROUNDING_NOISE / (gain * (1 << fmt.SCORE_FRACTION) * _LOG2_E)
    coarse = live & ((noise > SELECTION_NOISE_LIMIT) | (curvature < wanted).any(axis=1))
    # A coarse Gaussian's scores are raised by their error, so it is listed wherever it may belong.
    peaks, origin = _peaks(model.log_peaks + 4 * noise * coarse)

    squares = means**2 / square_step - fmt.SQUARE_BIAS - 0.5
    at_mean = (quadratic * squares + linear * means).sum(axis=1)
    offsets = np.rint((peaks * (1 << fmt.SCORE_FRACTION) + 0.5) * gain - at_mean)
    whole = [values.astype(np.int64) for values in (offsets, quadratic, linear)]
    noise = np.where(coarse, RESCORING_NOISE_LIMIT * np.exp(NEGLIGIBLE_NATS), noise)
    return QuantisedDiagonal(whole[0], shifts, origin, coarse, whole[1], whole[2], noise)


def _quantise_rows(roots: Floats, means: Floats) -> tuple[Floats, Ints, Floats, Floats]:
    """Round some Gaussians' factors, given in feature units: (factors, shifts, offsets, noise).

    `roots` are (K, D, D), or (K, D, 1) for just their diagonals.
    """
    triangular = roots.shape[2] > 1
    on_diagonal = np.eye(means.shape[1], dtype=bool) if triangular else np.ones((1, 1), bool)
    limits = np.where(on_diagonal, _DIAGONAL_LIMIT, _COEFFICIENT_LIMIT)
    unit = np.sqrt(_LOG2_E / 2) * (1 << fmt.WHITENED_FRACTION)
    load = unit * (np.abs(roots) / limits).max(axis=2)
    shifts = _shifts(load)
    gain = 2.0**shifts
    factors = np.clip(np.rint(roots * (unit * gain)[:, :, None]), -limits, limits)
    at_mean = (factors @ means[:, :, None])[..., 0] if triangular else factors[..., 0] * means
    offsets = np.rint((gain / 2 - at_mean) / (1 << fmt.ROW_OFFSET_DROP))

    # Rounding the features is what limits a narrow Gaussian; rounding a row, a thin one.
    diagonals = np.diagonal(roots, axis1=1, axis2=2) if triangular else roots[..., 0]
    spreads = np.minimum(1 / diagonals, fmt.FEATURE_LIMIT) ** 2
    row_noise = (np.cumsum(spreads, axis=1) if triangular else spreads) / (unit * gain) ** 2
    noise = _ROUNDING_NOISE * np.sqrt(np.einsum("kij,kij->k", roots, roots) + row_noise.sum(axis=1))
    limit = (1 << fmt.ROW_OFFSET_BITS - 1) - 1
    noise[((load * gain > 1) | (np.abs(offsets) > limit)).any(axis=1)] = np.inf
    return factors, shifts, np.clip(offsets, -limit, limit), noise


def quantise_full(model: DiagonalGmm | FullGmm, scale: Scale) -> QuantisedFull:
    """The Cholesky form, with a shift for each row and offsets from the rounded factor."""
    count, dims = model.means.shape
    means, outside = _means(model, scale)
    shifts, offsets = np.empty((2, count, dims), np.int64)
    noise = np.empty(count)
    if isinstance(model, FullGmm):
        roots, step = model.whitening, scale.step
    else:
        roots, step = 1 / np.sqrt(model.variances[..., None]), scale.step[:, None]
    factors = np.empty(roots.shape, np.int32)
    for start in range(0, count, _BLOCK):
        k = slice(start, start + _BLOCK)
        with np.errstate(over="ignore"):
            factors[k], shifts[k], offsets[k], noise[k] = _quantise_rows(roots[k] * step, means[k])
    coarse = (model.weights > 0) & (outside | (noise > RESCORING_NOISE_LIMIT))

    # Each square is rounded down and so is the total: the constant makes up for both.
    peaks, origin = _peaks(model.log_peaks)
    bias = ((1 << fmt.TOTAL_FRACTION - fmt.SCORE_FRACTION) - dims) / 2
    constants = np.maximum(
        np.rint(peaks * (1 << fmt.TOTAL_FRACTION) + bias), -1 << fmt.TOTAL_BITS - 1
    )
    offsets <<= fmt.ROW_OFFSET_DROP
    kept = factors if isinstance(model, FullGmm) else factors[..., 0]
    return QuantisedFull(offsets, shifts, origin, coarse, kept, constants.astype(np.int64))
