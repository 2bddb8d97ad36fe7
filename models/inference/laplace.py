"""A Laplace approximation to a hierarchical model's posterior, which defines NUTS's coordinates."""

from dataclasses import dataclass

import numpy as np

from models.inference.hierarchical_model import PAPER_PRIOR_SCALE, HierarchicalModel

_MAX_ITERATIONS = 80
_STEP_LENGTHS = 0.4 ** np.arange(10)


@dataclass(frozen=True)
class Approximation:
    """A normal approximation, in which a participant's log likelihood has the gradient b - Hθ."""

    mu: np.ndarray
    mu_covariance: np.ndarray
    sigma: np.ndarray  # of the varying parameters
    theta: np.ndarray  # (participants, parameters), at the centre
    hessian: np.ndarray  # (participants, parameters, parameters): H, of the negative log likelihood
    linear_coefficient: np.ndarray  # (participants, parameters): b
    skew_coefficients: np.ndarray | None = None  # see `skew_transform`

    def get_transform_constants(self, model: HierarchicalModel) -> tuple[np.ndarray, ...]:
        """Return the last four arguments of `reparameterisation.transform_to_parameters`."""
        hessian, linear = self.hessian.transpose(1, 2, 0), self.linear_coefficient.T
        constants = hessian, linear, model.varying_indices, model.coding
        return tuple(np.array(x, order="C") for x in constants)


def compute_standard_errors(hessian: np.ndarray) -> np.ndarray:
    """Compute each parameter's standard error within an average participant."""
    return (np.diagonal(hessian.mean(axis=0)) + 1e-4) ** -0.5


def approximate_posterior(model: HierarchicalModel) -> Approximation:
    """Alternate Newton steps for μ and every participant's δ = θ - μ with EM steps for σ."""
    varying, participant_count = model.varying_indices, model.participant_count
    prior_mean, prior_sd = model.get_prior_values("mean"), model.get_prior_values("sd")
    prior_precision, sigma_scale = prior_sd**-2, model.get_prior_values("sigma_scale")[varying]
    mu, delta = prior_mean.copy(), np.zeros((participant_count, len(prior_mean)))
    mu_covariance, sigma = np.diag(1 / prior_precision), sigma_scale

    def compute_objectives(mu: np.ndarray, delta: np.ndarray) -> np.ndarray:
        values = model.likelihood(model.compute_weights((mu + delta).T), *model.data)[0]
        penalty = ((delta[:, varying] / sigma) ** 2).sum(axis=1) / 2
        return np.nan_to_num(values - penalty, nan=-np.inf)

    def add_log_prior(objectives: np.ndarray, mu: np.ndarray) -> float:
        return objectives.sum() - prior_precision @ (mu - prior_mean) ** 2 / 2

    for iteration in range(_MAX_ITERATIONS):
        gradient, hessian = _compute_derivatives(model, mu + delta)
        linear_coefficient = gradient + np.matvec(hessian, mu + delta)
        default_sigma = np.minimum(compute_standard_errors(hessian)[varying], sigma_scale)
        sigma = sigma if iteration else default_sigma

        # The joint Newton step, with each participant's block eliminated first.
        cross, previous_variance = hessian[:, :, varying], np.diagonal(mu_covariance)
        covariance, mu_covariance = compute_covariances(model, hessian, sigma)
        delta_gradient = gradient[:, varying] - delta[:, varying] / sigma**2
        mu_gradient = (gradient - np.matvec(cross @ covariance, delta_gradient)).sum(axis=0)
        mu_step = mu_covariance @ (mu_gradient - prior_precision * (mu - prior_mean))
        # A step of many prior SDs can end near a narrow local mode, which chains then cannot leave.
        mu_step /= max(1, np.abs(mu_step / prior_sd).max())
        delta_step, coupled_step = np.zeros((2, *delta.shape))
        delta_step[:, varying] = np.matvec(covariance, delta_gradient)
        coupled_step[:, varying] = -np.matvec(covariance, mu_step @ cross)

        # A separate line search per participant, so that one short step does not shorten the rest.
        initial = objectives = compute_objectives(mu, delta)
        for length in _STEP_LENGTHS:
            proposed = compute_objectives(mu, delta + length * delta_step)
            accepted = proposed >= objectives - 1e-9
            delta[accepted] += length * delta_step[accepted]
            objectives, delta_step[accepted] = np.where(accepted, proposed, objectives), 0
            if accepted.all():
                break
        for length in _STEP_LENGTHS:
            new_mu, new_delta = mu + length * mu_step, delta + length * coupled_step
            proposed = compute_objectives(new_mu, new_delta)
            if add_log_prior(proposed, new_mu) >= add_log_prior(objectives, mu):
                mu, delta, objectives = new_mu, new_delta, proposed
                break
        squares = (delta[:, varying] ** 2 + np.diagonal(covariance, axis1=1, axis2=2)).sum(axis=0)
        # One pseudo-observation keeps σ above zero when there are few participants.
        previous, sigma = sigma, np.sqrt((squares + default_sigma**2) / (participant_count + 1))
        sigma = np.minimum(sigma, 3 * sigma_scale)
        is_stable = abs(objectives - initial).max() < 0.05 and np.allclose(sigma, previous, 0.03, 0)
        # If a weight is unbounded, the objective converges long before the weight's variance does.
        if is_stable and np.all(np.diagonal(mu_covariance) < 1.5 * previous_variance):
            break
    return Approximation(mu, mu_covariance, sigma, mu + delta, hessian, linear_coefficient)


def find_unidentified_terms(model: HierarchicalModel, approximation: Approximation) -> list[str]:
    """Return the terms whose group means only the paper's vague prior constrains, not the data."""
    is_vague = np.sqrt(np.diagonal(approximation.mu_covariance)) > PAPER_PRIOR_SCALE / 5
    return [model.terms[i] for i in np.flatnonzero(is_vague.reshape(-1, len(model.terms)).any(0))]


def compute_covariances(
    model: HierarchicalModel, hessian: np.ndarray, sigma: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the covariance of each participant's δ given μ, and the marginal covariance of μ."""
    cross = hessian[:, :, model.varying_indices]
    covariance = np.linalg.inv(cross[:, model.varying_indices] + np.diag(sigma**-2))
    precision = (hessian - cross @ covariance @ cross.mT).sum(axis=0)
    precision += np.diag(model.get_prior_values("sd") ** -2)
    scale = np.outer(*2 * [np.diagonal(precision) ** -0.5])
    return covariance, np.linalg.inv(precision * scale + 1e-12 * np.eye(len(precision))) * scale


def _compute_derivatives(
    model: HierarchicalModel, theta: np.ndarray, step: float = 1e-6
) -> tuple[np.ndarray, np.ndarray]:
    """Return each participant's gradient and positive semidefinite H, by finite differences."""
    weights = model.compute_weights(theta.T)
    gradient, columns = model.likelihood(weights, *model.data)[1], []
    # Cells are independent, so perturbing one term in all of them gives a column of every Hessian.
    for term in range(len(model.terms)):
        perturbed = weights.copy()
        perturbed[:, term] += step
        columns.append((gradient - model.likelihood(perturbed, *model.data)[1]) / step)
    hessians = np.transpose(columns, (3, 1, 0, 2))
    # Away from the mode H may be indefinite, so take absolute eigenvalues, in scale-free units.
    scale = np.sqrt(np.abs(np.diagonal(hessians, axis1=2, axis2=3)).mean(axis=(0, 1))) + 1e-12
    values, vectors = np.linalg.eigh((hessians + hessians.mT) / 2 / np.outer(scale, scale))
    hessians = (vectors * np.abs(values)[..., None, :]) @ vectors.mT * np.outer(scale, scale)
    return convert_to_parameters(model, gradient, hessians)


def convert_to_parameters(
    model: HierarchicalModel, gradient: np.ndarray, hessians: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Convert each cell's gradient and H in its weights to each participant's in θ."""
    coding, count, size = model.coding, model.participant_count, len(model.priors)
    return (
        np.einsum("cj,ctp->pjt", coding, gradient).reshape(count, size),
        np.einsum("cj,ck,pcst->pjskt", coding, coding, hessians).reshape(count, size, size),
    )
