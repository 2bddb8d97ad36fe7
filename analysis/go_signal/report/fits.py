"""The report sections of `go-signal fit`: model comparison, estimates and predictions."""

import numpy as np
import pandas as pd

from analysis.formatting import format_as_options, format_count, format_list, format_number
from analysis.go_signal.fitting import Cell, tabulate_fits, tabulate_performance
from analysis.go_signal.plotting import fits as plots
from analysis.go_signal.plotting.fits import MODEL_LABELS
from analysis.go_signal.two_choice import TwoChoiceData
from analysis.plotting.plot import Plot
from analysis.report.section import Section
from analysis.stats.ttests import compute_mean_interval
from models.go_signal.decision_models import MIN_CONTAMINANT_RT_S, PARAMETER_RANGES, RtWindow
from models.go_signal.estimation import FOLD_COUNT
from models.go_signal.likelihood import LikelihoodTable

MAX_PLOTTED_CONDITIONS, MAX_PLOTTED_PARTICIPANTS = 6, 30


def build_sections(
    data: TwoChoiceData, cells: list[Cell], withheld: dict[str, list[str]], table: LikelihoodTable
) -> list[Section]:
    """Build the report of the fitted `cells`; `withheld` names the others, by reason."""
    fits = tabulate_fits(cells, table)
    conditions = sorted({cell.condition for cell in cells})
    plotted = conditions[:MAX_PLOTTED_CONDITIONS]
    notes = [f"The figures show only the first {len(plotted)} conditions."] * (
        plotted != conditions
    )
    limits = _describe_limits(fits, data.window)
    findings = [
        f"Not fitted: {format_list(names)}: {reason}." for reason, names in withheld.items()
    ]
    groups = {name: [cell for cell in cells if cell.condition == name] for name in plotted}
    account = data.account.assign(fate=data.account["fate"].map(format_as_options))
    return [
        _build_comparison(fits, plotted, notes, _describe_methods(limits, table)),
        _build_estimates(fits),
        _build_distributions(groups, table),
        _build_performance(tabulate_performance(cells, table), plotted),
        Section(
            "Data", findings + limits, tables={"The table's rows": account}, notes=data.cautions
        ),
    ]


def _describe_limits(fits: pd.DataFrame, window: RtWindow) -> list[str]:
    """Describe the censoring and truncation of the likelihoods."""
    cells, sentences = fits.drop_duplicates(["participant", "condition"]), []
    if window.is_censored:
        share = cells["n_timeouts"].sum() / cells["n_trials"].sum()
        sentences.append(
            f"{format_count(cells['n_timeouts'].sum(), 'timeout')} ({share:.1%} of trials) were "
            f"treated as right-censored at the deadline of {window.max_s:g} s."
        )
    max_s = np.inf if window.is_censored else window.max_s
    if window.min_s > 0 or max_s < np.inf:
        span = f"from {window.min_s:g} s" + f" to {max_s:g} s" * (max_s < np.inf)
        sentences.append(f"Each likelihood was conditioned on RTs {span}.")
    edges_s = cells.loc[cells["truncated_at_s"] < window.max_s, "truncated_at_s"]
    if len(edges_s):
        values = format_list(map(format_number, sorted(set(edges_s))), 4)
        sentences.append(
            f"The RTs stop abruptly at {values} s, as if slower trials had been removed, so the "
            "likelihood was truncated there in "
            f"{len(edges_s)} of {format_count(len(cells), 'fit')}."
        )
    return sentences


def describe_best_model(fits: pd.DataFrame) -> str:
    """Name the model with the best held-out likelihood in one condition, with its lead."""
    scores = fits.pivot(index="participant", columns="model", values="held_out_log_likelihood")
    first, second, _ = scores.sum().sort_values(ascending=False, kind="stable").index
    lead = compute_mean_interval(scores[first] - scores[second])
    if "low" not in lead:  # with one participant, only the trials vary
        margin = 1.96 * fits.loc[fits["model"] == second, "held_out_gap_se"].max()
        lead |= {"low": lead["estimate"] - margin, "high": lead["estimate"] + margin}
    template = "the {} predicts best, ahead of the {}"
    if lead["low"] <= 0:
        template = "no model clearly wins. The {} is ahead of the {}"
    win_count = (scores.idxmax(axis="columns") == first).sum()
    claim = template.format(MODEL_LABELS[first], MODEL_LABELS[second])
    return (
        f"{claim} by {format_number(lead['estimate'])} "
        f"[{format_number(lead['low'])}, {format_number(lead['high'])}] in held-out log likelihood "
        f"per participant, and is best for {win_count} of {len(scores)}."
    )


def _build_comparison(
    fits: pd.DataFrame, conditions: list[str], notes: list[str], methods: str
) -> Section:
    totals = fits.groupby(["condition", "model"]).agg(
        **{
            "best for": ("best", "sum"),
            "held-out log likelihood": ("held_out_log_likelihood", "sum"),
            "accuracy": ("accuracy", "mean"),
            "predicted accuracy": ("predicted_accuracy", "mean"),
            "mean RT (s)": ("mean_rt_s", "mean"),
            "predicted mean RT (s)": ("predicted_mean_rt_s", "mean"),
        }
    )
    caption = "Each dot is a participant. Above zero, that model beats the free bound."
    return Section(
        "Which model predicts best",
        [
            f"In condition {name}, {describe_best_model(rows)}"
            for name, rows in fits.groupby("condition")
        ],
        [Plot("held_out", plots.plot_held_out(fits, conditions), caption)],
        tables={
            "The models, over all participants": totals.rename(index=MODEL_LABELS, level="model")
        },
        notes=notes,
        methods=methods,
        files={"fits.csv": fits},
    )


def _build_estimates(fits: pd.DataFrame) -> Section:
    fits = fits.set_index(["participant", "condition"])
    go, free = (fits[fits["model"] == name] for name in ("go_signal", "free_bound"))
    is_identified = go["lambda_identified"].astype(bool)
    findings = [f"λ is identified in {is_identified.sum()} of {format_count(len(go), 'fit')}."]
    if not is_identified.all():
        findings.append(
            "Elsewhere, do not interpret the estimate: its interval spans over a hundredfold, "
            "reaches an end of the range or is withheld, or accuracy is at chance, where only "
            "λ / √SNR is known."
        )
    notes = []
    if withheld_count := go["snr_low"].isna().sum():
        notes.append(
            f"Go-signal intervals are withheld in {format_count(withheld_count, 'fit')}: "
            "near chance, or with a low SNR and a high λ, they do not reach 95% coverage."
        )
    on_bound = fits.assign(on_bound=fits["on_bound"].str.split()).explode("on_bound")
    for (model, name), bound_rows in on_bound.groupby(["model", "on_bound"]):
        low, high = PARAMETER_RANGES[name]
        where = f"at its limit of {high:g}" if name == "stray_rate" else "on a bound of its range"
        subjects = format_list(
            [f"{participant} ({condition})" for participant, condition in bound_rows.index], 4
        )
        span = "" if name == "stray_rate" else f" ({low:g} to {high:g})"
        notes.append(f"For the {MODEL_LABELS[model]}, {name} is {where}{span} in {subjects}.")
    if free["implied_q"].isna().any():
        notes.append("q and a are left empty where accuracy is at chance or SNR is open-ended.")
    go_table = _format_intervals(go, {"snr": "SNR", "lambda": "λ", "t0_s": "t0 (s)"})
    go_table["λ identified"] = np.where(is_identified, "yes", "no")
    implied = ["threshold", "optimal_threshold", "implied_q", "implied_a"]
    free_table = _format_intervals(free, {"snr": "SNR", "t0_s": "t0 (s)"}).join(
        free[implied].astype(float).rename(columns=lambda name: name.replace("_", " "))
    )
    tables = {
        "The go signal, with 95% intervals": go_table,
        "The free bound. A negative q or a means faster than optimal": free_table,
    }
    return Section("Estimates", findings, tables=tables, notes=notes)


def _format_intervals(fits: pd.DataFrame, headings: dict[str, str]) -> pd.DataFrame:
    def format_column(name: str) -> list[str]:
        values = fits[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        texts = ("{} [{}, {}]".format(*map(format_number, row)) for row in values)
        return [text.replace("[, ]", "[withheld]") for text in texts]

    columns = {heading: format_column(name) for name, heading in headings.items()}
    return pd.DataFrame(columns | {"on a bound": fits["on_bound"]}, index=fits.index)


def _build_distributions(groups: dict[str, list[Cell]], table: LikelihoodTable) -> Section:
    legend = "Correct choices point up and errors down. Bars are observed, and lines predicted."
    pooled = {f"Condition {name}": cells for name, cells in groups.items()}
    figure = plots.plot_rt_distributions(pooled, table, column_count=3, width_in=3.6)
    figures = [Plot("rt_distributions", figure, f"All participants together. {legend}")]
    for index, (name, cells) in enumerate(groups.items(), 1):
        if len(cells) > 1:
            panels = {cell.participant: [cell] for cell in cells[:MAX_PLOTTED_PARTICIPANTS]}
            figure = plots.plot_rt_distributions(panels, table, column_count=6, width_in=1.9)
            scope = "Each participant" if len(panels) == len(cells) else f"The first {len(panels)}"
            caption = f"{scope} in condition {name}."
            figures.append(Plot(f"rt_distributions_{index}", figure, caption))
    return Section("Observed and predicted RTs", [legend], figures)


def _build_performance(points: pd.DataFrame, conditions: list[str]) -> Section:
    is_slower = points["time_over_delay"] > points["optimal_time_over_delay"]
    groups = is_slower.groupby(points["condition"])
    counts = format_list(f"{x.sum()} of {len(x)} in condition {name}" for name, x in groups)
    caption = (
        "Each dot is a participant. Decision time is mean RT minus t0, and the delay is the one "
        "after an error. The participant's best model gives t0, and corrects for contaminant "
        "responses and for any deadline or truncation."
    )
    return Section(
        "Against the optimal performance curve",
        [f"Slower than is optimal for their error rate: {counts}."],
        [Plot("optimal_curve", plots.plot_performance(points, conditions), caption)],
        files={"optimal_curve": points},
    )


def _describe_methods(limits: list[str], table: LikelihoodTable) -> str:
    return (
        "The go-signal model (Masís, Melnikoff, Barrett & Cohen) and diffusion models with the "
        "reward-rate optimal bound and with a free bound (Bogacz et al., 2006) were fitted to each "
        "participant's choices and RTs by maximum likelihood, with response-to-stimulus "
        f"intervals of {table.grid.rsi_s:g} s after a correct choice and "
        f"{table.grid.error_rsi_s:g} s after an error. "
        f"Up to {PARAMETER_RANGES['stray_rate'][1]:.0%} of responses could be guesses, from "
        f"{MIN_CONTAMINANT_RT_S:g} s to the slowest RT, half uniform in RT and half in log RT. "
        f"{' '.join([*limits, 'The'])} go-signal likelihood was interpolated from "
        f"{table.path_count:,} simulated trials at each node of a grid. Intervals are 95% "
        "profile-likelihood intervals, widened for the go signal to allow for the error of that "
        f"interpolation. Models were compared by {FOLD_COUNT}-fold cross-validation."
    )
