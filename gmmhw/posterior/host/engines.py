"""The default posterior engine in integers: behind a `Port`, or as its golden twin."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gmmhw.arrays import Floats, Ints
from gmmhw.blocks.bus.config import CYCLES, LINE_BYTES
from gmmhw.blocks.softmax.model import softmax_and_shares
from gmmhw.boards.staging import Ahead
from gmmhw.checks import bits_for_count, ceil_div
from gmmhw.devices.open import Device
from gmmhw.devices.port import Port
from gmmhw.devices.report import RunReport
from gmmhw.errors import InputError
from gmmhw.families.targets import Target
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import Mode, PosteriorConfig
from gmmhw.posterior.config.sizing import plan_posterior
from gmmhw.posterior.host.batching import alike_batches
from gmmhw.posterior.host.layout import Image, batch_image, diagonal_image, full_image
from gmmhw.posterior.host.results import Kept, Lists, Results, decode, joined
from gmmhw.posterior.model.engine import rescore, select
from gmmhw.posterior.model.quantise import QuantisedDiagonal, QuantisedFull
from gmmhw.words import Words

if TYPE_CHECKING:
    from gmmhw.posterior.gateware.engine import PosteriorEngine

_GOLDEN_BATCH = 4096
_RUN_FRAMES = 1 << 16
_TURN_BATCHES = 8  # that are sorted together, and after which another client may have the board
_PROFILE = ("row_cycles", "dram_waits", "heap_waits")
_STATUS = (CYCLES.name, "dram_lines", *_PROFILE)


class Models(NamedTuple):
    """What an engine is loaded with. `prune` is `pruning_gap(min_post)`.

    With `weights`, which are `telling_weights` for features, like frames share a batch.
    """

    diagonal: QuantisedDiagonal | None
    full: QuantisedFull | None
    prune: int
    components: int
    dims: int
    weights: Floats | None = None


class GoldenEngine:
    """Gives the gateware's integers with no gateware."""

    run_frames = _GOLDEN_BATCH

    def __init__(self, models: Models) -> None:
        self._models = models
        self.profile: Counter[str] = Counter()

    def batch_frames(self, best: int) -> int:
        return _GOLDEN_BATCH

    def run(
        self,
        mode: Mode,
        features: Ints,
        best: int,
        lists: Ints | None = None,
        part: range | None = None,
    ) -> Results:
        """The results of `mode` for one frame or more. `lists` is for rescoring alone.

        With a `part`, which starts at a multiple of 8, the model is just those Gaussians.
        """
        diagonal, full, prune, components, *_ = self._models
        part, selected = part or range(components), None
        if Mode.SELECT in mode and diagonal is not None:
            indices, scores = select(diagonal.only(part), features, best)
            given = slice(-1 if Mode.CUTOFF in mode else 0, None)
            selected = Lists(indices[:, given], scores[:, given])
            lists = np.where(scores == fmt.ABSENT, -1, indices)
        if Mode.RESCORE in mode and full is not None and lists is not None:
            scores = rescore(full.only(part), features, lists)
        if not mode.gives_posteriors:
            return Results(selected)
        screen = Mode.SCREEN in mode
        posteriors, shares = softmax_and_shares(scores, prune, fmt.SOFTMAX, screen=screen)
        if Mode.KEPT not in mode:
            return Results(selected, Lists(posteriors, scores))
        kept = np.nonzero((posteriors > 0) | (scores == fmt.ABSENT))
        totals = scores[kept] + (shares[kept] << fmt.SHARE_SHIFT)
        fields = indices[kept], posteriors[kept], totals
        return Results(selected, kept=Kept.of((len(features), best), kept[0], *fields))

    def close(self) -> None:
        pass


class RtlEngine:
    """Drives the gateware. It adds cycles and DRAM traffic to `report`, and waits to `profile`."""

    run_frames = _RUN_FRAMES

    def __init__(
        self, models: Models, port: Port, config: PosteriorConfig, report: RunReport
    ) -> None:
        if models.dims > config.dims or models.components > config.components:
            raise InputError(
                f"the model is {models.components} x {models.dims}, but this engine was built for "
                f"up to {config.components} x {config.dims}"
            )
        self._models, self._port, self._config, self._report = models, port, config, report
        self._address = {register.name: register.address for register in config.registers}
        self.profile: Counter[str] = Counter()
        # Each model has a place of its own, whether or not the other is loaded.
        self._full_base = fmt.diagonal_lines(config.dims, config.components)
        # Batches are staged at the top of DRAM, away from any other client's model.
        top = port.memory_bytes // LINE_BYTES
        self._stages = top - 2 * config.batch_lines, top - config.batch_lines
        self._images: dict[int, Image] = {}
        self._uploaded: set[int] = set()
        rescores = models.full is not None and not models.full.is_diagonal
        self._lay_out(Mode.SELECT | Mode.RESCORE if rescores else Mode.SELECT)

    def _lay_out(self, mode: Mode) -> None:
        """Make the images that `mode` reads, by their first lines, unless that is done already.

        Rescoring a diagonal model takes a full one's room, so that image waits until it is needed.
        """
        diagonal, full, _, components, dims, _ = self._models
        if Mode.SELECT in mode and diagonal is not None and 0 not in self._images:
            self._require_lines(fmt.diagonal_lines(dims, components))
            self._images[0] = diagonal_image(diagonal)
        if Mode.RESCORE in mode and full is not None and self._full_base not in self._images:
            self._require_lines(self._full_base + components * fmt.full_lines(dims))
            self._images[self._full_base] = full_image(full)

    def _require_lines(self, lines: int) -> None:
        if lines * LINE_BYTES > self._port.memory_bytes:
            raise InputError(
                f"the model needs {lines * LINE_BYTES / 1e6:.1f} MB of DRAM, "
                f"and the device has {self._port.memory_bytes / 1e6:.1f} MB"
            )

    def batch_frames(self, best: int) -> int:
        return self._config.batch_frames(best)

    def run(
        self,
        mode: Mode,
        features: Ints,
        best: int,
        lists: Ints | None = None,
        part: range | None = None,
    ) -> Results:
        """As `GoldenEngine.run`, in as many batches as it takes.

        They are staged only if `mode` says so, and DRAM has room for two beside the model.
        """
        models, part = self._models, part or range(self._models.components)
        self._lay_out(mode)
        ends = [line + image.nbytes // LINE_BYTES for line, image in self._images.items()]
        if max(ends) > self._stages[0]:
            mode &= ~Mode.STAGED
        size = self.batch_frames(best)
        turns = ceil_div(len(features), _TURN_BATCHES * size)
        step = size * ceil_div(len(features), turns * size)
        weights = models.weights if Mode.RESCORE in mode else None
        sorting = partial(_batches, features, weights, size, step)
        features = np.pad(features, ((0, 0), (0, models.dims % 2)))
        settings = {
            "mode": mode,
            "dims": features.shape[1],
            "components": len(part),
            "best": best,
            "prune": models.prune,
            "diagonal_base": fmt.diagonal_lines(models.dims, part.start),
            "diagonal_lines": fmt.diagonal_lines(models.dims, len(part)),
            "full_base": self._full_base + part.start * fmt.full_lines(models.dims),
        }
        given = features if lists is None else np.hstack([features, lists])
        batches: list[Ints] = []
        words: list[Words] = []
        with ThreadPoolExecutor(1) as pool:  # which sorts for a turn while the one before runs
            for turn in pool.map(sorting, range(0, len(features), step)):
                batches += turn
                words += self._turn(settings, [given[batch] for batch in turn])
        parts = [decode(w, mode, len(b), best) for w, b in zip(words, batches, strict=True)]
        return joined(parts, np.concatenate(batches))

    def _turn(self, settings: dict[str, int], batches: list[Ints]) -> list[Words]:
        """Run batches, whose rows are a frame's features and then its list, without a break.

        If they are staged, each goes to DRAM while the engine selects for the one before.
        """
        port, staged = self._port, settings["mode"] & Mode.STAGED
        values = [np.concatenate(np.hsplit(b, [settings["dims"]]), axis=None) for b in batches]
        stagings = [
            Ahead(self._stages[i % 2] * LINE_BYTES, batch_image(own), after_cycles=len(own))
            for i, own in enumerate(values if staged else [])
        ]
        results, status = [], []
        with port.turn() as kept:
            if not kept:
                self._uploaded.clear()
            for line in sorted(self._images.keys() - self._uploaded):
                port.upload(line * LINE_BYTES, self._images[line], first=True)
                self._uploaded.add(line)
            if staged:
                port.stage(stagings[0].address, stagings[0].data)
            for i, (batch, own) in enumerate(zip(batches, values, strict=True)):
                written = settings | {"frames": len(batch)}
                if staged:
                    written["batch_base"] = self._stages[i % 2]
                    written["batch_lines"] = fmt.batch_lines(len(own))
                port.write([self._address[name] for name in written], list(written.values()))
                data = None if staged else own.astype(np.uint32)[:, None]
                bound = self._cycle_bound(len(batch), settings["best"])
                results.append(port.run(data, bound, *stagings[i + 1 : i + 2]))
                status.append(port.read([self._address[name] for name in _STATUS]))
        cycles, lines, *waits = np.array(status, np.int64).sum(axis=0).tolist()
        self._report.add_cycles(port.elapsed(cycles))
        self._report.dram_bytes += lines * LINE_BYTES
        self.profile.update(dict(zip(_PROFILE, waits, strict=True)))
        return results

    def _cycle_bound(self, frames: int, best: int) -> int:
        """Cycles at worst: every score enters a heap, and no two units share a pass."""
        config, components = self._config, self._models.components
        row, groups = config.chunks(config.dims), ceil_div(frames, config.units)
        selection = groups * (components + best) * (row + 80)
        rescoring = frames * best * (config.dims * (row + 1) + 200)
        fetching = components * (
            2 * fmt.WORDS_PER_LINE * fmt.full_lines(config.dims) + groups * best
        )
        return frames * (config.dims + best) + selection + rescoring + fetching + 5_000

    def close(self) -> None:
        self._port.close()


def _batches(
    features: Ints, weights: Floats | None, size: int, count: int, first: int
) -> list[Ints]:
    """The numbers of up to `count` frames from `first` on, in batches."""
    own = features[first : first + count]
    if weights is not None and len(own) > size:
        return [first + batch for batch in alike_batches(own, weights, size)]
    return np.split(first + np.arange(len(own)), range(size, len(own), size))


def _gateware(config: PosteriorConfig) -> "PosteriorEngine":
    from gmmhw.posterior.gateware.engine import PosteriorEngine

    return PosteriorEngine(config)


def connect(models: Models, device: Device, report: RunReport) -> GoldenEngine | RtlEngine:
    """The engine on `device`, loaded with `models`."""
    if device.is_golden:
        return GoldenEngine(models)

    def plan(target: Target | None) -> PosteriorConfig:
        # With no target to match, models of about one size share a compiled simulator.
        rounded = max(64, 1 << bits_for_count(models.components))
        return plan_posterior(target, models.dims, models.components if target else rounded)

    port, config = device.connect(PosteriorConfig, plan, _gateware)
    try:
        return RtlEngine(models, port, config, report)
    except BaseException:
        port.close()
        raise
