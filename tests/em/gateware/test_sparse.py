"""What the sparse engine skips. `test_engine.py` holds it against the golden model too."""

from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmmhw.devices.report import RunReport
from gmmhw.devices.simulated import SimulatedPort
from gmmhw.em import EmEngine, SparseConfig
from gmmhw.em import testbench as em
from gmmhw.em.config.schedule import most_cycles
from gmmhw.em.device.driver import EmDriver
from gmmhw.em.device.piece import Piece
from gmmhw.em.model.records import Parameters
from gmmhw.flow.conditions import Conditions

SPARSE = SparseConfig(16, 80, rows=3, steps=160, chunk_dims=4)
COMPONENTS, CHUNKS = 40, 4


def driver(report, config=SPARSE, conditions=None):
    return closing(EmDriver(SimulatedPort(EmEngine(config), config, conditions), config, report))


def cycles_a_block(groups, mask=None):
    """The components are in so many like groups, of which the rows are near the first alone."""
    shape, cycles = (COMPONENTS, SPARSE.dims), []
    far = (np.arange(COMPONENTS) % groups > 0) << 24
    parameters = Parameters(np.zeros(shape, int), np.full(shape, 20), np.full(shape, 1 << 16), far)
    for blocks in (8, 24):
        rows = np.random.default_rng(0).integers(
            -(1 << 20), 1 << 20, (blocks * SPARSE.rows, shape[1])
        )
        piece, report = Piece.of(rows.astype(np.int32)), RunReport("sim")
        allowed = None if mask is None else np.tile(mask, (len(rows), 1))
        with driver(report) as rtl:
            rtl.accumulate(piece, parameters, allowed)
            cycles.append(report.cycles)
            em.compare(rtl, piece, parameters, allowed)
    return (cycles[1] - cycles[0]) / 16


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_the_sums_take_a_step_for_each_component_with_a_share(groups):
    assert cycles_a_block(groups) == CHUNKS * (COMPONENTS + COMPONENTS // groups)


def test_the_worst_case_is_the_planners():
    assert cycles_a_block(1) == most_cycles(SPARSE, SPARSE.rows, SPARSE.dims, COMPONENTS)


def test_the_costs_take_a_step_for_each_component_that_a_mask_allows():
    assert cycles_a_block(1, np.arange(COMPONENTS) < 20) == CHUNKS * (20 + 20)


@settings(max_examples=25)
@given(
    count=st.integers(1, 60),
    components=st.sampled_from([1, 2, 7, 40, 65, 80, 130]),
    dims=st.sampled_from([1, 4, 5, 8, 16]),
    share=st.sampled_from([None, 0, 0.05, 1]),
    pauses=st.sampled_from([(0, 0), (0.8, 0), (0, 0.9)]),
    seed=st.integers(0, 99),
)
def test_lists_of_any_lengths_equal_golden(count, components, dims, share, pauses, seed):
    rng = np.random.default_rng(seed)
    piece, parameters = em.seeded_job(rng, SPARSE, count, components, dims)
    mask = None
    if share is not None:  # some rows allow far more than others
        mask = rng.random((count, components)) < np.where(rng.random((count, 1)) < 0.1, 1, share)
        mask[np.arange(count), rng.integers(components, size=count)] = True
    with driver(RunReport("sim"), conditions=Conditions(*pauses, seed=seed)) as rtl:
        em.compare(rtl, piece, parameters, mask)


@pytest.mark.slow
def test_the_most_chunks_fit_the_buffers():
    config = SparseConfig(24, 4, rows=1, steps=32, chunk_dims=3)
    assert em.testbench(config, Conditions(0.1, 0.1)).items > 300
