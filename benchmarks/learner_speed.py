"""Compare the learners' speed with Stan and NumPyro, on the same models, priors and data.

    python -m benchmarks.learner_speed [--sizes small,large] [--learners delta_rule,kalman_filter]

It needs `pip install numpyro cmdstanpy`, and CmdStan. Speeds are the smallest bulk ESS of the group
means per CPU-second, without compiling. Ours includes warm-up and diagnostics, and the baselines'
exclude them. Stan starts from NumPyro's adaptation and runs for about 30 s. Where that is under 500
draws, its ESS per gradient is taken from NumPyro, which runs the same NUTS on the same density.
"""

import argparse
import os
import resource
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import ndtr, softmax

import timed_bandit as tb
from analysis.fit.choice import ChoiceStudy
from analysis.fit.data import prepare_learning_data
from analysis.fit.driver import fit_models
from analysis.fit.formula import build_choice_model

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
BMT = tb.Bmt(45, 55, 10)
# Participants, rounds, trials and arms; then NumPyro's warm-up and draws.
SIZES = {"small": ((20, 1, 100, 2), (500, 2000)), "large": ((99, 40, 20, 4), (150, 200))}
FORMULAS = {"delta_rule": "choice ~ mean", "kalman_filter": "choice ~ mean + uncertainty"}
TRUE_MU = {"delta_rule": [3.0, -0.2], "kalman_filter": [3.0, 1.0, 1.0, 0.0, -1.0]}


def play_trial(xp, theta, state, chosen, reward, reward_sd, is_kalman, phi):
    """Return the values of the arms before a trial, and the state after it."""
    mean, variance = state
    if not is_kalman:
        return theta[0] / reward_sd * mean, (
            mean + chosen * phi(theta[1]) * (reward - mean),
            variance,
        )
    values = (theta[0] * mean + theta[1] * xp.sqrt(variance)) / reward_sd
    gain, decay = chosen * variance / (variance + BMT.error_variance), phi(theta[2])
    centre = BMT.prior_mean + BMT.prior_variance**0.5 * theta[3]
    mean = decay * (mean + gain * (reward - mean)) + (1 - decay) * centre
    return values, (
        mean,
        decay**2 * variance * (1 - gain) + BMT.prior_variance * (2 * phi(theta[4])) ** 2,
    )


def simulate_study(learner, shape):
    (participant_count, round_count, trial_count, arm_count), rng = shape, np.random.default_rng(0)
    sds = [0.6] + [0.3] * (len(TRUE_MU[learner]) - 1)
    theta = rng.normal(TRUE_MU[learner], sds, (participant_count, len(sds))).T[..., None, None]
    true_mean = rng.normal(45, 5, (participant_count, round_count, arm_count))
    state = np.full(true_mean.shape, BMT.prior_mean), np.full(true_mean.shape, BMT.prior_variance)
    arms, rewards, model = [], [], (9.0, learner == "kalman_filter", ndtr)
    for _ in range(trial_count):
        probability = softmax(play_trial(np, theta, state, 0, 0, *model)[0], axis=-1)
        arms.append((rng.random((*shape[:2], 1)) > probability.cumsum(-1)[..., :-1]).sum(-1))
        chosen = np.eye(arm_count)[arms[-1]]
        rewards.append((chosen * rng.normal(true_mean, 7)).sum(-1))
        state = play_trial(np, theta, state, chosen, rewards[-1][..., None], *model)[1]
    return np.stack(arms, -1), np.stack(rewards, -1)


def run_timed_bandit(learner, formula, arm, reward):
    participant, round_, _ = np.indices(arm.shape).reshape(3, -1)
    table = {"participant": [f"sim{p:03d}" for p in participant], "round": round_ + 1}
    table = pd.DataFrame(table | {"arm": arm.ravel() + 1, "reward": reward.ravel()})
    data = prepare_learning_data(table, tb.Settings(BMT))
    spec = ChoiceStudy(build_choice_model(formula, learner, BMT), data).build_spec("benchmark")
    weights = np.zeros((1, len(spec.model.terms), len(arm)))
    for kernel_data in (spec.model.data, spec.model.float32_data):  # compiles
        spec.model.likelihood(weights, *kernel_data)
    start_s = time.process_time()
    (fit,) = fit_models([spec], data.settings, "")
    return spec, fit, time.process_time() - start_s


def run_numpyro(data, warmup_count, draw_count):
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as dist

    chosen = jax.nn.one_hot(np.moveaxis(data["arm"] - 1, 2, 0), data["arm_count"])
    reward = jnp.asarray(np.moveaxis(data["reward"], 2, 0))[..., None]

    def define_model():
        mu = numpyro.sample("mu", dist.Normal(0, data["mu_sd"]))
        sigma = numpyro.sample("sigma", dist.HalfNormal(data["sigma_scale"]))
        z = numpyro.sample("z", dist.Normal().expand([len(data["arm"]), data["term_count"]]))
        theta = (mu + sigma * z).T[..., None, None]

        def step_trial(state, trial):
            model = data["reward_sd"], data["is_kalman"], jax.scipy.special.ndtr
            values, state = play_trial(jnp, theta, state, *trial, *model)
            return state, (jax.nn.log_softmax(values) * trial[0]).sum()

        state = tuple(
            jnp.full(chosen.shape[1:], float(x)) for x in (BMT.prior_mean, BMT.prior_variance)
        )
        numpyro.factor("choices", jax.lax.scan(step_trial, state, (chosen, reward))[1].sum())

    start = numpyro.infer.init_to_value(values=data["start"])
    sampler = numpyro.infer.NUTS(define_model, init_strategy=start, max_tree_depth=8)
    mcmc = numpyro.infer.MCMC(
        sampler, num_warmup=warmup_count, num_samples=draw_count, progress_bar=False
    )
    mcmc.warmup(jax.random.key(0))
    state, step = mcmc.post_warmup_state, jax.jit(lambda state: sampler.sample(state, (), {}))
    state, draws, gradient_count = jax.block_until_ready(step(state)), [], 0
    start_s = time.process_time()
    for _ in range(draw_count):
        state = step(state)
        draws.append(np.asarray(state.z["mu"]))
        gradient_count += int(state.num_steps)
    return np.array(draws), gradient_count, time.process_time() - start_s, state


def run_stan(model, data, state, draw_count):
    values = {name: np.asarray(x, float) for name, x in state.z.items()}
    (inverse_metric,) = state.adapt_state.inverse_mass_matrix.values()  # of mu, sigma and z
    start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    fit = model.sample(
        {name: x for name, x in data.items() if name != "start"},
        chains=1,
        seed=0,
        inits=values | {"sigma": np.exp(values["sigma"])},
        inv_metric=np.asarray(inverse_metric, float),
        step_size=float(state.adapt_state.step_size),
        adapt_engaged=False,
        iter_warmup=0,
        iter_sampling=draw_count,
        max_treedepth=8,
        show_progress=False,
    )
    cpu_s = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start
    return fit.stan_variable("mu"), fit.method_variables()["n_leapfrog__"].sum(), cpu_s


def compute_ess(draws):
    return array_stats.ess(draws, chain_axis=0, draw_axis=1)


def compare_speeds(stan_model, learner, size):
    shape, numpyro_counts = SIZES[size]
    arm, reward = simulate_study(learner, shape)
    spec, fit, cpu_s = run_timed_bandit(learner, FORMULAS[learner], arm, reward)
    mu = fit.mu.to_numpy()[:, :, 0]
    speed = compute_ess(mu).min() / cpu_s
    print(f"{learner}, {size}: ours {speed:.3g} ESS per CPU-s, in {cpu_s:.0f} CPU-s", flush=True)
    counts = ("participant_count", "round_count", "trial_count", "arm_count")
    data = dict(zip(counts, shape, strict=True)) | {"arm": arm + 1, "reward": reward}
    data |= {x: getattr(BMT, x) for x in ("prior_mean", "prior_variance", "error_variance")}
    data |= {"is_kalman": int(learner == "kalman_filter"), "reward_sd": reward.std(ddof=1)}
    data |= {"term_count": mu.shape[-1], "mu_sd": spec.model.get_prior_values("sd")}
    data |= {"sigma_scale": spec.model.get_prior_values("sigma_scale")}
    data["start"] = {"mu": np.array(TRUE_MU[learner]), "sigma": np.full(mu.shape[-1], 0.3)}
    data["start"]["z"] = np.zeros((shape[0], mu.shape[-1]))

    draws, gradient_count, cpu_s, state = run_numpyro(data, *numpyro_counts)
    natural = draws / spec.scale
    for term, link in spec.links.items():
        natural[:, spec.model.terms.index(term)] = link.invert(
            natural[:, spec.model.terms.index(term)]
        )
    ess = compute_ess(natural[None])
    error = mu.std(axis=(0, 1)) * np.sqrt(1 / ess + 1 / compute_ess(mu))
    gap = abs((natural.mean(axis=0) - mu.mean(axis=(0, 1))) / error).max()
    baseline = ess.min() / cpu_s
    print(
        f"  NumPyro {baseline:.3g}: {speed / baseline:.1f}x;",
        f"ESS {ess.min():.0f}, {gradient_count / len(draws):.0f} steps, gap {gap:.1f} MC errors",
        flush=True,
    )

    probe_s = run_stan(stan_model, data, state, 2)[2]
    draw_count = int(np.clip(30 / probe_s * 2, 2, 4000))
    stan_draws, stan_gradients, cpu_s = run_stan(stan_model, data, state, draw_count)
    is_projected = draw_count < 500
    stan_ess = (
        ess.min() * stan_gradients / gradient_count
        if is_projected
        else compute_ess(stan_draws[None]).min()
    )
    method = f"{'projected from ' * is_projected}{draw_count} draws, "
    method += f"{1000 * cpu_s / stan_gradients:.2g} ms a gradient"
    print(f"  Stan {stan_ess / cpu_s:.3g}: {speed * cpu_s / stan_ess:.0f}x; {method}", flush=True)
    if learner == "delta_rule":

        def update_user_rule(arm, learning_rate):
            return (
                1 - arm.is_chosen * learning_rate
            ) * arm.mean + arm.is_chosen * learning_rate * arm.reward

        times_s = [
            run_timed_bandit(x, FORMULAS[learner], arm, reward)[2]
            for x in (update_user_rule, learner)
        ]
        print(
            f"  A user's delta rule takes {times_s[0] / times_s[1]:.2f} times as long", flush=True
        )


def main():
    from cmdstanpy import CmdStanModel

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", default="small,large")
    parser.add_argument("--learners", default=",".join(FORMULAS))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, tb.workers(jobs=1):
        path = shutil.copy(Path(__file__).with_name("learner.stan"), directory)
        stan_model = CmdStanModel(stan_file=path, stanc_options={"O1": True})
        run_timed_bandit(
            "bmt", "choice ~ mean", *simulate_study("delta_rule", (3, 1, 50, 2))
        )  # loads PyMC
        for size in args.sizes.split(","):
            for learner in args.learners.split(","):
                compare_speeds(stan_model, learner, size)


if __name__ == "__main__":
    main()
