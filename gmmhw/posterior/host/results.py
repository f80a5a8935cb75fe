"""What a run of the default posterior engine returns, and how to read it from result words."""

from typing import NamedTuple, Self

import numpy as np

from gmmhw.arrays import Ints
from gmmhw.errors import GmmhwError
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import Mode
from gmmhw.posterior.config.records import KEPT_RESULT, RESULT, unpack
from gmmhw.words import Words


class Lists(NamedTuple):
    """A phase's results, (frames, n) each. `tags` are selection's indices, or posteriors."""

    tags: Ints
    scores: Ints


class Kept(NamedTuple):
    """The fields of each frame's `KEPT_RESULT`s, (frames, n) each; -1, 0 and 0 pad them."""

    indices: Ints
    posteriors: Ints
    totals: Ints

    @classmethod
    def of(cls, shape: tuple[int, int], frames: Ints, *fields: Ints) -> Self:
        """From a value of each field for each result, and the results' frames, which rise."""
        places = np.arange(len(frames)) - np.searchsorted(frames, frames)
        kept = cls(np.full(shape, -1), np.zeros(shape, np.int64), np.zeros(shape, np.int64))
        for table, values in zip(kept, fields, strict=True):
            table[frames, places] = values
        return kept

    @property
    def best_totals(self) -> Ints:
        """Each frame's total, as given beside its greatest posterior; absent if it has none."""
        best = np.arange(len(self.totals)), self.posteriors.argmax(axis=1)
        return np.where(self.posteriors[best] > 0, self.totals[best], fmt.ABSENT)

    def in_places(self, lists: Ints) -> Ints:
        """The posteriors, each where its Gaussian stands in the frame's whole list."""
        frames, own = np.nonzero(self.posteriors)
        places = (lists[frames] == self.indices[frames, own, None]).argmax(axis=1)
        spread = np.zeros_like(self.posteriors)
        spread[frames, places] = self.posteriors[frames, own]
        return spread


class Results(NamedTuple):
    """Selection's results and the softmax's, each if the mode gives it. `kept` is `Mode.KEPT`'s."""

    selected: Lists | None = None
    scored: Lists | None = None
    kept: Kept | None = None

    @property
    def tables(self) -> list[Ints]:
        return [table for phase in self if phase for table in phase]


def decode(words: Words, mode: Mode, frames: int, best: int) -> Results:
    """Raises `GmmhwError` unless these are the results of just so many frames."""
    length = (1 if Mode.CUTOFF in mode else best) * (Mode.SELECT in mode)
    first, second = np.split(words, [frames * length])

    def lists(part: Words, each: int) -> Lists | None:
        if len(part) != frames * each:
            raise GmmhwError(f"the engine gave {len(part):,} results, not {frames * each:,}")
        found = unpack(RESULT, part.reshape(frames, each, words.shape[1]))
        return Lists(found["tag"], found["score"]) if each else None

    if not (Mode.KEPT in mode and mode.gives_posteriors):
        return Results(lists(first, length), lists(second, best * mode.gives_posteriors))
    found = unpack(KEPT_RESULT, second)
    owners = np.cumsum(found["first"]) - 1
    if found["first"].sum() != frames or owners[0] or np.bincount(owners).max() > best:
        raise GmmhwError(f"the engine's results are not those of {frames:,} frames")
    fields = (found[name] for name in ("index", "posterior", "total"))
    return Results(lists(first, length), kept=Kept.of((frames, best), owners, *fields))


def joined(parts: list[Results], order: Ints) -> Results:
    """The results of several batches, given the frames' numbers in the order that they ran."""
    places = np.argsort(order)
    phases = [
        batches[0]
        and batches[0]._make(np.concatenate(t)[places] for t in zip(*batches, strict=True))
        for batches in zip(*parts, strict=True)
    ]
    return Results(*phases)
