import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from gmmhw import PosteriorExtractor
from gmmhw.devices.report import HostWorkWarning
from gmmhw.errors import InputError
from gmmhw.formats.kaldi.models import write_gmm
from gmmhw.mixtures import DiagonalGmm
from gmmhw.posterior.design import random_model

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3)) @ RNG.normal(size=(3, 3)) + 2 * RNG.integers(3, size=(400, 1))


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_posteriors_are_scikit_learns(kind, paper):
    mixture = GaussianMixture(4, covariance_type=kind, reg_covar=0.01, random_state=0).fit(X)
    with PosteriorExtractor.from_sklearn(mixture, n=4, min_post=0, paper=paper) as extractor:
        indices, posteriors = extractor(X)
        selected, scores = extractor.select(X)
        np.testing.assert_array_equal(selected, indices)
        # A diagonal model's posteriors come from selection's scores, and not from rescoring.
        atol = 0 if paper or kind in ("full", "tied") else 0.002
        np.testing.assert_allclose(extractor.rescore(X, indices)[0], posteriors, atol=atol, rtol=0)
        assert extractor.report_.items == 3 * len(X)
        audit = extractor.verify(X)
    assert (audit.frames, audit.other_lists, audit.other_posteriors) == (len(X), 0, 0)
    assert 0 < audit.worst_nats < 0.01
    assert (np.diff(scores) <= 0).all()
    expected = np.take_along_axis(mixture.predict_proba(X), indices, axis=1)
    np.testing.assert_allclose(posteriors, expected, atol=0.002)


def test_a_small_kaldi_model_clamps_n_and_prunes(tmp_path, caplog):
    write_gmm(DiagonalGmm([0.99, 0.01], [[0], [0]], [[1], [1]]), tmp_path / "dubm")
    with PosteriorExtractor.from_kaldi(tmp_path / "dubm", n=1000) as extractor:
        np.testing.assert_equal(extractor([[0.5]]), ([[0, 1]], [[1, 0]]))
        assert extractor(np.zeros((0, 1)))[0].shape == (0, extractor.n)
        with pytest.raises(InputError, match="frame 1 has NaN"):
            extractor([[0], [np.nan]])
    assert "only 2 Gaussians" in caplog.text


def peak_megabytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_a_diagonal_model_is_not_expanded():
    """Its precision matrices would take 268 MB."""
    means = np.random.default_rng(0).normal(size=(2048, 128))
    model = DiagonalGmm(np.ones(2048), means, np.ones_like(means))

    def work():
        with PosteriorExtractor(model) as extractor:
            indices, _ = extractor(means[:3])
            assert extractor.rescore(means[:3], indices)[0][:, 0].tolist() == [1, 1, 1]
            assert extractor.verify(means[:3]).other_lists == 0

    assert peak_megabytes(work) < 40


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((500, 200), {}, "dimensions must be"),
        ((20_000, 30), {}, "components must be"),
        ((2000, 100), {"n": 65}, "n must be"),
        ((2000, 100), {"min_post": -1}, "min_post must be"),
        ((2000, 100), {"device": "fpga"}, "unknown device"),
    ],
)
def test_limits_are_checked_before_anything_large_is_made(shape, options, message):
    tied = SimpleNamespace(
        covariance_type="tied",
        weights_=np.ones(shape[0]),
        means_=np.zeros(shape),
        precisions_=np.eye(shape[1]),
    )
    diagonal = DiagonalGmm(tied.weights_, tied.means_, np.ones(shape))

    def work():
        for make, model in (
            (PosteriorExtractor, diagonal),
            (PosteriorExtractor.from_sklearn, tied),
        ):
            with pytest.raises(InputError, match=message):
                make(model, **options)

    assert peak_megabytes(work) < 1


@pytest.mark.filterwarnings("error")
def test_each_call_warns_if_the_host_did_over_a_hundredth_of_it():
    frames = np.zeros((100, 1))
    with PosteriorExtractor(DiagonalGmm([1], [[0]], [[1]]), n=1) as extractor:
        frames[0] = 99
        extractor(frames)
        frames[1] = 99
        rescore = lambda x: extractor.rescore(x, np.zeros((100, 1), int))  # noqa: E731
        for call in (extractor, extractor.select, extractor.verify, rescore):
            with pytest.warns(HostWorkWarning, match="2 of 100") as caught:
                call(frames)
            assert [warning.filename for warning in caught] == [__file__]
        extractor(frames[2:])


def test_a_file_name_is_not_a_model():
    with pytest.raises(InputError, match="use from_kaldi for a file"):
        PosteriorExtractor("final.ubm")


def test_an_unfitted_mixture_is_refused():
    with pytest.raises(InputError, match="not fitted"):
        PosteriorExtractor.from_sklearn(GaussianMixture())


@pytest.mark.parametrize("paper", [False, True])
def test_the_sparse_form_has_the_same_posteriors(paper):
    model = random_model(12, 3, rng := np.random.default_rng(7))
    frames, dense = rng.normal(size=(30, 3)), np.zeros((30, 12))
    with PosteriorExtractor(model, n=6, min_post=0.1, paper=paper) as extractor:
        np.put_along_axis(dense, *extractor(frames), axis=1)
        sparse = extractor.sparse(frames)
        assert extractor.sparse(frames[:0]).shape == (0, 12)
    np.testing.assert_array_equal(sparse.toarray(), dense)
    assert sparse.nnz == np.count_nonzero(dense) < 30 * 6
