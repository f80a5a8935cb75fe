"""What the cells of a text table hold: numbers, gaps, labels, a count or names."""

import re
from typing import Any

import numpy as np

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf", "infinity", "-", "?"}
_YEARS = range(1800, 2101)
_BY_CHANCE = 0.03


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_text(cells: list[str]) -> bool:
    words = [cell for cell in cells if not is_missing(cell)]
    return bool(words) and all(word[0].isalpha() for word in words)


def counts_rows(cells: list[str]) -> bool:
    return any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))


def could_name_columns(first: list[str], *later: list[str]) -> bool:
    """Whether a row of numbers looks like years, wavelengths or 1, 2, 3 above `later` rows.

    Such a row runs one way, and has a trait that hardly any of the others shares.
    """
    columns = [i for i, cell in enumerate(first) if is_number(cell)]
    table: Any = np.array(
        [
            [float(cells[i].replace(",", ".")) for i in columns]
            for cells in (first, *later)
            if all(i < len(cells) and is_number(cells[i]) for i in columns)
        ]
    )
    if len(table) < 4 or not columns or not np.isfinite(table).all():
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        steps, rest = np.diff(table), table[1:]
        ordered: Any = (steps > 0).all(axis=1) | (steps < 0).all(axis=1)
        even = ordered & np.isclose(steps, steps[:, :1]).all(axis=1)
        margin = np.ptp(rest, axis=0)
        apart = ((table > rest.max(axis=0) + margin) | (table < rest.min(axis=0) - margin))[0].all()
    whole = (table[0] == table[0].round()).all()
    traits: list[Any] = [np.isin(table, _YEARS).all(axis=1)]
    traits += [(table == np.arange(len(columns)) + 1).all(axis=1)] * (len(columns) > 1)
    traits += [even] * (len(columns) > 2) + [ordered] * (len(columns) > 5)
    alone = any(trait[0] and trait[1:].mean() < _BY_CHANCE for trait in traits)
    return bool(ordered[0] and (alone or (apart and (whole or len(columns) > 2))))
