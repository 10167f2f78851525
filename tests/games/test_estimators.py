"""The sampling estimators on games whose values have a closed form."""

import re

import numpy as np
import pytest

import xaikit as xk

METHODS = ["leverage", "kernel", "permutation", "strumbelj"]
ADDING_UP = METHODS[:3]


def dividends(n, largest=5, seed=0):
    """A sum of unanimity games: each team's prize goes in equal shares to its members."""
    rng = np.random.default_rng(seed)
    teams = np.zeros((3 * n, n))
    for team in teams:
        team[rng.choice(n, rng.integers(1, min(n, largest) + 1), replace=False)] = 1
    prizes, sizes = rng.normal(size=3 * n), teams.sum(axis=1)
    game = xk.Game(n, lambda s: (s @ teams.T == sizes) @ prizes, vectorized=True)
    game.teams, game.prizes = teams, prizes
    return game, (prizes / sizes) @ teams


def runs(game, n_runs, **options):
    found = [game.shapley(random_state=seed, **options) for seed in range(n_runs)]
    return np.array([f.contributions for f in found]), np.array([f.stderr for f in found])


@pytest.mark.parametrize("method", METHODS)
def test_estimates_centre_on_the_exact_values_and_intervals_cover_them(method):
    game, exact = dividends(16)
    values, stderr = runs(game, 100, method=method, budget=1500)
    # Chance alone leaves a hundredth. Leverage chooses its terms on the sample that it fits.
    bias = ((values.mean(axis=0) - exact) ** 2).sum() / ((values - exact) ** 2).mean(axis=0).sum()
    assert bias < (0.1 if method == "leverage" else 0.03)
    assert 0.92 <= (np.abs(values - exact) <= 1.96 * stderr).mean() <= 0.98


@pytest.mark.parametrize("method", ADDING_UP)
def test_paired_sampling_is_exact_when_players_interact_two_at_a_time(method):
    game, exact = dividends(14, largest=2)
    found = game.shapley(method=method, budget=600, random_state=0)
    np.testing.assert_allclose(found.contributions, exact, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [2, 3, 7, 40])
def test_the_budget_is_a_ceiling_and_the_named_minimum_is_enough(method, n):
    game, exact = dividends(n)
    with pytest.raises(ValueError, match="minimum") as error:
        game.shapley(method=method, budget=1)
    least = int(re.search(r"minimum\D*([\d,]*\d)", str(error.value))[1].replace(",", ""))
    for budget in (least, least + 1, 7 * least + 3):
        found = game.shapley(method=method, budget=budget, random_state=0)
        assert 0 < found.provenance.model_rows <= budget
        assert np.isfinite(found.stderr).all()
        if method in ADDING_UP:
            assert found.contributions.sum() == pytest.approx(exact.sum(), abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_sampling_stops_at_a_tolerance(method):
    game, exact = dividends(20)
    loose, tight = (
        game.shapley(method=method, tolerance=tolerance, budget=10**6, random_state=0)
        for tolerance in (0.2, 0.04)
    )
    assert loose.provenance.model_rows < tight.provenance.model_rows < 10**6
    assert tight.stderr.max() <= 0.04
    assert np.abs(tight.contributions - exact).max() < 0.16


def test_a_tolerance_out_of_reach_is_reported():
    with pytest.warns(UserWarning, match="budget of 400 ran out"):
        dividends(20)[0].shapley(tolerance=1e-6, budget=400, random_state=0)


def test_learned_terms_beat_the_published_estimators():
    game, exact = dividends(14, largest=3)
    errors = {m: ((runs(game, 8, method=m, budget=1500)[0] - exact) ** 2).mean() for m in METHODS}
    assert errors.pop("leverage") < min(errors.values()) / 10


def test_strumbelj_converges_as_one_over_the_samples():
    game, exact = dividends(8)
    few, many = (
        ((runs(game, 40, method="strumbelj", budget=budget)[0] - exact) ** 2).mean()
        for budget in (800, 12_800)
    )
    assert 11 < few / many < 23


def test_allocation_by_variance_pays_when_few_players_are_noisy():
    game = xk.Game(20, lambda s: 9.0 * (s[:, 0] & s[:, 1]) + s.sum(axis=1), vectorized=True)
    exact = np.r_[5.5, 5.5, np.ones(18)]
    equal, adaptive = (
        ((runs(game, 60, method="strumbelj", budget=4000, allocation=how)[0] - exact) ** 2).mean()
        for how in ("equal", "variance")
    )
    assert adaptive < equal / 3


@pytest.mark.parametrize("method", ["strumbelj", "permutation"])
def test_given_orders_are_played_as_they_are(method):
    cookies = xk.Game.from_table({"A": 10, "B": 20, ("A", "B"): 40})
    found = cookies.shapley(method=method, draws=xk.Draws([[0, 1], [0, 1], [1, 0]]))
    np.testing.assert_allclose(found.contributions, [40 / 3, 80 / 3])
    np.testing.assert_allclose(found.stderr, np.std([10, 10, 20], ddof=1) / np.sqrt(3))


def test_the_running_estimate_ends_at_the_result():
    found = dividends(5)[0].shapley(method="strumbelj", budget=2000, random_state=0)
    history = found.convergence()
    assert history.samples.max() == 200
    np.testing.assert_allclose(history.contribution.tail(5), found.contributions)


@pytest.mark.parametrize("scale", [1e-120, 1e120])
@pytest.mark.parametrize("method", METHODS)
def test_units_do_not_matter(method, scale):
    game, _ = dividends(12)
    scaled = xk.Game(12, lambda s: scale * game.play(s), vectorized=True)
    plain, found = (g.shapley(method=method, budget=500, random_state=0) for g in (game, scaled))
    np.testing.assert_allclose(found.contributions / scale, plain.contributions, atol=1e-6)
    np.testing.assert_allclose(found.stderr / scale, plain.stderr, atol=1e-6)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("method", METHODS)
def test_worths_whose_squares_do_not_fit_a_float_are_refused(method, scale):
    with pytest.raises(ValueError, match="Rescale"):
        xk.Game(9, lambda s: scale * (len(s) > 3)).shapley(method=method)


@pytest.mark.parametrize(("n", "budget"), [(8, 6000), (30, 8000)], ids=["whole", "screened"])
def test_sampled_interactions_centre_on_the_exact_ones_and_cover_them(n, budget):
    game, values = dividends(n)
    teams, prizes = game.teams, game.prizes
    # A team of t players gives each of its pairs 1 / (t − 1) of its prize.
    index = teams.T * (prizes / np.maximum(teams.sum(axis=1) - 1, 1)) @ teams * (1 - np.eye(n))
    exact = np.r_[values - index.sum(axis=1) / 2, index[np.triu_indices(n, 1)]]
    found = [game.interactions(method="sampling", budget=budget, random_state=s) for s in range(40)]
    assert all(f.provenance.model_rows <= budget for f in found)
    gaps, stderr = np.array([(f.contributions - exact, f.stderr) for f in found]).swapaxes(0, 1)
    np.testing.assert_allclose(gaps.sum(axis=1), 0, atol=1e-9)
    assert (gaps.mean(axis=0) ** 2).sum() < 2 / 40 * (gaps**2).mean(axis=0).sum()
    noisy = np.abs(gaps).max(axis=0) > 1e-9
    assert 0.92 <= (np.abs(gaps) <= 1.96 * stderr)[:, noisy].mean() <= 0.985


def test_a_large_budget_is_spent_in_bounded_runs(monkeypatch):
    monkeypatch.setattr("xaikit.games.stopping.MAX_WORTHS", 1)
    game, exact = dividends(16)
    one, four = (runs(game, 10, method="permutation", budget=b) for b in (20_000, 80_000))
    assert np.mean(four[1]) == pytest.approx(np.mean(one[1]) / 2, rel=0.05)
    assert np.sqrt(np.mean(((four[0] - exact) / four[1]) ** 2)) == pytest.approx(1, abs=0.2)
