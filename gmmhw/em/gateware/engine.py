"""The EM engine: lines 2 to 13 of the paper's Algorithm 2."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import Out

from gmmhw.blocks.bus.ports import Ports, engine_members
from gmmhw.blocks.bus.registers import RegisterFile
from gmmhw.blocks.pipeline import delay, register
from gmmhw.checks import identity
from gmmhw.em.config.engine import BLOCK_BITS, MODEL_BASE, EmConfig, Mode, SparseConfig
from gmmhw.em.gateware import ring
from gmmhw.em.gateware.array import drain_cycles, settings_layout
from gmmhw.em.gateware.batches import Batches
from gmmhw.em.gateware.folded import FoldedArray
from gmmhw.em.gateware.parallel import ParallelArray
from gmmhw.em.gateware.replay import Replay
from gmmhw.em.gateware.results import Results
from gmmhw.em.gateware.row_reader import RowReader
from gmmhw.em.gateware.sharer import Sharer
from gmmhw.em.gateware.sparse.array import SparseArray

_CLOSING_CYCLES = 2  # from a queue without room to a closed input


def _array(config: EmConfig) -> ParallelArray | FoldedArray | SparseArray:
    if isinstance(config, SparseConfig):
        return SparseArray(config)
    return (FoldedArray if config.folded else ParallelArray)(config)


class EmEngine(wiring.Component):
    """Gathers the statistics of one EM iteration, or scores rows.

    data or DRAM --> array of lanes --> Results --> results
                       ^       |
    request --> RegisterFile, ring --> reply

    Where models share a pass, a `Sharer` stands between the array and both DRAM and the bus.

    request, reply: the register bus; `config.registers` is its map. Write registers and read
        statistics only while `busy` is low, unless the engine is built for streaming.
    data: the rows, `config.beat_values` values a beat. With DRAM, only offsets and masks.
    memory: reads the rows from DRAM, if `config.memory_bits` is set.
    results: what the `mode` register asks for. A block's normalisers are on offer
        `scoring_latency` cycles after its beat is taken or, if folded, after its last step.
    counted: this run is in a scoring mode, and marks its last result with `final`.
    final: the result on offer is the run's last.
    busy: high from the request that starts a run until its last result has been taken.

    The lanes never stall: back-pressure closes the input while the result queue still has room
    for all that is in flight. A run ends after `last_block`, so no sum can wrap.
    """

    def __init__(self, config: EmConfig) -> None:
        self.config = config
        self._array = array = _array(config)
        in_flight = array.results_in_flight + _CLOSING_CYCLES + Replay.latency * config.sharing
        self._results = Results(config, in_flight, array.weighing_places)
        self.scoring_latency = array.latency + Results.result_latency
        streamed = config.beat_values if config.folded or not config.memory_bits else 1
        members = engine_members(streamed, config.result_words, config.memory_bits)
        super().__init__(Ports(members | {"counted": Out(1), "final": Out(1)}))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self.config
        m.submodules.registers = registers = RegisterFile(config.registers, identity(config))
        m.submodules.array = array = self._array
        m.submodules.results = results = self._results

        settings = Signal(settings_layout(config))
        m.d.comb += [settings[name].eq(getattr(registers, name)) for name, _ in settings.shape()]
        start = delay(m, registers.start, 2, "start", reset=True)
        for block in (array, results):
            m.d.comb += [
                block.settings.eq(register(m, settings, "settings")),
                block.start.eq(start),
            ]
        wiring.connect(m, array.blocks, results.blocks)
        wiring.connect(m, array.words, results.words)
        wiring.connect(m, results.results, wiring.flipped(self.results))
        total = Cat(registers.normaliser_low, registers.normaliser_high)
        sharer = Sharer(config, array.stations, self._batch_latency()) if config.sharing else None
        m.d.comb += [
            total.eq(
                register(m, sharer.banks.first_normaliser if sharer else results.normaliser_sum)
            ),
            self.busy.eq(registers.busy),
            self.counted.eq(settings.mode != Mode.TRAIN),
            self.final.eq(results.final),
        ]

        clearing = Signal()
        cleared = delay(m, start, drain_cycles(config), reset=True)
        m.d.sync += clearing.eq(start | clearing & ~cleared)
        if sharer:
            finished = self._share(m, sharer, registers, settings, start, cleared)
        else:
            self._connect_bus(m, registers, clearing)
            running = self._run(m, settings, delay(m, cleared, array.stations, reset=True), start)
            if config.streaming:
                finished = self._cut_batches(m, registers, settings, start, running)
            else:  # the normalisers' sum passes one more register on its way to the bus
                finished = delay(m, array.finished, results.latency + 1, reset=True)
        draining = Signal()
        rows = sharer.replay.rows if sharer else array.rows
        quiet = results.empty & self._connect_rows(m, rows, settings, start, draining)
        ended = draining & register(m, quiet)
        m.d.sync += [draining.eq(finished | draining & ~ended), registers.done.eq(ended)]
        return m

    def _run(self, m: Module, settings: data.View, ready: Value, start: Value) -> Value:
        """Keep the array open from `ready` to the run's last block. Returns that interval."""
        array, running = self._array, Signal()
        endless = stopped = Const(0)
        all_blocks = settings.last_block - 1
        if self.config.streaming:
            with m.If(start):
                endless = register(m, settings.endless, "endless")
            stopped = register(m, endless & ~settings.endless, "stopped")
            all_blocks = Mux(endless, 0, all_blocks)
        all_blocks = register(m, all_blocks, "all_blocks")

        left = Signal(signed(BLOCK_BITS + 1), reset_less=True)  # negative at the last block
        with m.If(~running | endless):
            m.d.sync += left.eq(all_blocks)
        with m.Elif(array.take):
            m.d.sync += left.eq(left - 1)
        going = ready | running & ~(array.take & left[-1]) & ~stopped
        m.d.sync += [running.eq(going), array.open.eq(going & register(m, self._results.room))]
        m.d.comb += array.last.eq(left[-1])
        return running

    def _batch_latency(self) -> int:
        """From a cut until the sums of the batch that it ended can be read."""
        array = self._array
        assert isinstance(array, ParallelArray)
        return max(array.sums_latency, array.latency + self._results.latency + 1)

    def _share(
        self,
        m: Module,
        sharer: Sharer,
        registers: RegisterFile,
        settings: data.View,
        start: Value,
        cleared: Value,
    ) -> Value:
        """Put the sharer in charge of the array. Returns a pulse when its sums are ready."""
        array, results, replay, banks = self._array, self._results, sharer.replay, sharer.banks
        m.submodules.sharer = sharer
        for part in (registers, banks):
            wiring.connect(m, wiring.flipped(self.request), part.request)
        other = delay(m, registers.reply.payload, banks.latency - RegisterFile.latency)
        answered = banks.latency - RegisterFile.latency + 1
        m.d.comb += [
            self.reply.valid.eq(delay(m, registers.reply.valid, answered, reset=True)),
            self.reply.payload.eq(register(m, other | banks.answer)),
            sharer.settings.eq(register(m, settings, "settings")),
            sharer.begin.eq(cleared),
            replay.start.eq(start),
            replay.open.eq(register(m, results.room)),
            array.open.eq(1),
            array.rows.valid.eq(replay.valid),
            array.rows.payload.eq(replay.beat),
            array.last.eq(replay.last),
            array.cut.eq(sharer.cut),
            array.ring_in.eq(banks.ring_out),
            banks.ring_in.eq(array.ring_out),
            banks.normaliser.eq(results.normaliser_sum),
            results.cut.eq(delay(m, sharer.cut, array.latency, "cut")),
        ]
        for block in (array, results):
            m.d.comb += block.settings.dither.eq(register(m, sharer.dither))
        return sharer.finished

    def _cut_batches(
        self, m: Module, registers: RegisterFile, settings: data.View, start: Value, running: Value
    ) -> Value:
        """Connect a streaming engine's control. Returns a pulse when its last sums are ready."""
        array, results = self._array, self._results
        assert isinstance(array, ParallelArray)
        # A swap waits for the parameters written before it, which may have the whole ring to go.
        swap_latency = ring.write_latency(self.config) + array.stations
        m.submodules.batches = batches = Batches(swap_latency, self._batch_latency())
        m.d.comb += [
            batches.start.eq(start),
            batches.running.eq(running),
            batches.swap.eq(settings.swap),
            batches.take.eq(array.take),
            batches.last_block.eq(settings.last_block),
            array.cut.eq(batches.cut),
            array.skip.eq(batches.skip),
            results.cut.eq(delay(m, batches.cut, array.latency, "cut")),
            results.skip.eq(delay(m, batches.skip, array.latency, "skip")),
            registers.batches.eq(batches.count),
            registers.batch_blocks.eq(batches.summed),
            registers.batch_flagged.eq(results.flagged),
            registers.batch_skipped.eq(batches.skipped),
        ]
        return batches.finished

    def _connect_bus(self, m: Module, registers: RegisterFile, clearing: Value) -> None:
        request, array = self.request, self._array
        wiring.connect(m, wiring.flipped(request), registers.request)
        inside = request.payload.address[MODEL_BASE.bit_length() - 1]
        head = ring.enter(m, self.config, request, inside, clearing, registers.reply.payload)
        around = ring.data_lag(self.config) + array.stations
        m.d.comb += [
            array.ring_in.eq(head),
            self.reply.valid.eq(delay(m, registers.reply.valid, around + 1, reset=True)),
            self.reply.payload.eq(delay(m, array.ring_out.data, 2)),
        ]

    def _connect_rows(
        self, m: Module, rows: stream.Interface, settings: data.View, start: Value, over: Value
    ) -> Value:
        """Feed `rows`. Returns whether the source has nothing left on its way."""
        config, array = self.config, self._array
        takers = [array.side] if config.folded else []
        idle = Const(1)
        if config.memory_bits:
            m.submodules.reader = reader = RowReader(config.memory_bits, config.beat_values)
            wiring.connect(m, reader.memory, wiring.flipped(self.memory))
            wiring.connect(m, reader.rows, rows)
            m.d.comb += [
                reader.first_line.eq(settings.first_line),
                reader.lines.eq(settings.lines),
                reader.packing.eq(settings.packing),
                reader.start.eq(start),
                reader.discard.eq(over),
            ]
            idle = reader.idle
        else:
            takers.append(rows)
        for taker in takers:
            m.d.comb += [taker.valid.eq(self.data.valid), taker.payload.eq(self.data.payload)]
        m.d.comb += self.data.ready.eq(Cat(taker.ready for taker in takers).any())
        return idle
