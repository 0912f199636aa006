"""The bottom-up pass that starts mean field, and how a recognition net learns it (section 3)."""

from ..backend import Array, Number
from ..model.network import Layers, Network
from .custom_recognition import RecognitionAdapter


def run_bottom_up_pass(
    network: Network, visible: Array, from_visible: Array | None = None
) -> Layers:
    """Return the guess ν (Eqs. 8-10), visible first. ``from_visible`` caches ``v @ weights[0]``."""
    layers = [visible]
    for depth, matrix in enumerate(network.weights, 1):
        is_cached = depth == 1 and from_visible is not None
        preactivation = from_visible if is_cached else matrix.up(layers[-1])
        bias, factor = network.biases[depth], network.get_doubling_factor(depth)
        layers.append(network.backend.sigmoid(preactivation, bias, factor))
    return layers


def compute_guess(recognition: Network | RecognitionAdapter, visible: Array) -> Layers:
    if isinstance(recognition, RecognitionAdapter):
        return recognition.guess(visible)
    return run_bottom_up_pass(recognition, visible)


def compute_kl_descent(recognition: Network, guess: Layers, target: Layers) -> dict[int, Array]:
    """Backpropagate the negative gradient of Eq. 11 to each hidden layer's preactivation."""
    backend, top = recognition.backend, recognition.top
    errors = {top: target[top] - guess[top]}
    for depth in range(top - 1, 0, -1):
        from_above = recognition.weights[depth].down(errors[depth + 1])
        from_above = backend.backpropagate_sigmoid(from_above, guess[depth])
        terms = [(target[depth], 1.0), (guess[depth], -1.0)]
        errors[depth] = backend.compute_linear_combination(
            [*terms, (from_above, recognition.get_doubling_factor(depth + 1))]
        )
    return errors


def update_recognition_weights(
    recognition: Network, guess: Layers, target: Layers, rate: Number, momentum: Number
) -> None:
    """Take a descent step on the mean KL(target ‖ guess) (Algorithm 2, line 11, with − for +)."""
    factor, errors = rate / len(guess[0]), compute_kl_descent(recognition, guess, target)
    for depth, error in errors.items():
        term = (guess[depth - 1], error, factor * recognition.get_doubling_factor(depth))
        recognition.weights[depth - 1].ascend([term], momentum, shrink=0.0)
    recognition.ascend_biases({depth: [(errors[depth], factor)] for depth in errors}, momentum)
