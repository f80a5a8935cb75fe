"""Decides which frames meet which block, and fetches them while the pass before is running."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.pipeline import delay, register, replica
from gmmhw.blocks.states import OneHot
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.gateware.chain import (
    ENTRY_LATENCY,
    FETCH_LATENCY,
    FRAME_BUFFERS,
    WINDOW_BITS,
    chunk_bits,
    fetch_signature,
    round_trip,
)
from gmmhw.posterior.gateware.pairs import Pairs
from gmmhw.posterior.gateware.sequencer import pass_layout
from gmmhw.posterior.gateware.settings import settings_layout
from gmmhw.posterior.gateware.walk import Walk
from gmmhw.posterior.gateware.wanted import wanted_layout


class Scheduler(wiring.Component):
    """The engine's two loops. A pass gives every unit one frame.

        selecting:  for each tile of Gaussians: for each `units` frames of the batch: a pass
        rescoring:  for each wanted Gaussian: passes until no unit has a pair left for it

    Each unit has two frame buffers, so the next frames are fetched while a pass runs. A pass is
    ready `FETCH_LATENCY + dims` cycles after its fetch starts:

        buffer 0   [fetch A][ pass A  ][fetch C]  [ pass C  ]
        buffer 1            [fetch B]  [ pass B  ][fetch D]  [ pass D  ]

    start, rescoring, settings
        A pulse before each phase, which phase it is, and the run's settings.
    busy
        High until the phase's last pass has finished.
    passes, finished
        Stream out to the sequencer, and its pulse for each pass that has freed its buffer.
    fetch, base
        To the chain: see `fetch_signature`. `base` is the address of selection's frames.
    arriving, arriving_frame
        High while the frames at this address are still coming in, so that their fetch must wait.
    components, component
        Stream in of the Gaussians to rescore, and the current one.
    scoring
        The Gaussian of the oldest pass that has not finished.
    link, linking
        A pulse that starts the grouping of a window, and whether that is still under way.
    seek, more
        A pulse that turns the units to `component`, and whether any has a pair of it left.
    """

    def __init__(self, config: PosteriorConfig) -> None:
        self._config = config
        super().__init__(
            {
                "settings": In(settings_layout(config)),
                "passes": Out(stream.Signature(pass_layout(config))),
                "fetch": Out(fetch_signature(config)),
                "base": Out(range(config.unit_features)),
                "arriving_frame": In(range(config.unit_features)),
                "components": In(stream.Signature(wanted_layout(config))),
                "component": Out(config.heap.index_bits),
                "scoring": Out(config.heap.index_bits),
                **dict.fromkeys(
                    ("start", "rescoring", "finished", "arriving", "more", "linking"), In(1)
                ),
                **dict.fromkeys(("busy", "seek", "link"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, settings, fetch, job = self._config, self.settings, self.fetch, self.passes.payload
        rescoring, wanted = replica(m, self.rescoring), self.components.payload
        in_use = Signal(range(FRAME_BUFFERS + 1))
        m.d.sync += in_use.eq(in_use + fetch.start - self.finished)
        fetched = self._fetch(m)
        self._follow_passes(m)

        frames_left = Signal(signed(len(settings.frames) + 1), reset_less=True)
        components_left = Signal(signed(len(settings.components) + 1), reset_less=True)
        last_group = register(m, frames_left <= config.units, "last_group")
        last_tile = register(m, components_left <= config.tile, "last_tile")
        missing = register(m, self.arriving & (self.arriving_frame == self.base), "missing")
        linked = Signal()
        same_window = register(m, wanted.component[WINDOW_BITS:] == self.component[WINDOW_BITS:])
        m.d.sync += [
            job.rows.eq(
                Mux(rescoring, settings.dims, Mux(last_tile, components_left, config.tile))
            ),
            job.final.eq(last_tile),
            job.buffer.eq(fetch.buffer),
            fetch.start.eq(0),
        ]

        with OneHot(m) as fsm:
            with fsm.state("IDLE"):
                m.d.sync += [
                    components_left.eq(settings.components),
                    job.token.count.eq(0),
                    linked.eq(0),
                ]
                with m.If(self.start & self.rescoring):
                    fsm.goto("GAUSSIAN")
                with m.Elif(self.start):
                    fsm.goto("TILE")

            with fsm.state("TILE"):
                m.d.sync += [
                    frames_left.eq(settings.frames),
                    job.token.base.eq(0),
                    self.base.eq(0),
                ]
                fsm.goto("BUFFER", after=1)

            with fsm.state("GAUSSIAN"), m.If(self.components.valid):
                fsm.goto("WINDOW")
            with fsm.state("WINDOW"):
                m.d.comb += self.components.ready.eq(1)
                m.d.sync += [self.component.eq(wanted.component), linked.eq(1)]
                with m.If(wanted.end):
                    fsm.goto("DRAIN")
                with m.Elif(linked & same_window):
                    fsm.goto("SEEK")
                with m.Else():
                    fsm.goto("BEFORE_LINK")
            # A scan writes entries, so it waits until the full scores have been written.
            with fsm.state("BEFORE_LINK"), m.If(in_use == 0):
                fsm.goto("LINK")
            with fsm.state("LINK"):
                m.d.comb += self.link.eq(1)
                fsm.goto("LINKING")
            with fsm.state("LINKING"), m.If(~self.linking):
                # The last link is stored by the time that SEEK starts; `goto` takes a cycle itself.
                fsm.goto("SEEK", after=Walk.latency + Pairs.link_latency - 1)
            with fsm.state("SEEK"):
                m.d.comb += self.seek.eq(1)
                fsm.goto("BUFFER", after=Pairs.seek_latency)

            with fsm.state("BUFFER"), m.If(~in_use[1] & ~missing):
                m.d.sync += [fetch.start.eq(1), fetch.buffer.eq(~fetch.buffer)]
                fsm.goto("FETCH")
            with fsm.state("FETCH"):
                m.d.sync += job.release.eq(Mux(rescoring, ~self.more, last_group))
                with m.If(fetched):
                    fsm.goto("OFFER")
            with fsm.state("OFFER"):
                m.d.comb += self.passes.valid.eq(1)
                with m.If(self.passes.ready):
                    fsm.goto("ADVANCE")
            with fsm.state("ADVANCE"):
                m.d.sync += [
                    frames_left.eq(frames_left - config.units),
                    job.token.base.eq(job.token.base + settings.best),
                    self.base.eq(self.base + config.dims),
                ]
                with m.If(~job.release):
                    fsm.goto("BUFFER", after=1)
                with m.Elif(rescoring):
                    fsm.goto("GAUSSIAN")
                with m.Elif(last_tile):
                    fsm.goto("DRAIN")
                with m.Else():
                    fsm.goto("NEXT_TILE")
            with fsm.state("NEXT_TILE"):
                m.d.sync += components_left.eq(components_left - config.tile)
                m.d.sync += job.token.count.eq(job.token.count + config.tile)
                fsm.goto("TILE")
            with fsm.state("DRAIN"), m.If(in_use == 0):
                fsm.goto("IDLE")
        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE"))
        return m

    def _follow_passes(self, m: Module) -> None:
        """Passes take the buffers in turn, and the first has buffer 1."""
        gaussians = Signal(data.ArrayLayout(len(self.component), FRAME_BUFFERS), reset_less=True)
        oldest = Signal(init=1)
        with m.If(self.fetch.start):
            m.d.sync += gaussians[self.fetch.buffer].eq(self.component)
        m.d.sync += oldest.eq(oldest ^ self.finished)
        m.d.comb += self.scoring.eq(gaussians[oldest])

    def _fetch(self, m: Module) -> Value:
        """Steer a frame's features to the lanes. Pulses once they are in, and `more` is known."""
        config, fetch = self._config, self.fetch
        lanes, chunk = Signal(config.lanes), Signal(chunk_bits(config))
        final = register(m, chunk + 1 == self.settings.chunks, "final")
        m.d.sync += lanes.eq(Cat(lanes[-1] & ~final, lanes))
        with m.If(lanes[-1]):
            m.d.sync += chunk.eq(chunk + 1)
        first_lane = FETCH_LATENCY - 1  # cycles after `fetch.start`, as are the next two
        with m.If(delay(m, fetch.start, first_lane - 1, reset=True)):
            m.d.sync += [lanes.eq(1), chunk.eq(0)]
        m.d.comb += [fetch.first.eq(lanes[0]), fetch.slot.eq(Cat(chunk, fetch.buffer))]
        last_lane = first_lane + config.lanes - 1  # at the soonest
        # The units' cursors move, `more` comes back, and the pass's `release` takes it.
        more_known = ENTRY_LATENCY + 1 + round_trip(config) + 1
        return delay(m, lanes[-1] & final, max(more_known - last_lane, 1), "fetched", reset=True)
