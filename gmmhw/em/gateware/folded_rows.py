"""What every folded array does with its rows: costs in, verdicts and responsibilities out."""

from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

from amaranth import Cat, Module, Signal, Value, unsigned
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In

from gmmhw.blocks.multiplier import Place
from gmmhw.blocks.pipeline import delay, fan_out, register
from gmmhw.blocks.tree import adder_tree, tree_levels
from gmmhw.em.config.engine import EmConfig, Mode
from gmmhw.em.gateware import folded_row, layouts
from gmmhw.em.gateware.array import EXIT_CYCLES, SPREAD_CYCLES, array_members
from gmmhw.em.gateware.folded_row import FoldedRow
from gmmhw.em.gateware.orders import R_TIME, X_TIME, pointer, weighed_time
from gmmhw.em.gateware.places import weighing_place
from gmmhw.em.gateware.store import Store

CONTROL_CYCLES = 2
"""The registers each way between an array and the engine's control."""
_TOTALS_WORDS = 3
_BLOCKS_IN_FLIGHT = 3  # one being gathered, one being costed, and one giving results

Order = Callable[[str, Value, int], None]
"""Have a value reach a field of every row's orders, so many cycles from now."""


class Lanes(Protocol):
    """What the rows need to know of their lanes: see `lanes_members`."""

    seed_time: int
    cost_time: int
    detour: int

    @property
    def chains(self) -> Sequence[int]: ...

    @property
    def beside(self) -> Sequence[Place | None]: ...


L = TypeVar("L", bound=Lanes)


class FoldedRows(wiring.Component, Generic[L]):
    """A `FoldedRow` for each row of a block, their orders, and the store of each component's own.

    A subclass walks the model. Ports are those of `array_members`, and:

    side: beats of an offset and a mask for each row.
    """

    def __init__(self, config: EmConfig, lanes: L) -> None:
        self._config, self._lanes = config, lanes
        places = [weighing_place(chain).after(3 * row) for row, chain in enumerate(lanes.chains)]
        self._rows = [
            FoldedRow(config, lanes.cost_time - X_TIME, place, beside)
            for place, beside in zip(places, lanes.beside, strict=True)
        ]
        self.weighing_places = [place.after(1) for place in places]
        constants, eta = layouts.constants_layout(config), [layouts.Responsibility]
        self._own = Store(
            config, config.own_slot, config.components, constants, eta, lanes.beside[-1:]
        )
        self._verdict_time = X_TIME + self._rows[0].conclude_time
        self._exit = EXIT_CYCLES + lanes.detour
        self.latency = self._verdict_time + self._exit
        block_results = max(config.components, _TOTALS_WORDS)
        self.results_in_flight = _BLOCKS_IN_FLIGHT * block_results + self.latency + R_TIME
        self.results_in_flight += CONTROL_CYCLES
        self.stations = config.slots * (1 + lanes.detour)
        side = In(stream.Signature(unsigned(32 * config.beat_values)))
        super().__init__(array_members(config) | {"side": side})

    def _setting_copy(self, m: Module) -> data.View:
        """The settings, from registers that can sit by the logic that they steer."""
        return fan_out(m, self.settings, 1, CONTROL_CYCLES)[0]

    def _orders(self, m: Module) -> tuple[data.View, Order]:
        """What every row is told, `SPREAD_CYCLES` early, and the function that fills it in."""
        orders = Signal(folded_row.orders_layout(self._config))

        def order(field: str, value: Value, time: int) -> None:
            m.d.comb += orders[field].eq(delay(m, value, time - SPREAD_CYCLES, field))

        return orders, order

    def _order_costs(self, m: Module, step: data.View, order: Order) -> None:
        seed_time, cost_time = self._lanes.seed_time, self._lanes.cost_time
        config, start = self._config, seed_time - folded_row.START_LEAD
        order("side", self.settings.side, SPREAD_CYCLES)
        order("starting", step.closes & step.first_chunk, start)
        crossing = SPREAD_CYCLES + self._lanes.detour
        m.d.comb += self._own.unit.eq(delay(m, step.component, start - crossing - Store.latency))
        order("constants", self._own.parameters, crossing)
        order("partial_read", step.component, seed_time - folded_row.PARTIAL_READ_LEAD)
        order("partial_write", step.component, cost_time)
        order("costing", step.closes, cost_time)
        order("first_cost", step.closes & step.first_component, cost_time)
        whole = delay(m, step.closes & step.last_chunk, cost_time - SPREAD_CYCLES, reset=True)
        order("cost_write", pointer(m, folded_row.cost_address_bits(config), whole), SPREAD_CYCLES)
        if config.full:
            order("doubtful", self._own.parameters.doubtful, crossing + cost_time - start)

    def _conclude(self, m: Module, costed: Value, final: Value, order: Order) -> None:
        order("conclude", costed, self._verdict_time)
        order("given", self.settings.given, SPREAD_CYCLES)
        ending = delay(m, final, self._verdict_time - SPREAD_CYCLES, reset=True)
        block = self.blocks.payload
        for index, row in enumerate(self._rows):
            m.d.comb += [
                row.live.eq(delay(m, ~ending | self.settings.tail[index], SPREAD_CYCLES)),
                block.verdicts[index].eq(delay(m, row.verdict, self._exit - 1)),
            ]
            if self._config.weighted:
                m.d.comb += block.weights[index].eq(delay(m, row.weight, self._exit - 1))
        m.d.comb += [
            self.blocks.valid.eq(delay(m, costed, self.latency, reset=True)),
            block.last.eq(delay(m, ending, SPREAD_CYCLES + self._exit)),
        ]

    def _sum_responsibilities(
        self, m: Module, component: Value, shared: Value, fresh: Value
    ) -> list[Value]:
        """Add the rows' r for a step to eta. Returns them, a cycle after `weighed_time`."""
        config, lanes = self._config, self._lanes
        level = 1 + lanes.detour
        time = weighed_time(config) + 1 + level * tree_levels(config.rows)
        self._own.expect(m, component, shared, fresh, time)
        rs = [register(m, row.r) for row in self._rows]
        m.d.comb += self._own.terms.sum0.eq(adder_tree(m, rs, level))
        return rs

    def _emit(
        self, m: Module, costed: tuple[Value, Value], shared: tuple[Value, Value], order: Order
    ) -> None:
        """Give totals or responsibilities. A pair is a pulse, and the same for the run's last."""
        mode = self._setting_copy(m).mode
        totalling = register(m, mode == Mode.TOTALS)
        sharing = register(m, mode == Mode.RESPONSIBILITY)
        time = self._lanes.cost_time + self._rows[0].normaliser.totals_latency
        lead = SPREAD_CYCLES + 1
        parts = [
            delay(m, costed[0] & totalling, time - lead + part, reset=True)
            for part in range(_TOTALS_WORDS)
        ]
        order("result", Cat(parts[0] | parts[2], parts[1] | parts[2]), lead)
        shares = [delay(m, pulse & sharing, R_TIME + self._exit, reset=True) for pulse in shared]
        last_total = delay(m, costed[1] & totalling, time + _TOTALS_WORDS - 1 + self._exit)
        totals = delay(m, Cat(parts).any(), lead + self._exit, reset=True)
        m.d.comb += [
            self.words.valid.eq(totals | shares[0]),
            self.words.payload.last.eq(last_total | shares[1]),
        ]
        for word, row in zip(self.words.payload.rows, self._rows, strict=True):
            m.d.comb += word.eq(delay(m, row.result, self._exit - 1))
