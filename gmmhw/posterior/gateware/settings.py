"""A run's settings, with the values that follow from them."""

from collections.abc import Callable
from functools import reduce
from operator import or_

from amaranth import Array, Module, Mux, Value
from amaranth.lib import data

from gmmhw.blocks.bus.registers import RegisterFile
from gmmhw.blocks.heap.config import MAX_BEST
from gmmhw.blocks.pipeline import register, replica
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import Mode, PosteriorConfig

SETTLING_CYCLES = 7
"""Cycles for `derive_settings`: three to look up, two to compare, one to combine, and one spare."""


def settings_layout(config: PosteriorConfig) -> data.StructLayout:
    written = {r.name: r.bits for r in config.registers if r.access == "rw" and r.name != "control"}
    chunks, lines = config.chunks(config.dims), fmt.full_lines(config.dims)
    most = {"chunks": chunks, "full_lines": lines}
    most["tile_lines"] = fmt.diagonal_lines(config.dims, config.tile)
    return data.StructLayout(written | {name: range(n + 1) for name, n in most.items()})


def mode_flags(settings: data.View) -> data.View:
    """The bits of `mode`, by the names of `Mode` in lower case."""
    return data.StructLayout({str(flag.name).lower(): 1 for flag in Mode})(settings.mode)


def derive_settings(
    m: Module, config: PosteriorConfig, registers: RegisterFile, settings: data.View
) -> Value:
    """Fill `settings`, and return whether any is out of range."""

    def table(entry: Callable[[int], int], index: Value) -> Value:
        values = Array(entry(i) for i in range(1 << len(index)))
        return replica(m, register(m, values[replica(m, index)], "looked_up"))

    pairs = settings.dims[1:]
    derived = {
        "chunks": table(lambda i: config.chunks(2 * i), pairs),
        "full_lines": table(lambda i: fmt.full_lines(2 * i), pairs),
        "tile_lines": table(lambda i: fmt.diagonal_lines(2 * i, config.tile), pairs),
    }
    for name, _ in settings.shape():
        m.d.comb += settings[name].eq(
            derived[name] if name in derived else getattr(registers, name)
        )

    mode = mode_flags(settings)
    limits = (
        (settings.frames, table(lambda best: config.batch_frames(max(best, 1)), settings.best)),
        (settings.dims, config.dims),
        (settings.components, config.components),
        (settings.best, MAX_BEST),
        (settings.best, Mux(mode.select, settings.components, MAX_BEST)),
    )
    copies = [[x if isinstance(x, int) else replica(m, x) for x in pair] for pair in limits]
    faults = [register(m, (value == 0) | (value > limit), "fault") for value, limit in copies]
    senseless = ~mode.select & (~mode.rescore | mode.kept)
    faults.append(register(m, senseless | settings.dims[0], "fault"))
    return register(m, reduce(or_, faults), "invalid")
