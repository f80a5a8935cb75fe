"""Reading Kaldi tables of features and of Gaussian selections, an utterance at a time."""

from collections.abc import Generator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmmhw.errors import InputError
from gmmhw.formats.kaldi.native import open_table
from gmmhw.formats.kaldi.streams import naming
from gmmhw.progress import log

Frames = NDArray[np.float32]
Selection = NDArray[np.int32]
"""Component indices, (frames, longest list), padded with -1."""


def read_features(
    rspecifier: str, dims: int | None = None
) -> Generator[tuple[str, Frames], None, None]:
    """Each utterance's key and finite frames, with `dims` columns (or as many as the first has)."""
    with open_table(rspecifier, "SequentialFloatMatrixReader", "feature matrices") as table:
        reader = table.reader
        while not reader.done:
            key, frames = table.call(lambda: (reader.key, np.array(reader.value.numpy())))
            place = f"{rspecifier}: utterance {key}"
            if not len(frames):
                frames = np.zeros((0, dims or 0), np.float32)
            elif frames.shape[1] != (dims := dims or frames.shape[1]):
                raise InputError(f"{place} has {frames.shape[1]} dimensions in place of {dims}")
            elif not (finite := np.isfinite(frames).all(axis=1)).all():
                raise InputError(f"{place} has NaN or infinity in frame {finite.argmin()}")
            yield key, frames
            table.last_key = key
            table.call(reader.next)


def read_selected_features(
    features: str, gselect: str, *, dims: int, components: int, longest: int | None = None
) -> Generator[tuple[str, Frames, Selection], None, None]:
    """Each utterance with its entry in `gselect`, whose lists hold at most `longest` components.

    As in Kaldi, an utterance whose entry is missing or of another length is skipped with a warning.
    """
    kind = "RandomAccessInt32VectorVectorReader"
    with open_table(gselect, kind, "Gaussian selections") as table:
        for key, frames in read_features(features, dims):
            lists = table.call(partial(_entry, table.reader, key))
            if lists is None:
                if table.warning and not table.permissive:
                    raise table.damaged()
                log.warning("skipped utterance %s: %s has no entry for it", key, gselect)
            elif len(lists) != len(frames):
                message = "skipped utterance %s: it has %d frames, and its entry in %s has %d"
                log.warning(message, key, len(frames), gselect, len(lists))
            else:
                with naming(f"{gselect}: utterance {key}"):
                    selection = _padded(lists, components, longest or components)
                table.last_key = key
                yield key, frames, selection


def _entry(reader: Any, key: str) -> list[list[int]] | None:
    return reader[key] if key in reader else None  # noqa: SIM401 - the reader has no get()


def _padded(lists: list[list[int]], components: int, longest: int) -> Selection:
    lengths = np.fromiter(map(len, lists), np.int64, len(lists))
    indices = np.fromiter(chain.from_iterable(lists), np.int32)
    if (wrong := (lengths < 1) | (lengths > longest)).any():
        frame = wrong.argmax()
        raise InputError(f"frame {frame} lists {lengths[frame]} components; 1 to {longest} fit")
    if (wrong := (indices < 0) | (indices >= components)).any():
        raise InputError(f"component {indices[wrong][0]} is not among the model's {components}")
    selection = np.full((len(lists), lengths.max(initial=1)), -1, np.int32)
    selection[np.arange(selection.shape[1]) < lengths[:, None]] = indices
    ordered = np.sort(selection, axis=1)
    if (wrong := ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any(axis=1)).any():
        raise InputError(f"frame {wrong.argmax()} lists a component twice")
    return selection
