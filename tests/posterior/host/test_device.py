import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from gmmhw.devices.open import Device
from gmmhw.errors import InputError
from gmmhw.families.targets import PARTS, Target
from gmmhw.flow.conditions import Conditions
from gmmhw.flow.simulator import Dram
from gmmhw.formats.kaldi.archives import read_features
from gmmhw.formats.kaldi.models import read_gmm
from gmmhw.mixtures import DiagonalGmm, FullGmm
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.config.sizing import plan_posterior
from gmmhw.posterior.design import random_model
from gmmhw.posterior.host import engines
from gmmhw.posterior.host.device import PosteriorDevice
from gmmhw.posterior.host.layout import full_image
from gmmhw.posterior.model import exact, quantise
from gmmhw.posterior.model.quantise import Scale, quantise_full
from gmmhw.posterior.open import open_posterior

GOLDEN = Device("golden")
PART = "LFE5U-25F-8"


@pytest.fixture
def small_engine(monkeypatch):
    """The engine that the gateware's tests compile, so that its simulator is shared."""
    config = PosteriorConfig(14, 150, lanes=4, units=3, unit_frames=20, unit_entries=256)
    monkeypatch.setattr(engines, "plan_posterior", lambda *_: config)


def sample(model, frames, rng):
    k = rng.choice(model.components, frames, p=model.weights / model.weights.sum())
    noise = np.linalg.solve(model.cholesky[k], rng.normal(size=(frames, model.dims, 1)))
    return model.means[k] + noise[..., 0]


def awkward(kind, rng):
    base = random_model(30, 7, rng)
    weights, means, precisions = base.weights.copy(), base.means.copy(), base.precisions.copy()
    if kind == "offset":
        scales = np.geomspace(1e-6, 1e6, 7)
        means, precisions = (means + 1e5) * scales, precisions / np.outer(scales, scales)
    elif kind.startswith("apart"):
        means *= float(kind.split()[1])
    elif kind == "spike":
        precisions[3] *= 1e10
    elif kind == "background":
        precisions[3] *= 1e-6
    elif kind == "thin":
        precisions[3] += 1e7
    elif kind == "dead":
        weights[:27], means[5] = 0, 1e9
    return FullGmm(weights, means, precisions)


@pytest.mark.parametrize(
    ("kind", "most_on_host"),
    [
        ("plain", 0),
        ("offset", 0),
        ("apart 10", 0),
        ("apart 1e3", 1),
        ("apart 1e7", 1),
        ("spike", 0.1),
        ("background", 1),
        ("thin", 0.5),
        ("dead", 1),
    ],
)
def test_awkward_models_give_float64_answers(kind, most_on_host):
    rng = np.random.default_rng(0)
    model = awkward(kind, rng)
    diagonal, frames = model.to_diagonal(), sample(model, 500, rng)
    with open_posterior(model, n=5) as device:
        indices, posteriors, _ = device.extract(frames)
        assert device.report.host_share <= most_on_host
    chosen = np.take_along_axis(diagonal.log_joint(frames), indices, axis=1)
    assert np.allclose(chosen, exact.select(diagonal, frames, 5)[1], atol=0.1, rtol=0)
    expected = exact.posteriors(model.log_joint_selected(frames, indices), indices >= 0, 0)
    assert np.abs(posteriors - expected).max() < 3e-3


@pytest.mark.parametrize(
    "kind", ["plain", "offset", "apart 10", "apart 30", "apart 1e3", "spike", "background", "dead"]
)
def test_awkward_diagonal_models_give_float64_answers(kind):
    rng = np.random.default_rng(0)
    model = awkward(kind, rng).to_diagonal()
    frames = sample(model.to_full(), 500, rng)
    joint = model.log_joint(frames)
    with open_posterior(model, n=5) as device:
        indices, posteriors, _ = device.extract(frames)
        listed, _ = device.rescore(frames, indices)
        totals = device.totals(frames)
        assert not device.report.host_items or kind not in ("plain", "offset")
    expected = softmax(np.take_along_axis(joint, indices, axis=1), axis=1)
    assert np.abs([posteriors - expected, listed - expected]).max() < 3e-3
    assert np.abs(totals - logsumexp(joint, axis=1)).max() < 0.02


@pytest.mark.parametrize("dims", [1, 2, 7])
def test_a_diagonal_model_has_the_image_of_its_full_form(dims):
    model = random_model(9, dims, np.random.default_rng(dims)).to_diagonal()
    compact, whole = (quantise_full(m, Scale.around(model)) for m in (model, model.to_full()))
    assert compact.factors.shape == (9, dims)
    np.testing.assert_array_equal(full_image(compact), full_image(whole))


@pytest.mark.parametrize("rescoring", [False, True])
def test_a_diagonal_model_gives_the_same_on_sim_and_golden(small_engine, monkeypatch, rescoring):
    """Its Gaussians overlap so much that the best 64 leave out a good part of the likelihood."""
    monkeypatch.setattr(quantise, "SOFTMAX_NOISE_LIMIT", 0 if rescoring else 1)
    rng = np.random.default_rng(3)
    model = random_model(150, 3, rng).to_diagonal()
    frames, lists = 2 * rng.normal(size=(40, 3)), rng.integers(-1, 150, (40, 5))
    results = {}
    for name in ("golden", "sim"):
        with open_posterior(model, n=20, min_post=0.06, screen=True, device=name) as device:
            results[name] = [*device.extract(frames), device.totals(frames)]
            results[name] += device.rescore(frames, lists)
            assert device.report.host_items == 0
    assert all(map(np.array_equal, results["golden"], results["sim"]))
    joint = np.sort(model.log_joint(frames))
    assert (logsumexp(joint, axis=1) - logsumexp(joint[:, -64:], axis=1)).max() > 0.04
    assert results["sim"][3] == pytest.approx(logsumexp(joint, axis=1), abs=0.003)


def test_screening_takes_the_least_entries_out_of_the_sum_before_pruning():
    # 0.105 is under a tenth of the whole, but not once the three under a tenth of the best go.
    weights = [0.85, 0.105, 0.08, 0.08, 0.08]
    model = DiagonalGmm(weights, np.zeros((5, 1)), np.ones((5, 1)))
    for screen, expected in ((False, [1, 0]), (True, [0.85 / 0.955, 0.105 / 0.955])):
        with open_posterior(model, n=5, min_post=0.1, screen=screen) as device:
            posteriors = device.extract([[0], [50]]).posteriors
            assert device.report.host_items == 1
        np.testing.assert_allclose(posteriors, [[*expected, 0, 0, 0]] * 2, atol=0.001)


def test_frames_out_of_range_go_to_the_host_and_are_counted():
    rng = np.random.default_rng(1)
    model = random_model(30, 7, rng)
    frames = sample(model, 20, rng)
    frames[3, 2], frames[11] = 1e3, -1e300
    with open_posterior(model, n=4, min_post=0.025) as device:
        indices, posteriors, likelihoods = device.extract(frames)
        assert (device.report.items, device.report.host_items) == (20, 2)
    assert np.array_equal(indices[3], exact.select(model.to_diagonal(), frames[3:4], 4)[0][0])
    assert likelihoods[3] == pytest.approx(model.log_joint(frames[3:4])[0, indices[3]])
    assert posteriors.sum(axis=1) == pytest.approx(1, abs=1e-3)


def test_sim_equals_golden_over_several_batches(small_engine):
    rng = np.random.default_rng(2)
    model = random_model(100, 13, rng)
    frames = sample(model, 100, rng) * rng.choice([1, 50], (100, 1), p=[0.95, 0.05])
    lists = rng.integers(-1, 100, (100, 33))
    results = {}
    for name in ("golden", "sim"):
        with open_posterior(model, n=20, min_post=0.01, device=name) as device:
            results[name] = [*device.extract(frames), *device.select(frames)]
            results[name] += [*device.rescore(frames, lists), device.report.host_items]
            assert device.extract(frames[:0])[0].shape == (0, 20)
    assert device.batch_frames == 36
    assert all(map(np.array_equal, results["golden"], results["sim"]))


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("kind", ["plain", "apart 10", "apart 1e3", "spike", "thin", "dead"])
def test_the_kept_posteriors_are_those_of_the_whole_lists(kind, diagonal):
    rng = np.random.default_rng(4)
    model = awkward(kind, rng)
    frames = sample(model, 300, rng) * rng.choice([1, 50], (300, 1), p=[0.98, 0.02])
    with open_posterior(model.to_diagonal() if diagonal else model, n=5, min_post=0.01) as device:
        indices, posteriors, likelihoods = device.extract(frames)
        on_host = device.report.host_items
        kept, whole = device.posteriors(frames), device.posteriors(frames, whole_lists=True)
        assert device.report.host_items == 3 * on_host
    np.testing.assert_equal(whole[:2], (indices, posteriors))
    for found, wanted in ((kept.indices, indices), (kept.posteriors, posteriors)):
        np.testing.assert_array_equal(found[kept.posteriors > 0], wanted[posteriors > 0])
    np.testing.assert_array_equal((kept.posteriors > 0).sum(1), (posteriors > 0).sum(1))
    assert kept.totals == pytest.approx(logsumexp(likelihoods, axis=1), abs=0.002)


def test_like_frames_share_a_batch_and_so_read_less(small_engine, monkeypatch):
    rng = np.random.default_rng(5)
    model = awkward("apart 10", rng)
    frames, found, traffic = sample(model, 36 * 18, rng), [], []
    for sorting in (engines.alike_batches, lambda x, _, size: np.arange(len(x)).reshape(-1, size)):
        monkeypatch.setattr(engines, "alike_batches", sorting)
        with open_posterior(model, n=20, min_post=0.01, device="sim") as device:
            found.append(device.posteriors(frames))
        traffic.append(device.report.dram_bytes)
    with open_posterior(model, n=20, min_post=0.01) as device:
        np.testing.assert_equal(found, [device.posteriors(frames)] * 2)
    assert traffic[0] < traffic[1]


@pytest.mark.parametrize(("frames", "size"), [(2, 1), (37, 36), (72, 36), (1000, 7)])
@pytest.mark.parametrize("spread", [0, 1000])
def test_every_frame_is_in_one_of_the_fewest_batches(frames, size, spread):
    features = np.random.default_rng(0).integers(-spread, spread + 1, (frames, 3))
    batches = engines.alike_batches(features, np.array([1.0, 0, 3]) * spread, size)
    assert sorted(np.concatenate(batches)) == list(range(frames))
    assert len(batches) == -(-frames // size)
    assert max(map(len, batches)) <= size


def test_a_model_that_leaves_no_room_to_stage_gets_its_frames_on_the_stream(small_engine):
    model = random_model(20, 7, rng := np.random.default_rng(6))
    frames, lines = sample(model, 50, rng), 150 + 20 * 2
    sim = Device("sim", conditions=Conditions(dram=Dram(size=64 * lines)))
    found = []
    for where in (sim, GOLDEN):
        with PosteriorDevice(model.to_diagonal(), model, 20, 0.01, where) as device:
            found.append(device.posteriors(frames))
    np.testing.assert_equal(*found)


def test_a_model_larger_than_the_engine_is_refused(small_engine):
    with pytest.raises(InputError, match="built for up to 150 x 14"):
        open_posterior(random_model(3, 15, np.random.default_rng(0)), n=2, device="sim")


def test_bad_input_is_refused():
    model = random_model(4, 2, np.random.default_rng(0))
    frames = np.zeros((3, 2))
    with open_posterior(model, n=None) as device:
        for call, message in (
            (lambda: device.select(frames), "needs a diagonal"),
            (lambda: device.rescore(frames, np.full((3, 2), 4)), "outside 0 to 3"),
            (lambda: device.rescore(frames, np.zeros((3, 65), int)), "length"),
            (lambda: device.rescore(frames, np.zeros((2, 2), int)), "a row for each"),
            (lambda: device.rescore(frames[:, :1], np.zeros((3, 2), int)), "2 dimensions"),
            (lambda: device.rescore(frames * np.nan, np.zeros((3, 2), int)), "frame 0 has NaN"),
            (lambda: open_posterior(model, n=0), "n must be"),
            (lambda: device.totals(frames), "needs a diagonal"),
            (
                lambda: PosteriorDevice(DiagonalGmm([1], [[0]], [[1]]), model, 1, 0, GOLDEN),
                "is 1 x 1",
            ),
        ):
            with pytest.raises(InputError, match=message):
                call()


@pytest.fixture(scope="module")
def speech(reference):
    folder = reference / "kaldi" / "an4-2048x60"
    frames = np.vstack([frames for _, frames in read_features(f"ark:{folder / 'feats.ark'}")])
    return read_gmm(folder / "final.dubm"), read_gmm(folder / "final.ubm"), frames


def test_full_log_likelihoods_on_speech(speech):
    diagonal, full, frames = speech
    with PosteriorDevice(diagonal, full, 20, 0, GOLDEN) as device:
        indices, _, likelihoods = device.extract(frames)
        assert device.report.host_share <= 0.001
    assert np.abs(likelihoods - full.log_joint_selected(frames, indices)).mean() <= 0.0013


@pytest.mark.slow
def test_cycles_and_traffic_on_speech(speech):
    """One full batch of the engine for a 25F, with the DRAM rate of an ECPIX-5 at 130 MHz."""
    diagonal, full, frames = speech
    config, dram = (
        plan_posterior(Target(PARTS[PART]), 60, 2048),
        Dram(latency=70, bytes_per_cycle=3.6),
    )
    frames = frames[: config.batch_frames(20)]
    sim = Device("sim", PART, conditions=Conditions(dram=dram))
    usage = []
    for scoring in (full, None):
        with PosteriorDevice(diagonal, scoring, 20, 0, sim) as device:
            results = device.extract(frames)
        expected = PosteriorDevice(diagonal, scoring, 20, 0, GOLDEN).extract(frames)
        assert all(map(np.array_equal, results, expected))
        usage.append((device.report.cycles / len(frames), device.report.dram_bytes))
    (cycles, traffic), (diagonal_cycles, diagonal_traffic) = usage
    assert diagonal_traffic == 2048 * 248 + len(frames) * 160
    assert traffic == diagonal_traffic + 3968 * len(np.unique(results.indices))
    assert cycles <= 10_400
    assert diagonal_cycles <= 7_000
