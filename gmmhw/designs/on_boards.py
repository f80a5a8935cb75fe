"""Which designs go on a board, and what to expect of them there."""

from gmmhw.config.boards.board import Board
from gmmhw.config.checks import ceil_div
from gmmhw.config.em.engine import EmConfig
from gmmhw.config.em.sizing import pass_cycles
from gmmhw.config.posterior.engine import PosteriorConfig
from gmmhw.config.posterior.formats import full_lines
from gmmhw.config.protocol import WIRES, wire_seconds
from gmmhw.config.registers import LINE_BYTES
from gmmhw.designs.catalogue import Choice
from gmmhw.errors import InputError

_MANY = 840_000  # rows; a multiple of every block length
_BEST = 20  # the length of a frame's list


def require_engine(choice: Choice) -> None:
    if not isinstance(choice.config, EmConfig | PosteriorConfig):
        raise InputError(
            "a board takes em, or posterior without --paper; build other designs with --part"
        )


def expected_rate(choice: Choice, board: Board, engine_mhz: float) -> str:
    """An estimate from the engine's schedule. `--device sim --board` measures a real job."""
    return (_em if choice.name == "em" else _posterior)(choice, board, engine_mhz)


def _em(choice: Choice, board: Board, engine_mhz: float) -> str:
    config, dims, components = choice.config, choice.options["dims"], choice.options["components"]
    held = min(components, config.tile_components(dims))
    runs = 1 if held == components else 2 * ceil_div(components, held)  # tiles take two sweeps
    core = engine_mhz * _MANY / pass_cycles(config, _MANY, dims, held) / runs
    supply = min(board.dram.read_mb_per_s, engine_mhz * config.memory_bits / 8)
    values = config.chunks(dims) * config.lane_dims * runs
    wide, narrow = (min(core, supply / (size * values)) for size in (4, 1))
    return (
        f"Expect about {wide:.3g} million rows/s from DRAM at {components} x {dims}, "
        f"or {narrow:.3g} million if the data fits 8 bits"
    )


def _posterior(choice: Choice, board: Board, engine_mhz: float) -> str:
    """A full batch is selected, and then rescored while every full Gaussian is fetched once."""
    config, hertz = choice.config, engine_mhz * 1e6
    row = config.chunks(config.dims) / config.units / hertz
    model_bytes = config.components * full_lines(config.dims) * LINE_BYTES
    fetching = model_bytes / config.batch_frames(_BEST) / (board.dram.read_mb_per_s * 1e6)
    seconds = config.components * row + max(fetching, _BEST * config.dims * row)
    words = config.dims + 2 * _BEST * 2  # each phase returns two words an entry
    rates = {"with DRAM": 1 / seconds} | {
        f"over {link}": 1 / (seconds + wire_seconds(link, words))
        for link in WIRES
        if getattr(board.buffers, link)
    }
    return "Expect about " + ", ".join(
        f"{float(f'{rate:.2g}'):,.0f} frames/s {how}" for how, rate in rates.items()
    )
