"""What holds at every shape: one unit, one case, a short last batch, saturated weights."""

import copy
import subprocess
import sys
from pathlib import Path

import enumeration
import numpy as np
import pandas as pd
import plain_learners
import pytest
from enumeration import (
    STRATEGIES,
    flatten_arrays,
    flatten_parameters,
    make_random_bits,
    make_random_model,
)
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from resumable import BITS, LABELS, MODEL, RUNS
from scipy import sparse

import dbmlib
from dbmlib import fill_in
from dbmlib.likelihood.annealing import clamped_ais
from dbmlib.support import checks

pytestmark = pytest.mark.filterwarnings("error:.*encountered in", "ignore:too few AIS runs")
seeded = settings(
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
small_shapes = st.lists(st.integers(1, 3), min_size=2, max_size=4)
# On either side of the widths at which vector code changes its path.
any_shapes = st.lists(st.sampled_from([1, 2, 7, 16, 17, 65, 130]), min_size=2, max_size=5)
scales, counts = st.sampled_from([0, 0.3, 3, 1000]), st.integers(1, 9)


@seeded
@given(units=small_shapes, sd=scales, cases=counts)
@example(units=[1, 1], sd=1000, cases=1)
@example(units=[1, 1, 1, 1, 1], sd=1000, cases=1)
def test_the_bound_is_finite_and_never_above_the_truth(units, sd, cases, backend):
    model, x = make_random_model(units, sd), make_random_bits(cases, units[0])
    log_z = dbmlib.exact_log_z(model)
    assert log_z == pytest.approx(enumeration.log_z(model))
    bounds = dbmlib.lower_bound(model, x, log_z, max_sweeps=20, backend=backend)
    assert bounds.shape == (cases,)
    assert np.isfinite(bounds).all()
    assert np.all(bounds <= enumeration.log_p(model, x) + 1e-5 * (1 + sd))


@seeded
@given(units=any_shapes, sd=st.sampled_from([0, 0.3]), cases=counts, steps=st.integers(0, 3))
@example(units=[1, 1, 1], sd=1000, cases=1, steps=2)
@example(units=[17, 7, 16], sd=1000, cases=3, steps=2)
def test_mean_field_follows_the_equations(units, sd, cases, steps, backend):
    model, x = make_random_model(units, sd), make_random_bits(cases, units[0])
    found = dbmlib.mean_field(model, x, steps, backend=backend)
    assert [layer.shape for layer in found] == [(cases, size) for size in units[1:]]
    np.testing.assert_allclose(
        flatten_arrays(found), flatten_arrays(enumeration.mean_field(model, x, steps)), atol=1e-4
    )


@seeded
@given(units=any_shapes, sd=scales, chains=counts)
@example(units=[1, 1], sd=1000, chains=1)
@pytest.mark.filterwarnings("ignore:AIS has missed")
def test_samples_are_bits_and_ais_weights_are_finite(units, sd, chains, backend):
    model = make_random_model(units, sd)
    layers = dbmlib.sample(model, chains, sweeps=2, backend=backend)
    assert [layer.shape for layer in layers] == [(chains, size) for size in units]
    assert set(flatten_arrays(layers)) <= {0, 1}
    z = dbmlib.ais(model, 3, chains, data=layers[0], backend=backend)
    assert np.isfinite(z.log_weights).all()
    if sd == 0:
        uniform = dbmlib.ais(model, 3, chains, backend=backend)
        assert uniform.log_z == pytest.approx(sum(units) * np.log(2))


@seeded
@given(any_shapes, scales, counts, counts, counts, st.sampled_from(list(STRATEGIES)))
@example([1, 1], 1000, 1, 1, 1, "MF-Full")
@example([1, 1, 1], 1000, 5, 4, 1, "MFRec-5")
def test_training_sees_every_case_and_takes_bounded_steps(
    backend, units, sd, cases, batch_size, chains, strategy
):
    model, x = make_random_model(units, sd), make_random_bits(cases, units[0])
    small = {"batch_size": batch_size, "chains": chains, "gibbs_sweeps": 1, "max_sweeps": 5}
    plain = {"decay": 0, "early_momentum": 0, "rate": 0.01}
    fit = plain_learners.train(model, x, strategy, epochs=1, backend=backend, **small, **plain)
    assert fit.history[0]["data_activity_0"] == pytest.approx(x.mean())
    # A difference of two means of bits is at most 1, and sparsity adds at most a tenth.
    assert abs(flatten_parameters(fit.model) - flatten_parameters(model)).max() <= 0.012 * -(
        -cases // batch_size
    )


def test_a_short_last_batch_is_averaged_over_its_own_cases(backend):
    # The chains are held off and the data are on, so each update raises the bias by the rate.
    model, x = dbmlib.DBM([[[0]]], [[-100], [0]]), np.ones((5, 1))
    plain = {"rate": 1, "last_rate": 1, "early_momentum": 0, "batch_size": 4}
    fit = plain_learners.train(model, x, "MF-0", epochs=1, backend=backend, **plain)
    assert fit.model.biases[0][0] == pytest.approx(-98)


@seeded
@given(any_shapes, counts, counts, st.sampled_from(["CD", "PCD", "FPCD"]))
@example([1, 1], 1, 1, "FPCD")
@example([1, 1, 1, 1], 5, 4, "CD")
def test_rbms_and_stacks_learn_that_inputs_are_off(backend, units, cases, batch_size, method):
    x, shared = np.zeros((cases, units[0])), {"batch_size": batch_size, "backend": backend}
    stack = dbmlib.pretrain(x, units[1:], epochs=3, **shared)
    rbm = dbmlib.train_rbm(x, units[1], method, epochs=3, chains=3, **shared)
    assert (stack.units, rbm.units) == (tuple(units), tuple(units[:2]))
    assert max(stack.biases[0].max(), rbm.biases[0].max()) <= 0


@seeded
@given(any_shapes, scales, st.integers(2, 9), counts, st.sampled_from(["MF-1", "DBN"]))
@example([1, 1], 1000, 2, 1, "MF-1")
@example([1, 1, 1], 1000, 5, 4, "MF-1")
def test_a_classifier_gives_probabilities(backend, units, sd, cases, batch_size, strategy):
    model, x, y = (
        make_random_model(units, sd),
        make_random_bits(cases, units[0]),
        np.arange(cases) % 2,
    )
    small = {"batch_size": batch_size, "softmax_epochs": 1, "line_searches": 2}
    classifier = dbmlib.fine_tune(model, x, y, strategy, epochs=2, backend=backend, **small)
    probabilities = classifier.predict_proba(x[:1], backend=backend)
    assert probabilities.shape == (1, 2)
    assert probabilities.sum() == pytest.approx(1, abs=1e-5)


def sample(x, seed=0, **options):
    return flatten_arrays(dbmlib.sample(MODEL, 20, 3, seed, start=x, **options))


def fill(x, **options):
    return fill_in(MODEL, x, np.arange(6) < 3, 4, **options)


def clamped(x, seed=0, **options):
    return clamped_ais(MODEL, checks.validate_bit_cases(x)[0], 3, 5, seed, **options).log_weights


def marginals(x, **options):
    return flatten_arrays(dbmlib.mean_field(MODEL, x, 2, recognition=MODEL.recognition, **options))


def bounds(x, **options):
    return dbmlib.lower_bound(MODEL, x, 0, max_sweeps=10, **options)


RANDOM = [*RUNS, sample, fill, clamped]


@pytest.mark.parametrize("run", RANDOM)
def test_the_seed_alone_decides_the_bits(run, backend):
    first, other, again = (run(BITS, seed=seed, backend=backend) for seed in (3, 4, np.int64(3)))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("run", [*RANDOM, marginals, bounds])
def test_any_dtype_or_order_gives_the_same_result_and_no_argument_changes(run, backend):
    def arguments():
        return flatten_arrays(
            [x, LABELS, flatten_parameters(MODEL), flatten_parameters(MODEL.recognition)]
        )

    x = BITS.copy()
    before, expected = arguments(), run(x, backend=backend)
    assert type(expected) is np.ndarray
    assert np.array_equal(arguments(), before)
    read_only = BITS.copy()
    read_only.flags.writeable = False
    strided = np.repeat(BITS, 2, axis=1)[:, ::2]
    retyped = [BITS.astype(dtype) for dtype in (bool, np.uint8, np.float16, ">f8")]
    containers = [pd.DataFrame(BITS), pd.DataFrame(BITS).astype({0: bool, 1: "Int8", 2: "boolean"})]
    containers += [sparse.csr_matrix(BITS), sparse.coo_array(BITS.astype(bool))]
    for x in (*retyped, np.asfortranarray(BITS), strided, read_only, BITS.tolist(), *containers):
        assert np.array_equal(run(x, backend=backend), expected)


def test_results_share_no_memory_with_the_model_they_came_from(backend):
    model = copy.deepcopy(MODEL)
    trained = dbmlib.train(model, BITS, epochs=0, backend=backend).model
    classifier = dbmlib.fine_tune(model, BITS, LABELS, "MFRec-1", epochs=0, backend=backend)
    for net in (model, model.recognition):
        for array in net.weights + net.biases:
            array[...] = 0
    for kept in (trained, classifier.model):
        assert np.array_equal(flatten_parameters(kept), flatten_parameters(MODEL))
        assert np.array_equal(
            flatten_parameters(kept.recognition), flatten_parameters(MODEL.recognition)
        )


def test_the_numerical_modules_run_without_the_workflows_packages():
    here = Path(__file__).parent
    script = f"""
import sys
sys.path[:0] = {[str(here), str(here.parent)]!r}
import resumable
for run in resumable.RUNS:
    run(backend="numpy")
print(*{{name.partition(".")[0] for name in sys.modules}})
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    imported = set(output.decode().split())
    assert "dbmlib" in imported
    heavy = {"snakemake", "papermill", "IPython", "ipykernel", "nbformat", "pandas", "matplotlib"}
    assert not {name for name in imported if name in heavy or name.startswith("jupyter")}
