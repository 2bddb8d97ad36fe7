"""Build a report section by section, and rewrite it after each."""

import importlib
import logging
import platform
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from importlib import metadata
from typing import NamedTuple

import pandas as pd

from analysis.formatting import format_count, format_list, format_number
from analysis.output import REPORT_DIRECTORIES, FileInUseError, Output
from analysis.plotting.style import GREY
from analysis.reading import Study, get_scored_mask
from analysis.report.html import write_page, write_section_files
from analysis.report.published_values import add_published_values, has_paper_design
from analysis.report.section import Section
from analysis.report.sections import SECTIONS, data
from analysis.result import NotEstimable, make_result_table
from analysis.settings import Settings, choose_bmt
from experiment.record import VERSION
from models.bmt import Bmt

OUTPUT_NAMES = ("report.html", "results.csv", *REPORT_DIRECTORIES)
_LIBRARIES = ("pandas", "scipy", "pingouin")
_SAMPLING_LIBRARIES = ("pymc", "nutpie", "arviz-stats", "numba")
_BMT_SOURCES = {
    ("prior_mean", "design"): "the design's expected reward",
    ("prior_variance", "design"): "the design's mean arm variance",
    ("error_variance", "paper"): "the paper's value",
    ("prior_mean", "rewards"): "the mean of the rewards seen",
    ("prior_variance", "rewards"): "the variance of the rewards seen",
    ("error_variance", "rewards"): "the pooled variance within participant, round and arm",
}
logger = logging.getLogger("timed_bandit")


def write_report(
    study: Study,
    output: Output,
    only: Collection[str] = tuple(SECTIONS),
    seed: int = 0,
    bmt_arguments: Mapping[str, float | None] | None = None,
    command: str = "",
) -> dict[str, Section]:
    """Write report.html, results.csv, figures/ and tables/, and return the sections by name.

    Earlier files in `output` are removed, except fits of these same trials. `bmt_arguments` may
    set `prior_mean`, `prior_variance` and `error_variance`.
    """
    report = Report(study, output, seed, bmt_arguments or {}, command)
    is_paper_design = has_paper_design(study.trials)

    def build_section(name: str) -> Section:
        module = importlib.import_module(f"analysis.report.sections.{name.replace('-', '_')}")
        earlier_rows = [report.collect_rows()] if SECTIONS[name].uses_earlier_rows else []
        section = module.build_section(study.trials, report.settings, *earlier_rows)
        has_paper_bmt = report.settings.bmt == Bmt()
        return add_published_values(section, has_paper_bmt) if is_paper_design else section

    return report.run(
        {
            name: Step(spec.title, partial(build_section, name), spec.uses_bmt, spec.headline_rank)
            for name, spec in SECTIONS.items()
            if name in only
        }
    )


class Step(NamedTuple):
    """One section that is yet to be built."""

    title: str
    build: Callable[[], Section]
    uses_bmt: bool = True
    headline_rank: int | None = 1  # its findings' position at the top of the page; None omits them


class Report:
    """A report in progress: `sections` holds those of `steps` that are finished."""

    def __init__(
        self,
        study: Study,
        output: Output,
        seed: int,
        bmt_arguments: Mapping[str, float | None],
        command: str,
    ) -> None:
        self.study, self.output, self.command = study, output, command
        bmt, bmt_sources = choose_bmt(study.trials, **bmt_arguments)
        self.settings, self.bmt_sentence = (
            Settings(bmt, seed, output),
            _describe_bmt(bmt, bmt_sources),
        )
        self.data_section = data.build_section(study)
        self.steps: Mapping[str, Step] = {}
        self.sections: dict[str, Section] = {}
        self.has_warned = False

    def run(self, steps: Mapping[str, Step]) -> dict[str, Section]:
        """Remove earlier runs' files, then build each section and rewrite the report."""
        self.steps = steps
        self.output.clear()
        if (self.output.directory / "fits").exists():
            from analysis.fit.cache import remove_stale_fits  # deferred: it imports xarray

            remove_stale_fits(self.output, self.study.trials)
        write_section_files(self.output, self.data_section)
        self.write()
        for number, (name, step) in enumerate(steps.items(), 1):
            logger.info("[%d/%d] %s", number, len(steps), step.title)
            try:
                section = step.build()
            except NotEstimable as reason:
                section = Section(step.title, [f"Skipped: {str(reason).rstrip('.')}."])
            if self.is_simulated:
                for plot in section.plots:  # a figure may be shared without its report
                    plot.figure.supxlabel("Simulated", x=1, ha="right", size=6, color=GREY)
            write_section_files(self.output, section)
            self.sections[name] = section
            self.write()
        return self.sections

    def collect_rows(self) -> pd.DataFrame:
        sections = self.sections.values()
        return make_result_table(row for x in sections for row in x.rows.to_dict("records"))

    @property
    def is_simulated(self) -> bool:
        return bool((self.study.rows["source"] == "simulated").any())

    def write(self) -> None:
        """Rewrite the page and results.csv. Only the final write fails on a file in use."""
        for write_file in (self._write_page, self._write_results):
            try:
                write_file()
            except FileInUseError:
                if len(self.sections) == len(self.steps):
                    raise
                if not self.has_warned:
                    logger.warning("Close results.csv and report.html: they cannot be updated.")
                self.has_warned = True

    def _write_results(self) -> None:
        source = ", ".join(sorted(self.study.rows["source"].unique()))
        # Later digits are rounding error, which differs between a fresh fit and a cached one.
        self.output.write_csv("results.csv", self.collect_rows().assign(source=source), "%.10g")

    def _write_page(self) -> None:
        sections, banners = self.sections, data.list_cautions(self.study)
        if pending := [step.title for name, step in self.steps.items() if name not in sections]:
            banners.append(
                f"Unfinished. Still to come: {'; '.join(pending)}. Reload to see more. If the "
                "command was stopped, run it again: it keeps the fits that were finished."
            )
        ranks = {x: rank for x in sections if (rank := self.steps[x].headline_rank) is not None}
        opening = [*(sections[x] for x in sorted(ranks, key=ranks.__getitem__)), self.data_section]
        write_page(
            self.output,
            "Simulated bandit study" if self.is_simulated else "Bandit study",
            [*map(_add_row_notes, sections.values()), self.data_section],
            subtitle=_format_subtitle(self.study.trials),
            banners=banners,
            findings=[pair for section in opening for pair in section.list_headlines()],
            methods=self._format_methods(),
            command=self.command,
            files_written=True,
        )

    def _format_methods(self) -> str:
        methods = {name: x.methods for name, x in self.sections.items() if x.methods}
        sentences = [self.data_section.methods]
        for name, text in methods.items():
            sentences += [self.bmt_sentence, text] if self.steps[name].uses_bmt else [text]
        libraries = _LIBRARIES + (_SAMPLING_LIBRARIES if set(methods) - {"behaviour"} else ())
        versions = format_list(f"{name} {metadata.version(name)}" for name in libraries)
        sentences.append(
            f"Analyses used timed-bandit {VERSION} on Python {platform.python_version()}, with "
            f"{versions}, and the seed {self.settings.seed}."
        )
        # Sections that share a method each state it, so duplicate sentences are dropped.
        return " ".join(dict.fromkeys(re.split(r"(?<=\.) ", " ".join(filter(None, sentences)))))


def _describe_bmt(bmt: Bmt, sources: Mapping[str, str]) -> str:
    values = (
        f"{name.replace('_', ' ')} {format_number(getattr(bmt, name), 4)} "
        f"({'as given' if source == 'argument' else _BMT_SOURCES[name, source]})"
        for name, source in sources.items()
    )
    return f"The Bayesian mean tracker had {format_list(values)}."


def _add_row_notes(section: Section) -> Section:
    """Append each distinct `note` of the section's rows to its notes."""
    if "note" not in section.rows:
        return section
    notes = [
        f"{note} This applies to {format_list(rows['analysis'].unique())} "
        f"({format_count(len(rows), 'row')})."
        for note, rows in section.rows.groupby("note")
    ]
    return replace(section, notes=section.notes + notes)


def _format_subtitle(trials: pd.DataFrame) -> str:
    is_scored = get_scored_mask(trials)
    scored_suffix = "" if is_scored.all() else f" ({is_scored.sum():,} scored)"
    parts = [
        format_count(trials["participant"].nunique(), "participant"),
        format_count(len(trials), "trial") + scored_suffix,
        format_count(len(trials["arm"].cat.categories), "arm"),
    ]
    conditions = list(trials["time_condition"].cat.categories)
    if "deadline_ms" in trials:
        conditions = [
            f"{name} ({format_list(map(format_number, sorted(ms.dropna().unique())), 2)} ms)"
            if ms.notna().any()
            else name
            for name, ms in trials.groupby("time_condition", observed=True)["deadline_ms"]
        ]
    if conditions != ["all"]:
        parts.append(f"{format_list(conditions)} rounds")
    return " · ".join(parts)
