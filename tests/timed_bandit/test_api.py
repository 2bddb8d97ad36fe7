"""`import timed_bandit as tb`: its names, their documentation, and their types."""

import dataclasses
import inspect
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import timed_bandit as tb
from experiment.record import VERSION

ROOT = Path(__file__).resolve().parents[2]


def collect_public_objects():
    """Return each public function and class by its name after `tb.`."""
    objects = {}
    for name in tb.__all__:
        value = getattr(tb, name)
        if inspect.ismodule(value):
            objects |= {f"{name}.{member}": getattr(value, member) for member in value.__all__}
        else:
            objects[name] = value
    return objects


def parse_sections(docstring):
    """Return the body of each numpydoc section by its title."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def list_docstring_faults(value):
    # inspect.getdoc would accept an inherited docstring.
    docstring = inspect.cleandoc(value.__doc__ or "")
    faults = [] if re.match(r".+[.?](\n\n|$)", docstring) else ["no one-line summary"]
    if inspect.isclass(value) and issubclass(value, Exception):
        return faults
    sections, signature = parse_sections(docstring), inspect.signature(value)
    entries = sections.get("Parameters", "")
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        entries += sections.get("Attributes", "")
    documented = re.findall(r"\w+", " ".join(re.findall(r"^[^\s:][^:\n]*", entries, re.MULTILINE)))
    faults += [f"no entry for {name}" for name in signature.parameters if name not in documented]
    is_context_manager = inspect.isgeneratorfunction(getattr(value, "__wrapped__", None))
    has_result = inspect.isfunction(value) and signature.return_annotation not in (None, "None")
    if has_result and not is_context_manager and not {"Returns", "Yields"} & set(sections):
        faults.append("no Returns section")
    return faults


def test_public_objects_have_numpydoc_docstrings():
    faults = {name: list_docstring_faults(item) for name, item in collect_public_objects().items()}
    assert not {name: messages for name, messages in faults.items() if messages}


def test_api_page_lists_exactly_the_public_objects_with_their_parameters():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    entries = dict(re.findall(r"^\| `tb\.([\w.]+)(?:\((.*?)\))?` \|", page, re.MULTILINE))
    objects = collect_public_objects()
    assert set(entries) == set(objects)
    for name, parameters in entries.items():
        if parameters:
            listed = [word for word in parameters.split(", ") if word != "..."]
            actual = list(inspect.signature(objects[name]).parameters)
            assert listed == (actual[: len(listed)] if "..." in parameters else actual), name


def test_colliding_names_resolve_to_their_own_objects():
    from analysis import behaviour, behaviour_plots
    from models.go_signal.simulation import simulate

    assert tb.entropy is behaviour.entropy
    assert tb.behaviour_plots.entropy is behaviour_plots.entropy
    assert tb.go_signal.simulate is simulate


def test_import_and_dir_load_no_library():
    script = (
        "import sys, timed_bandit as tb; assert {'read_trials', '__version__'} <= set(dir(tb)); "
        "assert not {'numpy', 'pandas', 'analysis', 'models'} & set(sys.modules); tb.load_design; "
        "assert 'stimuli.design' in sys.modules and 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)


def test_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'read_trial'"):
        _ = tb.read_trial


def test_version_matches_package_metadata_and_run_records():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert tb.__version__ == project["version"] == VERSION
