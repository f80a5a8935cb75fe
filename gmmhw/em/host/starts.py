"""Starting models. For the same seed, and up to 2^23 values, they are scikit-learn's own."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans, kmeans_plusplus

from gmmhw.arrays import Floats, Table
from gmmhw.em.host.coreset import coreset
from gmmhw.em.host.fits import maximise
from gmmhw.em.model.reference import Moments
from gmmhw.errors import InputError
from gmmhw.mixtures import FULL_TYPES, FullGmm, Gmm, mixture

METHODS = ("kmeans", "k-means++", "random", "random_from_data")
SAMPLE_VALUES = 1 << 23  # a larger table is clustered through a coreset of about this size
_BLOCK_VALUES = 1 << 19


@dataclass(frozen=True, eq=False)
class Starter:
    """Makes starting models for one table, from the parts that the user gave and by `method`."""

    components: int
    covariance_type: str
    method: str
    reg_covar: float
    weights: Floats | None
    means: Floats | None
    covariances: Floats | None
    _coresets: list[tuple[Floats, Floats]] = field(default_factory=list)

    @classmethod
    def checked(
        cls,
        shape: tuple[int, int],
        covariance_type: str,
        method: str,
        reg_covar: float,
        given: tuple[ArrayLike | None, ArrayLike | None, ArrayLike | None],
    ) -> Self:
        """`shape` is (K, D), and `given` is `weights_init`, `means_init` and `precisions_init`."""
        weights = None if given[0] is None else _array("weights_init", given[0], shape[:1])
        if weights is not None and ((weights < 0).any() or abs(weights.sum() - 1) > 1e-6):
            raise InputError("weights_init must not be negative, and must sum to 1")
        means = None if given[1] is None else _array("means_init", given[1], shape)
        spreads = None
        if given[2] is not None:
            spreads = covariances_of("precisions_init", given[2], shape, covariance_type)
        return cls(shape[0], covariance_type, method, reg_covar, weights, means, spreads)

    @property
    def given(self) -> Gmm | None:
        """The model, if the user gave all of it."""
        if self.weights is None or self.means is None or self.covariances is None:
            return None
        return mixture(self.covariance_type, self.weights, self.means, self.covariances)

    def start(self, x: Table, weights: Floats | None, rng: np.random.RandomState) -> Gmm:
        if given := self.given:
            return given
        full, moments = self.covariance_type in FULL_TYPES, None
        relative = None if weights is None else weights / weights.max()
        for rows, shares in self._shares(x, relative, rng):
            part = Moments.of(np.asarray(rows, np.float64), shares, full=full)
            moments = part if moments is None else moments + part
        assert moments is not None
        # Covariances that will be replaced need only be positive.
        floor = self.reg_covar if self.covariances is None else 1 + np.abs(moments.scatter).max()
        found = maximise(moments, floor, np.asarray(x[0], np.float64), self.covariance_type)
        return mixture(
            self.covariance_type,
            found.weights if self.weights is None else self.weights,
            found.means if self.means is None else self.means,
            found.covariances if self.covariances is None else self.covariances,
        )

    def _shares(
        self, x: Table, weights: Floats | None, rng: np.random.RandomState
    ) -> Iterator[tuple[Table, Floats]]:
        """Blocks of rows, with the weighted responsibilities that `method` gives them."""
        count, size = self.components, max(256, _BLOCK_VALUES // max(self.components, x.shape[1]))
        labels = None
        if self.method != "random":
            x, weights = self._points(x, weights, rng)
            if self.method != "kmeans":
                yield from _seeds(x, weights, count, self.method, rng, size)
                return
            labels = KMeans(count, n_init=1, random_state=rng).fit(x, sample_weight=weights).labels_
        for first in range(0, len(x), size):
            rows = slice(first, first + size)
            if labels is None:
                shares = rng.uniform(size=(len(x[rows]), count))
                shares /= shares.sum(axis=1, keepdims=True)
            else:
                shares = (labels[rows] == np.arange(count)[:, None]).T * 1.0
            yield x[rows], shares if weights is None else shares * weights[rows, None]

    def _points(
        self, x: Table, weights: Floats | None, rng: np.random.RandomState
    ) -> tuple[Floats, Floats | None]:
        """The rows to cluster, and their weights. A large table's starts share one coreset.

        The next pass over every row is then EM's first, which the engine makes.
        """
        room = max(SAMPLE_VALUES // x.shape[1], 20 * self.components)
        if len(x) <= room:
            return _counted(x, weights)
        if not self._coresets:
            self._coresets.append(coreset(x, weights, room, self.components, rng))
        return self._coresets[0]


def _counted(x: Table, weights: Floats | None) -> tuple[Floats, Floats | None]:
    """The rows whose weight is not zero, and their weights."""
    if weights is None or weights.all():
        return np.asarray(x, np.float64), weights
    return np.asarray(x[weights > 0], np.float64), weights[weights > 0]


def _seeds(
    points: Floats,
    masses: Floats | None,
    count: int,
    method: str,
    rng: np.random.RandomState,
    size: int,
) -> Iterator[tuple[Table, Floats]]:
    """A row for each component, which is all its own."""
    if method == "k-means++":
        chosen = kmeans_plusplus(points, count, sample_weight=masses, random_state=rng)[1]
    else:
        chances = None if masses is None else masses / masses.sum()
        chosen = rng.choice(len(points), count, replace=False, p=chances)
    for first in range(0, count, size):
        rows = points[chosen[first : first + size]]
        yield rows, np.eye(len(rows), count, first)


def covariances_of(
    name: str, precisions: ArrayLike, shape: tuple[int, int], covariance_type: str
) -> Floats:
    """The covariances of a model of `shape` (K, D), from precisions in scikit-learn's shape."""
    count, dims = shape
    shapes = {"full": (count, dims, dims), "tied": (dims, dims), "spherical": (count,)}
    refuse_matrices(name, precisions, covariance_type)
    array = _array(name, precisions, shapes.get(covariance_type, shape))
    if covariance_type not in FULL_TYPES:
        if (array <= 0).any():
            raise InputError(f"{name} must be positive")
        return 1 / array
    matrices = array.reshape(-1, dims, dims)
    try:
        model = FullGmm(np.ones(len(matrices)), np.zeros((len(matrices), dims)), matrices)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return model.matrices.reshape(array.shape)


def refuse_matrices(name: str, values: ArrayLike, covariance_type: str) -> None:
    """Name the likely cause when code that was written for scikit-learn meets our default."""
    if covariance_type == "diag" and np.ndim(values) == 3:
        raise InputError(
            f"{name} holds full matrices, but covariance_type is 'diag', which is the default "
            "here; pass covariance_type='full', which is scikit-learn's"
        )


def _array(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = np.array(value, np.float64)
    if array.shape != shape:
        raise InputError(f"{name} must have the shape {shape}, not {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity")
    return array
