"""One step of annealed importance sampling for one layer."""

import numpy as np
from numba import types

from .atomics import bind
from .functions import exp_negative_abs, logistic, uniform
from .jit import IN_2D, OUT_2D, QUEUE, kernel, routine
from .memory import load_masked, offset_pointer, store_masked
from .target import LANES
from .task_queue import run_parallel
from .units import count_bands, get_bias_offset, get_row_range
from .vector import as_float, broadcast_float, fma, lane_product, lane_sum, select_if_less

LOG_WEIGHTS = types.float64[::1]
UNITS_PER_LOGARITHM = 32 * LANES  # factors lie in [1, 2], so neither a lane nor all lanes overflow


@routine
def _anneal_summed_out(
    band: int,
    total: np.ndarray,
    slope: np.ndarray,
    base: np.ndarray,
    betas: tuple[float, float],
    start: np.uint64,
    log_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """``softplus(x) = max(x, 0) + log(1 + exp(-|x|))``, and a sum of logs is a product's log."""
    units = out.shape[1]
    for run in get_row_range(band, out):
        slope_offset, base_offset = get_bias_offset(slope, run), get_bias_offset(base, run)
        for first in range(0, units, UNITS_PER_LOGARITHM):
            linear = broadcast_float(0.0, LANES)
            old_product = new_product = broadcast_float(1.0, LANES)
            for unit in range(first, min(first + UNITS_PER_LOGARITHM, units), LANES):
                position, left = run * units + unit, units - unit
                slopes = load_masked(offset_pointer(slope, slope_offset + unit), LANES, left)
                bases = load_masked(offset_pointer(base, base_offset + unit), LANES, left)
                preactivation = load_masked(offset_pointer(total, position), LANES, left) + slopes
                old, new = fma(preactivation, betas[0], bases), fma(preactivation, betas[1], bases)
                decayed = exp_negative_abs(new)
                linear = linear + (
                    select_if_less(new, 0.0, 0.0, new) - select_if_less(old, 0.0, 0.0, old)
                )
                old_product = fma(old_product, exp_negative_abs(old), old_product)
                new_product = fma(new_product, decayed, new_product)
                states = select_if_less(
                    uniform(start, run, unit, units), logistic(new, decayed), 1.0, 0.0
                )
                store_masked(offset_pointer(out, position), states, left)
            ratio = as_float(new_product, np.float64) / as_float(old_product, np.float64)
            log_weights[run] += lane_sum(as_float(linear, np.float64)) + np.log(lane_product(ratio))


@kernel(QUEUE, IN_2D, IN_2D, IN_2D, types.float32, types.float32, types.uint64, LOG_WEIGHTS, OUT_2D)
def anneal_summed_out(
    queue: np.ndarray,
    total: np.ndarray,
    slope: np.ndarray,
    base: np.ndarray,
    old_beta: float,
    new_beta: float,
    start: np.uint64,
    log_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    job = bind(
        _anneal_summed_out, (total, slope, base, (old_beta, new_beta), start, log_weights, out)
    )
    run_parallel(queue, job, count_bands(out))


@kernel(IN_2D, IN_2D, types.float64, LOG_WEIGHTS)
def anneal_sampled(
    states: np.ndarray, slope: np.ndarray, step: float, log_weights: np.ndarray
) -> None:
    runs, units = states.shape
    for run in range(runs):
        total, row_offset = (
            as_float(broadcast_float(0.0, LANES), np.float64),
            get_bias_offset(slope, run),
        )
        for unit in range(0, units, LANES):
            slopes = load_masked(offset_pointer(slope, row_offset + unit), LANES, units - unit)
            gains = (
                load_masked(offset_pointer(states, run * units + unit), LANES, units - unit)
                * slopes
            )
            total = total + as_float(gains, np.float64)
        log_weights[run] += step * lane_sum(total)
