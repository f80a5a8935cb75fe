"""Kaldi's extended file names: a path, `-`, `command |`, `| command` or `path:offset`."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from gmmhw.errors import GmmhwError, InputError
from gmmhw.files import replacing

Name = str | os.PathLike[str]
"""A string is an extended name, and may run a command; a `Path` is only ever a file."""


@contextmanager
def open_input(name: Name) -> Iterator[IO[bytes]]:
    """Open an rxfilename. A command that fails is an error, whatever it wrote."""
    if name in ("-", ""):
        yield sys.stdin.buffer
    elif isinstance(name, str) and name.rstrip().endswith("|"):
        with _read_from(name.rstrip()[:-1]) as stream:
            yield stream
    else:
        place = re.fullmatch(r"(.+):(\d{1,18})", name) if isinstance(name, str) else None
        try:
            file = Path(place[1] if place else name).open("rb")  # noqa: SIM115
        except OSError as error:
            raise InputError(f"{name}: cannot be read: {error.strerror}") from None
        with file:
            if place:
                file.seek(int(place[2]))
            yield file


@contextmanager
def open_output(name: Name) -> Iterator[IO[bytes]]:
    """Open a wxfilename. A file appears whole, on success, or not at all."""
    if name in ("-", ""):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif isinstance(name, str) and name.lstrip().startswith("|"):
        with _write_to(name.lstrip()[1:]) as stream:
            yield stream
    else:
        with replacing(Path(name)) as draft, draft.open("wb") as stream:
            yield stream


@contextmanager
def naming(name: Name) -> Iterator[None]:
    """Put `name` before the message of any input error raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{os.fspath(name)}: {error}") from None


@contextmanager
def _read_from(command: str) -> Iterator[IO[bytes]]:
    with subprocess.Popen(command, shell=True, stdout=subprocess.PIPE) as process:
        stream = cast(IO[bytes], process.stdout)
        try:
            yield stream
        except InputError:
            # Input that ended early is the symptom; a failed command is the cause.
            if stream.read(1) or process.wait() == 0:
                raise
        else:
            while stream.read(1 << 16):
                pass
    if process.returncode:
        raise InputError(f"{command}|: the command failed with status {process.returncode}")


@contextmanager
def _write_to(command: str) -> Iterator[IO[bytes]]:
    process = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE)
    stream = cast(IO[bytes], process.stdin)
    try:
        yield stream
        stream.flush()
    except BrokenPipeError:
        raise GmmhwError(f"|{command}: the command stopped reading") from None
    finally:
        with suppress(BrokenPipeError):
            stream.close()
        process.wait()
    if process.returncode:
        raise GmmhwError(f"|{command}: the command failed with status {process.returncode}")
