import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from dbmlib.classification import conjugate_gradient

CURVATURES = np.array([1.0, 10.0, 100.0, 1000.0])


class ObjectivePoint:
    def __init__(self, objective, parameters):
        self.objective, self.parameters = objective, parameters
        self.loss, self.gradient = objective(parameters)

    def __iter__(self):
        return iter((self.parameters, self.loss, self.gradient))

    def along(self, step):
        def line(length):
            point = ObjectivePoint(self.objective, self.parameters + length * step)
            return point, float(point.gradient @ step)

        return line


def minimize_objective(objective, start, gains):
    return conjugate_gradient.minimize(ObjectivePoint(objective, start), gains)


def evaluate_quadratic(point):
    return float(CURVATURES @ point**2 / 2), CURVATURES * point


def test_a_narrow_bowl_is_solved_far_faster_than_by_steepest_descent():
    conjugate, _ = minimize_objective(evaluate_quadratic, np.ones(4), [0.1] * 40)
    steepest, gains = np.ones(4), [0.1]
    for _ in range(40):
        (steepest, loss, _), gains = minimize_objective(evaluate_quadratic, steepest, gains)
    assert (
        conjugate.loss < loss / 30
    )  # rounding, which varies by machine, moves the ratio severalfold


def test_it_follows_rosenbrocks_valley():
    point, gains = np.array([-1.2, 1.0]), [0.1] * 10
    for _ in range(20):
        (point, _, _), gains = minimize_objective(lambda p: (rosen(p), rosen_der(p)), point, gains)
    np.testing.assert_allclose(point, 1, atol=1e-3)


@pytest.mark.parametrize("gain", [1e-9, 0.1, 1e5])
def test_any_first_step_lowers_the_loss_and_leaves_the_arguments_alone(gain):
    start, gains = np.ones(4), [gain] * 3
    point, _ = minimize_objective(evaluate_quadratic, start, gains)
    assert point.loss == evaluate_quadratic(point.parameters)[0] < evaluate_quadratic(start)[0]
    assert np.array_equal(point.gradient, evaluate_quadratic(point.parameters)[1])
    assert (start.tolist(), gains) == ([1] * 4, [gain] * 3)


def test_the_gains_that_come_back_save_trial_steps():
    tried = []

    def counted(point):
        tried.append(point)
        return evaluate_quadratic(point)

    _, gains = minimize_objective(counted, np.ones(4), [0.01] * 3)
    first = len(tried)
    minimize_objective(counted, np.ones(4), gains)
    assert len(tried) - first < 0.6 * first


def test_it_stays_at_a_minimum():
    assert not minimize_objective(evaluate_quadratic, np.zeros(4), [0.1] * 3)[0].parameters.any()


def test_it_never_steps_to_where_the_loss_is_nan():
    def cliff(point):
        return evaluate_quadratic(point) if abs(point).max() <= 2 else (np.nan, point * np.nan)

    point, gains = np.ones(4), [1e6]
    for _ in range(5):
        (point, loss, _), gains = minimize_objective(cliff, point, gains)
    assert loss < evaluate_quadratic(np.ones(4))[0]


def test_it_recovers_from_a_step_too_small_for_float32_to_see():
    def rounded_objective(point):
        loss, gradient = evaluate_quadratic(point)
        return float(np.float32(1 + loss)), gradient

    point, gains = np.ones(4), [1e-12]
    for _ in range(4):
        (point, loss, _), gains = minimize_objective(rounded_objective, point, gains)
    assert loss - 1 < evaluate_quadratic(np.ones(4))[0] / 2
