"""The lists of components that a sparse array's walks follow."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ShapeLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.pipeline import delay, register, replica
from gmmhw.blocks.ram import Ram, read, write
from gmmhw.checks import bits_for_count
from gmmhw.em.config.engine import MASK_COMPONENTS, SparseConfig


def summary_layout(config: SparseConfig) -> data.StructLayout:
    """A whole list: its `entries` less one, and whether it is the run's `final` one."""
    return data.StructLayout({"entries": range(config.components), "final": 1})


def candidate_layout(config: SparseConfig, shape: ShapeLike) -> data.StructLayout:
    """`last` marks a block's last candidate, and `final` that of the run's last block."""
    flags = dict.fromkeys(("wanted", "last", "final"), 1)
    return data.StructLayout({"component": range(config.components), "value": shape} | flags)


class Shortlist(wiring.Component):
    """Keeps a block's wanted candidates, or its last if it has none. Two blocks' lists fit.

    start: a pulse before each run.
    candidates: one a cycle at most.
    summary: a pulse once a list can be read.
    address, component: a list's entry, with the list's parity above it; and what is there,
        `READ_LATENCY` cycles later.
    value_address, value: the same for the value that came with the component.
    """

    def __init__(self, config: SparseConfig, shape: ShapeLike) -> None:
        self._config = config
        address = bits_for_count(config.components) + 1
        super().__init__(
            {
                "candidates": In(
                    stream.Signature(candidate_layout(config, shape), always_ready=True)
                ),
                "summary": Out(stream.Signature(summary_layout(config), always_ready=True)),
                "start": In(1),
                "address": In(address),
                "component": Out(range(config.components)),
                "value_address": In(address),
                "value": Out(shape),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        given, valid = self.candidates.payload, self.candidates.valid
        ending = delay(m, valid & given.last, 1, "ending", reset=True)
        empty, keep = Signal(init=1), Signal()
        m.d.sync += keep.eq(valid & (given.wanted | given.last & empty))
        with m.If(valid):
            m.d.sync += empty.eq(given.last | empty & ~given.wanted)
        entry, parity = Signal(len(self.address) - 1, reset_less=True), Signal()
        anew = register(m, valid & given.last | self.start, "anew")
        m.d.sync += [entry.eq(Mux(anew, 0, entry + keep)), parity.eq(parity ^ ending)]

        late = register(m, given, "candidate")
        for name, address in (("component", self.address), ("value", self.value_address)):
            m.submodules[name] = ram = Ram(late[name].shape(), 1 << len(address))
            write(m, ram, replica(m, Cat(entry, parity)), register(m, late[name]), replica(m, keep))
            m.d.comb += getattr(self, name).eq(read(m, ram, address))
        m.d.sync += self.summary.valid.eq(ending)
        m.d.comb += [
            self.summary.payload.entries.eq(register(m, entry - ~keep, "entries")),
            self.summary.payload.final.eq(register(m, late.final, "final")),
        ]
        return m


class Masks(wiring.Component):
    """Offers every component in turn, with the rows whose masks allow it.

    mask, capture: a row's mask, and a bit for that row. Without `masked` all is allowed.
    start: a pulse after the last row's mask.
    last_component: the setting.
    everything: wants the components that no row allows, too.
    candidates: for a `Shortlist`.
    """

    def __init__(self, config: SparseConfig) -> None:
        self._config = config
        candidates = stream.Signature(candidate_layout(config, config.rows), always_ready=True)
        super().__init__(
            dict.fromkeys(("start", "masked", "everything"), In(1))
            | {"mask": In(MASK_COMPONENTS), "capture": In(config.rows)}
            | {"last_component": In(range(config.components)), "candidates": Out(candidates)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        going, component = Signal(), Signal.like(self.last_component, reset_less=True)
        m.d.sync += component.eq(Mux(going, component + 1, 0))
        last = component == self.last_component
        m.d.sync += going.eq(self.start | going & ~last)
        shifting = register(m, going, "shifting")
        bits: list[Value] = []
        for capture in self.capture:
            mask = Signal(MASK_COMPONENTS, reset_less=True)
            with m.If(capture):
                m.d.sync += mask.eq(self.mask)
            with m.Elif(shifting):
                m.d.sync += mask[:-1].eq(mask[1:])  # the top bit stands for all later components
            bits.append(mask[0])
        allowed, out = register(m, Mux(self.masked, Cat(bits), -1)[: len(bits)]), self.candidates
        m.d.comb += [
            out.valid.eq(delay(m, going, 3, "valid", reset=True)),
            out.payload.component.eq(delay(m, component, 3, "component")),
            out.payload.last.eq(delay(m, last, 3, "last")),
            out.payload.value.eq(register(m, allowed, "allowed")),
            out.payload.wanted.eq(register(m, allowed.any() | self.everything, "wanted")),
        ]
        return m
