"""Products with a fraction, rounded by a dither so that their sums stay unbiased."""

from amaranth import Module, Shape, Signal, Value

from gmmhw.blocks.multiplier import MULTIPLY_LATENCY, Place, multiply
from gmmhw.blocks.pipeline import delay, register
from gmmhw.em.config import formats
from gmmhw.em.gateware.layouts import Dither

WEIGH_LATENCY = MULTIPLY_LATENCY + 1


def dithers(
    m: Module, first: Value, rows: int, restart: Value, advance: Value, stride: int = 0
) -> list[Value]:
    """The dithers of `rows` rows, which move on by `stride` rows, or else by as many as they are.

    They change two cycles after `advance`.
    """
    base = Signal(Dither, reset_less=True)
    with m.If(restart):
        m.d.sync += base.eq(first)
    with m.Elif(advance):
        m.d.sync += base.eq(base + (stride or rows) * formats.DITHER_STEP)
    offsets = (row * formats.DITHER_STEP % (1 << len(base)) for row in range(rows))
    return [register(m, (base + offset)[: len(base)], "dither") for offset in offsets]


def rounded(m: Module, product: Value, dither: Value, shape: Shape) -> Value:
    """`(product + dither) >> 16`, a cycle later."""
    whole = Signal(shape, name="rounded", reset_less=True)
    m.d.sync += whole.eq((product + dither)[len(dither) :])
    return whole


def weigh(m: Module, value: Value, weight: Value, dither: Value, place: Place) -> Value:
    """`(value * weight + dither) >> 16` for a weight of at most 1.0, `WEIGH_LATENCY` later."""
    product = multiply(m, value, weight, place)
    return rounded(m, product, delay(m, dither, MULTIPLY_LATENCY, "dither"), value.shape())


def weigh_wide(m: Module, value: Value, weight: Value, dither: Value, place: Place) -> Value:
    """As `weigh`, for a signed value that needs two multipliers. It takes a cycle more."""
    point = len(dither)
    low = weigh(m, value[:point], weight, dither, place)
    high = multiply(m, value[point:].as_signed(), weight, place.after(1))
    whole = Signal(value.shape(), name="weighed", reset_less=True)
    m.d.sync += whole.eq(low + delay(m, high, WEIGH_LATENCY - MULTIPLY_LATENCY))
    return whole
