"""What makes an engine or a block available to `gmmhw verilog`, `sim` and `build`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from amaranth.lib import wiring

from gmmhw.errors import GmmhwError

if TYPE_CHECKING:
    from gmmhw.devices.simulated import Conditions


@dataclass(frozen=True)
class Outcome:
    """A testbench that passed: it checked `items` of `unit` in `cycles`."""

    items: int
    unit: str
    cycles: int


@dataclass(frozen=True)
class Design:
    """`configure(target, **options)` returns a frozen configuration, or refuses what cannot fit.

    `target` is a `Target` or None. The options are keyword-only ints and bools with defaults;
    each is `--its-name` on the command line and a key in a TOML file.
    `testbench(config, conditions)` holds the RTL against the golden model, and raises on any
    difference.
    """

    summary: str
    configure: Callable[..., Any]
    component: Callable[[Any], wiring.Component]
    testbench: "Callable[[Any, Conditions], Outcome]"


def require_equal(what: str, rtl: Any, golden: Any) -> None:
    """Raise at the first place where the RTL's output is not the golden model's."""
    rtl, golden = np.asarray(rtl), np.asarray(golden)
    if rtl.shape != golden.shape:
        raise GmmhwError(f"{what}: the RTL gave shape {rtl.shape}, the golden model {golden.shape}")
    for index in map(tuple, np.argwhere(rtl != golden).tolist()):
        place = f"{what}{list(index) or ''}"
        raise GmmhwError(f"{place}: the RTL gave {rtl[index]}, the golden model {golden[index]}")
