"""Each fault is planted in a model, and a model that matches its data draws no complaint."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import planted
import pytest
from enumeration import make_random_bits, make_random_model

import dbmlib
from benchmarks.log_z.sources import ising
from dbmlib.support.project import REFERENCE


def count_problems(part, *arguments):
    """Each of a part's checks reports at most one problem."""
    return len(list(part.problems(*arguments)))


@pytest.fixture(scope="module")
def spins():
    return ising(8, 1.8, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cases", [30, 2000])
def test_a_model_has_no_problem_with_its_own_samples(cases, seed):
    lower, upper = make_random_model((20, 8, 6), sd=1.2).weights
    inputs = lower.sum(axis=1), lower.sum(axis=0) + upper.sum(axis=1), upper.sum(axis=0)
    model = dbmlib.DBM([lower, upper], [-total / 2 for total in inputs])  # no unit leans one way
    x, data = np.split(dbmlib.sample(model, cases + 2000, 300, seed)[0], [cases])
    diagnosis = dbmlib.diagnose(model, x, 400, seed=seed, data=data)
    assert diagnosis.problems == []


def test_a_lost_magnetisation_is_caught_though_chains_stay_in_it(spins, backend):
    diagnosis = dbmlib.diagnose(
        planted.build_ferromagnet(field=15, coupling=7), spins, 200, backend=backend
    )
    clusters, moments = diagnosis.clusters, diagnosis.moments
    assert count_problems(replace(clusters, from_noise=clusters.from_data)) >= 1
    assert count_problems(replace(moments, correlations=np.empty((2, 0)))) == 1
    lost = clusters.samples == 0
    assert clusters.data[lost].sum() > 0.4 and clusters.from_data[lost].sum() > 0.4


def test_both_magnetisations_are_found_when_the_model_has_them(spins):
    diagnosis = dbmlib.diagnose(planted.build_ferromagnet(field=0, coupling=7), spins, 200)
    assert diagnosis.score.beats_independent
    assert diagnosis.moments.means[1].mean() == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("bias", [2, 0])
def test_a_model_that_learned_nothing_is_reported(spins, bias):
    model = dbmlib.DBM([np.zeros((64, 3))], [np.full(64, bias), np.zeros(3)])
    diagnosis = dbmlib.diagnose(model, spins, 50, log_z=dbmlib.exact_log_z(model) - 0.2)
    (problem,) = diagnosis.score.problems()
    assert f"{diagnosis.score.log_p:.2f}" in problem and problem in diagnosis.problems
    assert count_problems(replace(diagnosis.moments, means=np.zeros((2, 64)))) == 1


def test_the_score_is_the_likelihood_and_not_the_bound():
    model = dbmlib.DBM([[[0.0]], [[3.0]]], [[0.0], [-1.5], [-1.5]])  # the input is a fair coin
    score = dbmlib.diagnose(model, [[0], [1]] * 50, 100).score
    assert (score.log_p, score.independent) == pytest.approx((-np.log(2),) * 2, abs=0.03)
    assert dbmlib.lower_bound(model, [[1]], dbmlib.exact_log_z(model))[0] < -np.log(2) - 0.2


def test_chains_that_depend_on_their_start_are_reported():
    model = planted.build_ferromagnet(
        field=0, coupling=7
    )  # noise leads either way, and the cases one way
    clusters = dbmlib.diagnose(model, planted.sample_cases(model, [1.0]), 200).clusters
    assert count_problems(replace(clusters, samples=clusters.data)) == 1


def test_dead_and_duplicate_units_and_an_idle_layer_are_counted():
    one, other = np.random.default_rng(0).normal(0, 1, (2, 20))
    weights = np.transpose([one, other, one, -one, 0 * one, 0 * one])
    model = dbmlib.DBM([weights, np.full((6, 2), 0.01)], [np.zeros(n) for n in (20, 6, 2)])
    diagnosis = dbmlib.diagnose(model, make_random_bits(200, 20), 100)
    first, top = diagnosis.layers
    assert (first.dead, first.duplicates, top.dead) == (2, 2, 2)
    assert top.information < 0.01 < first.information
    assert count_problems(first, 1) == count_problems(replace(top, dead=0), 2) == 1
    assert {*first.problems(1), *top.problems(2)} <= set(diagnosis.problems)


@pytest.mark.slow
def test_the_fading_recipes_idle_top_layer_and_surplus_of_zeros_are_caught():
    model, data = (
        dbmlib.load(REFERENCE / "mnist_fading.safetensors"),
        dbmlib.load_dataset("mnist_sample"),
    )
    diagnosis = dbmlib.diagnose(model, data.test.bits, data=data.train.x)
    clusters, top = diagnosis.clusters, diagnosis.layers[1]
    assert count_problems(replace(top, dead=0, duplicates=0), 2) == 1
    assert count_problems(replace(clusters, from_noise=clusters.from_data)) >= 1
    favourite = clusters.centres[np.argmax(clusters.samples / clusters.data)]
    digits = np.array([data.train.x[data.train.y == digit].mean(axis=0) for digit in range(10)])
    assert np.linalg.norm(digits - favourite, axis=1).argmin() == 0


@pytest.mark.parametrize("x", [[[1]], [[0.3]] * 3, np.zeros((20, 1))])
@pytest.mark.filterwarnings("error")
def test_the_smallest_inputs_print_and_draw(x):
    diagnosis = dbmlib.diagnose(make_random_model((1, 1)), x, 1)
    assert "nan" not in str(diagnosis)
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in diagnosis.plot().axes)


def test_a_diagnosis_prints_without_matplotlib():
    code = (
        "import sys, dbmlib; sys.modules['matplotlib'] = None;"
        "model = dbmlib.DBM([[[1]]], [[0], [0]]);"
        "dbmlib.diagnose(model, [[0], [1]], 5, backend='numpy')._ipython_display_()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8")
    assert "-0.69" in done.stdout and not done.returncode, done.stderr


def test_incomplete_rows_are_compared_too():
    random = np.random.default_rng(0)
    x = random.random((1000, 20)) < np.where(random.random((1000, 1)) < 0.5, 0.9, 0.1)
    incomplete = np.where(np.arange(1000)[:, None] % 4 == np.arange(20) % 4, np.nan, x)
    untrained = dbmlib.train_rbm(incomplete, 2, kinds="auto", epochs=0, initial_sd=0)
    diagnosis = dbmlib.diagnose(untrained, incomplete, 100)
    assert diagnosis.moments.mean_correlations[0] == pytest.approx(0.64, abs=0.03)
    assert diagnosis.score.log_p == pytest.approx(15 * np.log(0.5), abs=0.1)
    assert any("correlations" in problem for problem in diagnosis.problems)


def test_a_better_full_covariance_gaussian_is_reported():
    covariance = np.array([[1, 0.99], [0.99, 1]])
    x = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 500)
    diagnosis = dbmlib.diagnose(dbmlib.DBM([[[0], [0]]], [[0, 0], [0]], kinds="gaussian"), x, 100)
    expected = -np.log(2 * np.pi * np.e) - np.log(1 - 0.99**2) / 2
    assert diagnosis.score.gaussian == pytest.approx(expected, abs=0.1)
    assert any("full covariance" in problem for problem in diagnosis.problems)
