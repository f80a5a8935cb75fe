"""Fills a board's DRAM, and keeps a directory there of what it holds."""

import hashlib
import zlib

import numpy as np
from numpy.typing import ArrayLike

from gmmhw.blocks.bus.config import LINE_BYTES
from gmmhw.boards.host.channel import Channel
from gmmhw.boards.protocol import DIRECTORY_BYTES, Op, Space
from gmmhw.errors import GmmhwError, InputError
from gmmhw.progress import bar
from gmmhw.words import Words

Entry = tuple[int, int, bytes]
_ENTRY = np.dtype([("start", "<u4"), ("end", "<u4"), ("digest", "V24")])  # unused where end is 0
_CHUNK_WORDS = 4096  # a checksum keeps the board from answering, so each is short


def upload(channel: Channel, memory_bytes: int, address: int, data: ArrayLike) -> None:
    """Copy an array's bytes, padded to whole lines, unless the directory says that they are there.

    An entry is struck out before its bytes are touched, and made only once they are verified.
    """
    words = _lines(memory_bytes, address, data)
    if not len(words):
        return
    entry = address, address + words.nbytes, hashlib.sha256(words.data).digest()[:24]
    entries = read_directory(channel, memory_bytes)
    if entry in entries:
        return
    others = _apart(entries, address, words)
    write_directory(channel, memory_bytes, others)
    write_verified(channel, address // 4, words)
    write_directory(channel, memory_bytes, [entry, *others])


def stage(
    channel: Channel, memory_bytes: int, address: int, data: ArrayLike, entries: list[Entry]
) -> list[Entry]:
    """Copy an array's bytes with no round trip. Takes the directory, and returns what is left."""
    words = _lines(memory_bytes, address, data)
    if (others := _apart(entries, address, words)) != entries:
        write_directory(channel, memory_bytes, others)
    channel.write(Space.MEMORY, address // 4, words)
    return others


def _lines(memory_bytes: int, address: int, data: ArrayLike) -> Words:
    raw = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
    words = (np.pad(raw, (0, -len(raw) % LINE_BYTES)) if len(raw) % LINE_BYTES else raw).view("<u4")
    if address % LINE_BYTES or not 0 <= address <= memory_bytes - words.nbytes:
        raise InputError(
            f"{len(raw):,} bytes at {address:,} do not fit the board's {memory_bytes:,} of memory"
        )
    return words


def _apart(entries: list[Entry], address: int, words: Words) -> list[Entry]:
    return [e for e in entries if e[1] <= address or e[0] >= address + words.nbytes]


def read_directory(channel: Channel, memory_bytes: int) -> list[Entry]:
    words = channel.read(Space.MEMORY, memory_bytes // 4, DIRECTORY_BYTES // 4)
    return [entry for entry in words.view(_ENTRY).tolist() if entry[1]]


def write_directory(channel: Channel, memory_bytes: int, entries: list[Entry]) -> None:
    directory = np.zeros(DIRECTORY_BYTES // _ENTRY.itemsize, _ENTRY)
    directory[: len(entries)] = entries[: len(directory)]
    channel.write(Space.MEMORY, memory_bytes // 4, directory.view("<u4"))


def write_verified(channel: Channel, address: int, words: Words) -> None:
    chunks = {address + i: words[i : i + _CHUNK_WORDS] for i in range(0, len(words), _CHUNK_WORDS)}
    with bar("Uploading", words.nbytes, "B", unit_scale=True) as progress:
        for start, chunk in chunks.items():
            channel.write(Space.MEMORY, start, chunk)
            progress.update(chunk.nbytes)
    # Only after the last write, which a broken address line could have put on top of the first.
    with bar("Verifying", words.nbytes, "B", unit_scale=True) as progress:
        requests = []
        for start, chunk in chunks.items():
            requests.append(channel.post(Op.CHECKSUM, Space.MEMORY, start, len(chunk)))
            progress.update(chunk.nbytes)
    for (start, chunk), found in zip(chunks.items(), channel.collect(requests), strict=True):
        if zlib.crc32(chunk.data) != found:
            name = channel.transport.name
            raise GmmhwError(
                f"the memory of {name} did not keep what was written near byte {4 * start:#x}"
            )
