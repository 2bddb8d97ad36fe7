from types import ModuleType

import numpy as np
import pytest

from models.learning.introspection import can_read_field, compute_code_digest

SOURCE = "def rule(arm, rate, bonus=1): return arm.mean + rate * STEP * TABLE[0] * config.scale"


def define_rule(source=SOURCE, step=1.0, table=(1.0,), scale=1.0, **other_globals):
    config = ModuleType("config")
    config.scale = scale
    namespace = {"STEP": step, "TABLE": np.array(table), "config": config, **other_globals}
    exec(source, namespace)
    return namespace["rule"]


@pytest.mark.parametrize(
    "change",
    [
        {"source": SOURCE.replace("+", "-")},
        {"source": SOURCE.replace("arm.mean", "arm.sd")},
        {"source": SOURCE.replace("bonus=1", "bonus=2")},
        {"source": SOURCE.replace("rate", "gain")},
        {"step": 2.0},
        {"table": (2.0,)},
        {"scale": 2.0},
    ],
)
def test_digest_changes_with_code_defaults_and_globals(change):
    assert compute_code_digest(define_rule(**change)) != compute_code_digest(define_rule())


def test_digest_changes_with_closure_but_not_with_location_or_comments():
    def make_rule(step):
        return lambda arm: arm.mean + step

    assert compute_code_digest(make_rule(1)) != compute_code_digest(make_rule(2))
    moved_rule = define_rule(f"\n\n{SOURCE}  # moved", mean="an unrelated variable")
    assert compute_code_digest(moved_rule) == compute_code_digest(define_rule())


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda arm, previous: arm.mean, True),
        (lambda arm, previous: arm[0], True),
        (lambda arm, previous: previous + max(arm), True),
        (lambda arm, previous: max(previous, arm.reward) * arm.is_chosen, False),
        (lambda arm, previous: 0.6 * previous + arm.sd, False),
    ],
)
def test_can_read_field_detects_attribute_and_positional_access(function, expected):
    assert can_read_field(function, "mean") == expected
