"""The cycles that an EM engine takes."""

from gmmhw.checks import ceil_div
from gmmhw.em.config.engine import EmConfig, SparseConfig

_DEEPEST_PIPELINE = 1000  # a bound for time-outs, several times the truth
_SPARSE_LOOP = 120  # from a block's last cost to its first sum, beside the scan of its components


def pass_cycles(config: EmConfig, rows: int, dims: int, components: int, side: bool = False) -> int:
    """The cycles that an engine takes over `rows` once its pipeline is full.

    For a sparse engine they are those of its cost walks, through every component.
    """
    blocks = ceil_div(rows, config.rows)
    if not config.folded:
        return blocks
    walks = (components * config.chunk_steps(chunk) for chunk in range(config.chunks(dims)))
    return blocks * sum(max(walk, config.shortest_chunk) for walk in (*walks, *[0] * side))


def most_cycles(config: EmConfig, rows: int, dims: int, components: int, side: bool = False) -> int:
    """As `pass_cycles`, where every component has a share of some row of every block."""
    cycles = pass_cycles(config, rows, dims, components, side)
    if not isinstance(config, SparseConfig):
        return cycles
    # Two blocks are under way at once, so each waits for half of a list's way round, if at all.
    blocks, beats = ceil_div(rows, config.rows), (config.chunks(dims) + side) * (config.rows + 2)
    return max(2 * cycles, cycles + blocks * (_SPARSE_LOOP + components + beats) // 2)


def cycle_bound(config: EmConfig, rows: int, dims: int, components: int, side: bool = False) -> int:
    """More than one model's part of a run takes: the ring, the rows, and the last block's sums."""
    ring = config.slots * (1 if config.folded else config.units)
    cycles = most_cycles(config, rows + config.rows, dims, components, side)
    if isinstance(config, SparseConfig):
        cycles *= 2
    if config.sharing:  # each turn has a few idle cycles, and a run has some turns without rows
        cycles = 2 * cycles + 4 * config.stretch
    return ring + cycles + _DEEPEST_PIPELINE
