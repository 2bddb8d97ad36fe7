from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stimuli.design import (
    BUNDLED_DIRECTORY,
    Design,
    describe_design,
    deserialise_design,
    load_design,
    serialise_design,
)
from stimuli.errors import InputError


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "study.yaml").write_bytes(text.encode(encoding))
        return load_design(tmp_path / "study.yaml")

    return load_text


def test_default_design_matches_paper():
    design = load_design("wu2019")
    assert design == Design()
    assert (design.n_rounds, design.trials_per_round, design.mean, design.variance) == (
        40,
        20,
        45,
        55,
    )
    assert design.payoffs["low_var"].means == (-10, -1 / 3, 1 / 3, 10)


@pytest.mark.parametrize(
    "path", sorted(BUNDLED_DIRECTORY.glob("*.yaml")), ids=lambda path: path.stem
)
def test_bundled_design_round_trips_through_serialisation(path):
    design = load_design(path.stem.upper())
    assert deserialise_design(serialise_design(design)) == design


def test_omitted_key_has_default_value(load_text):
    assert load_text("# nothing") == Design(name="study")
    assert load_text("payment: {base: 10}").payment == replace(Design().payment, base=10)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_load_design_parses_scalars_without_yaml_coercion(load_text, encoding):
    design = load_text(
        "Keys: [N, Y, 1, ';']\r\nkey_labels: [no, on, 010, é]\r\nFEEDBACK_MS: 250 ms\r\n"
        "deadlines_ms: {300: 300, Off: None}\r\nrepetitions: 010\r\n"
        "payoffs: {no: {means: [−1/4, +2, 1e1, .5], variances: [1, 1, 1, 1]}}",
        encoding,
    )
    assert design.keys == ("n", "y", "1", "semicolon")
    assert design.labels == ("no", "on", "010", "é")
    assert design.deadlines_ms == {"300": 300, "off": None}
    assert (design.feedback_ms, design.repetitions) == (250, 10)
    assert design.payoffs["no"].means == (-0.25, 2, 10, 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty"),
        ("\nrepititions: 3", "line 2: repititions .* nearest is repetitions"),
        ("payment: {bonus: 3}", "payment.bonus .* nearest is max_bonus"),
        ("repetitions: 1\nRepetitions: 2", "line 2: repetitions is given twice"),
        ("repetitions: 2.5", "repetitions .* whole number"),
        ("repetitions: yes", "repetitions .* number from 1"),
        ("deadlines_ms: {limited: 0.4}", "deadlines_ms.limited .* 20 to 60000 ms"),
        ("deadlines_ms: {limited:400}", "space after the colon"),
        ("deadlines_ms: {NA: 400}", "cannot name a condition"),
        ("deadlines_ms: {=A1: 400}", "cannot name a condition"),
        ("feedback_ms: nan", "feedback_ms"),
        ("feedback_ms: 1/0", "feedback_ms"),
        ("payment:\n  base: 3,50", "point for decimals"),
        ("keys: [q, w, o]", "payoffs.igt has 4 means .* 3 keys"),
        ("keys: [q, Q, o, p]", "q twice"),
        ("keys: [q, w, o, space]", "space"),
        ("keys: qwop", "must be a list"),
        ("key_labels: [A, B]", "Give 4 labels"),
        ("shift: [60, 30]", r"Write \[30, 60\]"),
        ("shift: [0, 5]", "Start shift at 11"),
        ("payoffs: {a: {means: [1, 2, 3, 4]}}", "payoffs.a is incomplete"),
        ("repetitions: 1000", "limit is 20,000"),
        ("payment:\n\tbase: 3", "line 2.* not tabs"),
        ("repetitions = 3", "key: value"),
        ("iti_ms: 500", "iti_ms .* valid keys here are name, repetitions, .*feedback_ms"),
        ("payment: {fee: 3}", "valid keys here are base, max_bonus"),
        ("deadlines_ms: {300, 600}", "has 300 with no name"),
        ("deadlines_ms: {300 ms, 600 ms}", "has 300 ms with no name"),
        ("deadlines_ms: {limited: 400,5}", "has 5 with no name.* no comma"),
        ("deadlines_ms: {limited 400, unlimited: null}", "limited 400 has no value"),
        ("deadlines_ms: {limited, unlimited}", "limited has no value"),
        ("deadlines_ms: {limited: '', unlimited: null}", "limited has no value"),
        ("deadlines_ms:\n  limited:\n  unlimited: null", "line 2: .*limited has no value.* null"),
        ("deadlines_ms:\n  limited: #400\n  unlimited: null", "limited has no value"),
        ("deadlines_ms:\n  limited: 400\n  feedback_ms: 800", "line 3: .*looks like a setting"),
        ("deadlines_ms:\n  limited: 400\n  trials_per_round: 30", "looks like a setting"),
        ("deadlines_ms:\n  limited: 400\n  repititions: 20", "looks like a setting"),
        ("deadlines_ms:\n  limited: 400\n  font: null", "looks like a setting"),
        ("deadlines_ms:\n  limited: 400\n  iti_ms: 500", "looks like a setting"),
        ("deadlines_ms:\n  limited: 400\nunlimited: null", "line 3: unlimited is not a known key"),
        pytest.param("[" * 5000, "nested", id="deep"),
        pytest.param("#" * 200_000, "over 100 kB", id="large"),
    ],
)
def test_load_design_rejects_invalid_value_with_key_and_remedy(load_text, text, message):
    with pytest.raises(InputError, match=f"study.yaml.*{message}"):
        load_text(text)


def test_load_design_rejects_legacy_encoding(load_text):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load_text("payment: {currency: £}", "cp1252")


def test_unknown_design_name_lists_bundled_designs():
    with pytest.raises(InputError, match="equal-spacing, short, wu2019"):
        load_design("wu2018")


def test_design_id_changes_only_with_fields_that_prevent_pooling(load_text):
    default_id = Design().id
    assert load_text("repetitions: 2\npayment: {base: 9}\nkeys: [a, s, k, l]").id == default_id
    assert load_text("deadlines_ms: {unlimited: null, limited: 400.0}").id == default_id
    changes = [
        "deadlines_ms: {limited: 500, unlimited: ~}",
        "shift: [20, 60]",
        "trials_per_round: 9",
    ]
    assert (
        len(
            {default_id, load_design("equal-spacing").id, *(load_text(text).id for text in changes)}
        )
        == 5
    )


@given(
    st.dictionaries(
        st.sampled_from(list(serialise_design(Design()))),
        st.recursive(
            st.none() | st.floats() | st.integers() | st.text(max_size=5),
            lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner),
            max_leaves=6,
        ),
        max_size=2,
    )
)
def test_deserialise_design_returns_design_or_raises_input_error(fields):
    try:
        design = deserialise_design(fields)
    except InputError as error:
        assert "the design" in str(error)
    else:
        assert deserialise_design(serialise_design(design)) == design


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{a: 400, b: null, c: ~, d: none}", [400, None, None, None]),
        ("{short_ms: 300, long_ms: 900, unlimited: null}", [300, 900, None]),
        ("{300_ms: 300, base: 500, no_deadline: null, deadline: 400}", [300, 500, None, 400]),
    ],
)
def test_typo_checks_accept_deliberate_conditions(load_text, text, expected):
    assert list(load_text(f"deadlines_ms: {text}").deadlines_ms.values()) == expected


def test_typo_checks_do_not_apply_to_stored_design():
    design = Design(deadlines_ms={"300": None, "limited": 400, "feedback_ms": 800})
    assert deserialise_design(serialise_design(design)) == design


def test_describe_design_lists_rounds_conditions_and_deadlines():
    assert describe_design(Design()) == (
        "Design wu2019: 40 rounds of 20 trials; payoffs igt, low_var, high_var, equal_means",
        "Time conditions: limited (400 ms), unlimited (no deadline)",
    )
