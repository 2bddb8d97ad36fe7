import pytest

from analysis.formatting import format_as_options


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass `max_rt_ms`.", "Pass --max-rt-ms."),
        ("`missing=[-99, 999]`", "--missing=-99,999"),
        ("`pool_designs=True` or `deadline_s=X`", "--pool-designs or --deadline-s X"),
        ('`columns={"rt_s": "Reaction time"}`', '--column "rt_s=Reaction time"'),
        ('`where="trial > 10"`', '--where "trial > 10"'),
        ("Run `pip install .`", "Run `pip install .`"),
    ],
)
def test_format_as_options_translates_parameters(message, expected):
    assert format_as_options(message) == expected
