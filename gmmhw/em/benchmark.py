"""The EM engine on the shapes of Guo, Fu and Luk's Table I and on full models, beside its peers."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture as ScikitMixture

from gmmhw.arrays import Floats
from gmmhw.bench.builds import Build
from gmmhw.bench.figures import Figure, hardware_figure, processor_seconds
from gmmhw.bench.links import Metered
from gmmhw.bench.suite import BOARDS, Request, Task, read_frames
from gmmhw.boards.catalogue import find_board
from gmmhw.boards.protocol import link_bytes_per_second
from gmmhw.devices.open import Device
from gmmhw.devices.report import RunReport
from gmmhw.em.config.engine import MAX_MODELS
from gmmhw.em.config.schedule import pass_cycles
from gmmhw.em.estimator import GaussianMixture
from gmmhw.em.host.job import Job
from gmmhw.em.host.rows import column_range
from gmmhw.em.host.scaling import Scale
from gmmhw.em.model.reference import Moments
from gmmhw.families.targets import DEFAULT_PART
from gmmhw.flow.design import require_equal
from gmmhw.mixtures import DiagonalGmm, FullGmm, Gmm

SHAPES = tuple((dims, components) for dims in (3, 6) for components in (2, 4, 6))
FOLDED_SHAPE = (60, 64)
FULL_SHAPES = ((2, 3), (3, 8), (32, 16))
_SPEECH_COMPONENTS = 64
_FOLDED_SHARE = 100
_BATCH = 4096
_BATCH_VALUES = 1 << 18
_EXTRA_ITERATIONS = 3
_BOARD_ITERATIONS = 2  # a second of a board takes over half an hour to simulate


def sample_mixture(dims: int, components: int, rows: int, full: bool = False) -> tuple[Floats, Gmm]:
    """Rows from a random mixture whose components overlap, and a rough start for EM."""
    rng = np.random.default_rng([dims, components, 1])
    means = rng.normal(0, 3.5 / np.sqrt(dims), (components, dims))
    sigmas = rng.uniform(0.6, 1.4, (components, dims))
    which = rng.choice(components, rows, p=rng.dirichlet(np.full(components, 8.0)))
    x = means[which] + sigmas[which] * rng.standard_normal((rows, dims))
    weights = np.full(components, 1 / components)
    if not full:
        variances = np.tile(x[:_BATCH].var(axis=0), (components, 1))
        return x, DiagonalGmm(weights, x[:components], variances)
    x = x @ (np.eye(dims) + np.triu(rng.normal(0, 1 / np.sqrt(dims), (dims, dims)), 1))
    covariances = np.tile(np.cov(x[:_BATCH].T), (components, 1, 1))
    return x, FullGmm(weights, x[:components], covariances=covariances)


def em_build(root: Path, dims: int, components: int, **where: Any) -> Build:
    return Build(root, "em", {"dims": dims, "components": components, **where})


def tasks(request: Request) -> list[Task]:
    root, part = request.root, DEFAULT_PART.name
    builds = [em_build(root, *shape, part=part) for shape in (*SHAPES, FOLDED_SHAPE)]
    builds += [em_build(root, *shape, covariance="full", part=part) for shape in FULL_SHAPES]
    found = [Task(build, partial(measure, build, request.rows)) for build in builds]
    if request.feats:
        frames = read_frames(request.feats, request.rows // _FOLDED_SHARE)
        build = em_build(root, frames.shape[1], _SPEECH_COMPONENTS, part=part)
        found.append(Task(build, partial(measure_speech, build, frames)))
    builds = [em_build(root, *SHAPES[-1], board=board) for board in BOARDS]
    return found + [Task(build, partial(measure_board, build, request.rows)) for build in builds]


def _pass(x: Floats, model: Gmm, job: Job, repeats: int = 1) -> tuple[Moments, float]:
    """One E-step, and its processor time, once the rows are on the device."""
    scale, found = Scale.of_data(x, *column_range(x), 1e-3, job.paper), []
    with job.training(x, None, scale, model.components, model.covariance_type) as trainer:
        seconds = processor_seconds(lambda: found.append(trainer.e_step(model).moments), repeats)
    return found[0], seconds


def checked_pass(x: Floats, model: Gmm, device: Device, paper: bool = False) -> RunReport:
    """The report of one E-step in RTL, which must equal the golden model's."""
    jobs = [Job(where, paper, RunReport(where.name)) for where in (device, Device("golden"))]
    rtl, golden = (_pass(x, model, job)[0] for job in jobs)
    for name in ("counts", "means", "scatter", "log_likelihood"):
        require_equal(name, getattr(rtl, name), getattr(golden, name))
    return jobs[0].report


def _polynomial(model: Gmm) -> Floats:
    """Each component's log-density, as coefficients of 1, x and the products of pairs of x."""
    if isinstance(model, FullGmm):
        linear = np.einsum("kij,kj->ki", model.precisions, model.means)
        i, j = np.triu_indices(model.dims)
        quadratic = model.precisions[:, i, j] * np.where(i == j, 1, 2)
    else:
        linear, quadratic = model.means / model.variances, 1 / model.variances
    return np.c_[model.log_peaks - (model.means * linear).sum(axis=1) / 2, linear, -quadratic / 2]


def _numpy_pass(x: NDArray[np.float32], model: Gmm) -> Floats:
    """An E-step as two float32 matrix products a batch. It is fast, but only for tame data."""
    weights, dims = _polynomial(model).astype(np.float32), model.dims
    batch = min(_BATCH, max(_BATCH_VALUES // weights.shape[1], _BATCH // 4))
    sums, terms = np.zeros(weights.shape), np.ones((weights.shape[1], batch), np.float32)
    for start in range(0, x.shape[1], batch):
        block = x[:, start : start + batch]
        used = terms[:, : block.shape[1]]
        used[1 : 1 + dims], products = block, used[1 + dims :]
        if isinstance(model, FullGmm):
            for i in range(dims):
                np.multiply(block[i], block[i:], out=products[: dims - i])
                products = products[dims - i :]
        else:
            np.square(block, out=products)
        r = weights @ used
        r -= r.max(axis=0)
        np.exp(r, out=r)
        r /= r.sum(axis=0)
        sums += r @ used.T
    return sums


def _scikit_seconds(x: Floats, model: Gmm) -> float:
    """An iteration's time: the difference between a longer fit and a shorter."""
    start = {"weights_init": model.weights, "means_init": model.means}
    start["precisions_init"] = (
        model.precisions if isinstance(model, FullGmm) else 1 / model.variances
    )

    def seconds(iterations: int) -> float:
        options = {"covariance_type": model.covariance_type, "tol": 0, "max_iter": iterations}
        return processor_seconds(
            lambda: ScikitMixture(model.components, **options, **start).fit(x), 2
        )

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return max(seconds(1 + _EXTRA_ITERATIONS) - seconds(1), 1e-9) / _EXTRA_ITERATIONS


def _peers(job: str, x: Floats, model: Gmm) -> Iterator[Figure]:
    columns = np.array(x.T, np.float32, order="C")
    golden = Job(Device("golden"), False, RunReport("golden"))
    for runner, seconds in (
        ("gmmhw golden model", _pass(x, model, golden, 2)[1]),
        ("scikit-learn", _scikit_seconds(x, model)),
        ("NumPy float32", processor_seconds(lambda: _numpy_pass(columns, model))),
    ):
        yield Figure(job, "rows", runner, len(x) / seconds, len(x))


def measure(build: Build, rows: int) -> Iterator[Figure]:
    """A core's figure and its peers'. A folded core gets a hundredth of `rows`."""
    dims, components = build.options["dims"], build.options["components"]
    config, full = build.choice.config, "covariance" in build.options
    job = f"EM, {'full, ' * full}D={dims}, K={components}"
    rows = max(rows // (_FOLDED_SHARE if config.folded else 1), 20 * components)
    x, model = sample_mixture(dims, components, rows, full)
    series = "Table I's shapes" if (dims, components) in SHAPES and not full else None
    yield replace(_core(job, build, x, model), series=series)
    yield from _peers(job, x, model)


def measure_speech(build: Build, frames: Floats) -> Iterator[Figure]:
    """The same for a pass over frames of speech, in their order, under a model fitted to them."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = (
            GaussianMixture(_SPEECH_COMPONENTS, random_state=0, device="golden").fit(frames).model_
        )
    job = f"EM, D={model.dims}, K={model.components}, speech"
    yield _core(job, build, frames, model)
    yield from _peers(job, frames, model)


def _core(job: str, build: Build, x: Floats, model: Gmm) -> Figure:
    busy = pass_cycles(build.choice.config, len(x), model.dims, model.components)
    return hardware_figure(job, "rows", build, checked_pass(x, model, build.device()), busy, {})


def measure_board(build: Build, rows: int) -> Iterator[Figure]:
    """Whole fits through the board's fastest link, with one start and with several."""
    dims, components = build.options["dims"], build.options["components"]
    x, model = sample_mixture(dims, components, rows)
    link = max(find_board(build.hardware).buffers.links, key=link_bytes_per_second)
    for starts in (1, MAX_MODELS):
        job = f"EM, D={dims}, K={components}, {starts} start{'s' * (starts > 1)}"
        options: dict[str, Any] = {
            "n_init": starts,
            "tol": 0,
            "max_iter": _BOARD_ITERATIONS,
            "random_state": 0,
        }
        device, ours = Metered.of(build, link), _OnDevice(components, **options)
        ours.chosen = device
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            report = device.run(partial(ours.fit, x)).report_
            golden = GaussianMixture(components, device="golden", **options).fit(x)
            theirs = ScikitMixture(components, covariance_type="diag", **options)
            whole = {"processor": processor_seconds(partial(theirs.fit, x), 1)}
        for name in ("weights_", "means_", "covariances_", "lower_bounds_"):
            require_equal(name, getattr(ours, name), getattr(golden, name))
        runs = replace(report, cycles=device.ports[0].engine_cycles)
        busy = pass_cycles(build.choice.config, report.items, dims, components)
        waits = {"waiting for DRAM": (runs.cycles or 0) - busy} if starts == 1 else {}
        yield (bare := hardware_figure(job, "rows", build, runs, busy, waits))
        yield device.figure(bare, report)
        for peer in _peers(job, x, model):
            yield replace(peer, seconds=whole) if peer.runner == "scikit-learn" else peer


class _OnDevice(GaussianMixture):
    """A mixture that runs on a device which has no name."""

    chosen: Device

    def _job(self) -> Job:
        return Job(self.chosen, False, RunReport(self.chosen.name))
