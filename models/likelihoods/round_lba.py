"""The LBA of one round, with a constant drift rate for each arm (Wu et al., 2019, Eqs. 10-13)."""

import numba
import numpy as np

from models.likelihoods.lba import compute_rate_probabilities, evaluate_accumulator


# PyTensor's compiled code calls this, so its sums keep their order: see `models.numerics.kernels`.
@numba.njit(cache=True, error_model="numpy")
def compute_log_likelihood(
    parameters: np.ndarray, rt_s: np.ndarray, arm: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log likelihood and its gradient. `parameters` are each arm's v, then A, k, τ."""
    arm_count, n = len(parameters) - 3, len(rt_s)
    A, k, tau_s = parameters[arm_count], parameters[arm_count + 1], parameters[arm_count + 2]
    # Arms and trials share one flat loop, padded to a multiple of 8 so that it vectorises.
    size, gradient = arm_count * n, np.zeros(arm_count + 3)
    work = np.empty((6, -(-size // 8) * 8))
    work[:3] = 1.0
    t, v, logs, d_A, d_k, hazard = work[0], work[1], work[2], work[3], work[4], work[5]
    for j in range(arm_count):
        for i in range(n):
            t[j * n + i], v[j * n + i] = rt_s[i] - tau_s, parameters[j]
            logs[j * n + i] = arm[i] == j
    # In place: the winner flags become log likelihoods, and t and v become their derivatives.
    for i in range(len(t)):
        logs[i], t[i], v[i], d_A[i], d_k[i] = evaluate_accumulator(t[i], v[i], A, k, logs[i] > 0)

    p_any, p_none = 0.0, 1.0  # the probabilities that any rate is positive, and that none is
    for j in range(arm_count):
        positive, negative, hazard[j] = compute_rate_probabilities(parameters[j])
        p_any, p_none = p_any + p_none * positive, p_none * negative
    for j in range(arm_count):
        gradient[j] = v[j * n : (j + 1) * n].sum() - n * hazard[j] * p_none / p_any
    gradient[arm_count], gradient[arm_count + 1] = d_A[:size].sum(), d_k[:size].sum()
    gradient[arm_count + 2] = -t[:size].sum()
    return np.array(logs[:size].sum() - n * np.log(p_any)), gradient
