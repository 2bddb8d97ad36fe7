"""The sections of `analyse`, fastest first. This imports none of them, so `--help` is instant."""

from typing import NamedTuple


class SectionSpec(NamedTuple):
    title: str
    uses_bmt: bool = True
    uses_earlier_rows: bool = False  # as a third argument of `build_section`
    headline_rank: int | None = 1


# Each key names a module of this package, with `build_section(trials, settings) -> Section`.
SECTIONS = {
    "behaviour": SectionSpec("Behaviour", uses_bmt=False),
    "choices": SectionSpec("Choices", uses_bmt=False),
    "softmax": SectionSpec("What drives choices"),
    "rt": SectionSpec("What drives response times"),
    "learner": SectionSpec("Learning and uncertainty", uses_earlier_rows=True, headline_rank=0),
    "lba": SectionSpec("Evidence accumulation, round by round"),
    "trial-lba": SectionSpec("Evidence accumulation, trial by trial", uses_earlier_rows=True),
    "checks": SectionSpec("Checks on the models", headline_rank=None),
}
