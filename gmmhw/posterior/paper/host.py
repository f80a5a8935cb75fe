"""The host's half of the paper's posterior engine. Overflow is an error; nothing falls back."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from gmmhw.arrays import Flags, Floats, Ints
from gmmhw.blocks.bus.config import CYCLES, LINE_BYTES
from gmmhw.blocks.softmax.model import pruning_gap
from gmmhw.checks import ceil_div
from gmmhw.devices.open import Device
from gmmhw.devices.port import Port
from gmmhw.devices.report import RunReport
from gmmhw.errors import GmmhwError, InputError
from gmmhw.posterior.config.engine import Mode
from gmmhw.posterior.config.records import unpack
from gmmhw.posterior.host.device import PosteriorDevice, Posteriors, Scored
from gmmhw.posterior.paper import config as fmt
from gmmhw.posterior.paper import model as paper
from gmmhw.posterior.paper.config import PaperPosteriorConfig
from gmmhw.posterior.paper.model import Lists, Words

if TYPE_CHECKING:
    from gmmhw.posterior.paper.gateware.engine import PaperPosteriorEngine

_RUN_FRAMES = 256


class FrameOverflow(InputError):
    """Frame number `frame` of a call does not fit the paper's words."""

    def __init__(self, frame: int, fault: str) -> None:
        super().__init__(f"frame {frame} {fault}")
        self.frame, self.fault = frame, fault


@dataclass
class PaperModels:
    """The models' DRAM words, of which one may have no rows, and `pruning_gap(min_post)`."""

    diagonal: Words
    full: Words
    prune: int


class PaperGolden:
    """Gives the gateware's integers with no gateware."""

    def __init__(self, models: PaperModels, config: PaperPosteriorConfig) -> None:
        self._models, self._config = models, config

    def run(
        self, mode: Mode, vectors: Words, triangles: Words, best: int, lists: Ints | None = None
    ) -> Lists:
        """The results of the last phase of `mode`. `lists` is for rescoring alone."""
        diagonal, full, prune = self._models.diagonal, self._models.full, self._models.prune
        if lists is not None:
            return paper.rescore(full, vectors, triangles, lists, prune, self._config)
        selected = paper.select(diagonal, vectors, best, self._config)
        if Mode.RESCORE not in mode:
            return selected
        rescored = self.run(Mode.RESCORE, vectors, triangles, best, selected.indices)
        return rescored._replace(overflow=rescored.overflow | selected.overflow)

    def close(self) -> None:
        pass


class PaperRtl:
    """Drives the gateware, and adds its cycles and DRAM traffic to `report`."""

    def __init__(
        self, models: PaperModels, config: PaperPosteriorConfig, port: Port, report: RunReport
    ) -> None:
        self._models, self._config, self._port, self._report = models, config, port, report
        self._uploaded = -1  # the bytes of the models that DRAM holds

    def run(
        self, mode: Mode, vectors: Words, triangles: Words, best: int, lists: Ints | None = None
    ) -> Lists:
        """As `PaperGolden.run`. The last frame is repeated to fill the last batch."""
        config, port, diagonal, full = (
            self._config,
            self._port,
            self._models.diagonal,
            self._models.full,
        )
        batches = ceil_div(len(vectors), config.batch)
        rows = np.minimum(np.arange(batches * config.batch), len(vectors) - 1)
        regions = [diagonal, full, vectors[rows], triangles[rows]]  # Figure 3
        starts = np.cumsum([0, *(region.nbytes for region in regions)]).tolist()
        if starts[-1] > port.memory_bytes:
            raise InputError(
                f"the paper's layout needs {starts[-1] / 1e6:.1f} MB of DRAM, "
                f"and the device has {port.memory_bytes / 1e6:.1f} MB"
            )
        settings = {
            fmt.BATCHES: batches,
            fmt.COMPONENTS: len(diagonal),
            fmt.BEST: best,
            fmt.SELECT: Mode.SELECT in mode,
            fmt.RESCORE: Mode.RESCORE in mode,
            fmt.PRUNE: self._models.prune,
            fmt.FULL_LINE: starts[1] // LINE_BYTES,
            fmt.FRAME_LINE: starts[2] // LINE_BYTES,
            fmt.OUTER_LINE: starts[3] // LINE_BYTES,
        }
        lines = batches * self._batch_lines(mode, best)
        # At worst every score enters a heap, and every frame waits for an idle pipeline.
        bound = lines + len(rows) * (70 * (len(diagonal) + best) + 500)
        given = None if lists is None else lists[rows].astype(np.uint32).reshape(-1, 1)
        with port.turn() as kept:
            first = 2 if kept and self._uploaded == starts[2] else 0
            for start, region in zip(starts[first:], regions[first:], strict=False):
                port.upload(start, region)
            self._uploaded = starts[2]
            port.write([register.address for register in settings], list(settings.values()))
            words = port.run(given, bound)
            self._report.add_cycles(int(port.read(CYCLES.address)))
        self._report.dram_bytes += lines * LINE_BYTES

        if len(words) != len(rows) * best:
            raise GmmhwError(f"the engine gave {len(words):,} results, not {len(rows) * best:,}")
        found = unpack(fmt.RESULT, words.reshape(len(rows), best, -1)[: len(vectors)])
        overflow = np.any(found["overflow"], axis=1)
        return Lists(found["index"], found["score"], found["posterior"], overflow)

    def _batch_lines(self, mode: Mode, best: int) -> int:
        """The lines that a batch reads, which do not depend on the data."""
        lines = 0
        for phase, stage, gaussians in (
            (Mode.SELECT, self._config.diagonal, len(self._models.diagonal)),
            (Mode.RESCORE, self._config.full, self._config.batch * best),
        ):
            if phase in mode:
                lines += self._config.batch * (stage.gaussian_lines - 1)
                lines += gaussians * stage.gaussian_lines
        return lines

    def close(self) -> None:
        self._port.close()


def paper_gateware(config: PaperPosteriorConfig) -> "PaperPosteriorEngine":
    from gmmhw.posterior.paper.gateware.engine import PaperPosteriorEngine

    return PaperPosteriorEngine(config)


class PaperPosteriorDevice(PosteriorDevice):
    """The methods of `PosteriorDevice`, in the paper's Q16.16 arithmetic."""

    def _load(self, device: Device) -> None:
        if self._screen:
            raise InputError("the paper's engine cannot prune as gmm-global-get-post does")
        self._config = config = PaperPosteriorConfig(self.dims, self.components)
        unused = np.zeros((0, 0), np.int32)
        diagonal = paper.diagonal_words(self._diagonal, config) if self._diagonal else unused
        # A diagonal model's triangles are mostly zeros, and are made only if it is rescored.
        full = (
            unused if self._scoring is self._diagonal else paper.full_words(self._scoring, config)
        )
        self._words = models = PaperModels(
            diagonal, full, pruning_gap(self._min_post, config.softmax)
        )
        self.batch_frames = config.batch
        self._paper: PaperGolden | PaperRtl
        if device.is_golden:
            self._paper = PaperGolden(models, config)
        elif device.name == "sim":
            port, _ = device.connect(PaperPosteriorConfig, config.checked_for, paper_gateware)
            self._paper = PaperRtl(models, config, port, self.report)
        else:
            raise InputError("the paper's posterior engine fits no board; use golden or sim")

    def posteriors(self, frames: ArrayLike, *, whole_lists: bool = False) -> Posteriors:
        return Posteriors.of(self.extract(frames))

    def totals(self, frames: ArrayLike) -> Floats:
        raise InputError("the paper's engine cannot sum over every Gaussian; give it --gselect")

    def _run_frames(self, best: int) -> int:
        return _RUN_FRAMES

    def _score(self, mode: Mode, x: Floats, best: int, lists: Ints | None, start: int) -> Scored:
        if Mode.RESCORE in mode and not self._words.full.size:
            self._words.full = paper.full_words(self._scoring, self._config)
        vectors, triangles, overflow = paper.frame_words(x, self._config)
        self._refuse(overflow, start)
        results = self._paper.run(mode, vectors, triangles, best, lists)
        self._refuse(results.overflow, start)
        posteriors = results.posteriors / (1 << self._config.softmax.posterior_bits)
        return Scored(results.indices, posteriors, self._nats(results.scores))

    def _refuse(self, overflow: Flags, start: int) -> None:
        if overflow.any():
            fault = f"{paper.describe_overflow(self._config)}; the default engine has no such limit"
            raise FrameOverflow(start + int(overflow.argmax()), fault)

    def _nats(self, scores: Ints) -> Floats:
        return np.where(scores == fmt.ABSENT, -np.inf, scores / (1 << self._config.fraction_bits))

    def close(self) -> None:
        self._paper.close()
