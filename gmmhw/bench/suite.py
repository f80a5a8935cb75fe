"""What the benchmark asks of an engine, and how it finds the engines.

An engine takes part by having a module `benchmark` beside its design, with a function
`tasks(request)` that returns a `Task` for each build.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gmmhw.arrays import Floats
from gmmhw.bench.builds import Build
from gmmhw.bench.figures import Figure
from gmmhw.catalogue import DESIGNS
from gmmhw.errors import InputError
from gmmhw.formats.kaldi.archives import read_features

BOARDS = ("ecpix5-85f", "ulx3s-85f")


@dataclass(frozen=True)
class Request:
    """Builds are kept under `root`. `rows` is the length of the quickest runs, and `ubm` and
    `feats` are a Kaldi model and its frames, for the engines that take one.
    """

    root: Path
    rows: int = 1_000_000
    ubm: Path | None = None
    feats: str | None = None


class Task(NamedTuple):
    """`measure()` checks the build's RTL against its model, and times it and its peers."""

    build: Build
    measure: Callable[[], Iterable[Figure]]


def read_frames(feats: str, enough: int) -> Floats:
    """The frames of a Kaldi archive's first utterances, until there are `enough`."""
    utterances, count = [], 0
    for _, frames in read_features(feats):
        utterances += [frames] if len(frames) else []
        if (count := count + len(frames)) >= enough:
            break
    if len({frames.shape[1] for frames in utterances}) != 1:
        raise InputError(f"{feats} must hold frames, all of one size")
    return np.concatenate(utterances, dtype=np.float64)


def find_tasks(request: Request, engine: str | None = None) -> list[Task]:
    """The tasks of one engine, or of all."""
    beside = {name: re.sub(r"\w+$", "benchmark", home) for name, home in DESIGNS.items()}
    homes = {n: home for n, home in beside.items() if n in home.split(".") and find_spec(home)}
    if engine is not None and engine not in homes:
        raise InputError(f"there is no benchmark of {engine!r}; choose from {', '.join(homes)}")
    chosen = [home for name, home in homes.items() if engine in (None, name)]
    return [task for home in chosen for task in import_module(home).tasks(request)]
