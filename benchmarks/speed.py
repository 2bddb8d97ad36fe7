"""Compare our fits with the plain PyMC baselines, on one simulated study of 99 participants.

    python -m benchmarks.speed [JOB ...]

Rows that compare effective samples use the smallest bulk ESS of the group means (of all parameters
for the LBA). "Gap" is the largest difference in posterior means, in Monte Carlo standard errors.
"""

import argparse
import functools
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt

from analysis.fit import load_fit
from analysis.fit.data import prepare_learning_data
from analysis.reading import ROUND_KEYS, read_trials
from analysis.rt import build_rt_spec, select_rt_regressors
from analysis.settings import Settings
from analysis.simulation import write_logs
from analysis.softmax import build_softmax_spec
from analysis.trial_lba import build_trial_lba_spec
from benchmarks.clock import measure_command, measure_cpu_s
from models.bmt import Bmt
from models.inference.diagnostics import compute_diagnostics, compute_r_hat_and_ess
from models.inference.hierarchical_model import HierarchicalModel
from models.inference.laplace import approximate_posterior
from models.inference.posterior import Posterior
from models.inference.retry_policy import ROUND_LBA_POLICY, choose_initial_config
from models.inference.round_lba import fit_round
from models.learning.predictors import PAPER_PREDICTORS
from models.likelihoods.linear import cap_rt_ms
from stimuli.design import load_design
from tests.support import reference_models

PARTICIPANT_COUNT = 99
Row = tuple[str, str, str, str]  # the job, the baseline, ours, and the ratio


def run_analyse(source: Path, output: Path, *options: str) -> tuple[float, float, float]:
    return measure_command("-m", "timed_bandit", "analyse", source, "--out", output, *options)


def compute_min_ess(draws: np.ndarray) -> float:
    return float(compute_r_hat_and_ess(draws)[1].min())


def compute_gap(a: np.ndarray, b: np.ndarray) -> float:
    error = np.sqrt(sum(x.var(axis=(0, 1)) / compute_r_hat_and_ess(x)[1] for x in (a, b)))
    return float(np.max(np.abs(a.mean(axis=(0, 1)) - b.mean(axis=(0, 1))) / error))


def compare_fits(job: str, base_s: float, base: np.ndarray, our_s: float, draws: np.ndarray) -> Row:
    base_ess, our_ess, gap = compute_min_ess(base), compute_min_ess(draws), compute_gap(base, draws)
    ratio = our_ess / our_s / (base_ess / base_s)
    return (
        job,
        f"{base_s:.1f} CPU-s, ESS {base_ess:,.0f}",
        f"{our_s:.1f} CPU-s, ESS {our_ess:,.0f}",
        f"{ratio:.0f}x in ESS per CPU-s, {base_s / our_s:.0f}x in time; gap {gap:.1f}",
    )


def sample_model(model: HierarchicalModel) -> tuple[float, np.ndarray]:
    def sample_chains() -> np.ndarray:
        posterior = Posterior(model, approximate_posterior(model))
        config = choose_initial_config(model)
        chains = [posterior.sample_chain(config, seed)["point"] for seed in range(4)]
        return np.array([[posterior.compute_parameters(x)[0] for x in chain] for chain in chains])

    warm_up = Posterior(model, approximate_posterior(model))
    warm_up.compute_log_density(warm_up.centre), warm_up.compute_parameters(warm_up.centre)
    return measure_cpu_s(sample_chains)


class Study:
    def __init__(self, directory: Path) -> None:
        self.directory, self.logs = directory, directory / "logs"
        trials = read_trials([self.logs])
        data = prepare_learning_data(trials, Settings(Bmt()))
        self.limited = data.select_trials(data.trials["time_condition"] == "limited")
        self.rounds = [
            (cap_rt_ms(rows["rt_ms"].to_numpy()) / 1000, rows["arm"].cat.codes.to_numpy())
            for _, rows in trials.groupby(ROUND_KEYS)
        ]

    @functools.cached_property
    def round_baseline(self) -> tuple[float, float]:
        """CPU-seconds per round with `pm.sample` at its defaults, and the share that converge."""

        def sample_round(rt_s: np.ndarray, arm: np.ndarray) -> bool:
            # At PyMC's default initial point, the plain density of a fast response underflows.
            initial = {"k": rt_s.min() / 2, "tau": min(rt_s.min(), 1) / 4}
            options = {"cores": 1, "random_seed": 1, "progressbar": False}
            with reference_models.build_round_lba(rt_s, arm, 4):
                return _check_trace(pm.sample(chains=2, initvals=initial, **options))[1]

        sample_round(*self.rounds[0])  # fills the compiler's cache
        cpu_s, passed = measure_cpu_s(lambda: [sample_round(*x) for x in self.rounds[1::397]])
        return cpu_s / len(passed), float(np.mean(passed))


def _check_trace(trace: Any) -> tuple[np.ndarray, bool]:
    draws = np.dstack([trace.posterior[name].to_numpy() for name in ("v", "A", "k", "tau")])
    diagnostics = compute_diagnostics([draws], trace.sample_stats["diverging"].data)
    return draws, ROUND_LBA_POLICY.criteria.check(diagnostics).passed


def measure_softmax(study: Study) -> Iterator[Row]:
    model, directory = (
        build_softmax_spec("", PAPER_PREDICTORS, study.limited).model,
        study.directory,
    )
    script_s = measure_command("-m", "benchmarks.softmax_scripts", "plain", directory)[1]
    saved = np.load(directory / "plain.npz")
    sampling_s, base = float(saved["sampling_s"]), saved["mu"]
    yield compare_fits("softmax, sampling", sampling_s, base, *sample_model(model))
    # Empty caches make the first run compile everything, as just after installing.
    env = {
        "NUMBA_CACHE_DIR": str(directory / "numba"),
        "PYTENSOR_FLAGS": f"base_compiledir={directory / 'pytensor'}",
    }
    for name in ("first run after installing", "later runs"):
        our_s = measure_command("-m", "benchmarks.softmax_scripts", "ours", directory, env=env)[1]
        draws = load_fit(directory / "ours" / "fits" / "softmax.nc").mu.to_numpy()[:, :, 0]
        shutil.rmtree(directory / "ours")
        yield compare_fits(f"softmax, whole script, {name}", script_s, base, our_s, draws)


def measure_rt(study: Study) -> Iterator[Row]:
    data, predictors = study.limited, PAPER_PREDICTORS
    our_s, draws = sample_model(build_rt_spec("", predictors, data).model)
    columns = select_rt_regressors(data.compute_regressors(predictors), data.arm_codes, predictors)
    log_rt = np.log(cap_rt_ms(data.trials["rt_ms"].to_numpy()))
    x, participant = (
        np.column_stack([*columns.values()]),
        pd.factorize(data.trials["participant"])[0],
    )
    base = reference_models.sample_model(reference_models.build_linear(x, log_rt, participant))
    yield compare_fits("RT regression, sampling", *base, our_s, draws[..., :3])


def measure_lba(study: Study) -> Iterator[Row]:
    rounds = study.rounds[::33]
    compiled = nutpie.compile_pymc_model(reference_models.build_round_lba(*rounds[0], 4))

    def sample_compiled(rt_s: np.ndarray, arm: np.ndarray) -> tuple[np.ndarray, bool]:
        model = compiled.with_data(rt_s=rt_s, is_winner=np.eye(4)[arm])
        options = {"tune": 300, "draws": 400, "cores": 1, "seed": 1, "progress_bar": False}
        return _check_trace(nutpie.sample(model, chains=2, **options))

    fit_round(*rounds[0], 4, 0)
    our_s, fits = measure_cpu_s(lambda: [fit_round(*x, 4, seed) for seed, x in enumerate(rounds)])
    base_s, base = measure_cpu_s(lambda: [sample_compiled(*x) for x in rounds])
    n, (pymc_s, pymc_pass_rate) = len(rounds), study.round_baseline
    text = (
        f"{our_s / n:.3f} CPU-s a round, {np.mean([x.convergence.passed for x in fits]):.0%} pass"
    )
    yield (
        "per-round LBA, against `pm.sample`",
        f"{pymc_s:.1f} CPU-s a round, {pymc_pass_rate:.0%} pass",
        text,
        f"{pymc_s / our_s * n:.0f}x in time",
    )
    base_ess, pass_rate = np.mean([(compute_min_ess(x), passed) for x, passed in base], axis=0)
    our_ess = np.mean([fit.convergence.diagnostics.ess for fit in fits])
    gaps = [
        compute_gap(x, fit.value) for (x, passed), fit in zip(base, fits, strict=True) if passed
    ]
    yield (
        "per-round LBA, against one compiled model",
        f"{base_s / n:.3f} CPU-s, ESS {base_ess:.0f}, {pass_rate:.0%} pass",
        f"{text}, ESS {our_ess:.0f}",
        f"{our_ess / our_s / (base_ess / base_s):.1f}x in ESS per CPU-s, {base_s / our_s:.1f}x in "
        f"time; median gap {np.median(gaps):.1f}",
    )


def measure_gradient(study: Study) -> Iterator[Row]:
    model = build_trial_lba_spec("", study.limited).model
    weights = model.compute_weights(approximate_posterior(model).theta.T)
    regressors, rt, _, starts = model.data
    cell = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    contaminant_mean = pd.Series(rt).groupby(cell).transform("median").to_numpy() / 2
    symbol = pt.dmatrix()
    value = reference_models.compute_trial_lba_log_likelihood(
        symbol[cell], regressors.transpose(2, 0, 1), 0 * cell, rt, contaminant_mean
    )
    base_s = np.inf
    for mode in ("FAST_RUN", "NUMBA"):  # the baseline is the faster of PyTensor's two backends
        function = pytensor.function([symbol], [value, pt.grad(value, symbol)], mode=mode)
        expected = function(weights[0].T)[1]
        total_s, _ = measure_cpu_s(lambda f=function: [f(weights[0].T) for _ in range(30)])
        base_s = min(base_s, total_s / 30)
    our_s, results = measure_cpu_s(
        lambda: [model.likelihood(weights, *model.data) for _ in range(300)]
    )
    yield (
        "trial LBA, gradient",
        f"{base_s * 1000:.1f} ms",
        f"{our_s / 0.3:.2f} ms",
        f"{base_s / our_s * 300:.0f}x; error {np.abs(results[0][1][0].T - expected).max():.0e}",
    )


def measure_paper(study: Study) -> Iterator[Row]:
    sections, output = "behaviour,choices,softmax,rt,lba", study.directory / "report"
    wall_s, our_s, _ = run_analyse(study.logs, output, "--only", sections)
    base_s = study.round_baseline[0] * len(study.rounds)  # a lower bound: it omits the regressions
    passed = pd.read_csv(output / "tables" / "lba_rounds.csv")["passed"]
    yield (
        "all of the paper's analyses",
        f"{base_s / 60:.0f} CPU-min, for the LBA alone",
        f"{our_s / 60:.1f} CPU-min, {wall_s / 60:.1f} min; {passed.mean():.2%} of rounds pass",
        f"{base_s / our_s:.0f}x in time",
    )


def measure_report(study: Study) -> Iterator[Row]:
    """Reuse the fits of the `paper` job if it has run; the two rows' times then add up."""
    output = study.directory / "report"
    name = "the rest of the default report" if output.exists() else "the whole default report"
    for job in (name, "the same again, from saved fits"):
        wall_s, our_s, peak_gb = run_analyse(study.logs, output)
        yield job, "", f"{our_s / 60:.1f} CPU-min, {wall_s / 60:.1f} min, {peak_gb:.1f} GB", ""


def main() -> None:
    jobs = {"softmax": measure_softmax, "rt": measure_rt, "lba": measure_lba}
    jobs |= {"gradient": measure_gradient, "paper": measure_paper, "report": measure_report}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of: {', '.join(jobs)}")
    parser.add_argument("--keep", type=Path, help="a new directory in which to keep the reports")
    args = parser.parse_args()
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    print(f"{os.cpu_count()} cores\n\n| Job | Baseline | Ours | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        directory = args.keep or Path(temporary)
        write_logs(load_design("wu2019"), PARTICIPANT_COUNT, directory / "logs", seed=1)
        study = Study(directory)
        for name in args.jobs or jobs:
            for row in jobs[name](study):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
