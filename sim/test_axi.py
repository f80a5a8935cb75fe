"""Runs `axi_benches` on each bundle's Verilog, under Icarus and under Verilator."""

import itertools

import pytest
from cores import CORES, bundle

SLOW = {("folded", "verilator"), ("sparse", "verilator"), ("paper_posterior", "icarus")}
# The largest cores are left to the simulator that gets through them sooner.
LEFT_OUT = {
    ("folded", "icarus"),
    ("sparse", "icarus"),
    ("paper_em", "verilator"),
    ("paper_posterior", "verilator"),
}


@pytest.mark.parametrize(
    ("key", "simulator"),
    [
        pytest.param(*pair, marks=[pytest.mark.slow] * (pair in SLOW))
        for pair in itertools.product(CORES, ("icarus", "verilator"))
        if pair not in LEFT_OUT
    ],
)
def test_core(key, simulator, written, cocotb_run):
    cocotb_run(written(key), bundle(key).name, simulator, "axi_benches", GMMHW_CORE=key)
