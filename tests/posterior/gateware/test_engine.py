from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmmhw.devices.report import RunReport
from gmmhw.devices.simulated import SimulatedPort
from gmmhw.errors import GmmhwError
from gmmhw.flow.conditions import Conditions
from gmmhw.flow.netlist import to_rtlil
from gmmhw.flow.simulator import Dram
from gmmhw.mixtures import DiagonalGmm
from gmmhw.posterior import design as posterior
from gmmhw.posterior.config.engine import Mode, PosteriorConfig
from gmmhw.posterior.config.sizing import plan_posterior
from gmmhw.posterior.design import compare, random_model
from gmmhw.posterior.gateware import engine
from gmmhw.posterior.gateware.engine import PosteriorEngine
from gmmhw.posterior.host.engines import GoldenEngine, Models, RtlEngine
from gmmhw.posterior.model.quantise import Scale, quantise_diagonal

SMALL = PosteriorConfig(14, 150, lanes=4, units=3, unit_frames=20, unit_entries=256)
ADDRESS = {register.name: register.address for register in SMALL.registers}


def port_for(config=SMALL, **conditions):
    return SimulatedPort(PosteriorEngine(config), config, Conditions(**conditions))


@settings(max_examples=40)
@given(
    dims=st.integers(1, SMALL.dims),
    components=st.sampled_from([1, 2, 62, 63, 64, 65, 126, 127, 150]),
    best=st.sampled_from([1, 2, 3, 20, 63, 64]),
    fill=st.sampled_from([0, 0.3, 0.9, 1, 2.5]),
    pauses=st.sampled_from([(0, 0), (0.7, 0), (0, 0.9)]),
    dram=st.sampled_from([Dram(latency=1), Dram(latency=300, bytes_per_cycle=1, stalls=0.5)]),
    seed=st.integers(0, 99),
)
def test_every_mode_equals_golden(dims, components, best, fill, pauses, dram, seed):
    port = port_for(gaps=pauses[0], stalls=pauses[1], dram=dram, seed=seed)
    frames = max(1, round(fill * SMALL.batch_frames(best)))
    model = random_model(components, dims, np.random.default_rng(seed))
    assert compare(port, SMALL, model, frames, best, seed).items == 7 * frames


@pytest.mark.parametrize("dims", [1, 14])
def test_heaps_keep_up_when_every_score_enters(dims):
    rising = np.geomspace(1e-6, 1, SMALL.components)
    model = DiagonalGmm(rising, *np.ones((2, SMALL.components, dims)))
    scale = Scale.around(model)
    models = Models(quantise_diagonal(model, scale), None, 0, SMALL.components, dims)
    features = np.zeros((SMALL.batch_frames(64), dims), np.int64)
    rtl = RtlEngine(models, port_for(), SMALL, RunReport("sim"))
    results = rtl.run(Mode.SELECT, features, 64)
    assert np.array_equal(
        results.tables, GoldenEngine(models).run(Mode.SELECT, features, 64).tables
    )
    assert results.selected.tags[0].tolist() == list(range(149, 85, -1))
    assert rtl.profile["heap_waits"] > 0


def test_each_gaussian_is_fetched_once_a_batch():
    # 150 diagonal records of 8 words, and full Gaussians of 36 words in 5 lines.
    model = random_model(150, 14, np.random.default_rng(0))
    report = compare(port_for(), SMALL, model, 12, 64, 0, for_links=False)
    assert report.dram_bytes <= 64 * 150 * (3 * 1 + 2 * 5)


@pytest.mark.parametrize(
    "fault",
    [
        {"mode": 0},
        {"mode": 12},
        {"mode": Mode.RESCORE | Mode.KEPT},
        {"frames": 0},
        {"frames": 37},
        {"dims": 3},
        {"components": 151},
        {"components": 19},
        {"best": 65},
    ],
)
def test_a_setting_out_of_range_is_refused(fault):
    port = port_for()
    values = {"mode": 1, "frames": 36, "dims": 14, "components": 150, "best": 20} | fault
    port.write([ADDRESS[name] for name in values], list(values.values()))
    assert len(port.run(None, 50)) == 0
    assert port.read(ADDRESS["refused"]) == 1
    compare(port, SMALL, random_model(9, 3, np.random.default_rng(0)), 5, 4, 0)
    assert port.read(ADDRESS["refused"]) == 0


@pytest.mark.parametrize("cycles", range(300, 13_000, 900))
def test_a_reset_in_mid_run_leaves_nothing_behind(cycles, monkeypatch):
    port, model = port_for(), random_model(150, 14, np.random.default_rng(1))
    with monkeypatch.context() as patch:
        patch.setattr(Conditions, "cycle_limit", lambda *_: cycles)
        with pytest.raises(GmmhwError, match="did not finish"):
            compare(port, SMALL, model, 20, 20, 1)
    port.simulator.reset()
    compare(port, SMALL, model, 7, 20, 2)


def test_a_heap_queue_with_too_small_a_margin_fails_the_simulation(monkeypatch):
    monkeypatch.setattr(engine, "heap_queue_margin", lambda config: 0)
    config = PosteriorConfig(2, 150, lanes=2, units=1, unit_frames=1, unit_entries=64)
    model = DiagonalGmm(np.geomspace(1e-6, 1, 150), *np.ones((2, 150, 2)))
    models = Models(quantise_diagonal(model, Scale.around(model)), None, 0, 150, 2)
    port = SimulatedPort(PosteriorEngine(config), None)  # with no key, as the design is altered
    with pytest.raises(GmmhwError, match="Queue of 32 words overflowed"):
        RtlEngine(models, port, config, RunReport("sim")).run(
            Mode.SELECT, np.zeros((1, 2), int), 64
        )


def test_the_selftest_passes():
    assert posterior.selftest(port_for(), SMALL).items == 28
    assert posterior.restore(asdict(SMALL)) == SMALL


def test_the_largest_sizes_elaborate():
    assert "unit0" in to_rtlil(PosteriorEngine(plan_posterior(None, 128, 16_384, units=1)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        PosteriorConfig(2, 1, 2, 1, 1, 64),
        PosteriorConfig(2, 300, 2, 5, 3, 64),
        PosteriorConfig(128, 20, 10, 1, 20, 2560),
    ],
)
def test_other_shapes_equal_golden(config):
    assert posterior.testbench(config, Conditions(0.2, 0.3, seed=4)).items
    model = random_model(config.components, config.dims, np.random.default_rng(5))
    compare(port_for(config), config, model, config.batch_frames(50), 50, 5)
