"""Each bundle, as a user of other tools meets it."""

import json
import re
import subprocess
import sys

import pytest
from c_routine import compile_c
from cores import CORES, bundle

from gmmhw import tools
from gmmhw.catalogue import choose
from gmmhw.families.targets import DEFAULT_PART, PARTS
from gmmhw.flow.bundle.bundle import Bundle
from gmmhw.flow.verilog import to_verilog

SLOW = ("sparse", "em", "paper_em", "paper_posterior")  # under Icarus


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=3600)


def passes(folder, *command):
    done = run(folder, *command)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def check_testbench(folder, name):
    passes(folder, "iverilog", "-g2005", "-o", "tb", f"{name}_tb.v", f"{name}.v")
    assert "PASS" in passes(folder, "vvp", "tb").stdout


def check_lint(folder, name):
    assert "lint_off" not in (folder / f"{name}.v").read_text()
    assert not passes(folder, "verilator", "--lint-only", f"{name}.v").stderr


@pytest.mark.parametrize(
    "key",
    [
        pytest.param(key, marks=[pytest.mark.slow] * (key in SLOW))
        for key in CORES
        if key != "folded"
    ],
)
def test_the_testbench_passes_and_fails_on_one_wrong_value(key, need, written):
    need("iverilog")
    folder, name = written(key), bundle(key).name
    check_testbench(folder, name)

    steps = (folder / f"{name}_vectors.txt").read_text()
    for step in ("expect", r"read \w+") if bundle(key).kit.flag else ("expect",):
        wrong = re.sub(
            rf"({step}) (\w+)", lambda m: f"{m[1]} {int(m[2], 16) ^ 1:x}", steps, count=1
        )
        (folder / "wrong.txt").write_text(wrong)
        done = run(folder, "vvp", "tb", "+vectors=wrong.txt")
        assert (done.returncode, "FAIL" in done.stdout, "PASS" in done.stdout) == (1, True, False)


def test_the_testbench_fails_on_an_x_and_on_vectors_that_stop_short(need, written, tmp_path):
    need("iverilog")
    folder, name = written("dot"), bundle("dot").name
    unset = re.sub(r"(\breg .*) = \w+'\w+", r"\1", (folder / f"{name}.v").read_text())
    (tmp_path / "unset.v").write_text(unset)
    (tmp_path / "short.txt").write_text("mask 0\n")
    for core, vectors, message in (
        (tmp_path / "unset.v", f"{name}_vectors.txt", "X on m_axis"),
        (f"{name}.v", tmp_path / "short.txt", "stop short"),
        (f"{name}.v", "absent.txt", "cannot open"),
    ):
        passes(folder, "iverilog", "-o", tmp_path / "tb", f"{name}_tb.v", core)
        done = run(folder, "vvp", tmp_path / "tb", f"+vectors={vectors}")
        assert (done.returncode, message in done.stdout) == (1, True)


@pytest.mark.parametrize("key", CORES)
def test_verilator_has_no_warning(key, need, written):
    need("verilator")
    check_lint(written(key), bundle(key).name)


def test_fusesoc_runs_the_testbench(need, written, tmp_path):
    need("iverilog", "make")
    command = [sys.executable, "-m", "fusesoc.main", "--cores-root", written("pdf"), "run"]
    assert "PASS" in passes(tmp_path, *command, "--target", "sim", bundle("pdf").name).stdout


def test_all_the_cores_and_their_headers_compile_together(need, written, tmp_path):
    need("iverilog")
    stems = [written(key) / bundle(key).name for key in CORES]
    passes(tmp_path, "iverilog", *(f"{stem}{end}.v" for stem in stems for end in ("", "_tb")))
    headers = [header for stem in stems for header in stem.parent.glob("*.h")]
    source = "".join(f'#include "{header}"\n' for header in headers)
    (tmp_path / "all.c").write_text(f"{source}int offset = EM_EM_REG_MODE + DOT_DOT_IN_B_OFFSET;\n")
    compile_c(tmp_path / "all.c", tmp_path / "all.o", "-c")


@pytest.mark.parametrize("key", ["dot", "softmax", "reader", "em"])
def test_no_output_depends_on_an_input_within_a_cycle(key, written):
    cone = "i:* %co*:-$dff:-$mem_v2[WR_ADDR,WR_DATA,WR_EN,WR_CLK]"
    script = [
        f"read_verilog {bundle(key).name}.v",
        "hierarchy -auto-top",
        "proc",
        "flatten",
        "memory_collect",
        "opt_clean",
    ]
    tools.yosys(
        [*script, f"select -assert-min 40 {cone}", f"select -assert-none {cone} o:* %i"],
        written(key),
    )


def test_tuned_verilog_passes_its_testbench_and_its_script_pins_the_cells(need, tmp_path):
    need("iverilog")
    plain = bundle("dot")
    Bundle(plain.design, plain.config, "my", DEFAULT_PART, tuned=True).write(tmp_path)
    command = re.search(r"(?m)^iverilog .*", (tmp_path / "my_dot.md").read_text())[0]
    assert "PASS" in passes(tmp_path, "sh", "-c", command).stdout

    script = ["read_verilog my_dot.v", "synth_ecp5 -top my_dot", "script my_dot_place.ys"]
    tools.yosys([*script, "write_json placed.json"], tmp_path)
    cells = json.loads((tmp_path / "placed.json").read_text())["modules"]["my_dot"]["cells"]
    sites = [cell["attributes"]["BEL"] for cell in cells.values() if cell["type"] == "MULT18X18D"]
    assert len(set(sites)) == len(sites) == plain.config.lanes


def test_a_xilinx_part_adds_a_script_that_is_sound_tcl(need, tmp_path):
    """No Vivado is at hand, so each of its commands only says that it was called."""
    need("tclsh")
    folder, plain = tmp_path / "a [b] $c", bundle("reader")
    Bundle(plain.design, plain.config, "my", PARTS["XC7Z020"]).write(folder)
    (tmp_path / "run.tcl").write_text("proc unknown args {puts $args}; source [lindex $argv 0]")
    calls = passes(tmp_path, "tclsh", "run.tcl", folder / "my_dram_reader_ip.tcl").stdout
    assert "-part xc7z020clg400-1" in calls
    assert f"{{{folder}/my_dram_reader.v}}" in calls
    assert re.findall(r"-busif (\w+)", calls) == ["s_axis", "m_axis", "m_axi"]


@pytest.mark.slow
@pytest.mark.parametrize("design", ["em", "posterior"])
def test_the_default_sizes_draw_no_warning(design, need, tmp_path):
    need("verilator")
    choice = choose(design, {})
    (tmp_path / "top.v").write_text(to_verilog(Bundle(choice.design, choice.config).core(), "top"))
    check_lint(tmp_path, "top")
