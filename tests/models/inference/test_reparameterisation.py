import numpy as np

from models.inference.adaptation import adapt_approximation
from models.inference.reparameterisation import transform_to_coordinates, transform_to_parameters
from models.likelihoods.logistic import build_logistic_model


def test_transform_to_coordinates_inverts_transform_to_parameters():
    rng = np.random.default_rng(0)
    model = build_logistic_model(rng.integers(20, size=(2, 5)), np.full((2, 5), 20))
    theta = rng.normal(size=(1, 30, 2, 5))
    constants = adapt_approximation(
        model, theta[..., 0], np.exp(theta[..., 1]), theta
    ).get_transform_constants(model)
    mu, sigma, z = rng.normal(size=2), np.array([0.1, 2]), rng.normal(size=(2, 5))
    parameters = transform_to_parameters(mu, sigma, z, *constants)[0]
    np.testing.assert_allclose(transform_to_coordinates(mu, sigma, parameters, *constants), z)
