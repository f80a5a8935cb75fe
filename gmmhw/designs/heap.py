"""The heap-sort state machine, alone."""

import numpy as np

from gmmhw.config.posterior.blocks import HeapConfig
from gmmhw.config.targets import Target
from gmmhw.designs.base import Design, Outcome, require_equal
from gmmhw.devices.simulated import Conditions
from gmmhw.flow.words import field, pack
from gmmhw.gateware.posterior.heap import Heap, HeapOp, command_layout
from gmmhw.golden.arith import Ints
from gmmhw.golden.posterior.blocks import top

_TILE = 37  # scores offered to one heap before the next has its turn


def configure(
    target: Target | None,
    *,
    best: int = 64,
    score_bits: int = 25,
    components: int = 2048,
    entries: int = 512,
) -> HeapConfig:
    return HeapConfig(best, score_bits, components, entries)


def _scores(config: HeapConfig, heaps: int, rng: np.random.Generator) -> Ints:
    """Random rows, of which one is full of ties, one rises and one falls."""
    least = -1 << (config.score_bits - 1)
    scores = rng.integers(least, -least, (max(heaps, 3), config.components))
    scores[0] = rng.choice([least, -1, 0, ~least], config.components)
    scores[1].sort()
    scores[2, ::-1].sort()
    return rng.permutation(scores)[:heaps]


def _commands(scores: Ints, best: int) -> Ints:
    """Rows of (op, score, base, count) that take the heaps in turns, and then sort each."""
    heaps, components = scores.shape
    commands = []
    for start in range(0, components, _TILE):
        for heap in range(heaps):
            commands.append((HeapOp.OPEN.value, 0, heap * best, start))
            commands += [(HeapOp.OFFER.value, s, 0, 0) for s in scores[heap, start : start + _TILE]]
    for heap in range(heaps):
        commands += [(HeapOp.OPEN.value, 0, heap * best, components), (HeapOp.SORT.value, 0, 0, 0)]
    return np.array(commands)


def testbench(config: HeapConfig, conditions: Conditions) -> Outcome:
    rng = np.random.default_rng(conditions.seed)
    widths = [member.width for _, member in command_layout(config)]
    offered = 0
    with conditions.simulator(Heap(config), config) as simulator:
        for best in sorted({1, int(rng.integers(config.best)) + 1, config.best}):
            scores = _scores(config, min(config.entries // best, 8), rng)
            scores = scores[:3, :100] if conditions.brief else scores
            commands, (indices, values) = _commands(scores, best), top(scores, best)
            simulator.set("best", best)
            words = simulator.run(
                {"commands": pack(zip(commands.T, widths, strict=True))},
                {"sorted": indices.size},
                max_cycles=conditions.cycle_limit(70 * (len(commands) + indices.size)),
                gaps=conditions.gaps,
                stalls=conditions.stalls,
            )["sorted"]
            score = field(words, config.index_bits, config.score_bits, signed=True)
            last = field(words, config.index_bits + config.score_bits, 1)
            require_equal("indices", field(words, 0, config.index_bits), indices.ravel())
            require_equal("scores", score, values.ravel())
            require_equal("last", last, np.arange(1, len(last) + 1) % indices.shape[1] == 0)
            offered += scores.size
        return Outcome(offered, "scores", simulator.cycles)


DESIGN = Design("Top-k selection by heap sort, many heaps in one RAM", configure, Heap, testbench)
