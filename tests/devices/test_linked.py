"""Whole jobs on a simulated board behind its link, against `golden` and the wire's own limits."""

import json

import numpy as np
import pytest

from gmmhw import GaussianMixture, PosteriorExtractor
from gmmhw.bench.builds import Build
from gmmhw.devices.linked import LinkedPort
from gmmhw.em import benchmark
from gmmhw.em.selection import select
from gmmhw.errors import InputError
from gmmhw.families.targets import Target
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.design import random_model

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

BOARD = {"device": "sim", "board": "ecpix5-85f"}
HERTZ, READ_BYTES_PER_SECOND = 200e6, 557e6


@pytest.fixture(autouse=True)
def _one_small_engine(monkeypatch):
    """A board's own engine fills the chip, and takes a minute to compile."""
    from gmmhw.em.config.sizing import plan

    def small(needs, target: Target):
        return plan(target, 2, 3, rows=1)

    monkeypatch.setattr("gmmhw.em.device.device.plan_for", small)


def table(rows, sigma=1.0):
    rng = np.random.default_rng(0)
    which = rng.integers(3, size=(rows, 1))
    return 4 * which + np.where(which, 1, sigma) * rng.normal(size=(rows, 2))


def assert_alike(ours, golden):
    for name in ("weights_", "means_", "covariances_", "lower_bounds_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(golden, name))


@pytest.mark.parametrize("link", [None, "udp"])
def test_starts_that_share_passes_end_as_they_would_alone(link, capsys):
    """Some of them narrow, and move to 32 bits, sooner than others."""
    x = table(10_000, sigma=0.01)
    options = {"n_init": 10, "init_params": "random", "random_state": 0}
    options |= {"means_init": [[0, 0], [4, 4], [8, 8]], "verbose": 1, "verbose_interval": 1}
    options["max_iter"] = 5 if link is None else 2
    ours, told = GaussianMixture(3, **options, **BOARD, link=link).fit(x), capsys.readouterr().out
    golden = GaussianMixture(3, **options).fit(x)
    assert_alike(ours, golden)
    assert told == capsys.readouterr().out
    assert ours.report_.items == golden.report_.items
    assert ours.report_.dram_bytes < ours.report_.items * 8 / 4


def test_sizes_share_passes_too():
    x, options = table(3000), {"random_state": 0, "n_init": 2, "max_iter": 4, "tol": 0}
    ours, golden = (select(GaussianMixture(**options, **on), x, [1, 2, 3]) for on in (BOARD, {}))
    assert ours.candidates == golden.candidates
    assert_alike(ours.best, GaussianMixture(3, **options).fit(x))
    assert ours.report.dram_bytes == (4 + 3) * x.size * 4  # four passes, and a BIC for each size


def seconds(x, iterations, link):
    fitted = GaussianMixture(3, max_iter=iterations, tol=0, random_state=0, **BOARD, link=link)
    return fitted.fit(x).report_.cycles / HERTZ


def test_a_pass_takes_its_round_trips_and_its_words_on_the_wire():
    x = table(2000)
    bare, udp, serial = (
        (seconds(x, 3, link) - seconds(x, 1, link)) / 2 for link in (None, "udp", "serial")
    )
    assert 4e-4 < udp - bare < 5.5e-4  # acquire, run, read the sums, release; and the last poll
    written, read = 2 * (3 * (2 * 3 + 1) + 8), 3 * 2 * 5 + 3
    assert 4 * (written + read) / 3e5 < serial - udp < 2.5 * 4 * (written + read) / 3e5


def test_only_the_first_upload_is_left_out():
    wide, narrowing = table(10_000), table(10_000, sigma=0.001)
    start = {"means_init": [[0, 0], [4, 4], [8, 8]], "precisions_init": np.ones((3, 2))}
    times = [
        GaussianMixture(3, max_iter=4, tol=0, **start, **BOARD, link="udp").fit(x).report_.cycles
        for x in (wide, narrowing)
    ]
    assert times[0] / HERTZ < 3.5e-3
    assert (times[1] - times[0]) / HERTZ > narrowing.size * 4 / 125e6


def test_the_commands_take_a_link(gmmhw, tmp_path):
    np.save(data := tmp_path / "x.npy", table(500))
    on = "--device=sim", "--board=ecpix5-85f", "--link=udp", "--report", tmp_path / "run.json"
    assert gmmhw("fit", data, "-k", 3, "-o", tmp_path / "m.npz", *on).exit_code == 0
    linked = gmmhw("predict", tmp_path / "m.npz", data, *on).stdout
    assert linked == gmmhw("predict", tmp_path / "m.npz", data).stdout
    assert json.loads((tmp_path / "run.json").read_text())["cycles"] > 4e-4 * HERTZ


@pytest.mark.slow
def test_a_batch_goes_to_dram_at_the_wires_speed_while_the_engine_reads(monkeypatch):
    config = PosteriorConfig(14, 600, lanes=4, units=3, unit_frames=100, unit_entries=512)
    monkeypatch.setattr("gmmhw.posterior.host.engines.plan_posterior", lambda *_: config)
    model = random_model(600, 14, rng := np.random.default_rng(0))
    frames, stage, times = rng.normal(size=(600, 14)), LinkedPort.stage, []

    def timed(port, address, data):
        began = port.wire.monotonic()
        stage(port, address, data)
        port.channel.flush()
        times.append((port.wire.monotonic() - began) - data.nbytes / 110e6)

    monkeypatch.setattr(LinkedPort, "stage", timed)
    with PosteriorExtractor(model, n=4, **BOARD, link="udp") as linked:
        found = linked.sparse(frames)
    assert (found != PosteriorExtractor(model, n=4).sparse(frames)).nnz == 0
    assert len(times) == 2
    assert times[1] < 1.2e-4  # a round trip


@pytest.mark.slow
def test_the_benchmark_times_a_whole_job(tmp_path, monkeypatch):
    monkeypatch.setattr(Build, "mhz", HERTZ / 1e6)
    build = benchmark.em_build(tmp_path, 2, 3, rows=1, board="ecpix5-85f")
    figures = [f for f in benchmark.measure_board(build, 20_000) if f.build]
    bare, linked, shared_bare, shared = (figure.rate for figure in figures)
    assert linked < 0.9 * READ_BYTES_PER_SECOND / 4 < bare < READ_BYTES_PER_SECOND / 4
    assert linked < shared < 0.95 * HERTZ < shared_bare < HERTZ
    assert 80_000 / 125e6 < figures[1].seconds["upload"] < 80_000 / 50e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"link": "udp"}, "applies to the device sim with a board"),
        ({"link": "udp", "device": "sim", "board": "ulx3s-85f"}, "must be serial, not 'udp'"),
    ],
)
def test_a_link_that_is_not_there_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        GaussianMixture(**options).fit(table(10))
