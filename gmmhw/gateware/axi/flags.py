"""What `m_axis_tuser` means for each engine: that fixed point could not give this result.

Each function watches an engine's ports, and returns the flag of the beat now on its `results`.
"""

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Mux, Signal

from gmmhw.config.em.engine import FLAGS_OFFSET, EmConfig, Mode
from gmmhw.config.posterior import formats as fmt
from gmmhw.config.posterior.engine import PosteriorConfig
from gmmhw.config.posterior.paper import WORD_BITS, PaperPosteriorConfig
from gmmhw.config.registers import Register
from gmmhw.gateware.arith.pipeline import register
from gmmhw.gateware.posterior.queue import lut_ram
from gmmhw.gateware.posterior.readout import Result


def _setting(m: Module, engine: Any, registers: Sequence[Register], name: str) -> Any:
    """A copy of what the host last wrote to one of the engine's registers."""
    (found,) = (r for r in registers if r.name == name)
    request, value = engine.request.payload, Signal(found.bits, name=name)
    with m.If(engine.request.valid & request.write & (request.address == found.address)):
        m.d.sync += value.eq(request.data)
    return value


def flagged_block(config: EmConfig, m: Module, engine: Any) -> Any:
    """A row of the block is flagged. Only in two modes does a folded engine give flags."""
    flagged = engine.results.payload[FLAGS_OFFSET:32].any()
    if config.folded:
        return flagged & (_setting(m, engine, config.registers, "mode") <= Mode.LIKELIHOOD)
    return flagged


def overflowed_score(config: PaperPosteriorConfig, m: Module, engine: Any) -> Any:
    return engine.results.payload[WORD_BITS - 1]


def _frame_of(m: Module, engine: Any, moving: Any, length: Any, final: Any) -> tuple[Any, Any]:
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


def flagged_entry(config: PosteriorConfig, m: Module, engine: Any) -> Any:
    """The entry's score is absent, or a feature of its frame was beyond `FEATURE_LIMIT`."""
    frames, dims, best = (
        _setting(m, engine, config.registers, name) for name in ("frames", "dims", "best")
    )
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
    return marked | (Result(engine.results.payload).score == fmt.ABSENT)
