"""Convergence diagnostics, convergence criteria and highest posterior density intervals."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri
from scipy.stats import rankdata


@dataclass(frozen=True)
class Diagnostics:
    r_hat: float  # the maximum over all parameters
    ess: float  # the minimum bulk ESS
    divergent_share: float


@dataclass(frozen=True)
class ConvergenceCriteria:
    max_r_hat: float
    min_ess: float
    divergent_share_limit: float  # exclusive, but a share of 0 always passes

    def check(self, diagnostics: Diagnostics) -> "Convergence":
        """Compare `diagnostics` with the limits. NaN fails."""
        share = diagnostics.divergent_share
        checks = {
            "r_hat": diagnostics.r_hat <= self.max_r_hat,
            "ess": diagnostics.ess >= self.min_ess,
            "divergent_share": share == 0 or share < self.divergent_share_limit,
        }
        return Convergence(diagnostics, self, tuple(name for name in checks if not checks[name]))


@dataclass(frozen=True)
class Convergence:
    """The result of a convergence check."""

    diagnostics: Diagnostics
    criteria: ConvergenceCriteria
    failed_checks: tuple[str, ...]  # field names of `Diagnostics`

    @property
    def passed(self) -> bool:
        return not self.failed_checks

    def format_failures(self) -> str:
        """Describe the failed checks; the result is empty if there are none."""
        messages = {
            "r_hat": f"R-hat {self.diagnostics.r_hat:.3f} is above {self.criteria.max_r_hat}",
            "ess": f"ESS {self.diagnostics.ess:.0f} is below {self.criteria.min_ess}",
            "divergent_share": f"{100 * self.diagnostics.divergent_share:.3g}% of draws diverged",
        }
        return "; ".join(messages[name] for name in self.failed_checks)


def compute_r_hat_and_ess(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute rank-normalised split R-hat and bulk ESS, for draws of shape (chains, draws, ...)."""
    half, results = draws.shape[1] // 2, []
    by_parameter = draws.reshape(*draws.shape[:2], -1).transpose(2, 0, 1)
    # ArviZ would rank each parameter three times, one by one. Ranking in blocks is much faster.
    for block in np.array_split(by_parameter, len(by_parameter) // 64 + 1):
        split = np.hstack([block[..., :half], block[..., -half:]], dtype=float)
        folded = abs(split - np.median(split, axis=(1, 2), keepdims=True))
        bulk, tail = _normalise_ranks(split), _normalise_ranks(folded)
        with np.errstate(divide="ignore", invalid="ignore"):
            r_hats = [array_stats.rhat(scores, method="identity") for scores in (bulk, tail)]
            results.append([np.maximum(*r_hats), array_stats.ess(bulk, method="identity")])
    r_hat, ess = np.hstack(results).reshape(2, *draws.shape[2:])
    return r_hat, ess


def _normalise_ranks(block: np.ndarray) -> np.ndarray:
    ranks = rankdata(block.reshape(len(block), -1), axis=1)
    return ndtri((ranks - 3 / 8) / (ranks.shape[1] + 1 / 4)).reshape(block.shape)


def compute_diagnostics(arrays: list[np.ndarray], diverging: np.ndarray) -> Diagnostics:
    """Compute the worst diagnostics over `arrays`, each of shape (chains, draws, parameters)."""
    r_hat, ess = np.hstack([compute_r_hat_and_ess(draws) for draws in arrays])
    return Diagnostics(float(np.max(r_hat)), float(np.min(ess)), float(diverging.mean()))


def compute_hpd(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the bounds of the 95% HPD interval, for draws of shape (chains, draws, ...)."""
    bounds = array_stats.hdi(draws.reshape(-1, *draws.shape[2:]), 0.95, axis=0)
    return bounds[..., 0], bounds[..., 1]
