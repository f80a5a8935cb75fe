"""What to expect of an engine on a board, from its schedule and the DRAM's measured rate."""

from gmmhw.config.boards.board import Board
from gmmhw.config.em.sizing import pass_cycles
from gmmhw.designs.catalogue import Choice

_MANY = 840_000  # rows; a multiple of every block length


def expected_rate(choice: Choice, board: Board, engine_mhz: float) -> str:
    """One line for a build's summary. `--device sim --board` measures the real figure."""
    if choice.name == "em":
        return _em(choice, board, engine_mhz)
    return ""


def _em(choice: Choice, board: Board, engine_mhz: float) -> str:
    dims, components = choice.options["dims"], choice.options["components"]
    held = min(components, choice.config.tile_components(dims))
    runs = 1 if held == components else 2 * -(-components // held)  # tiles take two sweeps
    core = engine_mhz * _MANY / pass_cycles(choice.config, _MANY, dims, held, runs > 1) / runs
    supply = min(board.dram.read_mb_per_s, engine_mhz * choice.config.memory_bits / 8)
    lanes = choice.config.chunks(dims) * choice.config.lane_dims
    wide, narrow = (min(core, supply / (size * lanes * runs)) for size in (4, 1))
    return (
        f"Expected with DRAM at {components} x {dims}: {wide:.3g} million rows/s of 32-bit data, "
        f"{narrow:.3g} million of 8-bit"
    )
