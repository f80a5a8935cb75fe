"""The array for wide diagonal models, which spends no cycle on a component that no row has."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring

from gmmhw.blocks.pipeline import delay, fan_out, register
from gmmhw.blocks.queues.fifo import Fifo
from gmmhw.blocks.ram import READ_LATENCY, delay_line
from gmmhw.checks import bits_for_count
from gmmhw.em.config.engine import MASK_COMPONENTS, Mode, SparseConfig
from gmmhw.em.gateware import folded_row, ring
from gmmhw.em.gateware.array import SPREAD_CYCLES
from gmmhw.em.gateware.folded_rows import CONTROL_CYCLES, FoldedRows, Order
from gmmhw.em.gateware.orders import R_TIME, SHARE_TIME, pointer, tell
from gmmhw.em.gateware.rounding import dithers
from gmmhw.em.gateware.sparse.intake import SparseIntake
from gmmhw.em.gateware.sparse.lanes import SparseLanes
from gmmhw.em.gateware.sparse.lists import Masks, Shortlist
from gmmhw.em.gateware.sparse.walks import Scheduler, Stepper

_TAKE_CYCLES = 4 + 2 * CONTROL_CYCLES  # until `open` and `last` have followed a `take`


class SparseArray(FoldedRows[SparseLanes]):
    """Walks each block twice on the same lanes, and each time only through a list of components.

        beats --> SparseIntake --> SparseLanes --> costs --> rows --> r --+--> results, eta
                       |               ^                                  |
                     Masks --> list --> Scheduler, Stepper <-- list <-----'

    The cost walk's list has the components that any row's mask allows, and the statistics walk's
    those for which any row has a responsibility. A run's first block lists them all, so that its
    terms replace every sum. Only a training run gathers rho and tau. Ports are those of
    `FoldedRows`; offsets and masks come on `rows`.
    """

    def __init__(self, config: SparseConfig) -> None:
        self._sparse = config
        super().__init__(config, SparseLanes(config))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, lanes = self._sparse, self._lanes
        m.submodules.lanes, m.submodules.own_store = lanes, self._own
        m.submodules.intake = intake = SparseIntake(config)
        m.submodules.scheduler = scheduler = Scheduler(config)
        m.submodules.stepper = stepper = Stepper(config)
        m.submodules.cost_list = cost_list = Shortlist(config, config.rows)
        m.submodules.sum_list = sum_list = Shortlist(config, lanes.minus_r.shape())
        stations = [store.station for store in (*lanes.stores, self._own)]
        ring.join(m, self.ring_in, stations, self.ring_out, lanes.detour)
        wiring.connect(m, wiring.flipped(self.rows), intake.rows)
        wiring.connect(m, cost_list.summary, scheduler.cost_list)
        wiring.connect(m, sum_list.summary, scheduler.sum_list)
        wiring.connect(m, scheduler.chunks, stepper.chunks)

        start, step = delay(m, self.start, CONTROL_CYCLES, "start"), stepper.step
        costing = Signal.like(step, name="costing")
        m.d.comb += costing.eq(step)
        m.d.comb += costing.closes.eq(step.valid & ~step.summing)
        take = costing.closes & step.first_chunk & step.first_component
        costed, summed = (step.ends_block & (step.summing == kind) for kind in (0, 1))
        freed = step.ends_chunk & step.summing
        for part in (intake, scheduler):
            m.d.comb += part.settings.eq(self._setting_copy(m))
        for which, (shortlist, time) in enumerate(
            ((cost_list, lanes.seed_time), (sum_list, lanes.r_time))
        ):
            late = delay(m, stepper.address, Stepper.latency + time - READ_LATENCY, "address")
            m.d.comb += [
                shortlist.address.eq(stepper.address),
                stepper.components[which].eq(shortlist.component),
                shortlist.value_address.eq(late),
            ]
        (dither,) = dithers(m, self.settings.dither, 1, start, summed, config.rows)
        m.d.comb += [
            self.take.eq(delay(m, take, CONTROL_CYCLES, "take", reset=True)),
            self.finished.eq(delay(m, summed & step.final, lanes.landed_time, reset=True)),
            intake.open.eq(delay(m, self.open, CONTROL_CYCLES, "open", reset=True)),
            intake.taken.eq(delay(m, take, _TAKE_CYCLES, "taken", reset=True)),
            intake.freed.eq(delay(m, freed, lanes.read_time, "freed", reset=True)),
            scheduler.start.eq(start),
            scheduler.last.eq(delay(m, self.last, CONTROL_CYCLES, "last")),
            scheduler.filled.eq(intake.filled),
            lanes.step.eq(step),
            lanes.beat.eq(intake.beat),
            lanes.slot.eq(intake.slot),
            lanes.capture.eq(intake.capture),
            lanes.dither.eq(dither),
            lanes.allowed.eq(cost_list.value),
            lanes.minus_r.eq(sum_list.value),
        ]
        self._list_costs(m, intake, start, cost_list)

        orders, order = self._orders(m)
        self._connect_rows(m, intake, take, tell(m, config, orders), order)
        self._order_costs(m, costing, order)
        self._conclude(m, costed, costed & step.final, order)
        shared = self._scan(m, costing, costed, start, sum_list, order)
        self._emit(m, (costed, costed & step.final), shared, order)
        return m

    def _list_costs(self, m: Module, intake: SparseIntake, start: Value, target: Shortlist) -> None:
        m.submodules.masks = masks = Masks(self._sparse)
        settings, fresh = self._setting_copy(m), Signal(reset_less=True)
        m.d.sync += fresh.eq(start | fresh & ~target.summary.valid)
        wiring.connect(m, masks.candidates, target.candidates)
        m.d.comb += [
            masks.start.eq(register(m, intake.begun, reset=True)),
            masks.mask.eq(register(m, intake.beat[32:][:MASK_COMPONENTS], "mask")),
            masks.capture.eq(register(m, intake.side_capture)),
            target.start.eq(start),
            masks.masked.eq(settings.side),
            masks.last_component.eq(settings.last_component),
            masks.everything.eq(register(m, fresh | (settings.mode == Mode.RESPONSIBILITY))),
        ]

    def _connect_rows(
        self, m: Module, intake: SparseIntake, take: Value, orders: list[Value], order: Order
    ) -> None:
        """A row keeps only the offset of a side chunk, which comes as late as its costs do."""
        lanes, time = self._lanes, self._lanes.seed_time - folded_row.START_LEAD - 2
        order("load", take, time)
        order("load_side", take, time + 1)
        side = delay_line(m, Cat(intake.beat[:32], intake.side_capture), time - SPREAD_CYCLES)
        copies = fan_out(m, side, len(self._rows), SPREAD_CYCLES)
        for index, row in enumerate(self._rows):
            m.submodules[f"row{index}"] = row
            m.d.comb += [
                row.orders.eq(orders[index]),
                row.beat.eq(copies[index][:32]),
                row.capture.eq(copies[index][32 + index]),
                row.cost.eq(lanes.cost[index]),
                lanes.seed[index].eq(row.seed),
            ]

    def _scan(
        self,
        m: Module,
        step: data.View,
        costed: Value,
        start: Value,
        target: Shortlist,
        order: Order,
    ) -> tuple[Value, Value]:
        """Go through a block's costs once its verdicts are in, and list those that count.

        Returns a pulse for each component's r, and one for the run's last.
        """
        config = self._sparse
        layout = data.StructLayout({"component": len(step.component), "last": 1, "final": 1})
        m.submodules.costed = queue = Fifo(layout, 4 << bits_for_count(config.components), 0)
        scanning, fresh = Signal(), Signal(reset_less=True)
        go = delay(m, costed, self._verdict_time - SHARE_TIME - 1, reset=True)
        m.d.sync += scanning.eq(go | scanning & ~queue.pop.payload.last)
        m.d.comb += [
            queue.push.valid.eq(delay(m, step.closes & step.last_chunk, 1, reset=True)),
            queue.push.payload.eq(register(m, Cat(step.component, step.ends_chunk, step.final))),
            queue.pop.ready.eq(scanning),
        ]
        entry, valid = register(m, queue.pop.payload, "entry"), delay(m, scanning, 1, reset=True)
        m.d.sync += fresh.eq(start | fresh & ~(valid & entry.last))
        address = pointer(m, folded_row.cost_address_bits(config), valid)
        order("cost_read", address, SHARE_TIME - READ_LATENCY)
        rs = self._sum_responsibilities(m, entry.component, valid, fresh)

        training = register(m, self._setting_copy(m).mode == Mode.TRAIN, "training")
        some = register(m, Cat(register(m, r.any()) for r in rs).any(), "some")
        time, candidate = R_TIME + 4, target.candidates.payload
        late = delay(m, entry, time, "scanned")
        m.d.comb += [
            target.start.eq(start),
            target.candidates.valid.eq(delay(m, valid, time, reset=True)),
            candidate.wanted.eq(register(m, training & (some | delay(m, fresh, time - 1)))),
            *(candidate[name].eq(late[name]) for name, _ in layout),
            *(
                port.eq(delay(m, -r, 3, "minus_r"))
                for port, r in zip(candidate.value, rs, strict=True)
            ),
        ]
        return valid, valid & entry.last & entry.final
