"""A sparse array's lanes: a chain of columns, each a little later than the one before."""

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.pipeline import delay, fan_out, register
from gmmhw.em.config.engine import SparseConfig
from gmmhw.em.gateware import layouts
from gmmhw.em.gateware.sparse import column
from gmmhw.em.gateware.sparse.column import HOP_CYCLES, Column
from gmmhw.em.gateware.sparse.walks import walk_step_layout
from gmmhw.em.gateware.store import Store

_ENTRY_CYCLES = 1  # from the control to the first column
_EXIT_CYCLES = 2  # from the last column to the rows
_ARRIVAL_CYCLES = 3  # from the intake to any column
_ROUND_TRIP = (0, 1, 2, 3, 8, 7, 4, 5, 6)
"""Nine chains lie three by three. In this order both ends are by the rows, along the bottom."""


class SparseLanes(wiring.Component):
    """A step is one chunk of one component, for its cost or for its sums.

        step, r --> Column --> Column --> ... --> (+ seed) --> cost

    step: see `walk_step_layout`.
    beat, slot, capture: a chunk of one row, where to buffer it, and a bit for that row.
    minus_r: for each row, taken `r_time` cycles after a summing step.
    dither: the first row's, taken a cycle after the step.
    seed, allowed: for each row, taken `seed_time` cycles after a costing step.
    cost: `cost_time` cycles after it. It is masked unless `allowed`.

    A summing step's terms have landed after `landed_time`, and its slot is free after `read_time`.
    """

    def __init__(self, config: SparseConfig) -> None:
        self._config, dims, rows = config, config.lane_dims, config.rows
        order = _ROUND_TRIP if dims == len(_ROUND_TRIP) else range(dims)
        self._columns = [Column(config, dim, chain) for dim, chain in enumerate(order)]
        self.stores = [own.store for own in self._columns]
        self.chains, self.beside, self.detour = [0] * rows, [None] * rows, 1
        self._due = {name: _ENTRY_CYCLES + time for name, time in column.due(config).items()}
        skew = HOP_CYCLES * dims
        self.r_time = self._due["minus_r"] - 2
        self.seed_time = self._due["squares"] + skew + _EXIT_CYCLES
        self.cost_time = self.seed_time + 1
        self.read_time = self._due["slot"] + skew
        self.landed_time = _ENTRY_CYCLES + skew + column.terms_time(config) + Store.write_cycles
        cost = layouts.cost_layout(config)
        super().__init__(
            {
                "step": In(walk_step_layout(config)),
                "beat": In(data.ArrayLayout(layouts.Input, dims)),
                "slot": In(range(config.buffered_chunks)),
                "capture": In(rows),
                "minus_r": In(data.ArrayLayout(column.MinusR, rows)),
                "dither": In(layouts.Dither),
                "seed": In(cost).array(rows),
                "allowed": In(rows),
                "cost": Out(cost).array(rows),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # A column only follows its link, so no reset need cross the chip to it.
        m.domains.columns = columns = ClockDomain(reset_less=True, local=True)
        m.d.comb += columns.clk.eq(ClockSignal())
        link = self._head(m)
        targets = fan_out(m, Cat(self.slot, self.capture), len(self._columns), _ARRIVAL_CYCLES)
        for dim, own in enumerate(self._columns):
            m.submodules[f"column{dim}"] = DomainRenamer("columns")(own)
            value = delay(m, self.beat[dim], _ARRIVAL_CYCLES, "value")
            m.d.comb += [own.upstream.eq(link), own.arrival.eq(Cat(value, targets[dim]))]
            link = own.downstream

        squares = delay(m, link.squares, _EXIT_CYCLES, "squares")
        lead = self._due["squares"] - self._due["saturated"]
        saturated = delay(m, link.saturated, lead + _EXIT_CYCLES, "saturated")
        for row, seed in enumerate(self.seed):
            cost = Signal.like(seed, name="cost", reset_less=True)
            m.d.sync += [
                cost.value.eq(seed.value + squares[row]),
                cost.masked.eq(~self.allowed[row]),
                cost.saturated.eq(seed.saturated | saturated[row]),
            ]
            m.d.comb += self.cost[row].eq(cost)
        return m

    def _head(self, m: Module) -> data.View:
        step, link = self.step, Signal(column.link_layout(self._config))
        fields: dict[str, Value] = {
            "unit": step.index,
            "summing": step.summing,
            "slot": step.slot,
            "update": Cat(step.index, step.valid & step.summing, step.fresh),
        }
        for name, value in fields.items():
            m.d.comb += link[name].eq(delay(m, value, self._due[name], name))
        m.d.comb += link.dither.eq(delay(m, self.dither, self._due["dither"] - 1, "dither"))
        summing = fan_out(m, delay(m, step.summing, self.r_time - 1), self._config.rows, 1)
        for port, minus_r, chosen in zip(link.minus_r, self.minus_r, summing, strict=True):
            m.d.comb += port.eq(register(m, register(m, Mux(chosen, minus_r, 0)), "minus_r"))
        return link
