"""What `m_axis_tuser` means for the posterior engines: that fixed point could not give this result.

Each function watches an engine's ports, and returns the flag of the beat now on its `results`.
"""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring

from gmmhw.blocks.pipeline import register
from gmmhw.blocks.queues.small import lut_ram
from gmmhw.flow.axi.snoop import setting
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import Mode, PosteriorConfig
from gmmhw.posterior.gateware.readout import Result
from gmmhw.posterior.paper.config import PaperPosteriorConfig
from gmmhw.posterior.paper.gateware.stages import Entry


def overflowed_score(config: PaperPosteriorConfig, m: Module, engine: wiring.Component) -> Value:
    return Entry(engine.results.payload).overflow


def _frame_of(
    m: Module, engine: wiring.Component, moving: Value, length: Value, final: Value
) -> tuple[Value, Value]:
    """Counts beats that come `length` to a frame: the current one's frame, and if it ends it."""
    frame, count = Signal.like(final, name="frame"), Signal(len(length), init=1, name="count")
    ends = count == length
    with m.If(~engine.busy):
        m.d.sync += [frame.eq(0), count.eq(1)]
    with m.Elif(moving):
        m.d.sync += count.eq(Mux(ends, 1, count + 1))
        with m.If(ends):
            m.d.sync += frame.eq(Mux(frame == final, 0, frame + 1))
    return frame, ends


def flagged_entry(config: PosteriorConfig, m: Module, engine: wiring.Component) -> Value:
    """The entry's score is absent, or a feature of its frame was beyond `FEATURE_LIMIT`.

    It stays low in the modes that keep features or entries off the streams.
    """
    mode, frames, dims, best = (
        setting(m, engine, config.registers, name) for name in ("mode", "frames", "dims", "best")
    )
    seen = register(m, mode & (Mode.STAGED | Mode.CUTOFF | Mode.KEPT) == 0, "seen")
    last_frame = register(m, (frames - 1)[: len(frames)], "last_frame")
    loaded, wild = Signal(), Signal()
    feature = engine.data.payload.as_signed()
    taken = register(m, engine.data.valid & engine.data.ready, "taken", reset=True)
    outside = register(m, (feature > fmt.FEATURE_LIMIT) | (feature < -fmt.FEATURE_LIMIT), "outside")
    arriving, ends = _frame_of(m, engine, taken, dims, last_frame)
    with m.If(~engine.busy):
        m.d.sync += [loaded.eq(0), wild.eq(0)]
    with m.Elif(taken):  # lists may follow the features
        m.d.sync += wild.eq((wild | outside) & ~ends)
        m.d.sync += loaded.eq(loaded | ends & (arriving == last_frame))

    leaving, _ = _frame_of(m, engine, engine.results.valid & engine.results.ready, best, last_frame)
    marked = lut_ram(m, 1 << len(frames), leaving, arriving, wild | outside, taken & ~loaded)
    return seen & (marked | (Result(engine.results.payload).score == fmt.ABSENT))
