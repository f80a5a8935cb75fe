"""Finds a design by its name, or from a TOML file of its options."""

import inspect
import tomllib
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from gmmhw.config.targets import Target
from gmmhw.designs.base import Design
from gmmhw.devices.open import find_target
from gmmhw.errors import InputError

NAMES = ("em", "posterior", "pdf", "dot", "heap", "dram-reader", "softmax", "em-stats")


class Choice(NamedTuple):
    """A design with its options settled."""

    name: str
    design: Design
    config: Any
    target: Target | None
    board: str | None
    options: dict[str, Any]


def find_design(name: str) -> Design:
    if name not in NAMES:
        raise InputError(f"unknown design {name!r}; give a TOML file or one of {', '.join(NAMES)}")
    return import_module(f"gmmhw.designs.{name.replace('-', '_')}").DESIGN


def option_defaults(design: Design) -> dict[str, Any]:
    parameters = inspect.signature(design.configure).parameters.values()
    return {p.name: p.default for p in parameters if p.kind is p.KEYWORD_ONLY}


def read_source(source: str) -> tuple[str, dict[str, Any]]:
    """The design's name, and the options that `source` sets if it is a TOML file."""
    if not source.lower().endswith(".toml"):
        return source, {}
    try:
        settings = tomllib.loads(Path(source).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{source}: {error}") from None
    if "design" not in settings:
        raise InputError(f'{source} names no design; add a line such as design = "em"')
    return str(settings.pop("design")), {k.replace("-", "_"): v for k, v in settings.items()}


def choose(source: str, given: Mapping[str, Any]) -> Choice:
    """Settle a design. `given` holds options, `part` and `board`, and overrides the file's."""
    name, options = read_source(source)
    if given.keys() & {"part", "board"}:
        options = {key: value for key, value in options.items() if key not in ("part", "board")}
    options |= given
    design = find_design(name)
    part, board = (
        None if (v := options.pop(k, None)) is None else str(v) for k in ("part", "board")
    )
    defaults = option_defaults(design)
    for key, value in options.items():
        if key not in defaults:
            raise InputError(
                f"{name} has no option {key!r}; it has {', '.join(defaults) or 'none'}"
            )
        kind = bool if isinstance(defaults[key], bool) else int
        if type(value) is not kind:
            wanted = "true or false" if kind is bool else "a whole number"
            raise InputError(f"{key} must be {wanted}, not {value!r}")
    target = find_target(part, board)
    return Choice(
        name, design, design.configure(target, **options), target, board, defaults | options
    )
