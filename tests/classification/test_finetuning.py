import enumeration
import numpy as np
import pytest
from enumeration import (
    STRATEGIES,
    enumerate_states,
    every_deep_shape,
    every_depth,
    make_random_bits,
    make_random_model,
    make_two_patterns,
    sigmoid,
)

import dbmlib
from dbmlib.backend import Backend
from dbmlib.classification import feedforward, finetuning
from dbmlib.classification.batch_loss import BatchLoss
from dbmlib.classification.conjugate_gradient import minimize
from dbmlib.classification.feedforward import Dropout
from dbmlib.inference import variational


def compute_activations(classifier, x, backend):
    """Each hidden layer of the unrolled net."""
    net, inputs = classifier.network(backend), classifier.inputs(x, backend)
    layers = net.forward(backend.asarray(classifier.parameters), *inputs)
    return [backend.to_host(layer) for layer in layers[1:-1]]


def build_untuned_classifier(model, strategy, backend):
    x = enumerate_states(model.units[0])
    return dbmlib.fine_tune(model, x, np.arange(len(x)) % 3, strategy, epochs=0, backend=backend), x


@every_deep_shape
@pytest.mark.parametrize("strategy", ["MF-0", "MFRec-1"])
def test_the_net_starts_doubled_below_and_receives_the_top_marginals(units, strategy, backend):
    model = make_random_model(units, recognition=True)
    classifier, x = build_untuned_classifier(model, strategy, backend)
    top, weights = enumeration.compute_marginals(strategy, model, x)[-1], model.weights
    layers = [x, *enumeration.mean_field(model, x, sweeps=0)[:-2]]
    layers.append(sigmoid(layers[-1] @ weights[-2] + top @ weights[-1].T + model.biases[-2]))
    layers.append(sigmoid(layers[-1] @ weights[-1] + model.biases[-1]))
    actual = compute_activations(classifier, x, backend)
    np.testing.assert_allclose(np.hstack(actual), np.hstack(layers[1:]), atol=1e-5)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_second_input_comes_from_the_strategy(strategy, backend):
    model = make_random_model((3, 4, 4, 3), sd=1.5, recognition=True)
    x = make_random_bits(variational.CASE_CHUNK_SIZE + 3, 3)
    actual = backend.to_host(
        build_untuned_classifier(model, strategy, backend)[0].inputs(x, backend)[1]
    )
    np.testing.assert_allclose(
        actual, enumeration.compute_marginals(strategy, model, x)[-1], atol=5e-4
    )


@every_depth
def test_a_belief_net_is_one_undoubled_pass(units, backend):
    model = make_random_model(units)
    classifier, x = build_untuned_classifier(model, "DBN", backend)
    layers = [x]
    for matrix, bias in zip(model.weights, model.biases[1:], strict=True):
        layers.append(sigmoid(layers[-1] @ matrix + bias))
    actual = compute_activations(classifier, x, backend)
    np.testing.assert_allclose(np.hstack(actual), np.hstack(layers[1:]), atol=1e-5)


@every_depth
@pytest.mark.parametrize("strategy", ["MF-1", "DBN"])
def test_the_gradient_of_the_cross_entropy(units, strategy, backend, monkeypatch):
    monkeypatch.setattr(feedforward, "CASE_CHUNK_SIZE", 7)
    precise = Backend(np.float64)
    classifier, x = build_untuned_classifier(make_random_model(units), strategy, precise)
    labels, net = np.arange(len(x)) % 3, classifier.network(precise)
    inputs = classifier.inputs(x, precise)
    point = np.random.default_rng(0).normal(size=len(classifier.parameters))

    def cross_entropy(vector):
        _, weights, biases = net.split(vector)
        odds = np.exp(net.forward(vector, *inputs)[-2] @ weights[-1] + biases[-1])
        return -np.log(odds[np.arange(len(x)), labels] / odds.sum(axis=1)).mean()

    expected = enumeration.compute_finite_differences(cross_entropy, point)
    for device, tolerance in ((precise, 1e-8), (backend, 1e-5)):
        targets = device.asarray(np.eye(3)[labels])
        batch = BatchLoss(classifier.network(device), *classifier.inputs(x, device), targets)
        step = np.random.default_rng(1).normal(size=len(point))
        reached, slope = batch.at(device.asarray(point - step / 2)).along(device.asarray(step))(0.5)
        assert slope == pytest.approx(expected @ step, abs=10 * tolerance)
        for actual in (batch.at(device.asarray(point)), reached):
            assert actual.loss == pytest.approx(cross_entropy(point), abs=tolerance)
            np.testing.assert_allclose(device.to_host(actual.gradient), expected, atol=tolerance)


@pytest.mark.parametrize("strategy", ["MFRec-1", "DBN"])
def test_fine_tuning_learns_what_no_linear_rule_can(strategy, backend):
    x = enumerate_states(3)
    y = np.where(x[:, 0] == x[:, 1], "same", "different")
    model = make_random_model((3, 8, 6), recognition=True)
    classifier = dbmlib.fine_tune(model, x, y, strategy, epochs=25, backend=backend)
    assert classifier.classes.tolist() == ["different", "same"]
    assert np.array_equal(classifier.predict(x, backend=backend), y)
    losses = [row["loss"] for row in classifier.history]
    assert np.all(np.diff(losses) <= 1e-6)
    assert losses[-1] < 0.01


def test_the_first_epochs_fit_the_softmax_alone(backend):
    model, (x, y) = make_random_model((6, 4, 3)), make_two_patterns(40)
    start, early, late = (
        dbmlib.fine_tune(model, x, y, "MF-1", epochs, softmax_epochs=2, backend=backend).parameters
        for epochs in (0, 2, 3)
    )
    in_softmax = np.arange(len(start)) >= len(start) - (3 + 1) * 2
    assert np.array_equal(early != start, in_softmax)
    assert np.all(late != start)


def test_the_history_holds_the_loss_and_the_error_on_held_out_cases(backend):
    model, (x, y) = make_random_model((6, 4, 3)), make_two_patterns(40)
    valid = make_two_patterns(50, noise=0.4, seed=1)
    watched, alone = (
        dbmlib.fine_tune(model, x, y, "MF-1", 2, valid=held_out, keep_best=False, backend=backend)
        for held_out in (valid, None)
    )
    assert np.array_equal(watched.parameters, alone.parameters)
    assert [set(row) for row in alone.history] == [{"epoch", "seconds", "loss"}] * 2
    probabilities, last = watched.predict_proba(x, backend=backend), watched.history[-1]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    assert last["loss"] == pytest.approx(-np.log(probabilities[np.arange(40), y]).mean(), abs=1e-5)
    wrong = watched.predict(valid[0], backend=backend) != valid[1]
    assert 0 < last["valid_error_percent"] == pytest.approx(100 * wrong.mean())


def test_the_default_strategy_is_the_one_that_trained_the_model():
    model, (x, y) = make_random_model((6, 4, 3)), make_two_patterns(10)
    trained = dbmlib.train(model, x, "MFRec-5", epochs=1, backend="numpy").model
    actual = [dbmlib.fine_tune(one, x, y, epochs=0, backend="numpy") for one in (trained, model)]
    assert [classifier.strategy for classifier in actual] == ["MFRec-5", "MF-Full"]


def test_a_belief_net_is_fine_tuned_as_one():
    x = np.eye(4, dtype=np.float32)
    stack = dbmlib.train_dbn(x, (3, 2), epochs=1)
    assert dbmlib.fine_tune(stack, x, [0, 1, 0, 1], epochs=0).strategy == "DBN"


@every_depth
def test_the_gradient_under_dropout(units, backend, monkeypatch):
    monkeypatch.setattr(feedforward, "CASE_CHUNK_SIZE", 7)
    precise, dropout = Backend(np.float64), Dropout(inputs=0.25, hidden=0.5, seed=0, batch=3)
    classifier, x = build_untuned_classifier(make_random_model(units), "MF-1", precise)
    point = np.random.default_rng(0).normal(size=len(classifier.parameters))

    def objective(vector, device=precise, dropout=dropout):
        inputs, targets = classifier.inputs(x, device), np.eye(3)[np.arange(len(x)) % 3]
        batch = BatchLoss(classifier.network(device), *inputs, device.asarray(targets), dropout)
        actual = batch.at(device.asarray(vector))
        return actual.loss, actual.gradient

    expected = enumeration.compute_finite_differences(lambda vector: objective(vector)[0], point)
    np.testing.assert_allclose(backend.to_host(objective(point, backend)[1]), expected, atol=1e-4)
    assert abs(objective(point, dropout=None)[1] - expected).max() > 0.01


def test_dropout_keeps_each_units_mean_and_changes_with_the_batch(backend):
    net = feedforward.Feedforward(backend, (5, 4, 3, 2), feedback=True)
    masks, later = (Dropout(0.2, 0.5, 0, batch).create_mask_sampler(net)(5000) for batch in (0, 1))
    for mask, units, fraction in zip(masks, (3, 5, 4, 3), (0.5, 0.2, 0.5, 0.5), strict=True):
        mask = backend.to_host(mask)
        assert mask.shape == (5000, units)
        assert (mask.mean(), np.mean(mask == 0)) == pytest.approx((1, fraction), abs=0.03)
    assert not np.array_equal(backend.to_host(masks[1]), backend.to_host(later[1]))


def test_dropout_shapes_training_and_is_absent_from_predictions(backend):
    model, (x, y) = make_random_model((6, 8, 8)), make_two_patterns(200)
    plain, thinned = (
        dbmlib.fine_tune(model, x, y, "MF-1", 8, dropout=fraction, backend=backend)
        for fraction in (0, 0.5)
    )
    chances = thinned.predict_proba(x, backend=backend)
    assert -np.log(chances[np.arange(200), y]).mean() < thinned.history[-1]["loss"]
    assert thinned.history[-1]["loss"] > plain.history[-1]["loss"]


def test_one_case_over_a_whole_batch_does_not_get_line_searches_of_its_own():
    data = dbmlib.load_dataset("mnist_sample")
    model = dbmlib.pretrain(data.train.x[:2000], hidden=(40, 40), epochs=5)
    errors = [
        dbmlib.fine_tune(
            model, data.train.x[:cases], data.train.y[:cases], epochs=10, batch_size=1000
        ).predict(data.valid.x)
        != data.valid.y
        for cases in (2000, 2001)
    ]
    assert errors[1].mean() < errors[0].mean() + 0.02


@every_depth
@pytest.mark.parametrize("with_top", [False, True])
def test_the_first_epochs_move_the_softmax_and_perhaps_the_top_weights(units, with_top, backend):
    model, x = make_random_model(units), make_random_bits(20, units[0])
    start, tuned = (
        dbmlib.fine_tune(model, x, x[:, 0], "MF-1", n, top_with_softmax=with_top, backend=backend)
        for n in (0, 2)
    )
    free = (units[-1] + 1) * 2 + with_top * (units[-2] + 1) * units[-1]
    moved = start.parameters != tuned.parameters
    assert moved[-free:].all() and not moved[:-free].any()


def test_a_batch_that_is_fitted_to_rounding_costs_no_line_search(backend, monkeypatch):
    searched_from = []

    def watched(point, gains):
        searched_from.append(point.loss)
        return minimize(point, gains)

    monkeypatch.setattr(finetuning, "minimize", watched)
    x = enumerate_states(4)
    classifier = dbmlib.fine_tune(
        make_random_model((4, 6, 5)), x, x[:, 0], "MF-1", 60, backend=backend
    )
    assert classifier.history[-1]["loss"] < 1e-7 and len(classifier.history) == 60
    assert min(searched_from) > 1e-8 and len(searched_from) < 40
    assert np.array_equal(classifier.predict(x), x[:, 0])


def test_the_epoch_with_the_lowest_validation_loss_is_returned():
    random = np.random.default_rng(0)
    x = random.random((600, 20)) < 0.5
    y, model = x[:, 0] ^ (random.random(600) < 0.2), dbmlib.train_rbm(x[:300], 32, epochs=50)
    options = {"epochs": 40, "valid": (x[300:], y[300:])}
    best, last = (dbmlib.fine_tune(model, x[:300], y[:300], keep_best=k, **options) for k in (1, 0))
    loss, last_loss = (
        -np.log(net.predict_proba(x[300:])[np.arange(300), 1 * y[300:]]).mean()
        for net in (best, last)
    )
    assert loss == pytest.approx(min(row["valid_loss"] for row in best.history), abs=1e-3)
    assert loss < 0.65 < last_loss


@pytest.mark.parametrize("y", [np.linspace(0, 1, 100), np.arange(100)], ids=["real", "whole"])
def test_a_continuous_target_is_refused(y):
    x = np.eye(4)[np.arange(100) % 4]
    with pytest.raises(ValueError, match="continuous target"):
        dbmlib.fine_tune(dbmlib.train_rbm(x, 2, epochs=0), x, y)
