"""The papers' experiments in sim/papers/."""

import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

FOLDER = Path(__file__).parents[2] / "sim" / "papers"


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name, *words):
        """The cells of the table that an experiment prints, by the first of each row."""
        main = runpy.run_path(str(FOLDER / f"{name}.py"))["main"]
        lines = CliRunner().invoke(main, words, catch_exceptions=False).stdout.splitlines()
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]
        return {row[0]: row[1:] for row in rows if row}

    return run


def test_guo_figure_2(experiment):
    errors = {
        name: float(row[0]) for name, row in experiment("guo_figure2", "--device", "golden").items()
    }
    assert errors["--paper"] == pytest.approx(errors["published (Eq. 33)"], abs=3e-4)
    assert errors["default"] < errors["--paper"] / 30


def test_guo_figure_3(experiment):
    rows = experiment("guo_figure3", "--rows", "3000", "--iterations", "5")
    assert len(rows) == 6
    paper, default = (max(abs(float(row[i])) for row in rows.values()) for i in (1, 2))
    assert paper > 1e-2
    assert default < 1e-5


@pytest.mark.slow
def test_guo_table_1(experiment):
    rows = experiment("guo_table1", "--shape", "6", "--rows", "100000")
    assert rows["D=6, K=6"][2:] == [
        "149 M",
        "fits no ECP5 (1.00 a cycle)",
        "not built (1.00 a cycle)",
    ]


def test_nie_table_1(experiment):
    published, paper, default = map(
        float, experiment("nie_table1", "--device", "golden")["Mean"][3:]
    )
    assert published == pytest.approx(0.00844)
    assert max(paper, default) < 0.02


def test_nie_table_2(experiment):
    assert experiment("nie_table2")["Multipliers"] == ["1,920", *["not built"] * 3]
