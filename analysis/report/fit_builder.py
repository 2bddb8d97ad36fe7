"""Fit the learners of the `fit` command, and write its report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from analysis.fit.cache import FitCache
from analysis.fit.choice import ChoiceStudy
from analysis.fit.data import prepare_learning_data
from analysis.fit.formula import build_choice_model
from analysis.learner import ModelFit, fit_choice_models
from analysis.output import Output
from analysis.reading import Study
from analysis.report import fit_sections
from analysis.report.builder import Report, Step
from analysis.report.learner_text import RULE_TEXTS
from analysis.report.section import Section
from analysis.result import NotEstimable
from stimuli.errors import InputError


def write_fit_report(
    study: Study,
    output: Output,
    formula: str,
    learners: Sequence[str],
    lapse: bool = False,
    recovery_count: int | None = None,
    seed: int = 0,
    bmt_arguments: Mapping[str, float | None] | None = None,
    command: str = "",
) -> dict[str, Section]:
    """Write report.html, results.csv, figures/, tables/ and fits/, and return the sections."""
    report = Report(study, output, seed, bmt_arguments or {}, command)
    try:  # before anything is written or removed
        data = prepare_learning_data(study.trials, report.settings)
        studies = {
            x: ChoiceStudy(build_choice_model(formula, x, data.bmt, lapse), data) for x in learners
        }
    except NotEstimable as reason:
        raise InputError(f"No choice model can be fitted: {reason}. Check `columns`.") from None

    @cache
    def get_fits() -> dict[str, ModelFit]:
        FitCache(output).remove_others("", studies)
        return dict(zip(studies, fit_choice_models(studies), strict=True))

    def build_model_section(name: str) -> Section:
        fit = get_fits()[name]
        section = fit_sections.build_model_section(fit)
        if not fit.passed:
            return section
        # trials.csv has the first learner that converged; with several, each has a file too.
        is_first = fit is next(x for x in get_fits().values() if x.passed)
        names = ["trials"] * is_first + [f"{name}_trials"] * (len(studies) > 1)
        return replace(section, files=section.files | dict.fromkeys(names, fit.regressors))

    steps = {
        name: Step(RULE_TEXTS[name][0], partial(build_model_section, name)) for name in studies
    }
    if len(studies) > 1:
        comparison = Step(
            "Which learner predicts best?",
            lambda: fit_sections.build_comparison_section(get_fits()),
        )
        steps = {"comparison": comparison} | steps
    if recovery_count:
        steps["recovery"] = Step(
            "Recovery", lambda: fit_sections.build_recovery_section(get_fits(), recovery_count)
        )
    return report.run(steps)
