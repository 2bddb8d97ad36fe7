import os
import time

import numpy as np
import pandas as pd
import pytest

from analysis.fit.data import prepare_learning_data
from analysis.parallel import map_parallel, workers
from analysis.rt import rt_regression
from analysis.trial_lba import build_trial_lba_spec
from models.inference.laplace import approximate_posterior
from models.inference.posterior import Posterior
from tests.support.known_parameters import simulate_softmax_study

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture(scope="module")
def trials():
    return simulate_softmax_study([[0.1, 0, 0.5, 0]] * 2, 5, 4, seed=0)


def test_worker_gradients_equal_main_process_gradients_exactly(trials):
    # Chains amplify a difference in the last digit, so one seed would give two results.
    def compute_gradients(model, approximation):
        posterior = Posterior(model, approximation)
        points = np.random.default_rng(0).normal(posterior.centre, size=(20, len(posterior.centre)))
        return [posterior.compute_log_density(point)[1] for point in points]

    model = build_trial_lba_spec("", prepare_learning_data(trials, None)).model
    task = model, approximate_posterior(model)
    with workers(jobs=2):
        for gradients in map_parallel(compute_gradients, [task, task], "gradients"):
            np.testing.assert_array_equal(gradients, compute_gradients(*task))


def test_worker_with_growing_memory_is_restarted_without_loss_or_warning(recwarn):
    def allocate_memory(index):
        os.retained_array = np.ones(40_000_000 * (index > 1))
        time.sleep(1.1)  # joblib checks once a second
        return index, os.getpid()

    with workers(jobs=2):
        tasks = [(index,) for index in range(6)]
        indices, process_ids = zip(*map_parallel(allocate_memory, tasks, ""), strict=True)
    assert indices == tuple(range(6)) and len(set(process_ids)) > 2 and not recwarn.list


def test_rows_are_identical_on_one_core_two_cores_and_dask_cluster(trials):
    from distributed import LocalCluster

    def fit_rows():
        return rt_regression(trials, models="rt_regression_repeat")

    expected = fit_rows()
    with workers(jobs=2):
        pd.testing.assert_frame_equal(fit_rows(), expected, check_exact=True)
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", **options) as cluster,
        workers(scheduler=cluster.scheduler_address),
    ):
        pd.testing.assert_frame_equal(fit_rows(), expected, check_exact=True)
        assert cluster.scheduler.n_tasks >= 1
