"""The local Gaussian memory, and the controller that unpacks DRAM words into it."""

from amaranth import Cat, Module, Mux, Signal, Value, signed, unsigned
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.pipeline import delay, register, replica
from gmmhw.blocks.queues.ports import forbid_overflow
from gmmhw.blocks.ram import READ_LATENCY, Ram, read, write
from gmmhw.blocks.states import OneHot
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import RING_MARGIN, PosteriorConfig
from gmmhw.posterior.config.records import ROW_HEADER
from gmmhw.posterior.gateware.layouts import view
from gmmhw.posterior.gateware.settings import settings_layout

RING_LATENCY = 1 + READ_LATENCY
Cell = data.ArrayLayout(signed(fmt.OPERAND_BITS), 2)
"""A lane's (linear, quadratic) coefficients, or its coefficients in two rows of a factor."""


def ring_signature(config: PosteriorConfig) -> wiring.Signature:
    """The Gaussian memory, seen by its reader. Data follow `address` by `RING_LATENCY`.

    `loaded` pulses for each whole block, and `oldest` is the first address still needed.
    """
    address = range(config.ring_depth)
    return wiring.Signature(
        {
            "address": Out(address),
            "oldest": Out(address),
            "cells": In(data.ArrayLayout(Cell, config.lanes)),
            "header": In(fmt.WORD_BITS),
            "loaded": In(1),
        }
    )


class Loader(wiring.Component):
    """Fills a ring with blocks: tiles of diagonal Gaussians, or single full Gaussians.

    A record (a diagonal Gaussian, or two rows of a full one) takes an address for each `lanes`
    dimensions, padded with zeros, and each address holds a copy of the record's header. A full
    Gaussian's constant has an address of its own, so only the lower triangle is stored.

    words, room
        Words from DRAM, up to one a cycle, which must stop within four cycles once `room` falls.
    start, rescoring, settings
        A pulse before each phase, which phase it is, and the run's settings.
    idle
        High between the last line of one model or Gaussian and the first of the next.
    ring
        The memory's read side: see `ring_signature`.
    """

    def __init__(self, config: PosteriorConfig) -> None:
        self._config = config
        super().__init__(
            {
                "words": In(stream.Signature(unsigned(fmt.WORD_BITS), always_ready=True)),
                "room": Out(1),
                "start": In(1),
                "rescoring": In(1),
                "settings": In(settings_layout(config)),
                "idle": Out(1),
                "ring": In(ring_signature(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, rescoring = self._config, replica(m, self.rescoring)
        valid, word = self.words.valid, self.words.payload
        address = Signal(range(config.ring_depth))
        used = register(m, (address - self.ring.oldest)[: len(address)], "used")
        m.d.comb += self.room.eq(used <= config.ring_depth - RING_MARGIN)

        # Counters start two short, so that a sign marks the last word, record or Gaussian.
        pairs = self.settings.dims[1:]
        words_left, record_words = (
            Signal(signed(len(pairs) + 1), name=n) for n in ("left", "words")
        )
        records_left = Signal(signed(max(len(self.settings.components), len(pairs)) + 1))
        tile_left = Signal(range(-1, config.tile))
        first_words = register(m, Mux(rescoring, -1, pairs - 2))
        records = register(m, Mux(rescoring, pairs, self.settings.components) - 2)
        column = Signal(config.lanes // 2, init=1)
        in_line = Signal(range(fmt.WORDS_PER_LINE))
        header = Signal(fmt.WORD_BITS, reset_less=True)
        storing, constant, loaded = Signal(), Signal(), Signal()
        with m.If(valid):
            m.d.sync += in_line.eq(in_line + 1)

        with OneHot(m) as fsm:
            with fsm.state("FIRST"):
                m.d.sync += [records_left.eq(records), record_words.eq(first_words)]
                m.d.sync += [words_left.eq(first_words), tile_left.eq(config.tile - 2)]
                m.d.sync += header.eq(word)
                m.d.comb += constant.eq(valid & rescoring)
                with m.If(constant):
                    fsm.goto("HEADER")
                with m.Elif(valid):
                    fsm.goto("BODY")
            with fsm.state("HEADER"):
                m.d.sync += [header.eq(word), words_left.eq(record_words)]
                with m.If(valid):
                    m.d.sync += record_words.eq(record_words + rescoring)
                    fsm.goto("BODY")
            with fsm.state("BODY"), m.If(valid):
                m.d.comb += storing.eq(1)
                m.d.sync += words_left.eq(words_left - 1)
                m.d.sync += column.eq(Mux(words_left[-1], 1, column.rotate_left(1)))
                with m.If(words_left[-1]):
                    m.d.sync += records_left.eq(records_left - 1)
                    m.d.sync += tile_left.eq(Mux(tile_left[-1], config.tile - 2, tile_left - 1))
                    m.d.comb += loaded.eq(records_left[-1] | tile_left[-1] & ~rescoring)
                    with m.If(~records_left[-1]):
                        fsm.goto("HEADER")
                    with m.Elif(in_line.all()):
                        fsm.goto("FIRST")
                    with m.Else():
                        fsm.goto("PADDING")
            with fsm.state("PADDING"), m.If(valid & in_line.all()):
                fsm.goto("FIRST")

        with m.If(constant | storing & (column[-1] | words_left[-1])):
            m.d.sync += address.eq(address + 1)
            full = (address + 1)[: len(address)] == self.ring.oldest
            forbid_overflow(m, platform, full, "the Gaussian memory")
        with m.If(self.start):
            m.d.sync += address.eq(0)
        m.d.sync += self.idle.eq(fsm.ongoing("FIRST"))
        # A word passes two registers on its way into the RAM.
        m.d.comb += self.ring.loaded.eq(delay(m, loaded, 2, reset=True))

        late_address = register(m, address, "late_address")
        writing = register(m, storing | constant)
        m.d.comb += self.ring.header.eq(self._column(m, late_address, header, writing))
        cells = register(m, self._cells(word, header, rescoring & words_left[-1]), "cells")
        for index in range(len(column)):
            # A word also clears the columns after its own, in case it is its record's last.
            enable = register(m, storing & column[: index + 1].any())
            value = Mux(register(m, column[index]), cells, 0)
            stored = self._column(m, late_address, value, enable)
            m.d.comb += self.ring.cells.as_value().word_select(index, len(stored)).eq(stored)
        return m

    def _cells(self, word: Value, header: Value, diagonal: Value) -> Value:
        """Widen four coefficients. A factor's diagonal takes its top bits from the header."""
        cells = []
        for index in range(4):
            low = word.word_select(index, fmt.COEFFICIENT_BITS)
            top = low[-1].replicate(fmt.OPERAND_BITS - fmt.COEFFICIENT_BITS)
            if index in (0, 3):
                row = view(ROW_HEADER, header.word_select(index // 2, 32))
                top = Mux(diagonal, row.top.as_unsigned(), top)
            cells.append(Cat(low, top))
        return Cat(cells)

    def _column(self, m: Module, address: Value, value: Value, enable: Value) -> Value:
        """One of the ring's RAMs, side by side. Returns its word at `ring.address`."""
        m.submodules += (ram := Ram(len(value), self._config.ring_depth))
        write(m, ram, replica(m, address), register(m, value), register(m, enable))
        return read(m, ram, replica(m, self.ring.address))
