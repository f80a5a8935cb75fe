"""The signals that run along the chain of units, and when each is due.

Every one of them passes through a register in each unit, so unit k does what unit 0 does k cycles
later, and no wire is longer than one unit.
"""

from enum import Enum

from amaranth import Module, signed
from amaranth.hdl import ShapeLike
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out

from gmmhw.blocks.heap.config import MAX_BEST
from gmmhw.blocks.multiplier import MULTIPLY_LATENCY
from gmmhw.blocks.pipeline import replica
from gmmhw.checks import bits_for_count
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.engine import PosteriorConfig
from gmmhw.posterior.gateware.bank import Bank

WINDOW_BITS = 6
"""(Frame, Gaussian) pairs are grouped for one window of 64 consecutive Gaussians at a time."""
FRAME_BUFFERS = 2
"""Frames in a unit's lane memories: one for the pass that runs, and one being fetched."""

ENTRY_LATENCY = Bank.read_latency()
"""From a list entry's address to its contents."""
FETCH_LATENCY = ENTRY_LATENCY + 2 + Bank.read_latency(staged=True) + 1 + MULTIPLY_LATENCY
"""From `fetch.start` until the frame's first feature and its square are ready to be stored.

The stages: the pair's entry, a register, the address counter, the frame memory, an operand register
and the squarer.
"""
LINK_LAG = ENTRY_LATENCY + 2
"""From LINK until its new entry is made: the old one is read, tested, and its list's head read."""
SLOT_LEAD = 2
"""`rows.slot` precedes its coefficients by a lane memory's address and data registers."""
RETURN_HOPS = 3
"""Registers on the way from the last unit back to the controller."""
ROW_PERIOD = 4
"""The fewest cycles between two scores for a heap."""


class Op(Enum):
    """What the chain's `bus` does on a cycle."""

    NONE = 0
    FEATURE = 1
    """Store `value` at `address` in the frame memory of `unit`."""
    LIST = 2
    """Store the Gaussian `value`, or a gap if its top bit is set, in its entry `address`."""
    READ = 3
    """Send that unit's entry `address` back to the controller."""
    LINK = 4
    """Each unit below `unit` reads its entry `address`. If that names a Gaussian of the current
    window, the entry joins the front of the Gaussian's linked list. `value`, which comes `LINK_LAG`
    cycles late, is the address of the entry's frame."""
    SEEK = 5
    """Each unit moves the head of the current Gaussian's linked list into its cursor, from which
    fetches follow the list. The head is left empty, ready for the next window."""


def chunk_bits(config: PosteriorConfig) -> int:
    return bits_for_count(config.chunks(config.dims))


def round_trip(config: PosteriorConfig) -> int:
    """The cycles that a signal spends on its way down the chain and back."""
    return config.units + 1 + RETURN_HOPS


def token_layout(config: PosteriorConfig) -> data.StructLayout:
    """A selection pass opens with this: where the frame's heap is, and the scores it has had."""
    return data.StructLayout(
        {"base": range(config.unit_entries), "count": range(config.components + 1)}
    )


def _outputs(**shapes: ShapeLike | wiring.Signature) -> wiring.Signature:
    return wiring.Signature({name: Out(shape) for name, shape in shapes.items()})


def rows_signature(config: PosteriorConfig) -> wiring.Signature:
    """A pass: one vector of coefficients a cycle, then what to do with each row's sum.

    `opening`, `closing` and `buffer` come with the sum, `offset` a cycle later, `shift` two. While
    entries are being read, `offset` leaves the controller as zero, and brings them back.
    """
    coefficients = {f"a{i}": signed(fmt.COEFFICIENT_BITS) for i in range(config.lanes)}
    coefficients |= {f"b{i}": signed(fmt.OPERAND_BITS) for i in range(config.lanes)}
    tail = {"opening": 1, "closing": 1, "buffer": 1, "offset": signed(fmt.OFFSET_BITS)}
    vector = {"slot": chunk_bits(config) + 1, "valid": 1, "last": 1}
    return _outputs(**vector, **coefficients, **tail, shift=fmt.SHIFT_BITS)


def fetch_signature(config: PosteriorConfig) -> wiring.Signature:
    """Copies a frame into `buffer` of the lane memories.

    When selecting, the frame is the one at `frame_or_gaussian`. When rescoring, it is that of the
    pair at the unit's cursor. `slot` says where each feature goes, a cycle before it is ready, and
    `first` marks the first lane's.
    """
    return _outputs(start=1, buffer=1, first=1, slot=chunk_bits(config) + 1)


def bus_signature(config: PosteriorConfig) -> wiring.Signature:
    address = range(max(config.unit_features, config.unit_entries))
    return _outputs(op=Op, unit=range(config.units + 1), address=address, value=fmt.OPERAND_BITS)


def chain_signature(config: PosteriorConfig) -> wiring.Signature:
    """All that passes from one unit to the next.

    `frame_or_gaussian` is the address of the frames to fetch when selecting, and otherwise the
    current Gaussian. `status` is the OR over the units, for the controller: a heap's queue is
    nearly full (`congested`), a heap has work left (`sorting`), or the current Gaussian has a pair
    that is not fetched yet (`more`).
    """
    return _outputs(
        reset=1,
        rescoring=1,
        best=range(MAX_BEST + 1),
        frame_or_gaussian=max(
            config.heap.index_bits, WINDOW_BITS, bits_for_count(config.unit_features)
        ),
        rows=rows_signature(config),
        fetch=fetch_signature(config),
        bus=bus_signature(config),
        status=_outputs(congested=1, sorting=1, more=1),
    )


def hop(m: Module, source: wiring.PureInterface, cycles: int = 1) -> wiring.PureInterface:
    """A copy of an interface, `cycles` later.

    The registers are replicas. Otherwise synthesis would take a unit's own delays of a signal
    from the units further on, across the chip.
    """
    for _ in range(cycles):
        copy = source.signature.create(path=("hop",))
        pairs = zip(source.signature.flatten(source), copy.signature.flatten(copy), strict=True)
        m.d.comb += [later.eq(replica(m, value)) for (_, _, value), (_, _, later) in pairs]
        source = copy
    return source


def drive(m: Module, sink: wiring.PureInterface, source: wiring.PureInterface) -> None:
    """Copy every signal of `source` to `sink`, whichever way their signatures point."""
    pairs = zip(sink.signature.flatten(sink), source.signature.flatten(source), strict=True)
    m.d.comb += [target.eq(value) for (_, _, target), (_, _, value) in pairs]
