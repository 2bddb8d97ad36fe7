"""The structure that all our hierarchical models share (Wu et al., 2019, Eqs. 7-9).

Each participant has one weight per term and time condition. A participant's parameters θ are, for
each term, the average over the conditions (block 0) and the differences between conditions (the
other blocks). Each parameter is normal over participants, with group mean μ and SD σ.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

PAPER_PRIOR_SCALE = 100.0
MAX_ROUNDING_ERROR = 0.01  # of a whole study's log likelihood, in nats
FIXED_SD = 1e-9  # as a prior SD, this fixes a group mean at its prior mean


@dataclass(frozen=True)
class Prior:
    """The prior of one parameter, which is N(μ, σ²) over participants.

    Parameters
    ----------
    mean, sd
        Of the normal prior on the group's mean μ.
    sigma_scale
        The scale of the prior on σ: half-normal in `fit_model`, and half-Cauchy in the paper's
        regressions. 0 gives every participant the value μ.
    """

    mean: float = 0.0
    sd: float = PAPER_PRIOR_SCALE
    sigma_scale: float = PAPER_PRIOR_SCALE


@dataclass(frozen=True)
class HierarchicalModel:
    """A likelihood with its data and priors.

    `likelihood(weights, *data)` is a Numba kernel. It takes weights of shape (conditions, terms,
    participants), and returns each participant's log likelihood and the gradient in the weights.
    """

    likelihood: Callable[..., tuple[np.ndarray, np.ndarray]]
    data: tuple[np.ndarray, ...]
    terms: tuple[str, ...]
    coding: np.ndarray  # (conditions, blocks): the weights are `coding` times the parameters
    priors: tuple[Prior, ...]  # one per parameter: all terms of block 0, then of block 1, ...
    participant_count: int
    half_cauchy: bool = True
    single_precision: bool = False  # whether the kernel accepts its data as float32
    is_skewed: bool = False  # whether the posterior is far from normal, even in a large study
    code_digest: str = ""  # of any functions that are compiled into `likelihood`

    @property
    def varying_indices(self) -> np.ndarray:
        """The indices of the parameters that vary by participant; none if there is only one.

        Block 0's last term comes last, so that one coordinate of z alone determines it.
        """
        indices = np.arange(len(self.priors)).reshape(-1, len(self.terms))[::-1].ravel()
        has_sigma = self.get_prior_values("sigma_scale")[indices] > 0
        return indices[has_sigma & (self.participant_count > 1)]

    @property
    def float32_data(self) -> tuple[np.ndarray, ...]:
        return tuple(x.astype(np.float32) if x.dtype == float else x for x in self.data)

    def get_prior_values(self, field: str) -> np.ndarray:
        return np.array([getattr(prior, field) for prior in self.priors], float)

    def get_parameter_index(self, term: str, block: int = 0) -> int:
        return block * len(self.terms) + self.terms.index(term)

    def select_sampling_data(self, theta: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the data as float32, which is two or three times as fast, unless the rounding
        error of the log likelihood at `theta` exceeds `MAX_ROUNDING_ERROR`."""
        if not self.single_precision:
            return self.data
        rounded, weights = self.float32_data, self.compute_weights(theta.T)
        error = self.likelihood(weights, *rounded)[0] - self.likelihood(weights, *self.data)[0]
        return rounded if np.linalg.norm(error) < MAX_ROUNDING_ERROR else self.data

    def compute_weights(self, parameters: np.ndarray) -> np.ndarray:
        """Convert an array of shape (parameters, ...) to one of shape (conditions, terms, ...)."""
        blocks = parameters.reshape(-1, len(self.terms), *parameters.shape[1:])
        return np.tensordot(self.coding, blocks, 1)


def build_within_coding(condition_count: int) -> np.ndarray:
    """Build a coding whose block 0 is the average, and block j the last condition minus the jth."""
    differences = 1 / condition_count - np.eye(condition_count)[:, :-1]
    return np.column_stack([np.ones(condition_count), differences])


@dataclass(frozen=True)
class Cells:
    """Each trial's participant index and time condition index. A cell is one pair of them."""

    participant: np.ndarray
    condition: np.ndarray
    participant_count: int
    condition_count: int

    @property
    def index(self) -> np.ndarray:
        return self.condition.astype(np.int64) * self.participant_count + self.participant

    def group_trials(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the permutation that sorts the trials by cell, and each cell's offset in it."""
        order = np.argsort(self.index, kind="stable")
        cell_count = self.condition_count * self.participant_count
        return order, np.searchsorted(self.index[order], np.arange(cell_count + 1))
