"""The posterior engine on one model and set of frames, beside its peers."""

import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import kaldi_native_io
import numpy as np

from gmmhw.arrays import Floats
from gmmhw.bench.builds import Build
from gmmhw.bench.figures import Figure, hardware_figure, processor_seconds
from gmmhw.bench.links import Metered
from gmmhw.bench.suite import BOARDS, Request, Task, read_frames
from gmmhw.boards.catalogue import find_board
from gmmhw.devices.open import Device
from gmmhw.devices.report import RunReport
from gmmhw.errors import GmmhwError, InputError
from gmmhw.families.targets import DEFAULT_PART
from gmmhw.flow.design import require_equal
from gmmhw.formats.kaldi.models import read_full_gmm, write_gmm
from gmmhw.mixtures import FullGmm
from gmmhw.posterior.host.device import PosteriorDevice, Posteriors

BEST, MIN_POST = 20, 0.025
_MOST_FRAMES = 12_000
_KALDI_COPIES = 8  # of the frames, so that a tool runs long enough to time


@dataclass(frozen=True, eq=False)
class Workload:
    """`path` is the model's Kaldi file, if it has one."""

    name: str
    model: FullGmm
    frames: Floats
    path: Path | None = None

    @classmethod
    def read(cls, ubm: Path, features: str) -> "Workload":
        model, frames = read_full_gmm(ubm), read_frames(features, _MOST_FRAMES)
        if frames.shape[1] != model.dims:
            raise InputError(f"{features} must hold frames of {model.dims} dimensions")
        return cls(ubm.resolve().parent.name, model, frames, ubm.resolve())

    @classmethod
    def random(cls, components: int, dims: int, frames: int) -> "Workload":
        """Frames drawn evenly from every Gaussian, which is the hardest case for DRAM."""
        rng = np.random.default_rng([components, dims])
        roots = np.triu(rng.normal(0, 0.4 / np.sqrt(dims), (components, dims, dims)), 1)
        roots += np.eye(dims) * rng.uniform(0.8, 1.6, (components, dims, 1))
        means = rng.normal(0, 0.6, (components, dims))
        model = FullGmm(rng.dirichlet(np.full(components, 8.0)), means, roots.mT @ roots)
        which = rng.integers(0, components, frames)
        noise = np.linalg.solve(roots[which], rng.standard_normal((frames, dims, 1)))[..., 0]
        return cls("random model", model, means[which] + noise)

    @property
    def job(self) -> str:
        return f"Posteriors, {self.model.components:,} x {self.model.dims}, {self.name}"

    def open(self, device: Device, kind: Any = PosteriorDevice) -> PosteriorDevice:
        return kind(self.model.to_diagonal(), self.model, BEST, MIN_POST, device)


def tasks(request: Request) -> list[Task]:
    if request.ubm and request.feats:
        workload = Workload.read(request.ubm, request.feats)
    else:
        workload = Workload.random(2048, 60, 10_000)
    size = {"dims": workload.model.dims, "components": workload.model.components}
    places = [{"part": DEFAULT_PART.name}, *({"board": board} for board in BOARDS)]
    builds = [Build(request.root, "posterior", size | place) for place in places]
    return [Task(build, partial(measure, build, workload)) for build in builds]


def _numpy_extractor(model: FullGmm, best: int) -> Callable[[Any], Any]:
    """Both stages in float32: one matrix product to select, and one for each Gaussian chosen."""
    diagonal = model.to_diagonal()
    precisions = 1 / diagonal.variances
    constant = diagonal.log_peaks - (diagonal.means**2 * precisions).sum(axis=1) / 2
    weights = np.c_[constant, diagonal.means * precisions, -precisions / 2].T.astype(np.float32)
    roots, means, peaks = (
        np.array(part, np.float32) for part in (model.cholesky.mT, model.means, model.log_peaks)
    )

    def extract(x: Any) -> Any:
        terms = np.c_[np.ones(len(x), np.float32), x, x * x]
        blocks = (terms[start : start + 256] @ weights for start in range(0, len(x), 256))
        chosen = np.concatenate([b.argpartition(-best)[:, -best:] for b in blocks]).ravel()
        order, scores = np.argsort(chosen), np.empty(len(chosen), np.float32)
        for pairs in np.split(order, np.flatnonzero(np.diff(chosen[order])) + 1):
            k = chosen[pairs[0]]
            z = (x[pairs // best] - means[k]) @ roots[k]
            scores[pairs] = peaks[k] - np.einsum("nd,nd->n", z, z) / 2
        table = scores.reshape(-1, best)
        shares = np.exp(table - table.max(axis=1, keepdims=True))
        shares *= shares >= MIN_POST * shares.sum(axis=1, keepdims=True)
        return chosen.reshape(-1, best), shares / shares.sum(axis=1, keepdims=True)

    return extract


def _kaldi(workload: Workload) -> Iterator[Figure]:
    """Kaldi's own tools, if on the PATH, less the time that they take to load the model."""
    commands = [["gmm-gselect", f"--n={BEST}", "diagonal", "ark:frames", "ark:lists"]]
    if not shutil.which(commands[0][0]):
        return
    if workload.path and shutil.which(rescore := "fgmm-global-gselect-to-post"):
        files = [str(workload.path), "ark:frames", "ark:lists", "ark:posteriors"]
        commands.append([rescore, f"--min-post={MIN_POST}", *files])
    seconds = []
    with TemporaryDirectory() as folder:
        write_gmm(workload.model.to_diagonal(), Path(folder, "diagonal"))
        for frames in (workload.frames[:1], np.tile(workload.frames, (_KALDI_COPIES, 1))):
            with kaldi_native_io.FloatMatrixWriter(f"ark:{Path(folder, 'frames')}") as archive:
                for start in range(0, len(frames), 500):
                    archive[f"u{start:09}"] = frames[start : start + 500].astype(np.float32)
            before = sum(os.times()[2:4])
            one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
            for command in commands:
                done = subprocess.run(
                    command, cwd=folder, env=one_thread, capture_output=True, check=False
                )
                if done.returncode:
                    raise GmmhwError(f"{command[0]} failed with status {done.returncode}")
            seconds.append(sum(os.times()[2:4]) - before)
    runner = "Kaldi" if commands[1:] else "Kaldi, selection only"
    rate = len(frames) / max(seconds[1] - seconds[0], 0.01)
    whole = {"processor": seconds[0] + len(workload.frames) / rate}
    yield Figure(workload.job, "frames", runner, rate, len(frames), seconds=whole)


def _job(workload: Workload, device: Device) -> tuple[Posteriors, RunReport, Counter[str]]:
    """What `gmmhw posteriors` does between its archives."""
    with workload.open(device) as opened:
        return opened.posteriors(workload.frames), opened.report, opened.profile


def measure(build: Build, workload: Workload) -> Iterator[Figure]:
    """A build's figure and its peers'; on a board with Ethernet, also one with that link.

    A serial line is left out: it takes about a hundred times as long as the engine.
    """
    x, board = workload.frames, build.choice.board
    linked = Metered.of(build, "udp") if board and find_board(board).buffers.udp else None
    if linked:
        found, report, profile = linked.run(partial(_job, workload, linked))
    else:
        found, report, profile = _job(workload, build.device())
    runs = replace(report, cycles=linked.ports[0].engine_cycles) if linked else report
    waits = {"waiting for DRAM": profile["dram_waits"], "waiting for a heap": profile["heap_waits"]}
    bare = hardware_figure(workload.job, "frames", build, runs, profile["row_cycles"], waits)
    with workload.open(Device("golden")) as golden:
        for name, ours, wanted in zip(found._fields, found, golden.posteriors(x), strict=True):
            require_equal(name, ours, wanted)
        yield bare
        if linked:
            yield linked.figure(bare, report)
        extract, single = _numpy_extractor(workload.model, golden.n), x.astype(np.float32)
        for runner, work in (
            ("gmmhw golden model", lambda: golden.posteriors(x)),
            ("NumPy float32", lambda: extract(single)),
        ):
            yield Figure(workload.job, "frames", runner, len(x) / processor_seconds(work), len(x))
    yield from _kaldi(workload)
