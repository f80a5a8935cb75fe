"""The array for large models: a few lanes a row, which step through the model together."""

from amaranth import Module, Signal, Value
from amaranth.lib import wiring

from gmmhw.blocks.pipeline import delay, register
from gmmhw.blocks.ram import READ_LATENCY
from gmmhw.em.config.engine import EmConfig
from gmmhw.em.gateware import folded_row, ring
from gmmhw.em.gateware.diagonal_lanes import DiagonalLanes
from gmmhw.em.gateware.folded_rows import CONTROL_CYCLES, FoldedRows, Order
from gmmhw.em.gateware.full_lanes import FullLanes
from gmmhw.em.gateware.orders import R_TIME, SHARE_TIME, X_TIME, pointer, tell
from gmmhw.em.gateware.rounding import dithers
from gmmhw.em.gateware.sequencer import Intake, Walker


class FoldedArray(FoldedRows[DiagonalLanes | FullLanes]):
    """Walks the model twice for each block of rows: for the costs, then for the statistics.

    The second walk of one block overlaps the first of the next. The rows share each read of the
    parameters, and their terms are added up before they meet the sums, so the model needs block
    RAM only once. Ports are those of `FoldedRows`.
    """

    def __init__(self, config: EmConfig) -> None:
        super().__init__(config, (FullLanes if config.full else DiagonalLanes)(config))
        assert self._verdict_time - SHARE_TIME < self._lanes.longest_wait

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, lanes = self._config, self._lanes
        m.submodules.intake = intake = Intake(config)
        m.submodules.lanes, m.submodules.own_store = lanes, self._own
        stations = [store.station for store in (*lanes.stores, self._own)]
        ring.join(m, self.ring_in, stations, self.ring_out, lanes.detour)
        wiring.connect(m, wiring.flipped(self.rows), intake.rows)
        wiring.connect(m, wiring.flipped(self.side), intake.side)
        m.d.comb += [intake.settings.eq(self._setting_copy(m)), lanes.cost_step.eq(intake.step)]
        last = self._admit(m, intake)

        orders, order = self._orders(m)
        self._connect_rows(m, intake, tell(m, config, orders))
        costed = intake.step.ends_block
        self._order_loads(intake, order)
        self._order_costs(m, intake.step, order)
        self._conclude(m, costed, costed & last, order)
        shared, final_share = self._order_statistics(m, costed, costed & last, order)
        self._emit(m, (costed, costed & last), (shared, final_share), order)
        return m

    def _admit(self, m: Module, intake: Intake) -> Value:
        """Open the intake, and report its blocks. Returns whether the latest ends the run.

        Blocks are many cycles apart, so `take`, `last` and `open` may all travel slowly.
        """
        cycles, is_open = CONTROL_CYCLES, self.open
        last = delay(m, self.last, cycles, "last")
        # The engine would close the input too late, so the last block does it here.
        spent, ending = Signal(), intake.take & last
        m.d.sync += spent.eq(ending | spent & ~delay(m, self.start, cycles, reset=True))
        is_open = delay(m, is_open, cycles, "open", reset=True) & ~spent
        m.d.comb += [
            intake.open.eq(is_open),
            self.take.eq(delay(m, intake.take, cycles, "take", reset=True)),
        ]
        with m.If(intake.take):
            return register(m, last, "last_block")

    def _connect_rows(self, m: Module, intake: Intake, orders: list[Value]) -> None:
        config, lanes = self._config, self._lanes
        beats = tell(m, config, intake.beat, X_TIME - 1)
        for index, row in enumerate(self._rows):
            m.submodules[f"row{index}"] = row
            m.d.comb += [
                row.orders.eq(orders[index]),
                row.beat.eq(beats[index]),
                row.capture.eq(delay(m, intake.capture[index], X_TIME - 1)),
                row.cost.eq(lanes.cost[index]),
                lanes.seed[index].eq(row.seed),
                lanes.r[index].eq(row.r),
                lanes.dither[index].eq(row.r_dither),
            ]
            if config.full:
                m.d.comb += [
                    lanes.beat[index].eq(row.beat),
                    lanes.capture[index].eq(row.capture),
                    lanes.far[index].eq(row.far),
                ]
            else:
                m.d.comb += lanes.x[index].eq(row.x)
        if config.full:
            m.d.comb += [
                lanes.position.eq(intake.position),
                lanes.last_component.eq(self._setting_copy(m).last_component),
            ]

    def _order_loads(self, intake: Intake, order: Order) -> None:
        config, start = self._config, self._lanes.seed_time - folded_row.START_LEAD
        order("load", intake.launched, X_TIME - 1)
        # The old mask is spent by then, and x holds the side chunk until the next launch.
        assert start - X_TIME <= config.shortest_chunk
        order("load_side", intake.launched & intake.is_side, start - 1)

    def _order_statistics(
        self, m: Module, costed: Value, final: Value, order: Order
    ) -> tuple[Value, Value]:
        """Walk each block again once its verdicts are in.

        Returns a pulse for each component's r, and one for the run's last.
        """
        config, settings, lanes = self._config, self._setting_copy(m), self._lanes
        start = delay(m, self.start, CONTROL_CYCLES, "start")
        m.submodules.walker = walker = Walker(config, pausing=False)
        step, over = walker.step, walker.step.ends_block
        go, go_final = (
            delay(m, pulse, self._verdict_time - SHARE_TIME, reset=True)
            for pulse in (costed, final)
        )
        with m.If(go):
            last = register(m, go_final, "last_block")
        fresh = Signal(reset_less=True)
        m.d.sync += fresh.eq(start | fresh & ~over)
        m.d.comb += [
            walker.settings.eq(settings),
            walker.go.eq(go),
            lanes.sum_step.eq(step),
            lanes.fresh.eq(fresh),
            self.finished.eq(delay(m, over & last, lanes.landed_time, reset=True)),
        ]

        components = register(m, settings.last_component + 1)
        base = pointer(m, folded_row.cost_address_bits(config), over, components)
        order("cost_read", (base + step.component)[: len(base)], SHARE_TIME - READ_LATENCY)
        # A dither changes two cycles after `advance`, and passes a register on its way to its row.
        advance = delay(m, over, R_TIME - 2 - lanes.detour, reset=True)
        values = dithers(m, settings.dither, config.rows, start, advance)
        for row, dither in zip(self._rows, values, strict=True):
            m.d.comb += row.dither.eq(delay(m, dither, 1 + lanes.detour))

        shared = step.closes & step.first_chunk
        self._sum_responsibilities(m, step.component, shared, fresh)
        return shared, shared & step.last_component & last
