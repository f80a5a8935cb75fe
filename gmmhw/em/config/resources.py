"""What an EM engine takes of a part, found without synthesis."""

from gmmhw.checks import bits_for_count, ceil_div
from gmmhw.em.config import formats
from gmmhw.em.config.engine import STEP_SLACK, EmConfig, SparseConfig
from gmmhw.families.blockram import block_rams
from gmmhw.families.targets import Resources

_CENTRE_BITS = formats.BIAS_BITS + formats.SHIFT_BITS
_TERM_BITS = 2 * formats.DIFFERENCE_BITS


def estimate(config: EmConfig) -> Resources:
    """Multipliers are exact. The rest is fitted to routed designs, and errs on the high side."""
    kind = _paper if config.paper else _folded if config.folded else _parallel
    parts = [kind(config), Resources(luts=1000)]
    if config.weighted:
        shares = config.rows * config.lane_components
        parts.append(
            Resources(60 * shares + 150 * config.rows, shares + 2 * config.rows, config.rows)
        )
    if config.memory_bits:
        luts = 500 + 3 * config.memory_bits * config.beat_values
        parts.append(Resources(luts, 0, block_rams(config.memory_bits, 512)))
    if config.sharing:
        buffers = config.beat_values * block_rams(32, 2 * config.stretch)
        parts.append(
            Resources(
                800 + 40 * config.beat_values,
                0,
                buffers + 2 * block_rams(32, config.models * config.bank_words),
            )
        )
    totals = (sum(getattr(part, name) for part in parts) for name in ("luts", "dsps", "brams"))
    return Resources(*totals)


def _paper(config: EmConfig) -> Resources:
    units, dims = config.units, config.dims
    brams = config.rows * (1 + dims) + units * max(dims - 3, 0) + config.result_words
    return Resources(900 * config.lanes + 1500 * units, 6 * config.lanes, brams)


def _parallel(config: EmConfig) -> Resources:
    lanes, units, couplings = config.lanes, config.units, config.units * len(config.couplings)
    luts = (620 + 100 * config.full) * lanes + 250 * couplings + 520 * units + 400 * config.rows
    if config.batched:
        luts += 400 + (config.growth_bits + _TERM_BITS) * (2 * lanes + couplings + units)
    brams = lanes + 3 * units + config.rows + config.result_words
    return Resources(luts, 4 * lanes + 2 * couplings, brams)


def _folded(config: EmConfig) -> Resources:
    def store(*widths: int) -> int:
        return sum(block_rams(width, config.steps) for width in widths)

    rows, one_sum = config.rows, _TERM_BITS + config.growth_bits
    brams = 3 + 5 * rows + block_rams(32 * config.result_words, 1024)
    if config.full:
        brams += config.lane_dims // 2 * store(2 * formats.FACTOR_BITS, one_sum, one_sum)
        brams += 2 + store(_CENTRE_BITS + formats.GAIN_BITS, one_sum)
        depth = 1 << bits_for_count(2 * config.components) + bits_for_count(config.dims)
        brams += rows * (1 + block_rams(formats.DIFFERENCE_BITS, depth))
        return Resources(3500 + 2500 * rows, 2 * config.lanes + 2 * rows, brams)
    brams += config.lane_dims * store(_CENTRE_BITS + formats.SCALE_BITS, one_sum - 2, one_sum - 1)
    if isinstance(config, SparseConfig):
        luts = 4000 + 400 * config.lane_dims + 900 * rows + 480 * config.lanes
        return Resources(luts, 2 * config.lanes, brams + 7 + ceil_div(rows, 2))
    depth = 1 << bits_for_count(config.steps + STEP_SLACK)
    brams += rows * block_rams(config.lane_dims * formats.DIFFERENCE_BITS, depth)
    return Resources(2500 + 2500 * rows, 4 * config.lanes, brams)
