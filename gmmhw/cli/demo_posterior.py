"""The posterior half of `gmmhw demo`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_COMPONENTS, _BEST, _FRAMES = 32, 5, 2000


def run(photo: "ArrayLike") -> Iterator[str]:
    """Fit full covariances to 2 x 2 patches of `photo`, and extract other patches' posteriors."""
    import numpy as np
    from sklearn.feature_extraction.image import extract_patches_2d
    from sklearn.mixture import GaussianMixture

    from gmmhw.flow.design import require_equal
    from gmmhw.mixtures import FullGmm
    from gmmhw.posterior.model import exact
    from gmmhw.posterior.open import open_posterior

    patches = extract_patches_2d(photo, (2, 2), max_patches=2 * _FRAMES, random_state=0)
    training, frames = patches.reshape(2, _FRAMES, -1).astype(np.float64)
    fitted = GaussianMixture(_COMPONENTS, reg_covar=25, tol=0.05, random_state=0).fit(training)
    model = FullGmm(fitted.weights_, fitted.means_, fitted.precisions_)
    yield (
        f"Posterior engine: the best {_BEST} of {_COMPONENTS} Gaussians for {_FRAMES:,} patches "
        f"of {model.dims} values"
    )
    with (
        open_posterior(model, n=_BEST, device="sim") as rtl,
        open_posterior(model, n=_BEST, device="golden") as golden,
    ):
        indices, posteriors, _ = results = rtl.extract(frames)
        require_equal("posteriors", results, golden.extract(frames))
    expected = exact.posteriors(exact.rescore(model, frames, indices), indices >= 0, 0)
    yield (
        f"  Both stages in simulated RTL: {_FRAMES:,} patches in {rtl.report.cycles:,} cycles, "
        f"{rtl.report.host_items:,} of them on the host.\n"
        "  The result equals the golden model's, bit for bit.\n"
        f"  The largest error of a posterior against float64 is "
        f"{np.abs(posteriors - expected).max():.1e}."
    )
