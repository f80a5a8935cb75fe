"""Decides which frames meet which block, and fetches them while the pass before is running."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.config.posterior import PosteriorConfig
from gmmhw.gateware.arith.pipeline import delay, register
from gmmhw.gateware.posterior.chain import (
    ENTRY_LATENCY,
    FETCH_LATENCY,
    WINDOW_BITS,
    chunk_bits,
    fetch_signature,
    round_trip,
)
from gmmhw.gateware.posterior.sequencer import pass_layout
from gmmhw.gateware.posterior.settings import settings_layout
from gmmhw.gateware.posterior.wanted import wanted_layout


class Scheduler(wiring.Component):
    """The engine's two loops. A pass gives every unit one frame.

        selecting:  for each tile of Gaussians: for each `units` frames of the batch: a pass
        rescoring:  for each wanted Gaussian: passes until no unit has a pair left for it

    Ports: `start`, `rescoring`, `settings` and `busy`; `passes` out and `finished` back; `fetch`;
    `arriving`, high while the frames at `arriving_frame` are still coming in; `components`; and
    for the units `component`, `seek`, `more`, and `link`, which starts a scan that `linking`
    outlasts. A pass is ready about `dims` + 30 cycles after one of two buffers is free.
    """

    def __init__(self, config: PosteriorConfig) -> None:
        self._config = config
        super().__init__(
            {
                "settings": In(settings_layout(config)),
                "passes": Out(stream.Signature(pass_layout(config))),
                "fetch": Out(fetch_signature(config)),
                "arriving_frame": In(range(config.unit_features)),
                "components": In(stream.Signature(wanted_layout(config))),
                "component": Out(config.heap.index_bits),
                **dict.fromkeys(
                    ("start", "rescoring", "finished", "arriving", "more", "linking"), In(1)
                ),
                **dict.fromkeys(("busy", "seek", "link"), Out(1)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, settings, fetch, job = self._config, self.settings, self.fetch, self.passes.payload
        rescoring, wanted = register(m, self.rescoring, "rescoring"), self.components.payload
        in_use = Signal(2)
        m.d.sync += in_use.eq(in_use + fetch.start - self.finished)
        fetched = self._fetch(m)

        frames_left = Signal(signed(len(settings.frames) + 1), reset_less=True)
        components_left = Signal(signed(len(settings.components) + 1), reset_less=True)
        last_group = register(m, frames_left <= config.units, "last_group")
        last_tile = register(m, components_left <= config.tile, "last_tile")
        missing = register(m, self.arriving & (self.arriving_frame == fetch.base), "missing")
        linked, sought = Signal(), delay(m, self.seek, 4, "sought", reset=True)
        scan_ends = register(m, self.linking) & ~self.linking
        scanned = delay(m, scan_ends, ENTRY_LATENCY + 6, "scanned", reset=True)
        same_window = register(m, wanted.component[WINDOW_BITS:] == self.component[WINDOW_BITS:])
        m.d.sync += [
            job.rows.eq(
                Mux(rescoring, settings.dims, Mux(last_tile, components_left, config.tile))
            ),
            job.final.eq(last_tile),
            job.buffer.eq(fetch.buffer),
            fetch.start.eq(0),
        ]

        with m.FSM() as fsm:
            with m.State("IDLE"):
                m.d.sync += [
                    components_left.eq(settings.components),
                    job.token.count.eq(0),
                    linked.eq(0),
                ]
                with m.If(self.start & self.rescoring):
                    m.next = "GAUSSIAN"
                with m.Elif(self.start):
                    m.next = "TILE"

            with m.State("TILE"):
                m.d.sync += [
                    frames_left.eq(settings.frames),
                    job.token.base.eq(0),
                    fetch.base.eq(0),
                ]
                m.next = "GROUP"
            with m.State("GROUP"):
                m.next = "BUFFER"

            with m.State("GAUSSIAN"), m.If(self.components.valid):
                m.next = "WINDOW"
            with m.State("WINDOW"):
                # A scan writes entries, so it waits until the full scores have been written.
                with m.If(linked & same_window & ~wanted.end | (in_use == 0)):
                    m.d.comb += self.components.ready.eq(1)
                    m.d.sync += [self.component.eq(wanted.component), linked.eq(1)]
                    with m.If(wanted.end):
                        m.next = "IDLE"
                    with m.Elif(linked & same_window):
                        m.next = "SEEK"
                    with m.Else():
                        m.next = "LINK"
            with m.State("LINK"):
                m.d.comb += self.link.eq(1)
                m.next = "LINKING"
            with m.State("LINKING"):
                with m.If(scanned):
                    m.next = "SEEK"
            with m.State("SEEK"):
                m.d.comb += self.seek.eq(1)
                m.next = "SEEKING"
            with m.State("SEEKING"), m.If(sought):
                m.next = "BUFFER"

            with m.State("BUFFER"), m.If(~in_use[1] & ~missing):
                m.d.sync += [fetch.start.eq(1), fetch.buffer.eq(~fetch.buffer)]
                m.next = "FETCH"
            with m.State("FETCH"):
                m.d.sync += job.release.eq(Mux(rescoring, ~self.more, last_group))
                with m.If(fetched):
                    m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.passes.valid.eq(1)
                with m.If(self.passes.ready):
                    m.next = "ADVANCE"
            with m.State("ADVANCE"):
                m.d.sync += [
                    frames_left.eq(frames_left - config.units),
                    job.token.base.eq(job.token.base + settings.best),
                    fetch.base.eq(fetch.base + config.dims),
                ]
                with m.If(~job.release):
                    m.next = "GROUP"
                with m.Elif(rescoring):
                    m.next = "GAUSSIAN"
                with m.Elif(last_tile):
                    m.next = "DRAIN"
                with m.Else():
                    m.d.sync += components_left.eq(components_left - config.tile)
                    m.d.sync += job.token.count.eq(job.token.count + config.tile)
                    m.next = "TILE"
            with m.State("DRAIN"), m.If(in_use == 0):
                m.next = "IDLE"
        m.d.comb += self.busy.eq(~fsm.ongoing("IDLE"))
        return m

    def _fetch(self, m: Module) -> Any:
        """Steer a frame's features to the lanes. Pulses once they are in, and `more` is known."""
        config, fetch = self._config, self.fetch
        lanes, chunk = Signal(config.lanes), Signal(chunk_bits(config))
        final = register(m, chunk + 1 == self.settings.chunks, "final")
        m.d.sync += lanes.eq(Cat(lanes[-1] & ~final, lanes))
        with m.If(lanes[-1]):
            m.d.sync += chunk.eq(chunk + 1)
        with m.If(delay(m, fetch.start, FETCH_LATENCY - 2, reset=True)):
            m.d.sync += [lanes.eq(1), chunk.eq(0)]
        m.d.comb += [fetch.lanes.eq(lanes), fetch.slot.eq(Cat(chunk, fetch.buffer))]
        more_known = round_trip(config) + ENTRY_LATENCY + 2 - (FETCH_LATENCY + config.lanes - 2)
        return delay(m, lanes[-1] & final, max(more_known, 1), "fetched", reset=True)
