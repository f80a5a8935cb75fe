"""kaldi-native-io's table readers, made to fail loudly and in one line.

On its own the library prints C++ signatures, and only warns of a damaged archive or a failed pipe.
"""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, TypeVar

import kaldi_native_io

from gmmhw.errors import InputError
from gmmhw.formats.kaldi.streams import open_input
from gmmhw.progress import log

T = TypeVar("T")

_LIBRARY_LINE = re.compile(r".*kaldi_native_io/csrc/|\[[WE]\] |x: ")


def is_rspecifier(text: str) -> bool:
    options, colon, _ = text.partition(":")
    return bool(colon) and not {"ark", "scp"}.isdisjoint(options.split(","))


class NativeTable:
    """An open table. Every use of `reader` goes through `call`."""

    def __init__(self, rspecifier: str, holds: str, messages: IO[bytes]) -> None:
        self.permissive = "p" in rspecifier.partition(":")[0].split(",")
        self.reader: Any = None
        self.last_key: str | None = None
        self.warning: str | None = None
        self._rspecifier = rspecifier
        self._holds = holds
        self._messages = messages

    def call(self, action: Callable[[], T]) -> T:
        """Run `action`, keeping the library's messages off standard error."""
        sys.stderr.flush()
        saved = os.dup(2)
        os.dup2(self._messages.fileno(), 2)
        try:
            return action()
        except (RuntimeError, MemoryError, UnicodeDecodeError) as error:
            raise self.damaged(str(error)) from None
        finally:
            os.dup2(saved, 2)
            os.close(saved)
            self._sort_messages()

    def damaged(self, detail: str = "") -> InputError:
        if entry := re.search(r"Failed to load object from ('.*'|\S+)", detail):
            fault = f"cannot read {self._holds} from its entry {entry[1]}"
        elif order := re.search(r'You provided the "c?s" +option.*', detail):
            fault = order[0]
        else:
            place = f" after utterance {self.last_key}" if self.last_key else ""
            fault = f"truncated or damaged{place}, or not a table of {self._holds}"
        return InputError(f"{self._rspecifier}: {fault}")

    def _sort_messages(self) -> None:
        """Note the library's warnings, and pass on what a script's commands printed."""
        if self._messages.tell():
            self._messages.seek(0)
            for line in self._messages.read().decode(errors="replace").splitlines():
                if not _LIBRARY_LINE.match(line):
                    print(line, file=sys.stderr)
                elif line.startswith("[W]") and re.search("fail|nonzero", line, re.IGNORECASE):
                    self.warning = line
            self._messages.seek(0)
            self._messages.truncate()


@contextmanager
def open_table(rspecifier: str, kind: str, holds: str) -> Iterator[NativeTable]:
    """Open `rspecifier` with the library's reader class `kind`; `holds` is for messages."""
    if not is_rspecifier(rspecifier):
        raise InputError(f"{rspecifier}: not a Kaldi rspecifier such as ark:FILE or scp:FILE")
    prefix, _, name = rspecifier.partition(":")
    # Reading ahead on a thread (bg) changes no result, and would print outside `call`.
    options = [option for option in prefix.split(",") if option != "bg"]
    with ExitStack() as stack:
        stream = stack.enter_context(open_input(name))
        if name.rstrip().endswith("|"):
            name = f"/dev/fd/{stream.fileno()}"
        messages = stack.enter_context(tempfile.TemporaryFile(buffering=0))
        table = NativeTable(rspecifier, holds, messages)
        # The public classes drop the status of close(), so this takes the class that they wrap.
        reader_class = getattr(kaldi_native_io.table_types, f"_{kind}")
        table.reader = table.call(lambda: reader_class(f"{','.join(options)}:{name}"))
        try:
            yield table
        finally:
            intact = table.call(table.reader.close)
        if table.warning and table.permissive:
            log.warning("%s: skipped what could not be read", rspecifier)
        elif table.warning or not intact:
            raise table.damaged()
