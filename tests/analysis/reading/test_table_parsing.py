import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.reading import number_parsing, row_parsing, table_parsing
from analysis.reading.table_parsing import read_table
from stimuli.errors import InputError

CLEAN = "id,rt\nZoë,1234.5\n007,\nB,-0.25\n"


@pytest.fixture
def read(tmp_path):
    def read_content(content, columns=None):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ["id"], ["rt"], columns)

    return read_content


def get_labels(table, name):
    codes, labels = table.parse_labels(table.headings[name][0])
    return list(labels[codes])


VARIANTS = {
    "plain": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "Windows text": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "grouped thousands": "id;rt\nZoë;1.234,5\n007;\nB;-0,25\n",
    "quoted decimal commas": 'id,rt\nZoë,"1234,5"\n007,\nB,"-0,25"\n',
    "R's write.csv": '"","id","rt"\n"1","Zoë",1234.5\n"2","007",NA\n"3","B",-0.25\n',
    "R's write.table": '"id" "rt"\n"1" "Zoë" 1234.5\n"2" "007" NA\n"3" "B" -0.25\n',
    "case and spaces": " ID , Rt \n Zoë , 1234.5 \n007 , NaN\nB, −0.25",
    "title and empty rows": "Study 2, May\n\nsep=,\n" + CLEAN.replace("B,", ",\n\nB,") + ",\n",
    "files joined": CLEAN.replace("B,", "id,rt\nB,"),
    "trailing delimiters": "id,rt\nZoë,1234.5,\n007,,\nB,-0.25,\n",
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_read_table_is_unchanged_by_file_format(read, variant):
    table = read(VARIANTS[variant])
    assert get_labels(table, "id") == ["Zoë", "007", "B"]
    np.testing.assert_array_equal(
        table.parse_numbers(*table.headings["rt"]), [1234.5, np.nan, -0.25]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\n\nid,rt\na,1\n\nb,fast\n", 't.csv, line 6: rt is "fast", not a number'),
        ('id,rt\n"a\nb",1\nc,inf\n', 'line 4: rt is "inf"'),
        ("id,rt\na,1_0\n", "not a number"),
        ('id,rt\na,"1,234"\n', "line 2.*could be 1.234 or 1234"),
        ("id;rt\na;1.234\nb;987\n", "line 2.*could be 1.234 or 1234"),
        ("id,rt\na,1,5\n", "line 2: the header has 2 cells, but this has 3"),
        ("id,rt\na\nb,1\n", "line 2: the header has 2 cells, but this has 1"),
        ("id,rt,RT\na,1,2\n", "two columns are named rt"),
        ("subject,rt\na,1\n", "no column id. Its columns are subject, rt.*'id': 'YOURS'"),
        ("", "is empty"),
        ("title\n" * 30 + "id,rt\na,1\n", "line 31: the header must be within the first 30"),
        ('id,rt,note\na,1,\nb,2,"oops\nc,3,\n', "line 3: a quote"),
        ('id,rt,note\na,1,"oops\nb,2,\nc,3,again"\nd,4,\n', "line 2: a quote"),
        ('id,rt\na,1\n"b,2\nc,3', "line 3: a quote"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81", "not a text table|no column"),
    ],
)
def test_read_table_refuses_invalid_or_ambiguous_input_with_its_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).parse_numbers("rt")


def test_parse_numbers_infers_decimal_mark_from_other_cells(read):
    assert list(read("id;rt\na;1,234\nb;2,5\n").parse_numbers("rt")) == [1.234, 2.5]
    assert list(read('id,rt\na,"1,234"\nb,2.5\n').parse_numbers("rt")) == [1234, 2.5]


@given(st.floats(-1e9, 1e9), st.booleans())
def test_parse_number_round_trips_with_either_decimal_mark(value, grouped):
    point = f"{value:,.4f}" if grouped else repr(value)
    comma = point.translate(str.maketrans(".,", ",."))
    assert number_parsing.parse_number(point, ".") == pytest.approx(value, abs=1e-4)
    assert number_parsing.parse_number(comma, ",") == number_parsing.parse_number(point, ".")


def test_read_table_skips_truncated_last_line(read):
    table = read("id,rt\na,1\nb")
    assert (len(table), table.is_truncated) == (1, True)


def test_read_table_renames_or_ignores_columns(read):
    table = read("id,who,rt\n1,a,5\n", {"id": "Who", "rt": "none"})
    assert (get_labels(table, "id"), "rt" in table.headings) == (["a"], False)
    with pytest.raises(InputError, match="no column latency"):
        read(CLEAN, {"rt": "latency"})
    with pytest.raises(InputError, match="is one of id, rt"):
        read(CLEAN, {"latency": "rt"})


def test_read_table_reads_the_one_data_sheet(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    book.active.append(["Notes"])
    for row in (["Title"], ["id", "rt"], ["007", 1.234], [], [8], ["c", "slow"]):
        (book["data"] if "data" in book else book.create_sheet("data")).append(row)
    book.save(path)
    table = read_table(path, ["id"], ["rt"])
    assert get_labels(table, "id") == ["007", "8", "c"]
    with pytest.raises(InputError, match='line 6: rt is "slow"'):
        table.parse_numbers("rt")
    book.copy_worksheet(book["data"])
    book.save(path)
    with pytest.raises(InputError, match="both hold data"):
        read_table(path, ["id"])
    path.write_text(CLEAN, encoding="utf-8")
    with pytest.raises(InputError, match="not a readable workbook"):
        read_table(path, ["id"])


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(table_parsing, "MAX_ROWS", 2), (row_parsing, "MAX_TEXT_MB", 1e-5)],
)
def test_read_table_refuses_input_over_limit(read, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match="over the limit"):
        read(CLEAN)


def test_read_table_accepts_cell_with_line_breaks(read):
    table = read('id,rt,html\na,1,"<p>Left, or\nright?</p>"\nb,2,\n')
    assert list(table.line_numbers) == [2, 4]
