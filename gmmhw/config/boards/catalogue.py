"""Finds boards by name. Each other module of this package that exports `BOARDS` adds some."""

import importlib
import pkgutil

from gmmhw.config import boards
from gmmhw.config.boards.board import Board
from gmmhw.errors import InputError


def all_boards() -> dict[str, Board]:
    modules = (
        importlib.import_module(f"{boards.__name__}.{m.name}")
        for m in pkgutil.iter_modules(boards.__path__)
    )
    return {board.name: board for module in modules for board in getattr(module, "BOARDS", ())}


def find_board(name: str) -> Board:
    known = all_boards()
    if name.lower() not in known:
        raise InputError(f"unknown board {name!r}; choose from {', '.join(known)}")
    return known[name.lower()]
