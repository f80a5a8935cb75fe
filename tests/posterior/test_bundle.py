"""A model's C header, and the tables that the manual shares with the data sheets."""

import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gmmhw.flow.bundle.bundle import Bundle
from gmmhw.flow.tables import register_table
from gmmhw.mixtures import DiagonalGmm
from gmmhw.posterior import PosteriorConfig, plan_posterior
from gmmhw.posterior.bundle.tables import memory_tables, record_table, region_table
from gmmhw.posterior.config import formats as fmt
from gmmhw.posterior.config.records import KEPT_RESULT, RESULT
from gmmhw.posterior.design import DESIGN
from gmmhw.posterior.model.quantise import Scale
from gmmhw.posterior.paper import config as paper

DOCS = Path(__file__).parents[2] / "docs"
MODEL = DiagonalGmm([0.5, 0.5], [[0, 10, -3], [1, 12, -4]], np.ones((2, 3)))


def convert(config, arguments, frames, folder):
    """Each frame's count of values out of range, and its words, from the header's own function."""
    header = Bundle(DESIGN, config).model_files(MODEL)["gmmhw_posterior_model.h"].content
    call = f"gmmhw_posterior_model_convert({arguments})"
    (folder / "model.c").write_text(
        f"{header}\nint convert(const double *x, int32_t *w) {{ return {call}; }}\n"
    )
    flags = ["-std=c99", "-Wall", "-Werror", "-Wno-unused", "-O2", "-shared", "-fPIC", "-nostdlib"]
    command = [sys.executable, "-m", "ziglang", "cc", *flags, "model.c", "-o", "model.so"]
    subprocess.run(command, cwd=folder, check=True, timeout=300)
    library, found = ctypes.CDLL(str(folder / "model.so")), np.full((len(frames), 5), 7, np.int32)
    for frame, result in zip(np.array(frames), found, strict=True):
        result[0] = library.convert(frame.ctypes, result[1:].ctypes)
    return found


def test_the_header_converts_as_the_host_does_and_reports_what_it_cannot_hold(tmp_path):
    near = MODEL.means[0] + np.random.default_rng(0).normal(size=(50, 3))
    frames = [*near, [1e300, 10, -50], [np.nan, -np.inf, -3]]
    found = convert(PosteriorConfig(4, 2, 2, 1, 1, 64), "x, w", frames, tmp_path)
    assert found[:, 0].tolist() == [0] * 50 + [2, 2]
    np.testing.assert_array_equal(found[:50, 1:4], Scale.around(MODEL).features(near)[0])
    assert found[50, [1, 3]].tolist() == [fmt.FEATURE_LIMIT + 1, -fmt.FEATURE_LIMIT - 1]
    assert not found[:, 4].any()


def test_the_papers_header_saturates_too(tmp_path):
    frames = [[1.5, -2, 32767], [32768, -1e99, np.nan], np.array([0.5, 1.5, -2.5]) / 65536]
    found = convert(paper.PaperPosteriorConfig(3, 2), "x, 3, w", frames, tmp_path)
    most = 2**31 - 1
    assert found[2, :4].tolist() == [0, 0, 2, -2]
    assert found[:2, :4].tolist() == [[0, 3 << 15, -2 << 16, 32767 << 16], [3, most, -most, most]]


@pytest.mark.parametrize("page", ["posterior-engine.md", "posterior-paper.md"])
def test_the_manuals_tables_are_the_designs(page):
    if "paper" in page:
        config = paper.PaperPosteriorConfig()
        tables = [region_table(config), record_table(paper.RESULT)]
    else:
        config = plan_posterior(None, 60, 2048)
        tables = [*memory_tables().values(), record_table(RESULT), record_table(KEPT_RESULT)]
    for table in (register_table(config.registers), *tables):
        assert table in (DOCS / page).read_text(), f"{page} must have this table:\n{table}"
