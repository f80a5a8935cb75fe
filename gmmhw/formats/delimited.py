"""Finding the table in a CSV or TSV file: its delimiter, header and kinds of column.

The `csv` module splits the lines. Whatever is left out is logged, and whatever could mean two
things is refused.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from gmmhw.errors import InputError
from gmmhw.formats.cells import could_name_columns, counts_rows, is_missing, is_number, is_text
from gmmhw.progress import log

SAMPLE_LINES = 1000
"""The layout is taken from this many lines; the rest must then follow it."""

_IDENTIFIER = re.compile(r"(?i:(.*[ _.-])?id|index|idx|row|#)|.*[a-z]I[dD]")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """`header` has a name, perhaps empty, for each column; `sample` is the first rows of data."""

    delimiter: str
    header: list[str] | None
    sample: list[Row]
    width: int

    def cells(self, column: int) -> list[str]:
        return [row.cells[column].strip() for row in self.sample if column < len(row.cells)]

    def fits(self, cells: list[str]) -> bool:
        """Whether a row has the table's width, but for delimiters at its end."""
        return len(cells) >= self.width and not "".join(cells[self.width :]).strip()

    def label(self, column: int) -> str:
        """The column as messages name it."""
        name = self.header[column] if self.header else ""
        return f"column {name!r}" if name else f"column {column + 1}"

    def reason_to_leave_out(self, column: int) -> str | None:
        """Why `column` is not a measurement, if it plainly is not."""
        cells = self.cells(column)
        if not any(cells):
            return "is empty"
        if is_text(cells):
            return "holds text"
        if column == 0 and self.width > 1:
            if self.header and re.fullmatch(r"|Unnamed: 0", self.header[0]):
                return "is an index"
            if len(cells) >= 5 and counts_rows(cells):
                return "counts the rows"
        named_so = self.header and self.width > 1 and _IDENTIFIER.fullmatch(self.header[column])
        if named_so and all(map(str.isdecimal, cells)):
            return "is an identifier"
        return None

    def decimal_mark(self, columns: Sequence[int]) -> str:
        """The mark that the sample uses in `columns`, unless it could be grouping thousands."""
        numbers = [
            (row.line, cell)
            for row in self.sample
            for column, text in enumerate(row.cells)
            if column in columns and is_number(cell := text.strip())
        ]
        marked = {mark: [n for n in numbers if mark in n[1]] for mark in ".,"}
        mark = max(".,", key=lambda mark: len(marked[mark]))
        grouped = [re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell) for _, cell in marked[mark]]
        if grouped and all(grouped) and (mark == "," or self.delimiter == ";"):
            line, cell = marked[mark][0]
            raise InputError(
                f"line {line}: {cell!r} may hold decimals or thousands; "
                f"pass --decimal='{mark}', or save the file without thousands separators"
            )
        return mark


def split_table(
    lines: Iterator[str], source: str, header_row: bool | None = None
) -> tuple[Layout, Iterator[Row]]:
    """The layout of the table in `lines`, and all of its rows of data.

    `header_row` says whether a first row of numbers names the columns, where no other row does.
    """
    start = list(islice(lines, SAMPLE_LINES))
    delimiter = _delimiter(start)
    rows = _rows(chain(start, lines), delimiter)
    sample = list(islice(rows, SAMPLE_LINES))
    first = _first_data_row(sample)
    body = sample[first:]
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    header = _header(sample[first - 1], body, width, delimiter) if first else None
    if sum(map(bool, header or ())) < 2 and len(body) > 1:  # a lone name may be a title
        if header_row and (header is None or could_name_columns(*(row.cells for row in body))):
            first, body = first + 1, body[1:]
            header = _header(sample[first - 1], body, width, delimiter)
        elif header_row is None and could_name_columns(*(row.cells for row in body)):
            raise InputError(
                f"line {body[0].line} could be the columns' names or a row of data; "
                "pass --header or --no-header"
            )
    if titles := sample[: first - (header is not None)]:
        log.warning("%s: the table starts after line %d", source, titles[-1].line)
    if header:
        while not header[-1] and not any("".join(row.cells[len(header) - 1 :]) for row in body):
            header.pop()
        width = len(header)
    return Layout(delimiter, header, body, width), chain(body, rows)


def _rows(lines: Iterable[str], delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    """The rows that are not blank."""
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Row(reader.line_num, cells)
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None


def _delimiter(lines: list[str]) -> str:
    """Of the delimiters that split most lines, the one that reveals the most numbers."""
    numbers: dict[str, int] = {}
    for delimiter in "\t;|, ":
        rows = [row.cells for row in _rows(lines, delimiter, strict=False)]
        rows = rows[len(rows) // 2 :]
        if 2 * sum(len(cells) > 1 for cells in rows) > len(rows) and not (
            delimiter == " " and numbers
        ):
            numbers[delimiter] = sum(map(is_number, chain.from_iterable(rows)))
    return max(numbers, key=numbers.__getitem__, default="\t")


def _first_data_row(sample: list[Row]) -> int:
    """Where the rows start that have numbers, or gaps, in the columns where later rows do.

    A row that has only some of them is faulty data, unless a header comes after it.
    """
    later = [row.cells for row in sample[len(sample) // 2 :]]
    numeric = {i for cells in later for i, cell in enumerate(cells) if is_number(cell)}
    if not numeric:
        raise InputError("no column of plain numbers was found")
    width = Counter(map(len, later)).most_common(1)[0][0]
    start = 0
    for index, (_, cells) in enumerate(sample):
        values = [cell.strip() for i, cell in enumerate(cells) if i in numeric]
        whole = len(cells) >= width or all(map(is_number, cells))
        if not whole or (index == 0 and _numbers_the_columns(cells, later)):
            start = index + 1
        elif (any(values) or index) and all(
            is_number(value) or is_missing(value) for value in values
        ):
            return start
        elif not any(map(is_number, values)):
            start = index + 1
    return min(1, len(sample) - 1)


def _numbers_the_columns(cells: list[str], later: list[list[str]]) -> bool:
    """Whether `cells` is the header 0, 1, ... that pandas gives columns without names."""
    indexed = not cells[0]
    whole = all(cell.strip().lstrip("-").isdigit() for row in later for cell in row)
    return cells[indexed:] == list(map(str, range(len(cells) - indexed))) and (indexed or not whole)


def _header(above: Row, body: list[Row], width: int, delimiter: str) -> list[str] | None:
    """The names in the row above the data, or None if that row is a title."""
    names = [cell.strip() for cell in above.cells]
    if names[0].startswith("# ") or (names[0] == "#" and len(names) > width):  # numpy.savetxt
        names = [names[0][2:], *names[1:]] if names[0][2:] else names[1:]
    filled = max(i + 1 for row in body for i, cell in enumerate(row.cells) if cell.strip())
    filled = min(filled, width)
    first_column = [row.cells[0].strip() for row in body]
    if len(names) == filled - 1 and (is_text(first_column) or counts_rows(first_column)):
        return ["", *names]  # R leaves its row names unnamed
    if filled > 1 and not any(names[1:]):
        if filled == 2 and delimiter in ", " and all(map(_may_be_one_number, body)):
            raise InputError(
                f"line {above.line} names one column, and line {body[0].line} has two; "
                "write numbers with a decimal point and no grouping, or name both columns"
            )
        return None
    if len(names) < filled:
        raise InputError(
            f"line {above.line} names {len(names)} columns, and the rows below have {filled}"
        )
    return names


def _may_be_one_number(row: Row) -> bool:
    return re.fullmatch(r"[-+]?\d+(,\d+)?", ",".join(row.cells)) is not None
