"""AIS finds modes that runs from one proposal miss, and warns if it misses one."""

import warnings

import enumeration
import numpy as np
import planted
import pytest
from enumeration import every_depth, make_random_bits, make_random_model

import dbmlib
from benchmarks.log_z.learners import LEARNERS
from benchmarks.log_z.sources import clusters, ising
from dbmlib.backend import get_backend
from dbmlib.likelihood import annealing
from dbmlib.likelihood.annealing import Annealer, Estimate, compute_proposal_biases
from dbmlib.likelihood.modes import cluster_rows, find_modes
from dbmlib.likelihood.proposals import ProposalAllocation

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MULTIMODAL_MODELS = {  # the model, and how often each of its hidden units is on in the data
    "a small cluster holds the mass": (planted.build_multimodal_rbm([6], 400), [0.2]),
    "no case is in the heavy mode": (planted.build_multimodal_rbm([20], 400), [0.0]),
    "two modes share the mass": (planted.build_multimodal_rbm([0], 400), [0.1]),
    "eight modes": (planted.build_multimodal_rbm([1, -1, 3]), [0.1, 0.9, 0.1]),
}


def run_single_proposal_ais(model, x, steps=500):
    base = compute_proposal_biases(model, x, None)
    return Estimate(Annealer(model, base, steps, 100, 0, get_backend(None)).run(None))


@pytest.mark.parametrize("deep", [False, True], ids=["RBM", "DBM"])
@pytest.mark.parametrize("name", MULTIMODAL_MODELS)
def test_ais_finds_modes_that_one_proposal_misses(name, deep):
    model, rates = MULTIMODAL_MODELS[name]
    x, model = planted.sample_cases(model, rates), planted.add_top_layer(model) if deep else model
    exact, z = dbmlib.exact_log_z(model), dbmlib.ais(model, 500, data=x)
    assert run_single_proposal_ais(model, x).high < exact - 0.3
    assert z.low < exact < z.high < z.low + 1


@pytest.mark.parametrize(
    ("data", "learner"),
    [
        (lambda random: clusters(5, 200, 0.1, random), "DBM, only pretrained"),
        (lambda random: ising(8, 1.8, random), "RBM, PCD too fast"),
    ],
    ids=["clusters", "Ising"],
)
def test_ais_scores_badly_trained_models(data, learner):
    x = data(np.random.default_rng(0))
    model = LEARNERS[learner](x, 0)
    z = dbmlib.ais(model, 1000, data=x)
    assert z.low < dbmlib.exact_log_z(model) < z.high < z.low + 1.5


def test_fast_mixing_model_uses_a_single_proposal():
    model, x = make_random_model((8, 6, 4), sd=0.5), make_random_bits(200, 8)
    z = dbmlib.ais(model, 500, data=x)
    np.testing.assert_allclose(
        z.log_weights, run_single_proposal_ais(model, x).log_weights, atol=1e-4
    )
    assert z.standard_error < 0.01


def test_sets_of_runs_pool_by_concatenation():
    model, rates = MULTIMODAL_MODELS["two modes share the mass"]
    x = planted.sample_cases(model, rates)
    estimates = [dbmlib.ais(model, 300, seed=seed, data=x) for seed in range(9)]
    pooled = Estimate(np.concatenate([z.log_weights for z in estimates]))
    assert pooled.low < dbmlib.exact_log_z(model) < pooled.high
    assert pooled.standard_error < 0.5 * np.median([z.standard_error for z in estimates])


def test_the_combined_weights_are_unbiased_even_with_few_runs_in_a_region():
    """Synthetic runs. Without leave-one-out mixing weights the estimate would be 20% too high."""
    random, masses = np.random.default_rng(0), np.array([1.0, 2.0, 3.0, 4.0])
    region_probabilities = np.array(
        [[0.4, 0.3, 0.2, 0.1], [0.1, 0.1, 0.2, 0.6], [0.25] * 4, [0.25] * 4]
    )
    origins = np.repeat([0, 1, 3], [4, 2, 1])
    allocation = ProposalAllocation([], origins, np.log(random.random((4, 4))))

    def sample_estimate():
        regions = (
            random.random((len(origins), 1)) > region_probabilities[origins].cumsum(axis=1)
        ).sum(axis=1)
        weights = (
            masses[regions]
            / region_probabilities[origins, regions]
            * random.exponential(size=len(origins))
        )
        return np.exp(allocation.combine_weights(regions, np.log(weights))).mean()

    estimates = [sample_estimate() for _ in range(10_000)]
    assert abs(np.mean(estimates) - masses.sum()) < 4 * np.std(estimates) / 100 < 0.4


@pytest.mark.parametrize("runs", [1, 2, 7, 101])
def test_any_run_count_is_fully_allocated(runs):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "too few AIS runs")
        z = dbmlib.ais(make_random_model((5, 4)), 20, runs, data=make_random_bits(1, 5))
    assert len(z.log_weights) == runs and np.isfinite(z.log_weights).all()


def test_checkpoint_stores_the_proposal_allocation(tmp_path, monkeypatch):
    model, rates = MULTIMODAL_MODELS["eight modes"]
    arguments = {
        "steps": 100,
        "data": planted.sample_cases(model, rates),
        "checkpoint": tmp_path / "ais",
    }
    first = dbmlib.ais(model, **arguments)
    monkeypatch.delattr(annealing, "run_pilot")
    np.testing.assert_array_equal(dbmlib.ais(model, **arguments).log_weights, first.log_weights)
    other, rates = MULTIMODAL_MODELS["two modes share the mass"]
    with pytest.raises(ValueError, match="from other settings or data"):
        dbmlib.ais(other, **arguments | {"data": planted.sample_cases(other, rates)})


@every_depth
def test_every_mode_gives_a_lower_bound_on_log_z(units, backend):
    model = make_random_model(units, sd=2)
    modes = find_modes(model, make_random_bits(20, units[0]), 0, get_backend(backend))
    assert modes.floor == modes.bounds.max()
    assert 0 < enumeration.log_z(model) - modes.floor < 2


def test_the_floor_is_exact_for_independent_units():
    model = dbmlib.DBM([np.zeros((3, 2))], [[1, -2, 0], [3, 0.5]])
    assert dbmlib.ais(model, 2).floor == pytest.approx(enumeration.log_z(model), abs=1e-5)


def test_ais_warns_if_estimate_is_below_floor():
    model = planted.build_multimodal_rbm([20], 400)  # the uniform proposal leads to the other mode
    with pytest.warns(RuntimeWarning, match=r"missed a mode.*at least (19|20)\.\d\d nats"):
        z = dbmlib.ais(model, 2000)
    assert z.effective_runs > 10 and not z.reliable


def test_reverse_ais_warns_if_estimate_is_below_floor():
    model, rates = MULTIMODAL_MODELS["a small cluster holds the mass"]
    x = planted.sample_cases(model, rates)
    with pytest.warns(RuntimeWarning, match="missed a mode"):
        z = dbmlib.reverse_ais(model, x[:50], 500, 2, data=x)
    assert not z.reliable and z.log_z < z.floor <= dbmlib.exact_log_z(model) + 1e-3


@pytest.mark.parametrize(
    ("sd", "shortfall", "reliable"),
    [(0.0, 0.005, True), (0.0, 0.1, False), (0.5, 0.1, True), (1.5, 0.7, False)],
)
def test_shortfall_below_floor_within_noise_is_reliable(sd, shortfall, reliable):
    log_weights = sd * np.tile([-1, 1], 8 if sd > 1 else 50)
    assert Estimate(log_weights, Estimate(log_weights).log_z + shortfall).reliable == reliable


def test_there_are_no_more_clusters_than_distinct_rows():
    groups = cluster_rows(np.tile([[0, 1], [1, 0], [1, 1]], (4, 1)), 8, seed=0)
    assert sorted(groups[:3]) == [0, 1, 2] and (groups.reshape(4, 3) == groups[:3]).all()
