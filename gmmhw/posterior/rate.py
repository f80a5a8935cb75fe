"""What to expect of the posterior engine on a board, from its schedule."""

from gmmhw.blocks.bus.config import LINE_BYTES
from gmmhw.boards.board import Board
from gmmhw.boards.protocol import wire_seconds
from gmmhw.flow.design import Choice
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.sizing import cycles_per_frame

_KEPT_WORDS = 6  # a frame's cutoff and about two posteriors


def expected_rate(choice: Choice, board: Board, engine_mhz: float) -> str:
    """For frames that list every Gaussian in each batch. The link works while the engine does."""
    assert board.dram is not None  # a board with none has refused this engine already
    config, hertz = choice.config, engine_mhz * 1e6
    line_cycles = hertz * LINE_BYTES / (board.dram.read_mb_per_s * 1e6)
    seconds = cycles_per_frame(config, line_cycles) / hertz
    sent = config.dims * fmt.WORD_BITS / fmt.VALUES_PER_WORD / 32
    rates = {"with DRAM": 1 / seconds}
    for link in board.buffers.links:
        sending, returning = (wire_seconds(link, n, board.baud) for n in (sent, _KEPT_WORDS))
        rates[f"over {link}"] = 1 / (max(seconds, sending) + returning)
    return "Expect about " + ", ".join(
        f"{float(f'{rate:.2g}'):,.0f} frames/s {how}" for how, rate in rates.items()
    )
