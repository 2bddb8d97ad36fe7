import pytest

from experiment.storage.spreadsheet import escape_formula


@pytest.mark.parametrize("text", ["=1+1", "+1", "-A1", "@SUM(A1)", " =1", "\t=1", "-1+1"])
def test_escape_formula_quotes_formula(text):
    assert escape_formula(text) == f"'{text}"


@pytest.mark.parametrize("text", ["", "P-1", "-3", "-0.25", "a=b"])
def test_escape_formula_keeps_text_and_negative_numbers(text):
    assert escape_formula(text) == text
