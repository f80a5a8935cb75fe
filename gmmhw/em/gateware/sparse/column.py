"""One dimension of a sparse array: a lane for each row, and the store that they share."""

from functools import partial

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.multiplier import MULTIPLY_LATENCY, Place, multiply
from gmmhw.blocks.pipeline import delay, fan_out, register, replica
from gmmhw.blocks.queues.small import lut_ram, short_delay_line
from gmmhw.blocks.tree import adder_tree, tree_levels
from gmmhw.checks import bits_for_count, ceil_div
from gmmhw.em.config import formats
from gmmhw.em.config.engine import SparseConfig
from gmmhw.em.gateware import layouts
from gmmhw.em.gateware.array import SPREAD_CYCLES
from gmmhw.em.gateware.orders import X_TIME, tell
from gmmhw.em.gateware.standardiser import CENTRE_DUE, Standardiser, saturated_difference, stagger
from gmmhw.em.gateware.statistics import RhoTerm, TauTerm
from gmmhw.em.gateware.store import Store

HOP_CYCLES = 2
"""From one column to the next."""

MinusR = signed(layouts.Responsibility.width)
"""Minus a responsibility. Doubled, even that of 1.0 fits a multiplier."""

_D_TIME = X_TIME + Standardiser.difference_latency
_PRODUCT_TIME = _D_TIME + MULTIPLY_LATENCY
_ROUNDED_TIME = _PRODUCT_TIME + 1
_SQUARE_TIME = _ROUNDED_TIME + MULTIPLY_LATENCY
_LANES_A_COPY = 3


def terms_time(config: SparseConfig) -> int:
    """Cycles from a step to its terms at the store."""
    return _SQUARE_TIME + tree_levels(config.rows) + 1


def link_layout(config: SparseConfig) -> data.StructLayout:
    """What passes from column to column. `due` says when each field does."""
    squares = formats.SQUARE_BITS + bits_for_count(config.lane_dims)
    return data.StructLayout(
        {
            "unit": range(config.steps),
            "summing": 1,
            "slot": range(config.buffered_chunks),
            "minus_r": data.ArrayLayout(MinusR, config.rows),  # zero unless summing
            "dither": layouts.Dither,  # the first row's
            "update": data.StructLayout({"unit": range(config.steps), "valid": 1, "fresh": 1}),
            "saturated": config.rows,
            "squares": data.ArrayLayout(squares, config.rows),
        }
    )


def due(config: SparseConfig) -> dict[str, int]:
    """For each field of a link, its cycles after the step."""
    return {
        "unit": 0,
        "summing": Store.latency,
        "slot": X_TIME - 1 - SPREAD_CYCLES,
        "minus_r": _D_TIME - 1,
        "dither": _PRODUCT_TIME - 1 - SPREAD_CYCLES,
        "update": terms_time(config) - Store.latency - 1,
        "saturated": _D_TIME,
        "squares": _SQUARE_TIME,
    }


def arrival_layout(config: SparseConfig) -> data.StructLayout:
    """A value on its way to a slot of the lane that has its bit in `rows`."""
    return data.StructLayout(
        {"value": layouts.Input, "slot": range(config.buffered_chunks), "rows": config.rows}
    )


class Column(wiring.Component):
    """Each lane has two multipliers, which work on a cost or on the sums as the step says.

                  first product        rounded               second product
        costing   d * scale            u                     u * u, into `squares`
        summing   d * r, into rho      r d, with a dither    r d * d, into tau

    upstream, downstream: the link, and the same `HOP_CYCLES` later with this column's share added.
    arrival: a value for the lanes' buffers, which have it `arrival_latency` cycles later.

    The column's multipliers lie along `chain`. Its `store` belongs on the ring.
    """

    arrival_latency = SPREAD_CYCLES + 1

    def __init__(self, config: SparseConfig, dim: int, chain: int) -> None:
        self._config, self._chain = config, chain
        beside = Place(chain, config.rows - 1), Place(chain, config.rows)
        terms = [RhoTerm, TauTerm]
        self.store = Store(config, dim, config.steps, layouts.LaneParameters, terms, beside)
        link = link_layout(config)
        super().__init__(
            {"upstream": In(link), "downstream": Out(link), "arrival": In(arrival_layout(config))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, link, store = self._config, self.upstream, self.store
        m.submodules.store = store
        m.d.comb += [store.unit.eq(link.unit), store.update.eq(replica(m, link.update))]

        def summing(time: int) -> Value:
            return delay(m, link.summing, time - SPREAD_CYCLES - Store.latency, "summing")

        centre = stagger(m, store.parameters, CENTRE_DUE | {"scale": 0}, partial(delay, m))
        # Both products are made negative, so that one subtraction rounds either.
        scale = register(m, Mux(link.summing, 0, -store.parameters.scale), "minus_scale")
        scale = delay(m, scale, _D_TIME - SPREAD_CYCLES - Store.latency - 2, "minus_scale")
        centres, scales = self._share(m, centre), self._share(m, scale)
        dithers = self._share(m, Cat(link.dither, summing(_PRODUCT_TIME - 1)))
        choices = tell(m, config, summing(_ROUNDED_TIME))

        passed = Signal(link.shape())
        m.d.comb += passed.eq(replica(m, link))
        firsts, seconds = [], []
        for row, x in enumerate(self._buffer(m)):
            place = Place(self._chain, 2 * row)
            d, saturated = saturated_difference(m, x, centres[row])
            factor = register(m, scales[row] | link.minus_r[row].shift_left(1), "factor")
            firsts.append(multiply(m, d, factor, place))
            rounded = self._round(m, firsts[-1], dithers[row], row)
            other = Mux(choices[row], short_delay_line(m, d, _ROUNDED_TIME - _D_TIME), rounded)
            seconds.append(multiply(m, rounded, other, place.after(1))[: TauTerm.width])
            part = seconds[-1][formats.SQUARE_DROP :][: formats.SQUARE_BITS]
            m.d.comb += [
                passed.squares[row].eq(register(m, link.squares[row] + part, "squares")),
                passed.saturated[row].eq(register(m, link.saturated[row] | saturated)),
            ]
        m.d.comb += self.downstream.eq(delay(m, passed, HOP_CYCLES - 1, "hop"))

        rho = register(m, -adder_tree(m, [first.shift_right(1) for first in firsts]), "rho")
        m.d.comb += [
            store.terms.sum0.eq(short_delay_line(m, rho, _SQUARE_TIME - _PRODUCT_TIME)),
            store.terms.sum1.eq(register(m, adder_tree(m, seconds), "tau")),
        ]
        return m

    def _share(self, m: Module, value: Value) -> list[Value]:
        """`value` at each lane, `SPREAD_CYCLES` later. Neighbours have one copy between them."""
        rows = self._config.rows
        copies = fan_out(m, value, ceil_div(rows, _LANES_A_COPY), SPREAD_CYCLES)
        return [copies[row // _LANES_A_COPY] for row in range(rows)]

    def _buffer(self, m: Module) -> list[Value]:
        """Each lane's x, from the step's slot of its buffer."""
        config = self._config
        arrivals = self._share(m, self.arrival)
        values = []
        for row, slot in enumerate(tell(m, config, self.upstream.slot)):
            new = arrivals[row]
            value = lut_ram(m, config.buffered_chunks, slot, new.slot, new.value, new.rows[row])
            values.append(register(m, value, "x"))
        return values

    def _round(self, m: Module, product: Value, first: Value, row: int) -> Value:
        """Minus `product`, shifted down. `first` is row 0's dither, and whether to add one."""
        bits = layouts.Dither.width
        own = (first[:bits] + row * formats.DITHER_STEP % (1 << bits))[:bits]
        dither = Cat(Const(0, 1), register(m, Mux(first[bits], own, 0), "dither"))
        rounded = Signal(layouts.Difference, reset_less=True)
        m.d.sync += rounded.eq((dither - product)[formats.SCALE_BITS :])
        return rounded
