"""`gmmhw fit` and `gmmhw predict`."""

import json

import numpy as np
import pytest

from gmmhw import GaussianMixture


@pytest.fixture
def x(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(300, 2)) + rng.integers(0, 2, (300, 1)) * [6, -9]).round(3)
    np.savetxt("data.csv", x, "%.3f", ",", header="cost $,rate $", comments="")
    return x


def test_fit_then_predict(gmmhw, x, tmp_path):
    extras = "--report", "run.json", "--plot", "fit.png", "--verify"
    done = gmmhw("fit", "data.csv", "-k", 2, "-o", "model.npz", *extras)
    assert done.exit_code == 0, done.output
    assert "Against float64" in done.stdout
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    wanted = GaussianMixture(2, random_state=0).fit(x)
    np.testing.assert_array_equal(GaussianMixture.load("model.npz").means_, wanted.means_)
    report = json.loads((tmp_path / "run.json").read_text())
    assert (report["items"], report["host_items"], report["cycles"]) == (
        300 * wanted.n_iter_,
        0,
        None,
    )

    np.savetxt("swapped.csv", x[:, ::-1], "%.3f", ";", header="rate $;cost $", comments="")
    done = gmmhw("predict", "model.npz", "swapped.csv", "--verify")
    assert [*map(int, done.stdout.split())] == wanted.predict(x).tolist()
    assert "0 of 300 labels differ" in done.stderr
    gmmhw("predict", "model.npz", "data.csv", "--proba", "-o", "p.tsv")
    np.testing.assert_allclose(np.loadtxt("p.tsv", delimiter="\t"), wanted.predict_proba(x), 1e-5)
    gmmhw("predict", "model.npz", "data.csv", "--score", "-o", "s.npy")
    np.testing.assert_array_equal(np.load("s.npy"), wanted.score_samples(x))


def test_a_kaldi_model_is_written_and_read(gmmhw, x, tmp_path):
    for name in ("final.dubm", "model.npz"):
        gmmhw("fit", "data.csv", "-k", 2, "-o", name)
    assert (tmp_path / "final.dubm").read_bytes().startswith(b"\0B<DiagGMM>")
    kaldi, ours = (
        gmmhw("predict", name, "data.csv").stdout for name in ("final.dubm", "model.npz")
    )
    assert kaldi == ours != ""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit absent.csv -k 2 -o m", "absent.csv"),
        ("fit data.csv -k 301 -o m", "at least 301 rows"),
        ("fit data.csv -k 0 -o m", "--components"),
        ("fit data.csv -k 2 -o data.csv", "would be overwritten"),
        ("fit data.csv -k 2 -o nowhere/m", "no folder nowhere"),
        ("fit data.csv -k 2 -o m --plot p.txt", "--plot"),
        ("fit data.csv -k 2 -o m --tol -1", "tol must be"),
        ("fit data.csv -k 2 -o m --device fpga", "unknown device"),
        ("fit data.csv -k 2 -o m --part LFE5U-85F-8", "applies to the device sim"),
        ("predict data.csv data.csv", "data.csv"),
        ("predict model.npz data.csv -o labels.XLSX", "name a .csv file"),
    ],
)
def test_bad_input_gets_a_line_and_writes_nothing(gmmhw, x, tmp_path, words, message):
    before = (tmp_path / "data.csv").read_bytes()
    done = gmmhw(*words.split())
    assert done.exit_code != 0
    assert message in done.stderr.splitlines()[-1]
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"data.csv": before}
