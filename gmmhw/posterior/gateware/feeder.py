"""Asks DRAM for what a run starts with, and takes a staged batch out of what comes back."""

from amaranth import Cat, Module, Mux, Signal, Value, signed, unsigned
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from gmmhw.blocks.pipeline import delay, register
from gmmhw.blocks.queues.ports import margin_for
from gmmhw.blocks.queues.small import Queue, push
from gmmhw.blocks.reader.gateware import ReadCommand
from gmmhw.blocks.states import OneHot
from gmmhw.checks import bits_for_count
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.gateware.settings import mode_flags, settings_layout

_QUEUE_DEPTH = 16
_WORD_LATENCY = 3  # from room for a word to its arrival: `ready`, and two registers


class Feeder(wiring.Component):
    """Reads the diagonal model's first tile, then the staged batch, then the rest of the model.

    In that order the first tile can meet each frame as it arrives. A run that does not select, or
    is not staged, leaves those reads out.

    start, settings
        A pulse as the run begins, and its settings.
    gaussians, commands
        Stream in of the reads of full Gaussians; and stream out of all the reads.
    words
        Stream in of what they return.
    model, room
        The words that belong to a model, and whether the loader can take more.
    values
        Stream out of the batch's features and lists, one a cycle.
    discard, staging
        Drops what is left of the batch; and whether DRAM still owes some of it.
    """

    def __init__(self, config: PosteriorConfig) -> None:
        self._config = config
        super().__init__(
            {
                **dict.fromkeys(("start", "room", "discard"), In(1)),
                "settings": In(settings_layout(config)),
                "gaussians": In(stream.Signature(ReadCommand)),
                "commands": Out(stream.Signature(ReadCommand)),
                "words": In(stream.Signature(unsigned(fmt.WORD_BITS))),
                "model": Out(stream.Signature(unsigned(fmt.WORD_BITS), always_ready=True)),
                "values": Out(stream.Signature(signed(fmt.OPERAND_BITS))),
                "staging": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        settings, mode = self.settings, mode_flags(self.settings)
        model = register(m, Mux(mode.select, settings.diagonal_lines, 0), "model")
        batch = register(m, Mux(mode.staged, settings.batch_lines, 0), "batch")
        whole_tile = register(m, (settings.tile_lines - model)[-1], "whole_tile")
        lead = Mux(whole_tile, settings.tile_lines, model[: len(settings.tile_lines)])
        lead = register(m, lead, "lead")
        reads = [
            (settings.diagonal_base, lead),
            (settings.batch_base, batch),
            (register(m, settings.diagonal_base + lead), register(m, model - lead)),
        ]
        self._command(m, reads)
        self._unpack(m, self._divide(m, lead, batch))
        return m

    def _command(self, m: Module, reads: list[tuple[Value, Value]]) -> None:
        """Give each (line, count) in turn. A command is steady for a cycle before it is valid."""
        command = Signal(ReadCommand, reset_less=True)
        due = Signal(len(reads))  # one-hot, and zero once all are given
        m.d.comb += self.commands.payload.eq(command)
        m.d.sync += command.eq(self.gaussians.payload)
        for bit, (line, count) in zip(due, reads, strict=True):
            with m.If(bit):
                m.d.sync += [command.line.eq(line), command.count.eq(count)]
        with OneHot(m) as fsm:
            with fsm.state("IDLE"), m.If(self.start):
                m.d.sync += due.eq(1)
                fsm.goto("GIVE", after=1)
            with fsm.state("GIVE"), m.If(self.commands.ready):
                m.d.sync += due.eq(due << 1)
                fsm.goto("GIVE", after=1)
                with m.If(due[-1]):
                    fsm.goto("IDLE")
        m.d.comb += [
            self.commands.valid.eq(fsm.ongoing("GIVE") | self.gaussians.valid),
            self.gaussians.ready.eq(self.commands.ready),
        ]

    def _divide(self, m: Module, lead: Value, batch: Value) -> stream.Interface:
        """Send on the first `lead` lines and all after the `batch`, whose words it returns."""
        width = fmt.VALUES_PER_WORD * fmt.OPERAND_BITS
        m.submodules.queue = queue = Queue(width, _QUEUE_DEPTH, margin_for(_WORD_LATENCY))
        m.d.sync += self.words.ready.eq(self.room & queue.room)
        valid = delay(m, self.words.valid & self.words.ready, 1, "valid", reset=True)
        word = delay(m, self.words.payload, 2, "word")

        # Each counts its words less one, so that a sign marks its end.
        shift = bits_for_count(fmt.WORDS_PER_LINE)
        before, inside = (Signal(signed(len(n) + shift + 1), init=-1) for n in (lead, batch))
        staged = before[-1] & ~inside[-1]
        with m.If(valid & ~before[-1]):
            m.d.sync += before.eq(before - 1)
        with m.If(valid & staged):
            m.d.sync += inside.eq(inside - 1)
        for count, lines in ((before, lead), (inside, batch)):
            first = register(m, lines.shift_left(shift) - 1, "first")
            with m.If(self.start):
                m.d.sync += count.eq(first)
        m.d.sync += self.model.valid.eq(valid & ~staged)
        m.d.comb += [self.model.payload.eq(word), self.staging.eq(~inside[-1])]
        push(m, queue, word[:width], delay(m, valid & staged, 1, reset=True))
        return queue.pop

    def _unpack(self, m: Module, words: stream.Interface) -> None:
        bits = len(self.values.payload)
        held = Signal(len(words.payload), reset_less=True)
        filled = Signal(fmt.VALUES_PER_WORD)
        moving = ~filled[0] | self.values.ready | self.discard
        m.d.comb += [
            words.ready.eq(moving & ~filled[1]),
            self.values.valid.eq(filled[0]),
            self.values.payload.eq(held[:bits]),
        ]
        with m.If(moving):
            m.d.sync += [
                held.eq(Mux(filled[1], Cat(held[bits:], words.payload[-bits:]), words.payload)),
                filled.eq(Mux(filled[1], filled[1:], words.valid.replicate(len(filled)))),
            ]
