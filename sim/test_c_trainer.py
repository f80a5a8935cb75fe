"""The C routine's fits and scores on each kind of EM core, in compiled simulation."""

import warnings
from contextlib import closing

import numpy as np
import pytest
import sklearn.mixture
from c_problems import check_fit, clusters, estimator, holding, mixture_of, start_of
from c_routine import Platform, Status
from cores import bundle

from gmmhw.devices.simulated import SimulatedPort
from gmmhw.em.config.engine import FLAGS_OFFSET
from gmmhw.em.host.tolerance import score_error_bound
from gmmhw.em.model import reference
from gmmhw.mixtures import DiagonalGmm

FOLDED_FULL = pytest.param("folded_full", "full", marks=pytest.mark.slow)
SPARSE = pytest.param("sparse", "diag", marks=pytest.mark.slow)


def port_of(key):
    design = bundle(key)
    return closing(SimulatedPort(design.design.component(design.config), design.config))


@pytest.fixture
def fit(written):
    def check(key, *problem, **options):
        with port_of(key) as port:
            return check_fit(bundle(key), written(key), port, *problem, **options)

    return check


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        *((key, "diag") for key in ("em", "folded", "paper_em")),
        *(("em", "spherical"), ("live", "full"), ("live", "tied"), FOLDED_FULL, SPARSE),
    ],
)
def test_a_fit_agrees_with_golden(key, kind, fit):
    ours, golden, platform = fit(key, *clusters(bundle(key).config, 2000, kind))
    assert ours.report.flagged_rows == golden.report_.host_items
    assert key == "paper_em" or 1999 in platform.flagged_rows


@pytest.mark.parametrize("kind", ["diag", "spherical"])
def test_a_full_core_trains_the_simpler_types_too(kind, fit):
    fit("live", *clusters(bundle("live").config, 2000, kind))


@pytest.mark.parametrize(("key", "kind"), [("em", "diag"), ("live", "full")])
@pytest.mark.parametrize("tol", [1e-6, 1e-9])
def test_a_fit_stops_where_scikit_learn_does(key, kind, tol, written):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(1000, 2)) + rng.integers(2, size=(1000, 1)) * [3, 1.5]
    start = start_of(kind, x[:2], np.ones(2))
    options = estimator(start, tol=tol, max_iter=500).get_params()
    theirs = sklearn.mixture.GaussianMixture()
    theirs.set_params(**{name: options[name] for name in theirs.get_params()}).fit(x)
    with port_of(key) as port:
        ours = holding(bundle(key), written(key), Platform(port, bundle(key).config), x, start)
        assert ours.train(tol=tol, max_iter=500) == Status.OK
    assert ours.report.converged
    assert ours.report.iterations == theirs.n_iter_


@pytest.mark.parametrize(("key", "kind"), [("live", "full"), FOLDED_FULL])
def test_weights_of_any_size_count_as_in_python(key, kind, fit):
    x, start = clusters(bundle(key).config, 2000, kind)
    rng = np.random.default_rng(0)
    for weights in (rng.integers(6, size=2000).astype(float), 1e-9 * rng.random(2000)):
        fit(key, x, start, weights)


def moved(sigmas):
    x, start = clusters(bundle("em").config, 501)
    shifts = np.outer([0, 0, 1], sigmas) * np.sqrt(start.variances)
    return x, DiagonalGmm(start.weights, start.means + shifts, start.variances)


def test_a_starved_component_sends_the_whole_pass_to_the_processor(fit):
    assert fit("em", *moved([-7, 0]))[0].report.flagged_rows >= 501


def test_a_centre_beyond_the_words_only_flags_more_rows(fit):
    fit("em", *moved([9, 9]))


@pytest.mark.parametrize(("key", "kind"), [("em", "diag"), ("live", "full")])
def test_a_component_on_rows_that_are_all_alike(key, kind, fit):
    """Its sigma is one that the words cannot resolve, so the processor takes those rows."""
    x, start = clusters(bundle(key).config, 501, kind)
    x[:, 0] += 1e6 * (np.arange(501) % 4 == 0) + 1 / 3
    x[::4] = x[0]
    ours, *_ = fit(key, x, start_of(kind, x[: start.components], start.variances[0]))
    assert ours.report.flagged_rows < 0.3 * 501 * ours.report.iterations


@pytest.mark.parametrize(("key", "kind"), [("em", "diag"), ("live", "full")])
def test_a_model_smaller_than_the_core(key, kind, fit):
    x, start = clusters(bundle(key).config, 501, kind)
    fewer = start.components - 1
    fit(key, x[:, :1], start_of(kind, start.means[:fewer, :1], start.variances[0, :1]))


@pytest.mark.parametrize(
    ("key", "kind"), [("em", "diag"), ("folded", "diag"), ("live", "full"), FOLDED_FULL, SPARSE]
)
def test_scores_and_probabilities_agree_with_float64(key, kind, written):
    config = bundle(key).config
    x, start = clusters(config, 301, kind)
    with warnings.catch_warnings(action="ignore"):
        model = mixture_of(estimator(start).fit(x[:-1]))
    with port_of(key) as port:
        platform = Platform(port, config)
        ours = holding(bundle(key), written(key), platform, x, model)
        assert ours.load() == Status.OK
        (scored, scores), (predicted, probabilities) = ours.score(), ours.predict()
    assert (scored, predicted, platform.flagged_rows) == (Status.OK, Status.OK, [300, 300])
    wanted = reference.posteriors(x, model)
    bound = score_error_bound(model.dims, model.dims**0.5, config.full)
    np.testing.assert_allclose(scores, wanted[0], atol=bound, rtol=1e-6)
    np.testing.assert_allclose(probabilities, wanted[1], atol=bound)


def test_errors_leave_the_model_as_it_was(written):
    design = bundle("em")
    x, start = clusters(design.config, 20)
    wide = DiagonalGmm(np.ones(4) / 4, x[:4], np.ones((4, 2)))
    with port_of("em") as port, port_of("folded") as other:
        deaf = Platform(port, design.config)
        deaf.receive = lambda *_: -1
        for platform, model, status in (
            (Platform(other, design.config), start, Status.WRONG_CORE),
            (Platform(port, design.config), wide, Status.OUT_OF_RANGE),
            (deaf, start, Status.BUS_FAULT),
        ):
            ours = holding(design, written("em"), platform, x, model)
            assert (ours.fit(), ours.report.iterations) == (status, 0)
            assert (ours.means == model.means).all()


def test_bad_weights_and_covariances_are_refused(written):
    design = bundle("live")
    x, start = clusters(design.config, 4, "full")
    with port_of("live") as port:
        ours = holding(design, written("live"), Platform(port, design.config), x, start)
        assert ours.put(x, np.array([1, 2, -1, 1.0])) == Status.OUT_OF_RANGE
        assert ours.put(x, np.array([1, 2, np.nan, 1])) == Status.OUT_OF_RANGE
        assert (ours.put(x, np.zeros(4)), ours.fit()) == (Status.OK, Status.OUT_OF_RANGE)
        ours.variances[1] = [[1, 2], [2, 1]]
        assert (ours.put(x), ours.fit(), ours.load()) == (Status.OK, *[Status.COLLAPSED] * 2)


def test_the_papers_underflow_is_an_error_that_names_its_rows(written):
    design = bundle("paper_em")
    x, start = clusters(design.config, 20)
    with port_of("paper_em") as port:
        # Four dimensions are too few to underflow, so the flag of row 7 is made up.
        platform, run = Platform(port, design.config), port.run
        port.run = lambda *job: [*run(*job), (1 << FLAGS_OFFSET | 7, 0)]
        assert holding(design, written("paper_em"), platform, x, start).fit() == Status.UNDERFLOW
    assert platform.flagged_rows == [7]
