"""The front of every lane: u = (x - mean) / sigma."""

from collections.abc import Callable, Mapping

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.multiplier import MULTIPLY_LATENCY, Place, multiply
from gmmhw.blocks.pipeline import register
from gmmhw.blocks.whitener.config import Stages
from gmmhw.blocks.whitener.shifter import shift_down, skewed_amount
from gmmhw.em.config import formats
from gmmhw.em.gateware.layouts import Difference, Input, LaneParameters

_SHIFT_CYCLES = {"shift": 3, "gain": Stages().shift}

CENTRE_DUE = {"bias": 0, "shift": 1}
"""When `centre` takes each parameter, in cycles after x."""

CENTRE_LATENCY = CENTRE_DUE["shift"] + _SHIFT_CYCLES["shift"]


def centre(m: Module, x: Value, parameters: data.View) -> tuple[Value, Value]:
    """`d = (x + bias) >> shift`, and whether it did not fit, `CENTRE_LATENCY` cycles later.

    The bias is minus the mean, plus half a unit, so the shift rounds at no cost.
    """
    bias, point = parameters.bias, formats.CENTRE_FRACTION_BITS
    whole = x + bias[point:].as_signed()
    value = register(m, Cat(bias[:point], whole).as_signed(), "centred")
    return shift_down(m, value, parameters.shift, Difference.width, _SHIFT_CYCLES["shift"])


def saturated_difference(m: Module, x: Value, parameters: data.View) -> tuple[Value, Value]:
    """As `centre`, a cycle later, with the largest d in place of one that did not fit."""
    value, spilled = centre(m, x, parameters)
    saturated = register(m, spilled, "saturated")
    largest = Const(formats.SATURATED_DIFFERENCE, Difference)
    return register(m, Mux(spilled, largest, value), "difference"), saturated


def stagger(
    m: Module, parameters: data.View, due: Mapping[str, int], later: Callable[[Value, int], Value]
) -> data.View:
    """Parameters that change while rows flow, with each field changing at the stage that uses it.

    `later(field, cycles)` gives a field that changes so many cycles after x does.
    """
    staggered = Signal(parameters.shape(), name="staggered")
    for name, _ in parameters.shape():
        field = later(parameters[name], due[name])
        if name in _SHIFT_CYCLES:
            field = skewed_amount(m, field, _SHIFT_CYCLES[name])
        m.d.comb += staggered[name].eq(field)
    return staggered


class Standardiser(wiring.Component):
    """Centres, shifts and scales one value a cycle.

        x --(+ bias)--(>> shift)--(saturate)--+--(* scale)-- u
                                              +------------- difference, saturated

    x: the value.
    parameters: if they change from cycle to cycle, they must pass through `stagger` with `due`.
    difference: after `difference_latency` cycles. One that does not fit becomes the largest that
        does, whatever its sign: no sum will use it.
    saturated: the difference did not fit.
    u: after `latency` cycles.
    """

    difference_latency = CENTRE_LATENCY + 1
    latency = difference_latency + MULTIPLY_LATENCY
    due = CENTRE_DUE | {"scale": difference_latency}

    def __init__(self, place: Place | None = None) -> None:
        self._place = place
        super().__init__(
            {
                "x": In(Input),
                "parameters": In(LaneParameters),
                "difference": Out(Difference),
                "saturated": Out(1),
                "u": Out(Difference),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        difference, saturated = saturated_difference(m, self.x, self.parameters)
        m.d.comb += [self.saturated.eq(saturated), self.difference.eq(difference)]
        scale = self.parameters.scale
        m.d.comb += self.u.eq(
            multiply(m, self.difference, scale, self._place, drop=formats.SCALE_BITS)
        )
        return m
