"""Gaussian selection and posteriors for frames of features, as Kaldi computes them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gmmhw.arrays import Floats, Ints
from gmmhw.devices.open import Device
from gmmhw.devices.report import RunReport
from gmmhw.errors import InputError
from gmmhw.formats.kaldi.streams import Name
from gmmhw.formats.saved import read_mixture
from gmmhw.mixtures import DiagonalGmm, FullGmm
from gmmhw.posterior.host.limits import checked_n, require_within_limits
from gmmhw.posterior.model.audit import Audit
from gmmhw.posterior.open import open_posterior

if TYPE_CHECKING:
    from scipy.sparse import csr_array
    from sklearn.mixture import GaussianMixture

_DEFAULT_N = 20


class PosteriorExtractor:
    """Picks each frame's `n` best Gaussians by their diagonals, then rescores those in full.

    A diagonal model needs no second stage. An `n` above the model's size is clamped to it.
    Posteriors below `min_post` become zero, and the rest are renormalised. `device` is `golden`,
    `sim` or a board's address; `part` or `board` sizes a simulated engine, and `link` puts that
    board's link in the loop. `paper` uses Nie and Myers's engine. Close the extractor, or use it in
    a `with` block, to release the device.

    A call in which the host had to evaluate over 1% of the frames gives a `HostWorkWarning`.
    """

    def __init__(
        self,
        model: DiagonalGmm | FullGmm,
        *,
        n: int = _DEFAULT_N,
        min_post: float = 0.025,
        device: str | None = None,
        paper: bool = False,
        part: str | None = None,
        board: str | None = None,
        link: str | None = None,
    ) -> None:
        self._device = open_posterior(
            model,
            n=n,
            min_post=min_post,
            device=device,
            paper=paper,
            part=part,
            board=board,
            link=link,
        )

    @classmethod
    def from_kaldi(cls, model: Name, **options: Any) -> Self:
        """From a model file, Kaldi's or ours. A string that ends in `|` is run as a command."""
        return cls(read_mixture(model), **options)

    @classmethod
    def from_sklearn(cls, mixture: "GaussianMixture", **options: Any) -> Self:
        """From a fitted `GaussianMixture`, ours or scikit-learn's with any covariance type."""
        if not hasattr(mixture, "precisions_"):
            raise InputError("the mixture is not fitted")
        weights, means, kind = mixture.weights_, mixture.means_, mixture.covariance_type
        # A tied covariance is copied for each component, so refuse what is past the limits first.
        require_within_limits(len(means), means.shape[1], options.get("min_post", 0))
        checked_n(options.get("n", _DEFAULT_N), len(means))
        Device.named(*map(options.get, ("device", "part", "board", "link")))
        if kind in ("full", "tied"):
            precisions = np.broadcast_to(mixture.precisions_, (*means.shape, means.shape[1]))
            return cls(FullGmm(weights, means, precisions), **options)
        variances = np.broadcast_to(mixture.covariances_.reshape(len(means), -1), means.shape)
        return cls(DiagonalGmm(weights, means, variances), **options)

    @property
    def n(self) -> int:
        """The length of a frame's list: `n` as given, or the model's size if that is less."""
        return self._device.n

    @property
    def report_(self) -> RunReport:
        """Totals over all calls so far."""
        return self._device.report

    def __call__(self, frames: ArrayLike) -> tuple[Ints, Floats]:
        """The indices and the posteriors, (frames, n) each, in the order of selection."""
        with self._watching_the_host():
            return self._device.posteriors(frames, whole_lists=True)[:2]

    def sparse(self, frames: ArrayLike) -> "csr_array":
        """The same posteriors as a SciPy array of (frames, Gaussians).

        On a board this is the fastest, as the Gaussians that are pruned never cross the link.
        """
        from scipy.sparse import csr_array

        with self._watching_the_host():
            indices, posteriors, _ = self._device.posteriors(frames)
        kept = np.nonzero(posteriors)
        shape = len(indices), self._device.components
        return csr_array((posteriors[kept], (kept[0], indices[kept])), shape)

    def select(self, frames: ArrayLike) -> tuple[Ints, Floats]:
        """The first stage alone: the indices, best first, and their diagonal log-likelihoods."""
        with self._watching_the_host():
            return self._device.select(frames)

    def rescore(self, frames: ArrayLike, indices: ArrayLike) -> tuple[Floats, Floats]:
        """The second stage alone: posteriors and log-likelihoods of lists padded with -1."""
        with self._watching_the_host():
            return self._device.rescore(frames, indices)

    def verify(self, frames: ArrayLike) -> Audit:
        """Extract, and say how far the results are from float64's."""
        audit = self._device.audit()
        with self._watching_the_host():
            results = self._device.extract(frames)
        audit.add(frames, *results)
        return audit

    @contextmanager
    def _watching_the_host(self) -> Iterator[None]:
        before, report = replace(self.report_), self.report_
        yield
        items, host_items = report.items - before.items, report.host_items - before.host_items
        RunReport(report.device, items, host_items).warn_of_host_work()

    def close(self) -> None:
        self._device.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
