"""With only the sizes given, on the small data that once defeated each learner."""

import numpy as np
import plain_learners
import pytest
from enumeration import flatten_parameters, make_random_model, make_two_patterns
from resumable import X, record_steps
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

import dbmlib
from dbmlib.learning import stopping
from dbmlib.workflow.experiments import densities


def score(model, x, **keywords):
    return dbmlib.lower_bound(model, x, dbmlib.exact_log_z(model), **keywords)


def test_clean_clusters_get_their_weights():
    data = densities.clusters()
    assert score(dbmlib.train_rbm(data.train, 12), data.test).mean() > data.source - 0.6


def test_a_magnet_keeps_both_directions_and_its_neighbours_agree():
    data = densities.ising()
    model = dbmlib.train_rbm(data.train, 100)
    assert 0.35 < densities.share_up(model, data.train, 300) < 0.65
    two_directions = densities.mixture_log_p(*densities.tuned_mixture(data, [2], 0), data.valid)
    assert densities.scores(model, data, 300)["valid"] > two_directions + 0.7


def test_wide_sparse_data_gets_features_that_tell_its_cases_apart():
    random, groups = np.random.default_rng(0), np.arange(500) % 4
    x = random.random((500, 4000)) < np.where(np.arange(4000) // 100 == groups[:, None], 0.1, 0.002)
    for model in dbmlib.train_rbm(x, 30, epochs=200), dbmlib.pretrain(x, (30, 10), epochs=100):
        features = dbmlib.mean_field(model, x)[0]
        assert (
            features.mean() < 0.5
            and cross_val_score(LogisticRegression(), features, groups).mean() > 0.95
        )


def test_a_classification_rbm_learns_a_small_table():
    random, y = np.random.default_rng(0), np.arange(240) % 3
    x = (random.uniform(0.3, 0.7, (3, 13))[y] + random.normal(0, 0.08, (240, 13))).clip(0, 1)
    assert (dbmlib.train_class_rbm(x[:120], y[:120], 20).predict(x[120:]) == y[120:]).mean() > 0.95


def test_irises_are_classified_by_deep_features_and_by_a_classification_rbm():
    x, y = load_iris(return_X_y=True)
    model = dbmlib.train(dbmlib.pretrain(x, (20, 20), kinds="auto"), x, epochs=500).model
    assert cross_val_score(LogisticRegression(), dbmlib.mean_field(model, x)[-1], y).mean() > 0.9
    labeller = dbmlib.train_class_rbm(x[::2], y[::2], 20, kinds="auto", valid=(x[1::4], y[1::4]))
    assert (labeller.predict(x[3::4]) == y[3::4]).mean() > 0.9


def test_two_clouds_get_their_own_spread():
    random = np.random.default_rng(0)
    x = random.normal(0, 0.03, (1000, 2)) + 0.32 * random.integers(0, 2, (1000, 1))
    model = dbmlib.train_rbm(x, 2, kinds="gaussian")
    np.testing.assert_allclose(model.columns.sds, 0.03, rtol=0.3)
    assert score(model, x).mean() == pytest.approx(-np.log(4 * np.pi * np.e * 0.03**2), abs=0.15)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    layer = dbmlib.train_gaussian_rbm(x, 2)
    assert ((layer.decode(layer.encode(x)) - x) ** 2).mean() < 0.1


def test_measurements_give_correlated_samples_and_an_outlier_scores_worst():
    x = load_breast_cancer().data
    model = dbmlib.train_rbm(x, 14, epochs=800, kinds="auto")
    correlations = np.corrcoef(dbmlib.sample(model, 1000, 200)[0].T)[np.triu_indices(30, 1)]
    assert abs(correlations).mean() > 0.25  # the data's are 0.39
    assert score(model, np.vstack([x, 3 * x.max(axis=0)])).argmin() == len(x)


def test_the_length_is_chosen_in_updates():
    def chosen(cases, **keywords):
        def stop(epoch, model):
            raise StopIteration

        actual = dbmlib.train_rbm(make_two_patterns(cases)[0], 2, monitor=stop, **keywords).settings
        return actual["method"], actual["centered"], actual["epochs"]

    assert chosen(150) == ("PT", True, 5000) and chosen(60_000) == ("PT", True, 34)


def test_an_rbms_average_is_the_mean_of_its_last_updates():
    seen = []
    keywords = {"method": "PCD", "epochs": 6, "rate": 0.3, "backend": "numpy"}
    plain_learners.train_rbm(
        X, 3, monitor=lambda _, model: seen.append(flatten_parameters(model)), **keywords
    )
    mean = flatten_parameters(plain_learners.train_rbm(X, 3, average_epochs=3, **keywords))
    np.testing.assert_allclose(mean, np.mean(seen[3:], axis=0), atol=1e-6)


def overfit(deep, **keywords):
    x, valid = (
        make_two_patterns(6, 12, noise=0.3)[0],
        make_two_patterns(200, 12, noise=0.3, seed=1)[0],
    )
    keywords |= {"epochs": 500, "valid": valid, "rate": 0.05, "last_rate": 0.05, "backend": "numpy"}
    if deep:
        fit = plain_learners.train(make_random_model((12, 6, 2), 0.1), x, chains=10, **keywords)
        return fit.model, fit.history, valid
    model = plain_learners.train_rbm(x, 6, "PCD", chains=10, **keywords)
    return model, model.settings["history"], valid


@pytest.mark.parametrize("deep", [False, True])
def test_validation_cases_stop_a_run_at_its_best_even_across_a_checkpoint(deep, tmp_path):
    model, history, valid = overfit(deep)
    scores = [row["valid_log_p"] for row in history if "valid_log_p" in row]
    assert history[-1]["epoch"] < 500 and np.argmax(scores) == len(scores) - 1 - stopping.PATIENCE
    assert score(model, valid, recognition=model.recognition).mean() == pytest.approx(max(scores))
    with record_steps(150, "epoch"), pytest.raises(KeyboardInterrupt):
        overfit(deep, checkpoint=tmp_path / "run")
    assert np.array_equal(
        flatten_parameters(overfit(deep, checkpoint=tmp_path / "run")[0]), flatten_parameters(model)
    )


@pytest.mark.parametrize("learner", ["train", "train_rbm", "fine_tune"])
def test_a_monitor_can_end_a_run_which_then_counts_as_finished(learner, tmp_path):
    seen, model = [], make_random_model((6, 4, 3))

    def monitor(epoch, current):
        seen.append(current)
        if epoch == 3:
            raise StopIteration
        return {"twice": 2 * epoch}

    def run():
        keywords = {"epochs": 9, "monitor": monitor, "checkpoint": tmp_path / "run"}
        if learner == "fine_tune":
            tuned = dbmlib.fine_tune(model, X, make_two_patterns(10)[1], **keywords)
            return tuned.parameters, seen[-1].parameters, tuned.history
        if learner == "train":
            fit = dbmlib.train(model, X, **keywords)
            return flatten_parameters(fit.model), flatten_parameters(seen[-1]), fit.history
        rbm = dbmlib.train_rbm(X, 2, **keywords)
        return flatten_parameters(rbm), flatten_parameters(seen[-1]), rbm.settings["history"]

    for _ in range(2):
        result, last_seen, history = run()
        assert len(seen) == 3 and np.array_equal(result, last_seen) and history[1]["twice"] == 4


def test_plain_bits_are_learned_from_what_is_known_of_them():
    x = make_two_patterns(400, noise=0.1)[0]
    known = np.random.default_rng(0).random(x.shape) < 0.6
    model = dbmlib.train_rbm(np.where(known, x, np.nan), 2, epochs=800, known=known)
    assert score(model, x).mean() > -2.75  # the source gets -2.63, and gaps read as zeros -4
