"""The whole EM engine in compiled RTL, against the golden model."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from amaranth import Fragment

from gmmhw.blocks.bus.config import CONTROL
from gmmhw.blocks.multiplier import Multiplier
from gmmhw.devices.report import RunReport
from gmmhw.devices.simulated import SimulatedPort
from gmmhw.em import testbench as em
from gmmhw.em.config import formats
from gmmhw.em.config.engine import BLOCK_BITS, EmConfig, Mode, SparseConfig
from gmmhw.em.config.resources import estimate
from gmmhw.em.config.schedule import pass_cycles
from gmmhw.em.config.sizing import plan
from gmmhw.em.device import layout
from gmmhw.em.device.driver import EmDriver
from gmmhw.em.device.piece import Piece
from gmmhw.em.gateware.engine import EmEngine
from gmmhw.em.model import engine as golden
from gmmhw.em.model.records import FullParameters, Parameters
from gmmhw.errors import GmmhwError, InputError
from gmmhw.families.targets import DEFAULT_PART, Target
from gmmhw.flow.conditions import Conditions
from gmmhw.flow.netlist import to_rtlil
from gmmhw.flow.simulator import Dram

PARALLEL = EmConfig(2, 3, rows=2)
SMALLEST = EmConfig(1, 1, memory_bits=64)
PAPER = EmConfig(4, 2, paper=True, memory_bits=32)
FULL = EmConfig(3, 2, full=True)
STREAMING = EmConfig(2, 2, full=True, weighted=True, streaming=True)
SHARED = EmConfig(2, 3, rows=2, memory_bits=32, weighted=True, models=8)
FOLDED = EmConfig(16, 256, rows=2, steps=448)
FOLDED_DRAM = EmConfig(7, 12, rows=3, steps=24, memory_bits=32, weighted=True)
FOLDED_FULL = EmConfig(32, 16, rows=2, steps=400, full=True, weighted=True)
SPARSE = SparseConfig(16, 80, rows=3, steps=160, chunk_dims=4)
CONFIGS = {
    "parallel": PARALLEL,
    "smallest": SMALLEST,
    "paper": PAPER,
    "full": FULL,
    "streaming": STREAMING,
    "shared": SHARED,
    "folded-full": FOLDED_FULL,
    "folded": FOLDED,
    "folded-dram": FOLDED_DRAM,
    "sparse": SPARSE,
}
every_arrangement = pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)


def opened(config, conditions=None):
    report, port = RunReport("sim"), SimulatedPort(EmEngine(config), config, conditions)
    return closing(EmDriver(port, config, report)), port, report


def job(config, count, seed=0, components=None, dims=None):
    components = components or min(config.components, 2 if config.full else 11)
    return em.seeded_job(
        np.random.default_rng(seed), config, count, components, dims or config.dims
    )


@every_arrangement
@pytest.mark.parametrize(("gaps", "stalls"), [(0, 0), (0.7, 0.3), (0.1, 0.9)])
def test_equals_golden_under_gaps_and_back_pressure(config, gaps, stalls):
    dram = Dram(latency=1 + int(100 * gaps), stalls=gaps)
    outcome = em.testbench(
        config, Conditions(gaps, stalls, dram, seed=int(10 * gaps + 90 * stalls))
    )
    assert outcome.items > 300


def test_the_stimulus_has_flagged_shared_and_certain_rows():
    piece, parameters = job(FOLDED, 2000)
    shares = golden.responsibilities(piece.load(), parameters).max(axis=1)
    for kind in (shares == 0, shares == 0xFFFF, (shares > 0) & (shares < 0xC000)):
        assert kind.sum() >= 20


@every_arrangement
def test_extreme_operands(config):
    rng = np.random.default_rng(1)
    shape = min(config.components, 5), min(config.dims, 16)
    top = (
        2**formats.PAPER_DENSITY_FRACTION_BITS
        if config.paper
        else 2 ** formats.constant_bits(shape[1]) - 1
    )
    driver, _, _ = opened(config)
    with driver as rtl:
        for shift in range(32):
            bias = rng.choice(
                [-(2**44), -1, 0, 1, 2**44 - 1], shape, p=[0.02, 0.32, 0.32, 0.32, 0.02]
            )
            scale = rng.choice([0, 1, 2**16, 2**17 - 1], shape)
            constant = rng.choice([0, 1, top // 2, top], shape[0])
            parameters = Parameters(bias, np.full(shape, shift), scale, constant, config.paper)
            if config.full:
                factor = np.tril(rng.choice([0, 0, 1, -1, -(2**17), 2**17 - 1], (*shape, shape[1])))
                np.einsum("kii->ki", factor)[:] = scale
                gain = rng.choice([0, 0, 0, shift % 16], shape)
                own = constant, rng.choice([0, top // 2, top], shape[0]), rng.random(shape[0]) < 0.1
                parameters = FullParameters(bias, parameters.shift, factor, gain, *own)
            # Either side of each end of the difference's range, and of the input's.
            edges = np.array(
                [0, 2 ** (shift + 5), -(2 ** (shift + 5)), 2**31, -(2**31), 2 ** (shift + 9)]
            )
            size = 12 if config.folded else 60, shape[1]
            rows = rng.choice(edges, size) * (rng.random(size) < 2 / shape[1])
            rows = np.clip(rows + rng.integers(-1, 2, rows.shape), -(2**31), 2**31 - 1)
            em.compare(rtl, Piece.of(rows.astype(np.int32)), parameters)


@every_arrangement
def test_every_length_of_the_last_block(config):
    driver, _, _ = opened(config)
    with driver as rtl:
        for count in range(1, 2 * config.rows + 2):
            em.compare(rtl, *job(config, count, count))


@pytest.mark.parametrize("config", [PARALLEL, FULL, FOLDED, FOLDED_DRAM, FOLDED_FULL, SPARSE])
@pytest.mark.parametrize(("components", "dims"), [(1, 1), (1, 2), (2, 1)])
def test_a_smaller_model_fits_a_larger_engine(config, components, dims):
    driver, _, _ = opened(config)
    with driver as rtl:
        for size in ((min(config.components, 3), 2), (components, dims)):
            em.compare(rtl, *job(config, 100, 2, *size))


@pytest.mark.parametrize("components", [1, 2, 3, 5])
@pytest.mark.parametrize("dims", [8, 9, 24, 32])
def test_full_covariances_fold_at_every_count_of_chunks(components, dims):
    driver, _, _ = opened(FOLDED_FULL)
    with driver as rtl:
        em.compare(rtl, *job(FOLDED_FULL, 25, dims, components, dims))


def rivals(count, models, seed=0):
    """Rows, and models of their own sizes that each flag other rows."""
    piece, parameters = job(SHARED, count, seed)
    moved = (parameters.bias + (index << parameters.shift + 13) for index in range(models))
    return piece, [replace(parameters, bias=b)[: 3 - i % 3] for i, b in enumerate(moved)]


@pytest.mark.parametrize("models", [2, 3, 8, 11])
@pytest.mark.parametrize("count", [1, 1023, 1024, 1025, 2048, 3333])
def test_models_that_share_a_pass_get_what_they_would_alone(models, count):
    assert SHARED.stretch * SHARED.rows == 1024
    piece, parameters = rivals(count, models, count)
    flagged = {golden.accumulate(piece.load(), p).flagged.tobytes() for p in parameters}
    assert count == 1 or len(flagged) > 1
    driver, _, _ = opened(SHARED, Conditions(stalls=0.98 * (models == 3), dram=Dram(stalls=0.3)))
    with driver as rtl:
        em.compare_together(rtl, piece, parameters)


@pytest.mark.parametrize(("models", "per_stretch"), [(2, 6 * 512), (8, 8 * 516)])
def test_a_shared_pass_goes_at_the_pace_of_dram_or_of_the_lanes(models, per_stretch):
    cycles = []
    for stretches in (2, 6):
        driver, _, report = opened(SHARED)
        with driver as rtl:
            rtl.accumulate_together(*rivals(stretches * 1024, models))
        assert report.dram_bytes == stretches * 1024 * 3 * 4
        cycles.append(report.cycles)
    assert cycles[1] - cycles[0] == 4 * per_stretch


def test_a_weighted_engine_takes_rows_without_weights():
    piece, parameters = job(STREAMING, 100)
    driver, _, _ = opened(STREAMING)
    with driver as rtl:
        em.compare(rtl, Piece.of(piece.load()), parameters)


@pytest.mark.parametrize(
    ("config", "components", "dims"),
    [(FOLDED, *size) for size in [(256, 3), (74, 16), (224, 6), (600, 4), (150, 16)]]
    + [(FOLDED_FULL, *size) for size in [(16, 8), (16, 16), (11, 3), (12, 32)]],
)
def test_full_memories_and_tiles_while_results_back_up(config, components, dims):
    rng = np.random.default_rng(3)
    piece, parameters = job(config, 41, 3, components, dims)
    driver, _, _ = opened(config, Conditions(stalls=0.9))
    with driver as rtl:
        em.compare(rtl, piece, parameters)
        mask = np.zeros((piece.count, components), bool)
        np.put_along_axis(mask, rng.integers(0, components, (piece.count, 4)), True, axis=1)
        em.compare(rtl, piece, parameters, mask)


@every_arrangement
@pytest.mark.parametrize("cycles", [1, 40, 90, 150, 900])
def test_a_reset_in_mid_run_leaves_nothing_behind(config, cycles):
    piece, parameters = job(config, 150 if config.folded else 1500)
    driver, port, _ = opened(config)
    with driver as rtl:
        rtl.responsibilities(piece, parameters)
        port.write(CONTROL.address, 1)
        beats = layout.streamed(layout.row_beats(config, piece.load()))
        with pytest.raises(GmmhwError, match="did not finish"):  # nobody takes the results
            sources = {} if config.memory_bits else {"data": beats}
            port.simulator.run(sources, {}, while_high="busy", max_cycles=cycles)
        port.simulator.reset()
        assert not port.simulator.get("busy")
        assert not port.simulator.get("results_valid")
        em.compare(rtl, *job(config, 30, seed=5))


@pytest.mark.parametrize("value", [-(2**17), 2**17 - 1])
def test_the_longest_run_of_the_largest_terms_does_not_wrap(value):
    count = 1 << BLOCK_BITS
    ones = np.ones((1, 1), np.int64)
    parameters = Parameters(0 * ones, 12 * ones, 2**17 * ones - 1, np.array([2**24 - 1]))
    driver, _, _ = opened(SMALLEST)
    with driver as rtl:
        rows = np.full((count + 1, 1), value, np.int32)
        sums = rtl.accumulate(Piece.of(rows[:count]), parameters)
        with pytest.raises(InputError, match="2,097,152 rows"):
            rtl.accumulate(Piece.of(rows), parameters)
    assert (sums.eta[0], sums.rho[0, 0]) == (count << 16, value * count << 16)
    assert sums.tau[0, 0] == value**2 * count
    assert sums.normaliser == count * int(golden.score(rows[:1], parameters).normaliser[0])


@pytest.mark.parametrize(
    ("config", "components", "dims", "per_block"),
    [
        (PARALLEL, 3, 2, 1),
        (SMALLEST, 1, 1, 1),
        (FULL, 2, 3, 1),
        (FOLDED, 16, 13, 80),
        (FOLDED, 2, 4, 18),
        (FOLDED_FULL, 4, 32, 4 * 80),
        (FOLDED_FULL, 2, 9, 28 + 2 * 16),
    ],
)
def test_cycles_a_block(config, components, dims, per_block):
    cycles = []
    for blocks in (16, 80):
        piece, parameters = job(config, blocks * config.rows, 4, components, dims)
        driver, _, report = opened(config)
        with driver as rtl:
            rtl.accumulate(piece, parameters)
        assert 0 < report.cycles - pass_cycles(config, piece.count, dims, components) < 500
        cycles.append(report.cycles)
    assert cycles[1] - cycles[0] == 64 * per_block


@pytest.mark.parametrize("config", [PARALLEL, STREAMING, FOLDED, FOLDED_FULL, SPARSE])
@pytest.mark.parametrize("mode", [Mode.LIKELIHOOD, Mode.RESPONSIBILITY, Mode.TOTALS])
def test_a_score_leaves_without_waiting_for_more_rows_and_the_last_is_marked(config, mode):
    if mode == Mode.TOTALS and not config.folded:
        mode = Mode.LIKELIHOOD
    piece, parameters = job(config, 2 * config.rows, components=2, dims=2)
    blocks = np.split(layout.streamed(layout.row_beats(config, piece.load())), 2)
    driver, port, _ = opened(config)
    with driver as rtl:
        rtl.score(piece, parameters)
        port.write([3, CONTROL.address], [mode, 1])
        sim, finals, times = port.simulator, [], []
        for beats in blocks:
            sim.run({"data": beats}, {}, max_cycles=500)
            assert sim.get("counted")
            sim.set("results_ready", 1)
            for cycle in range(1, 200):
                if sim.get("results_valid"):
                    finals.append(sim.get("final"))
                    times.append(cycle)
                sim.tick()
    each = {Mode.RESPONSIBILITY: 2, Mode.TOTALS: 3}.get(mode, 1) if config.folded else 1
    assert finals == [0] * (2 * each - 1) + [1]
    if mode == Mode.LIKELIHOOD:
        walk = 1 + 2 * config.component_steps(2) if config.folded else 0  # a launch, and the steps
        listing = (13, 10) if config is SPARSE else (0, 0)  # before its walk can start
        assert times == [wait + walk + EmEngine(config).scoring_latency for wait in listing]


@pytest.mark.parametrize("config", [FULL, STREAMING, FOLDED_DRAM, FOLDED_FULL, SPARSE])
def test_the_estimate_has_the_multipliers_exactly(config):
    def count(fragment):
        own = sum(isinstance(origin, Multiplier) for origin in fragment.origins or ())
        return own + sum(count(part) for part, *_ in fragment.subfragments)

    assert count(Fragment.get(EmEngine(config), None)) == estimate(config).dsps


@pytest.mark.slow
def test_the_largest_engines_elaborate():
    widest = replace(FOLDED, dims=256, rows=8, steps=1984)
    for config in (EmConfig(51, 1, paper=True), EmConfig(14, 1, full=True), widest):
        assert "module \\top" in to_rtlil(EmEngine(config))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("full", "components", "dims", "per_block"),
    [(False, 16, 13, 80), (False, 64, 60, 1280), (False, 256, 3, 256), (True, 16, 32, 1280)],
)
def test_the_default_parts_folded_engines(full, components, dims, per_block):
    config = plan(Target(DEFAULT_PART), dims, components, full=full)
    piece, parameters = job(config, 8 * 12, 5, components, dims)
    driver, _, report = opened(config)
    with driver as rtl:
        rtl.accumulate(piece, parameters)
        assert 0 < report.cycles - (12 + 1) * per_block < 200  # the last block's sums come after
        em.compare(rtl, piece, parameters)
