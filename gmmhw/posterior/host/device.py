"""The host's half of the default posterior engine: scaling, batching, and frames out of range."""

from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from gmmhw.arrays import Flags, Floats, Ints
from gmmhw.blocks.heap.config import MAX_BEST
from gmmhw.blocks.softmax.model import pruning_gap
from gmmhw.checks import require_range
from gmmhw.devices.open import Device
from gmmhw.devices.report import RunReport
from gmmhw.errors import InputError
from gmmhw.mixtures import DiagonalGmm, FullGmm
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import Mode
from gmmhw.posterior.host.batching import telling_weights
from gmmhw.posterior.host.engines import Models, connect
from gmmhw.posterior.host.limits import checked_n, require_within_limits
from gmmhw.posterior.host.results import Lists
from gmmhw.posterior.host.totals import frame_totals
from gmmhw.posterior.model import exact
from gmmhw.posterior.model.audit import Audit
from gmmhw.posterior.model.engine import listed_among, select
from gmmhw.posterior.model.quantise import NEGLIGIBLE_NATS, Scale, quantise_diagonal, quantise_full

_FAR_NATS = np.log(2) * 4 ** (fmt.OPERAND_BITS - 1 - fmt.WHITENED_FRACTION)
_ONE = 1 << fmt.SOFTMAX.posterior_bits


class Scored(NamedTuple):
    """Frames' lists, (frames, n) each. Log-likelihoods are in nats, from the last stage run."""

    indices: Ints
    posteriors: Floats
    likelihoods: Floats


class Posteriors(NamedTuple):
    """Frames' Gaussians and posteriors, (frames, n) each, and each list's log-likelihood."""

    indices: Ints
    posteriors: Floats
    totals: Floats

    @classmethod
    def of(cls, scored: Scored) -> Self:
        return cls(scored.indices, scored.posteriors, exact.log_sums(scored.likelihoods))


class PosteriorDevice:
    """Selects and rescores frames on a device, with the same answers on each.

    `diagonal` selects. Posteriors are those of `full`, or with none, of `diagonal`. With `screen`
    they are pruned as `Mode.SCREEN` says. An `n` above the model's size is clamped.

    Methods take any number of frames, and are fastest on many times `batch_frames`. A frame that
    the number formats cannot hold is evaluated here in float64, and counted in `report.host_items`.
    """

    def __init__(
        self,
        diagonal: DiagonalGmm | None,
        full: FullGmm | None,
        n: int,
        min_post: float,
        device: Device,
        screen: bool = False,
    ) -> None:
        model = full or diagonal
        if model is None:
            raise InputError("give a diagonal model, a full model or both")
        if diagonal is not None and diagonal.means.shape != model.means.shape:
            raise InputError(
                f"the diagonal model is {diagonal.components} x {diagonal.dims}, "
                f"but the full one is {model.components} x {model.dims}"
            )
        self.components, self.dims = model.means.shape
        require_within_limits(self.components, self.dims, min_post)
        self.n = checked_n(n, self.components)
        self._diagonal, self._scoring = diagonal, model
        self._min_post, self._screen = min_post, screen
        self.report = RunReport(device.name)
        self._extraction = Mode.SELECT | Mode.RESCORE
        self._load(device)

    def _load(self, device: Device) -> None:
        diagonal, scoring = self._diagonal, self._scoring
        outline = diagonal or cast(FullGmm, scoring).to_diagonal()
        self._scale = Scale.around(outline)
        selecting = quantise_diagonal(diagonal, self._scale) if diagonal else None
        self._models = Models(
            selecting,
            quantise_full(scoring, self._scale),
            pruning_gap(self._min_post, fmt.SOFTMAX),
            self.components,
            self.dims,
            telling_weights(outline) * self._scale.step,
        )
        if scoring is diagonal and selecting and selecting.suits_softmax(scoring.weights):
            self._extraction = Mode.SELECT | Mode.SOFTMAX
        self._engine = connect(self._models, device, self.report)
        self.batch_frames = self._engine.batch_frames(self.n)
        self.profile = self._engine.profile

    def select(self, frames: ArrayLike) -> tuple[Ints, Floats]:
        """Each frame's best `n` diagonal Gaussians, best first, and their log-likelihoods."""
        indices, _, likelihoods = self._run(Mode.SELECT, self._frames(frames), self.n)
        return indices, likelihoods

    def rescore(self, frames: ArrayLike, indices: ArrayLike) -> tuple[Floats, Floats]:
        """The posteriors and log-likelihoods of the listed Gaussians; -1 pads a list.

        A log-likelihood is -inf for padding, and may be for a Gaussian over 18 sigma away.
        """
        x, lists = self._frames(frames), np.asarray(indices)
        if lists.ndim != 2 or len(lists) != len(x) or lists.dtype.kind not in "iu":
            raise InputError(f"the lists must be whole numbers, a row for each of {len(x)} frames")
        require_range("a list's length", lists.shape[1], 0, MAX_BEST)
        if ((lists < -1) | (lists >= self.components)).any():
            raise InputError(f"a list names a Gaussian outside 0 to {self.components - 1}")
        return self._run(Mode.RESCORE, x, lists.shape[1], lists.astype(np.int64))[1:]

    def extract(self, frames: ArrayLike) -> Scored:
        """Selection and posteriors in one run."""
        return self._run(self._extraction, self._frames(frames), self.n)

    def posteriors(self, frames: ArrayLike, *, whole_lists: bool = False) -> Posteriors:
        """`extract`'s posteriors, for which far less crosses a link.

        A Gaussian whose posterior is 0 may be left out of its list, which -1 then pads, unless
        `whole_lists`. The totals have the softmax's precision: about 0.001 nats.
        """
        x, mode = self._frames(frames), self._extraction | Mode.STAGED | Mode.KEPT
        self._require_selection()
        mode |= Mode.SCREEN * self._screen | Mode.CUTOFF * (not whole_lists)
        shape, step = (len(x), self.n), self._run_frames(self.n)
        found = Posteriors(np.empty(shape, np.int64), np.empty(shape), np.empty(len(x)))
        for start in range(0, len(x), step):
            run = slice(start, start + step)
            for table, part in zip(found, self._prune(mode, x[run]), strict=True):
                table[run] = part
            self.report.items += len(x[run])
        return found

    def totals(self, frames: ArrayLike) -> Floats:
        """Each frame's log-likelihood under the whole of a diagonal model."""
        if self._diagonal is not self._scoring or self._diagonal is None:
            raise InputError("a sum over every Gaussian needs a diagonal model")
        x, mode = self._frames(frames), self._extraction & ~Mode.SOFTMAX | Mode.STAGED
        features, outside = self._scale.features(x)
        totals, inexact = frame_totals(self._engine, self._models, mode, features)
        redo = outside | inexact
        totals[redo] = exact.totals(self._diagonal, x[redo])
        self.report.items += len(x)
        self.report.host_items += int(redo.sum())
        return totals

    def audit(self, *, selection: bool = True, posteriors: bool = True) -> Audit:
        """An empty `Audit` for the results of these stages."""
        models = self._diagonal if selection else None, self._scoring if posteriors else None
        return Audit(*models, self._min_post, self._screen)

    def _frames(self, frames: ArrayLike) -> Floats:
        x = np.asarray(frames, np.float64)
        if x.ndim != 2 or x.shape[1] != self.dims:
            raise InputError(
                f"the model has {self.dims} dimensions, but the frames have shape {x.shape}"
            )
        if not (finite := np.isfinite(x).all(axis=1)).all():
            raise InputError(f"frame {finite.argmin()} has NaN or infinity")
        return x

    def _require_selection(self) -> None:
        if self._diagonal is None:
            raise InputError("selection needs a diagonal model")

    def _run(self, mode: Mode, x: Floats, best: int, lists: Ints | None = None) -> Scored:
        if Mode.SELECT in mode:
            self._require_selection()
        if self._screen and mode != Mode.SELECT:
            mode |= Mode.SCREEN
        indices = np.empty((len(x), best), np.int64)
        posteriors, likelihoods = np.empty((2, len(x), best))
        step = self._run_frames(max(best, 1))
        for start in range(0, len(x) if best else 0, step):
            run = slice(start, start + step)
            scored = self._score(mode, x[run], best, None if lists is None else lists[run], start)
            indices[run], posteriors[run], likelihoods[run] = scored
            self.report.items += len(scored.indices)
        return Scored(indices, posteriors, likelihoods)

    def _run_frames(self, best: int) -> int:
        """The most frames for one call of `_score`."""
        return self._engine.run_frames

    def _score(self, mode: Mode, x: Floats, best: int, lists: Ints | None, start: int) -> Scored:
        """One call of the engine. `start` is the first frame's number, for messages."""
        features, redo = self._scale.features(x)
        selected, scored, _ = self._engine.run(mode | Mode.STAGED, features, best, lists)
        if selected:
            lists, likelihoods = self._selection(x, selected, redo)
        assert lists is not None
        posteriors = np.zeros(lists.shape)
        if scored:
            posteriors = scored.tags / _ONE
            if Mode.RESCORE in mode:
                assert self._models.full is not None
                likelihoods = self._models.full.nats(scored.scores)
                redo |= self._unscored(lists, np.isinf(likelihoods), likelihoods.max(axis=1))
            else:
                assert self._models.diagonal is not None
                redo |= self._models.diagonal.blurs(lists, posteriors)
            _, posteriors[redo], likelihoods[redo] = self._exact(x[redo], lists[redo])
        self.report.host_items += int(redo.sum())
        return Scored(lists, posteriors, likelihoods)

    def _prune(self, mode: Mode, x: Floats) -> Posteriors:
        """As `_score`, for a mode in which the engine gives only the posteriors that it keeps."""
        diagonal, full = self._models.diagonal, self._models.full
        assert diagonal is not None and full is not None and self._diagonal is not None
        features, reselect = self._scale.features(x)
        selected, _, kept = self._engine.run(mode, features, self.n)
        assert selected is not None and kept is not None
        # A list's last entry shows which of the doubtful Gaussians are in it.
        last = selected.tags[:, -1], selected.scores[:, -1]
        reselect |= listed_among(diagonal, diagonal.coarse, features, *last)
        reselect |= last[1] == fmt.ABSENT

        indices, posteriors = kept.indices, kept.posteriors / _ONE
        totals = (full if Mode.RESCORE in mode else diagonal).nats(kept.best_totals)
        if Mode.RESCORE in mode:
            redo = self._unscored(indices, posteriors == 0, totals - np.log(self.n))
            redo |= listed_among(diagonal, full.coarse, features, *last)
        else:
            redo = diagonal.blurs(indices, posteriors)
        if Mode.CUTOFF not in mode:
            indices, posteriors = selected.tags, kept.in_places(selected.tags) / _ONE
        redo |= reselect
        lists = select(diagonal, features[redo], self.n)[0] if redo.any() else indices[:0]
        lists[reselect[redo]] = exact.select(self._diagonal, x[reselect], self.n)[0]
        indices[redo], posteriors[redo], totals[redo] = Posteriors.of(self._exact(x[redo], lists))
        self.report.host_items += int(redo.sum())
        return Posteriors(indices, posteriors, totals)

    def _selection(self, x: Floats, selected: Lists, redo: Flags) -> tuple[Ints, Floats]:
        """The lists and log-likelihoods. Doubtful frames are added to `redo`, and selected here."""
        model = self._models.diagonal
        assert model is not None and self._diagonal is not None
        indices, likelihoods = selected.tags, model.nats(selected.scores)
        redo |= (model.coarse[indices] | np.isinf(likelihoods)).any(axis=1)
        indices[redo], likelihoods[redo] = exact.select(self._diagonal, x[redo], self.n)
        return indices, likelihoods

    def _unscored(self, lists: Ints, absent: Flags, best: Floats) -> Flags:
        """The frames with a doubtful full score. `best` is no more than each one's highest."""
        model = self._models.full
        assert model is not None
        # A score that was too low to hold is fine if even its upper bound would not count.
        bound = np.maximum(self._scoring.log_peaks[lists] - _FAR_NATS, model.floor)
        counts = bound > best[:, None] - NEGLIGIBLE_NATS
        return ((lists >= 0) & (model.coarse[lists] | absent & counts)).any(axis=1)

    def _exact(self, x: Floats, lists: Ints) -> Scored:
        likelihoods = exact.rescore(self._scoring, x, lists)
        posteriors = exact.posteriors(likelihoods, lists >= 0, self._min_post, self._screen)
        return Scored(lists, posteriors, likelihoods)

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
