"""The manual's examples run, its commands parse, and its links and names resolve."""

import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import timed_bandit as tb
from analysis.simulation import write_logs
from tests.support.assertions import assert_recovered
from timed_bandit.cli import parse_arguments

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_PAGE = ROOT / "docs" / "code.md"


def extract_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def parametrise_pages(language, pages):
    pages = [page for page in pages if extract_blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


def run_examples(page):
    namespace = {}
    for block in extract_blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    return namespace


@parametrise_pages(
    "python", [*sorted(set(PAGES) - {CODE_PAGE}), ROOT / "tests/samples/released_examples.md"]
)
def test_python_examples_run(page, tmp_path, monkeypatch, one_core):
    monkeypatch.chdir(tmp_path)
    write_logs(tb.load_design("short"), 6, "logs")
    assert len(run_examples(page)) > 1


def test_predictor_added_as_documented_is_simulated_and_recovered(one_core):
    rows = run_examples(CODE_PAGE)["rows"]
    assert_recovered(rows, "novelty_model", [[0.2, 0], [0.2, 1.5]], ["mean", "novelty"])
    assert rows.query("term == 'novelty' and condition == 'unlimited-limited'")["low"].item() > 0


@parametrise_pages("sh", PAGES)
def test_documented_commands_parse(page):
    text = "".join(extract_blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"^(?:timed-bandit|python start\.py) +(?!test|#)(\S.*)", text, re.M):
        assert callable(parse_arguments(shlex.split(line, comments=True)).run)


def test_links_resolve_to_files_and_headings():
    for page in PAGES:
        links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
        for target, anchor in links:
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, f"{page.name}: {target}#{anchor}"


def test_dotted_names_resolve():
    pattern = r"`((?:tb|analysis|models|experiment|stimuli)(?:\.\w+)+)(?<!\.py)[`(]"
    names = {name for page in PAGES for name in re.findall(pattern, page.read_text("utf-8"))}
    assert len(names) > 30
    for name in names:
        assert pkgutil.resolve_name(re.sub(r"^tb\.", "timed_bandit:", name)) is not None
