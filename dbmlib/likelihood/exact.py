"""log Z by enumeration, in float64: enumerate alternate layers' states, and sum out the rest."""

import numpy as np

from ..backend import Backend, BackendChoice, get_backend
from ..inference.gibbs import EVEN, ODD
from ..model.dbm import DBM, validate_model
from ..model.network import Layers, Network
from ..support.progress import progress_bar
from ..units.columns import has_only_bits

MAX_ENUMERATED_UNITS = 25
ELEMENT_CHUNK_SIZE = 2**17


def exact_log_z(model: DBM, *, backend: BackendChoice = None) -> float:
    """Return the exact log Z of a model whose odd layers, or even ones, total at most 25 units.

    If any visible unit is not binary, the limit applies to the odd layers.

    Parameters
    ----------
    model : DBM
        A model with any number of hidden layers. It is not modified.
    backend : "cupy", "numba", "numpy" or None, default=None
        Validated but unused: the sum is always computed in NumPy, also for None.

    Returns
    -------
    float

    Examples
    --------
    >>> import dbmlib
    >>> model = dbmlib.DBM([[[2.0], [2.0]]], [[-1.0, -1.0], [-2.0]])
    >>> round(dbmlib.exact_log_z(model), 3)
    1.32
    """
    model = validate_model(model)
    if backend is not None:
        get_backend(backend)
    parity = select_enumerated_parity(model)
    unit_count = sum(model.units[parity::2])
    if unit_count > MAX_ENUMERATED_UNITS:
        raise ValueError(
            f"{model} is too large for an exact log Z, which would sum over 2^{unit_count} states "
            f"(the limit is 2^{MAX_ENUMERATED_UNITS}): use ais"
        )
    network = Network.from_model(model, Backend(np.float64))
    chunk_size = max(1, ELEMENT_CHUNK_SIZE // sum(model.units))
    log_z = -np.inf
    with progress_bar("Exact log Z", 2**unit_count) as bar:
        for offset in range(0, 2**unit_count, chunk_size):
            codes = np.arange(offset, min(offset + chunk_size, 2**unit_count))
            states = (codes[:, None] >> np.arange(unit_count) & 1).astype(np.float64)
            layers: Layers = [None] * len(model.units)
            layers[parity::2] = np.split(states, np.cumsum(model.units[parity::2])[:-1], axis=1)
            log_p_star = _compute_log_p_star(network, layers, parity)
            log_z = np.logaddexp(log_z, np.logaddexp.reduce(log_p_star))
            bar.update(len(codes))
    return float(log_z)


def select_enumerated_parity(model: DBM) -> int:
    """Return the parity of the layers to enumerate: the binary ones with the fewest states."""
    parities = (EVEN, ODD) if has_only_bits(model.columns) else (ODD,)
    return min(parities, key=lambda parity: sum(model.units[parity::2]))


def _compute_log_p_star(network: Network, layers: Layers, parity: int) -> np.ndarray:
    """Return the unnormalised log probability of the states of the layers of ``parity``."""
    log_p = np.zeros(len(layers[parity]))
    for depth, bias in enumerate(network.biases):
        if depth % 2 == parity:
            log_p += layers[depth] @ bias
        else:
            log_p += network.kinds[depth].compute_log_partition(
                network.compute_layer_input(depth, layers) + bias
            )
    return log_p
