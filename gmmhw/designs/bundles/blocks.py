"""The blocks' parts of their bundles."""

from typing import Any

from gmmhw.config.em import formats
from gmmhw.config.em.engine import BLOCK_BITS
from gmmhw.config.posterior.blocks import DotConfig, HeapConfig, SoftmaxConfig
from gmmhw.designs.bundles.kit import Kit
from gmmhw.gateware.em.pdf import Pdf
from gmmhw.gateware.em.statistics import Statistics
from gmmhw.gateware.posterior.dot import dot_latency
from gmmhw.gateware.posterior.heap import HeapOp

_BUFFER_CYCLES, _QUEUE_CYCLES = 2, 3


def _kit(notes: str, meanings: dict[str, str], **rest: Any) -> Kit:
    return Kit("block.md", meanings, {"text": notes}, **rest)


def pdf(config: object) -> Kit:
    meanings = {
        "u": f"(x - mean) / sigma, with {formats.SIGMA_BITS} fraction bits.",
        "phi": f"The standard normal density at u, with {formats.PDF_FRACTION_BITS} fraction bits.",
    }
    return _kit(
        "The density is three straight segments in the magnitude of u, which is clamped at 2.8. "
        "The core takes a value on every cycle.",
        meanings,
        latency=Pdf.latency + _QUEUE_CYCLES + _BUFFER_CYCLES,
    )


def dot(config: DotConfig) -> Kit:
    meanings = {
        "a": "One vector.",
        "b": "The other.",
        "sums": f"The sum of every a[i] b[i] >> {config.drop_bits} since the previous sum.",
        "last": "marks the final pair of vectors of a sum.",
    }
    return _kit(
        f"The core takes a pair of vectors on every cycle. A sum of up to {config.chunks:,} pairs "
        "cannot overflow; a longer one may wrap.",
        meanings,
        latency=dot_latency(config) + _QUEUE_CYCLES + _BUFFER_CYCLES,
    )


def heap(config: HeapConfig) -> Kit:
    meanings = {
        "op": ", ".join(f"{op.value} {op.name}" for op in HeapOp) + ".",
        "score": "What OFFER offers, and what comes back.",
        "base": "For OPEN: the heap's first entry in the pool.",
        "count": "For OPEN: how many scores it has been offered. 0 empties it.",
        "index": "How many scores its heap had been offered before this one.",
        "best": f"the scores that a heap keeps, 1 to {config.best}. Hold it while one is in use.",
        "last": "marks the final entry of a sorted heap.",
    }
    return _kit(
        f"Heaps of `best` entries share a pool of {config.entries:,}. OPEN turns to one, OFFER "
        f"offers it a score, up to {config.components:,} in all, and SORT gives its entries, "
        "greatest first; of equal scores the later wins. A sorted heap must be emptied before it "
        "is used again.\n\nA score too low to enter a full heap takes one cycle, and one that "
        "enters takes about seven for each level that it moves.",
        meanings,
        constants={f"op_{op.name}": op.value for op in HeapOp},
        workload=("best",),
    )


def softmax(config: SoftmaxConfig) -> Kit:
    meanings = {
        "score": f"A base-2 log-likelihood with {config.fraction_bits} fraction bits. The least "
        "value marks an absent entry.",
        "posterior": f"With {config.posterior_bits} fraction bits; 0 if pruned or absent.",
        "prune": f"the least posterior to keep, as floor(-{1 << config.logs.fraction_bits} "
        "log2(min_post)); all ones keeps all. Hold it while a list is inside.",
        "last": "marks the final entry of a list.",
    }
    return _kit(
        f"A list has up to {config.best} entries. Those that are kept are normalised again, and "
        "the best is always kept. An entry takes two cycles, and a list of n leaves about "
        "6n + 45 cycles after it starts.",
        meanings,
    )


def dram_reader(config: Any) -> Kit:
    meanings = {
        "line": "The first line to read.",
        "count": "How many lines. 0 reads nothing.",
        "words": "The lines' contents, in order.",
    }
    return _kit(
        f"Up to {config.depth:,} words are in flight, and RREADY is always high. The core gives "
        "a word on every cycle while the memory's latency is some 20 cycles or more below that.",
        meanings,
    )


def em_stats(config: object) -> Kit:
    point = formats.RESPONSIBILITY_FRACTION_BITS
    meanings = {
        "r": f"The row's responsibility, 0 to 1, with {point} fraction bits.",
        "dither": f"The row's index times {formats.DITHER_STEP}, modulo 2^{point}.",
        "differences": "d: the row less the component's centre, in any unit.",
        "eta": "The sum of r.",
        "rho": "The sum of r d.",
        "tau": f"The sum of ((r d + dither) >> {point}) d.",
        "last": f"marks the final row of a sum. Row 2^{BLOCK_BITS} ends a sum too.",
    }
    return _kit(
        "The core takes a row on every cycle. After the last it gives the sums, and once they are "
        "taken it clears itself and starts afresh.",
        meanings,
        latency=Statistics.latency + 1 + _BUFFER_CYCLES,
    )
