"""The start of a large table takes account of every row."""

import numpy as np
import pytest

from gmmhw import GaussianMixture
from gmmhw.em.host import starts
from gmmhw.em.host.coreset import coreset


def table(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(40_000, 4)) + 1e9
    x[::2, 0] += 30
    x[rng.choice(len(x), 5, replace=False)] += [[3000]] * 2 + [[-3000]] * 3
    return x


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_small_far_clusters_are_found(seed, monkeypatch):
    monkeypatch.setattr(starts, "SAMPLE_VALUES", 4000)
    first = GaussianMixture(4, max_iter=1, tol=0, random_state=seed).fit(table(seed))
    sizes = np.sort(first.weights_ * 40_000).round()
    assert sizes[:2].tolist() == [2, 3]
    assert sizes[2] >= 19_995


def test_the_starts_of_a_fit_share_one_pass_over_the_table(monkeypatch):
    drawn = []
    monkeypatch.setattr(starts, "SAMPLE_VALUES", 4000)
    monkeypatch.setattr(starts, "coreset", lambda *given: drawn.append(1) or coreset(*given))
    GaussianMixture(4, n_init=3, random_state=0).fit(table(0))
    assert drawn == [1]


def test_a_coreset_stands_for_the_tables_weight():
    x, weights = table(0), np.arange(40_000) % 2 * 3.0 + np.arange(40_000) % 4 // 2
    rows, masses = coreset(x, weights, 2000, 4, np.random.RandomState(0))
    assert len(rows) == 2000
    for side in (np.less, np.greater):
        found, wanted = masses @ side(rows[:, 0], 1e9 + 15), weights @ side(x[:, 0], 1e9 + 15)
        assert found == pytest.approx(wanted, rel=0.15)
