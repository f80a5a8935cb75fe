"""The default posterior engine: a controller, and a chain of units that it broadcasts to."""

from amaranth import (
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Module,
    Mux,
    ResetSignal,
    Signal,
    Value,
)
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from gmmhw.blocks.bus.config import CONTROL
from gmmhw.blocks.bus.ports import MemoryPort, Ports, engine_members
from gmmhw.blocks.bus.registers import RegisterFile
from gmmhw.blocks.dot.gateware import dot_latency
from gmmhw.blocks.heap.gateware import entry_layout
from gmmhw.blocks.pipeline import delay, register, replica
from gmmhw.blocks.queues.ports import margin_for
from gmmhw.blocks.reader.config import DramReaderConfig
from gmmhw.blocks.reader.gateware import DramReader
from gmmhw.blocks.states import OneHot
from gmmhw.checks import ceil_div, identity
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.gateware.chain import (
    FRAME_BUFFERS,
    RETURN_HOPS,
    ROW_PERIOD,
    WINDOW_BITS,
    Op,
    chain_signature,
    drive,
    hop,
    round_trip,
)
from gmmhw.posterior.gateware.feeder import Feeder
from gmmhw.posterior.gateware.loader import Loader
from gmmhw.posterior.gateware.readout import Readout
from gmmhw.posterior.gateware.scheduler import Scheduler
from gmmhw.posterior.gateware.scorer import Scorer
from gmmhw.posterior.gateware.sequencer import Sequencer
from gmmhw.posterior.gateware.settings import (
    SETTLING_CYCLES,
    derive_settings,
    mode_flags,
    settings_layout,
)
from gmmhw.posterior.gateware.unit import Unit
from gmmhw.posterior.gateware.walk import Walk
from gmmhw.posterior.gateware.wanted import Wanted, clearing_cycles

_PHASE_SETUP = 3  # cycles for `rescoring` to reach each block's copy, and what it derives from that


def heap_queue_margin(config: PosteriorConfig) -> int:
    """The words that can still reach a heap's queue after it has asked for a pause.

    They are a score for every row that overlaps that time, and a SORT for each pass under way.
    """
    way = round_trip(config) + Sequencer.latency + dot_latency(config.dot) + Scorer.score_latency
    return ceil_div(margin_for(way) + ROW_PERIOD - 1, ROW_PERIOD) + FRAME_BUFFERS


class PosteriorEngine(wiring.Component):
    """Selects, rescores or does both for one batch of frames in each run: see `Mode`.

        memory <-> Feeder -> Loader -> Sequencer -> Unit -> Unit -> ... -> Readout -> results
                    ^  |                   ^         ^                        |
                    |  '-------------------|------> Walk <- data              |
                   Wanted ------------> Scheduler                             |
                      ^-------------------------------------------------------'

    request, reply
        The register bus, for `config.registers`. Write the settings, and then 1 to `control`.
    data
        Stream in of every frame's features, one a word, and then, for rescoring alone, every
        frame's list. A staged batch comes from `memory` instead.
    results
        Stream out of a `Result` for each entry of each list: first selection's, then the softmax's.
        The mode can leave most of them out.
    memory
        Reads the models from DRAM, in 64-bit words: see `gmmhw.posterior.host.layout`.
    busy
        High from the start of a run until its last result has been taken.

    Selection takes about `components * chunks / units` cycles a frame. Rescoring reads each listed
    Gaussian once, a word a cycle at most, and overlaps that with its arithmetic.
    Model: `gmmhw.posterior.model.engine`.
    """

    def __init__(self, config: PosteriorConfig) -> None:
        self._config, memory = config, MemoryPort(fmt.WORD_BITS, shared=True)
        super().__init__(Ports(engine_members(1, 2) | {"memory": Out(memory)}))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.registers = registers = RegisterFile(config.registers, identity(config))
        m.submodules.reader = reader = DramReader(DramReaderConfig(fmt.WORD_BITS))
        m.submodules.feeder = feeder = Feeder(config)
        m.submodules.loader = loader = Loader(config)
        m.submodules.sequencer = sequencer = Sequencer(config)
        m.submodules.scheduler = scheduler = Scheduler(config)
        m.submodules.wanted = wanted = Wanted(config)
        m.submodules.walk = walk = Walk(config)
        m.submodules.readout = readout = Readout(config)
        for outer, inner in (
            (self.reply, registers.reply),
            (self.data, walk.data),
            (self.results, readout.results),
            (self.memory, reader.memory),
        ):
            wiring.connect(m, wiring.flipped(outer), inner)
        wiring.connect(m, wanted.commands, feeder.gaussians)
        wiring.connect(m, feeder.commands, reader.command)
        wiring.connect(m, reader.words, feeder.words)
        wiring.connect(m, feeder.model, loader.words)
        wiring.connect(m, feeder.values, walk.staged)
        wiring.connect(m, sequencer.ring, loader.ring)
        wiring.connect(m, scheduler.passes, sequencer.passes)
        wiring.connect(m, wanted.components, scheduler.components)

        settings = Signal(settings_layout(config))
        invalid = derive_settings(m, config, registers, settings)
        head = chain_signature(config).create(path=("head",))
        status, entry = self._chain(m, head)
        drive(m, head.rows, sequencer.rows)
        drive(m, head.fetch, scheduler.fetch)
        drive(m, head.bus, walk.bus)

        # Phases start with a pulse, a few cycles after `rescoring` has reached every block.
        rescoring, launch, start, clearing = Signal(), Signal(), Signal(), Signal()
        m.d.comb += start.eq(delay(m, launch, _PHASE_SETUP, reset=True))
        for block in (feeder, loader, sequencer, scheduler, wanted, walk, readout):
            m.d.comb += block.settings.eq(replica(m, settings))
        for phased in (loader, sequencer, scheduler):
            m.d.comb += [phased.start.eq(start), phased.rescoring.eq(rescoring)]
        # The timer first sweeps the units' list heads, emptying each with a SEEK.
        timer = Signal(
            range(2 * max(clearing_cycles(config), 1 << WINDOW_BITS, round_trip(config)))
        )
        with m.If(scheduler.seek | clearing):
            m.d.comb += head.bus.op.eq(Op.SEEK)
        listed = (walk.bus.op == Op.LIST) & ~walk.bus.value[-1]
        mark = Mux(listed, walk.bus.value, readout.arrived.payload.index)
        m.d.sync += [
            wanted.marks.valid.eq(listed | readout.arrived.valid & ~rescoring),
            wanted.marks.payload.eq(mark),
        ]
        m.d.comb += [
            self.busy.eq(self._admit(m, registers)),
            head.reset.eq(ResetSignal(allow_reset_less=True)),
            head.rescoring.eq(rescoring),
            head.best.eq(settings.best),
            head.frame_or_gaussian.eq(
                Mux(rescoring, scheduler.component, Mux(clearing, timer, scheduler.base))
            ),
            sequencer.congested.eq(status.congested),
            scheduler.finished.eq(sequencer.finished),
            scheduler.more.eq(status.more),
            scheduler.linking.eq(walk.busy),
            scheduler.arriving.eq(walk.busy),
            scheduler.arriving_frame.eq(walk.frame),
            wanted.clearing.eq(clearing),
            wanted.start.eq(start & rescoring),
            walk.allowed.eq(readout.allowed),
            readout.asked.eq(walk.bus.op == Op.READ),
            readout.last.eq(walk.last),
            readout.entry.eq(entry),
            readout.rescoring.eq(rescoring),
            walk.scoring.eq(scheduler.scoring),
            feeder.room.eq(loader.room),
        ]

        # A phase is over when everything has been quiet for longer than the chain's round trip.
        active = walk.busy | scheduler.busy | status.sorting | ~loader.idle | ~readout.idle
        active = delay(m, active | feeder.staging & feeder.discard, 1, "active", reset=True)
        quiet = timer[-1]
        m.d.sync += timer.eq(Mux(active | quiet, 0, timer + 1))
        mode = mode_flags(settings)
        selects, rescores = mode.select, mode.rescore
        second_phase = register(m, rescores | mode.softmax, "second_phase")
        settled = delay(m, registers.start, SETTLING_CYCLES, reset=True)
        with m.If(scheduler.link):
            m.d.comb += walk.begin.eq(Op.LINK)
        with OneHot(m) as fsm:
            with fsm.state("IDLE"):
                m.d.sync += [timer.eq(0), rescoring.eq(0)]
                with m.If(settled):
                    m.d.sync += [registers.refused.eq(invalid), clearing.eq(~invalid)]
                    fsm.goto("CLEAR")
            with fsm.state("CLEAR"):
                m.d.sync += timer.eq(Mux(quiet, 0, timer + 1))
                with m.If(registers.refused):
                    fsm.goto("DONE")
                with m.Elif(quiet):
                    m.d.sync += clearing.eq(0)
                    m.d.comb += [walk.begin.eq(Op.FEATURE), launch.eq(selects)]
                    fsm.goto("SELECT")
            with fsm.state("SELECT"), m.If(quiet):
                m.d.comb += walk.begin.eq(Mux(selects, Op.READ, Op.LIST))
                fsm.goto("LISTS")
            with fsm.state("LISTS"):
                # Unless rescoring is launched, the entries keep selection's scores.
                with m.If(quiet & second_phase):
                    m.d.sync += rescoring.eq(1)
                    m.d.comb += launch.eq(rescores)
                    fsm.goto("RESCORE")
                with m.Elif(quiet):
                    fsm.goto("DONE")
            with fsm.state("RESCORE"), m.If(quiet):
                m.d.comb += walk.begin.eq(Op.READ)
                fsm.goto("SOFTMAX")
            with fsm.state("SOFTMAX"), m.If(quiet):
                fsm.goto("DONE")
            with fsm.state("DONE"):
                m.d.comb += registers.done.eq(1)
                fsm.goto("IDLE")

        beginning = fsm.ongoing("CLEAR") & quiet & ~registers.refused
        m.d.comb += feeder.start.eq(delay(m, beginning, _PHASE_SETUP, reset=True))
        # Lists that the host gives wait in the feeder until the features have gone by.
        m.d.sync += feeder.discard.eq(~walk.busy & (selects | ~fsm.ongoing("SELECT")))

        # Entries come back ORed into the offset's wires, so those must leave as zeros.
        with m.If(register(m, fsm.ongoing("LISTS") | fsm.ongoing("SOFTMAX"), "reading")):
            m.d.comb += head.rows.offset[: len(entry)].eq(0)

        request = self.memory.request
        for counter, event in (
            (registers.dram_lines, request.valid & request.ready),
            (registers.row_cycles, sequencer.working),
            (registers.dram_waits, sequencer.starved),
            (registers.heap_waits, sequencer.held),
        ):
            counted = register(m, event, "counted")
            with m.If(settled):
                m.d.sync += counter.eq(0)
            with m.Elif(counted):
                m.d.sync += counter.eq(counter + 1)
        return m

    def _admit(self, m: Module, registers: RegisterFile) -> Value:
        """Give requests to the registers, half decoded and a cycle late. Returns `busy`."""
        request, given = self.request.payload, registers.request.payload
        low = max(r.address for r in self._config.registers).bit_length()
        address = Cat(request.address[:low], request.address[low:].any())
        m.d.comb += [
            registers.request.valid.eq(register(m, self.request.valid, "valid", reset=True)),
            given.address.eq(register(m, address, "address")),
            given.data.eq(register(m, request.data, "data")),
            given.write.eq(register(m, request.write, "write")),
        ]
        starting = self.request.valid & request.write & request.data[0]
        starting &= request.address == CONTROL.address
        started = register(m, starting, "started", reset=True)
        return register(m, starting | started | registers.busy, "busy", reset=True)

    def _chain(self, m: Module, head: wiring.PureInterface) -> tuple[wiring.PureInterface, Value]:
        """Pass `head` through every unit, and return the status and the entry that come back."""
        link = hop(m, head)
        for index in range(self._config.units):
            # Reset travels down the chain too, so each unit has a domain of the same clock.
            m.domains += (domain := ClockDomain(f"unit{index}", local=True))
            m.d.comb += [domain.clk.eq(ClockSignal()), domain.rst.eq(replica(m, link.reset))]
            unit = Unit(self._config, index, heap_queue_margin(self._config))
            m.submodules[domain.name] = DomainRenamer(domain.name)(unit)
            drive(m, unit.upstream, link)
            link = unit.downstream
        entry = link.rows.offset[: entry_layout(self._config.heap).size]
        return hop(m, link.status, RETURN_HOPS), delay(m, entry, RETURN_HOPS, "entry")
