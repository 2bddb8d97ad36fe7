"""Fit every participant and condition of a two-choice table with the three models."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import scipy.stats
import xarray as xr
from threadpoolctl import threadpool_limits

from analysis.fit.cache import FitCache, compute_cache_key
from analysis.formatting import format_list
from analysis.output import Output
from analysis.parallel import derive_seed, map_parallel
from models.go_signal import fixed_bound, likelihood
from models.go_signal.decision_models import (
    EXTRA_PARAMETERS,
    UNBOUNDED_WINDOW,
    DecisionModel,
    Observations,
    RtWindow,
)
from models.go_signal.estimation import ModelFit, fit_decision_model
from models.go_signal.likelihood import Grid, LikelihoodTable
from stimuli.errors import InputError

MODEL_NAMES = tuple(EXTRA_PARAMETERS)
MIN_TRIALS, MIN_DISTINCT_RTS = 20, 10
# No model predicts an accuracy below 0.5. The margin allows for a side bias, whose errors are not
# independent: untrained rats score as low as 0.425 over 1,000 trials.
MIN_ACCURACY, BELOW_CHANCE_P = 0.45, 0.01
SMALL_CELL_REASON = f"fewer than {MIN_TRIALS} responses or {MIN_DISTINCT_RTS} different RTs"
BELOW_CHANCE_REASON = "accuracy is clearly below chance, so the coding of correct may be reversed"
PATH_COUNT, PATHS_PER_TASK = 8000, 250
TABLE_NAME = "go-signal"
FIT_COLUMNS = """participant condition model snr lambda t0_s log_likelihood held_out_log_likelihood
    held_out_gap held_out_gap_se best snr_low snr_high lambda_low lambda_high t0_s_low t0_s_high
    lambda_identified on_bound bound bound_low bound_high threshold optimal_threshold implied_q
    implied_a stray_rate n_trials accuracy predicted_accuracy mean_rt_s predicted_mean_rt_s
    n_timeouts deadline_s truncated_at_s
    """.split()  # noqa: SIM905


@dataclass(frozen=True)
class Cell:
    """One participant in one condition."""

    participant: str
    condition: str
    observations: Observations
    fits: dict[str, ModelFit] = field(default_factory=dict)

    @property
    def best_model(self) -> str:
        return max(self.fits, key=lambda name: self.fits[name].held_out.sum())


def get_likelihood_table(
    grid: Grid, seed: int = 0, output: Output | None = None, path_count: int = PATH_COUNT
) -> LikelihoodTable:
    """Load the table for `grid` from `output`, or simulate it if it is absent, stale or damaged."""
    cache = FitCache(output)
    key = compute_cache_key(grid.rsi_s, grid.error_rsi_s, seed, path_count, PATHS_PER_TASK)
    cache.remove_others("", [TABLE_NAME])
    if (tree := cache.load(TABLE_NAME, key)) is None:
        rates = likelihood.estimate_error_rates(grid, derive_seed(seed, "error rates"))
        tasks = [
            (
                grid,
                rates,
                min(PATHS_PER_TASK, path_count - start),
                derive_seed(seed, "paths", start),
            )
            for start in range(0, path_count, PATHS_PER_TASK)
        ]
        counts = sum(map_parallel(likelihood.simulate_counts, tasks, "Simulating the likelihood"))
        summary = likelihood.summarise_counts(np.asarray(counts))
        dimensions = ("snr", "delay", "scaled_priority", "component", "value")
        tree = xr.DataTree(xr.Dataset({"summary": (dimensions, summary)}))
        cache.save(TABLE_NAME, key, tree)
    return LikelihoodTable(grid, tree.dataset["summary"].to_numpy(), path_count)


def split_cells(
    trials: pd.DataFrame, window: RtWindow = UNBOUNDED_WINDOW
) -> tuple[list[Cell], dict[str, list[str]]]:
    """Split the trials of `read_two_choice` into cells, and name those withheld, by reason."""
    cells: list[Cell] = []
    withheld: dict[str, list[str]] = {}
    # Sorted, so that results do not depend on row order.
    ordered = trials.sort_values(["rt_s", "correct"])
    for (participant, condition), rows in ordered.groupby(["participant", "condition"]):
        max_s = rows["max_rt_s"].max()
        cell_window = RtWindow(window.min_s, max_s, window.is_censored and max_s == window.max_s)
        correct, is_timeout = np.array(rows["correct"], bool), np.array(rows["is_timeout"], bool)
        observations = Observations(np.array(rows["rt_s"], float), correct, is_timeout, cell_window)
        if reason := _get_withholding_reason(observations.responses):
            withheld.setdefault(reason, []).append(f"{participant} ({condition})")
        else:
            cells.append(Cell(str(participant), str(condition), observations))
    if not cells:
        reasons = " ".join(f"{format_list(x)}: {reason}." for reason, x in withheld.items())
        raise InputError(
            f"Every fit is withheld. {reasons} Check participant, condition and correct."
        )
    return cells, withheld


def _get_withholding_reason(responses: Observations) -> str | None:
    count, correct_count = len(responses.rt_s), responses.correct.sum()
    if count < MIN_TRIALS or len(np.unique(responses.rt_s)) < MIN_DISTINCT_RTS:
        return SMALL_CELL_REASON
    is_below_chance = scipy.stats.binom.cdf(correct_count, count, MIN_ACCURACY) < BELOW_CHANCE_P
    return BELOW_CHANCE_REASON if is_below_chance else None


def fit_cells(
    cells: list[Cell], table: LikelihoodTable, seed: int = 0, names: Sequence[str] = MODEL_NAMES
) -> list[Cell]:
    """Return `cells` with a fit of each model in `names`."""
    return list(map_parallel(_fit_cell, [(cell, table, seed, names) for cell in cells], "Fitting"))


def _fit_cell(cell: Cell, table: LikelihoodTable, seed: int, names: Sequence[str]) -> Cell:
    fold_seed = derive_seed(seed, cell.participant, cell.condition)  # the same for every model
    fits = {}
    with threadpool_limits(1):  # the optimiser's matrices are tiny; BLAS threads add only overhead
        for name in names:
            rng = np.random.default_rng(fold_seed)
            fits[name] = fit_decision_model(DecisionModel(name, table), cell.observations, rng)
    return replace(cell, fits=fits)


def tabulate_performance(cells: list[Cell], table: LikelihoodTable) -> pd.DataFrame:
    """Return each cell's error rate and decision time, for the optimal performance curve.

    The best model supplies t0, the contaminants, and the part of each mean that the window hides.
    """
    rows = []
    for cell in cells:
        trials, fit = cell.observations, cell.fits[cell.best_model]
        model, t0_s = DecisionModel(cell.best_model, table), np.exp(fit.theta[1])
        weights = (1 - fit.contaminant_probability.clip(0, 1 - 1e-9)) * ~trials.is_timeout
        accuracy, rt_s = (
            model.predict_means(fit.theta, UNBOUNDED_WINDOW)
            - model.predict_means(fit.theta, trials.window)
            + [trials.responses.correct.mean(), np.average(trials.rt_s, weights=weights)]
        )
        ratio = (rt_s - t0_s) / table.grid.get_delays(t0_s).after_error_s
        rows.append((cell.participant, cell.condition, np.clip(1 - accuracy, 0, 1), ratio))
    points = pd.DataFrame(
        rows, columns=["participant", "condition", "error_rate", "time_over_delay"]
    )
    error_rates = points["error_rate"].clip(1e-9, 0.5 - 1e-9)
    return points.assign(optimal_time_over_delay=fixed_bound.compute_optimal_curve(error_rates))


def tabulate_fits(cells: list[Cell], table: LikelihoodTable) -> pd.DataFrame:
    """Return the rows of fits.csv: one for each participant, condition and model."""
    return pd.DataFrame(
        [row for cell in cells for row in _build_rows(cell, table)], columns=FIT_COLUMNS
    )


def _build_rows(cell: Cell, table: LikelihoodTable) -> Iterator[dict]:
    best, responses, window = cell.best_model, cell.observations.responses, cell.observations.window
    # At chance the data identify only λ / √SNR, and a grows without limit as SNR goes to 0.
    is_at_chance = responses.correct.mean() < 0.5 + 1.96 * 0.5 / np.sqrt(len(responses.correct))
    limit_name = "deadline_s" if window.is_censored else "truncated_at_s"
    for name, fit in cell.fits.items():
        model = DecisionModel(name, table)
        row: dict = dict(zip(model.parameter_names, np.exp(fit.theta), strict=True))
        for parameter, ends in fit.intervals.items():
            row[f"{parameter}_low"], row[f"{parameter}_high"] = ends
        gaps = fit.held_out - cell.fits[best].held_out
        predicted_accuracy, predicted_rt_s = model.predict_means(fit.theta, window)
        delays = table.grid.get_delays(row["t0_s"])
        row |= {
            "participant": cell.participant,
            "condition": cell.condition,
            "model": name,
            "log_likelihood": fit.log_likelihood,
            "held_out_log_likelihood": fit.held_out.sum(),
            "held_out_gap": gaps.sum(),
            "held_out_gap_se": gaps.std(ddof=1) * np.sqrt(len(gaps)),
            "best": name == best,
            "on_bound": " ".join(fit.on_bound),
            "optimal_threshold": fixed_bound.compute_optimal_threshold(row["snr"], delays),
            "n_trials": len(gaps),
            "accuracy": responses.correct.mean(),
            "predicted_accuracy": predicted_accuracy,
            "mean_rt_s": responses.rt_s.mean(),
            "predicted_mean_rt_s": predicted_rt_s,
            "n_timeouts": cell.observations.is_timeout.sum(),
            limit_name: window.max_s if window.max_s < np.inf else np.nan,
        }
        is_snr_identified = not is_at_chance and "snr" not in fit.open_ended
        if name == "go_signal":
            is_narrow = row["lambda_high"] < 100 * row["lambda_low"]
            row["lambda_identified"] = bool(
                is_narrow and is_snr_identified and "lambda" not in fit.open_ended
            )
        else:
            row["threshold"] = model.compute_threshold(fit.theta)
        if name == "free_bound" and is_snr_identified:
            row["implied_q"] = fixed_bound.compute_implied_penalty(
                row["threshold"], row["snr"], delays
            )
            row["implied_a"] = fixed_bound.compute_implied_uncertainty(
                row["threshold"], row["snr"], delays
            )
        yield row
