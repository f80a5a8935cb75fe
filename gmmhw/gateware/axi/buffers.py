"""The buffers between a core's streams and its pins."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out


class SkidBuffer(wiring.Component):
    """Passes `push` to `pop` with every output straight from a register.

    A beat takes one cycle, and one can pass on every cycle. It holds two.
    """

    def __init__(self, shape: Any) -> None:
        super().__init__({"push": In(stream.Signature(shape)), "pop": Out(stream.Signature(shape))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        push, pop = self.push, self.pop
        spare, shown = (
            Signal.like(pop.payload, name=n, reset_less=True) for n in ("spare", "shown")
        )
        room = Signal(init=1)
        m.d.comb += [push.ready.eq(room), pop.payload.eq(shown)]
        with m.If(room):
            m.d.sync += spare.eq(push.payload)
        with m.If(~pop.valid | pop.ready):
            m.d.sync += shown.eq(Mux(room, push.payload, spare))
            m.d.sync += [pop.valid.eq(push.valid | ~room), room.eq(1)]
        with m.Elif(push.valid):
            m.d.sync += room.eq(0)
        return m


class RunFramer(wiring.Component):
    """Marks the final beat of each run as `last`, so that a DMA engine knows where it ends.

    Beats come on `push` only while `running`, which falls between runs. Each waits here until
    the next one comes or the run ends; `holding` says that one does. One can pass on every cycle.
    """

    def __init__(self, shape: Any) -> None:
        super().__init__(
            {
                "push": In(stream.Signature(shape)),
                "running": In(1),
                "pop": Out(stream.Signature(shape)),
                "last": Out(1),
                "holding": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        push, pop = self.push, self.pop
        held = Signal.like(pop.payload, name="held", reset_less=True)
        m.d.comb += [
            push.ready.eq(~self.holding | pop.ready),
            pop.valid.eq(self.holding & (push.valid | self.last)),
            pop.payload.eq(held),
        ]
        with m.If(push.ready):
            m.d.sync += self.holding.eq(push.valid | self.holding & ~self.last)
        with m.If(push.ready & push.valid):
            m.d.sync += [held.eq(push.payload), self.last.eq(0)]
        with m.Elif(~self.running):
            m.d.sync += self.last.eq(1)
        return m
