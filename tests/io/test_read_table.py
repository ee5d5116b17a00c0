import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interplay.io import compression, structured
from interplay.io.formats import read_table
from interplay.runtime.errors import InputError

HEADER = ["name", "note"]
ROWS = [["NA", "007"], ["null", "Pain, Postoperative"], ["café", 'a "b"; c'], ["1e5", "2024-01-02"]]
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def format_csv(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def build_workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def build_zip(*contents):
    compressed = io.BytesIO()
    with zipfile.ZipFile(compressed, "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return compressed.getvalue()


def read_content(content, expected_names=HEADER, **options):
    return read_table(
        "data", expected_names, content=content.encode() if isinstance(content, str) else content, **options
    )


def list_rows(table):
    return table.to_frame().to_numpy().tolist()


CSV = format_csv().encode()
FORMATS = {
    "csv": CSV,
    "semicolons": format_csv(delimiter=";"),
    "tabs": format_csv(delimiter="\t"),
    "unquoted tabs": "\n".join(map("\t".join, [HEADER, *ROWS])),
    "bars": format_csv(delimiter="|"),
    "all quoted": format_csv(quoting=csv.QUOTE_ALL),
    "crlf": format_csv(lineterminator="\r\n"),
    "cr": format_csv(lineterminator="\r"),
    "byte-order mark": format_csv().encode("utf-8-sig"),
    "utf-16": format_csv(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "separator line": "sep=;\n" + format_csv(delimiter=";"),
    "title": "Visits, spring\n\n" + format_csv(),
    "empty rows": format_csv([HEADER, ROWS[0], [], ["", " "], *ROWS[1:], [], []]),
    "joined files": format_csv([HEADER, *ROWS[:2]]) + "\ufeff" + format_csv([HEADER, *ROWS[2:]]),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json lines, cr": FRAME.to_json(orient="records", lines=True).replace("\n", "\r"),
    "json array": FRAME.to_json(orient="records", indent=2),
    "parquet": FRAME.to_parquet(),
    "categories": FRAME.astype("category").to_parquet(),
    "workbook": build_workbook(Notes=[["Read me"]], Data=[["Visits"], [], HEADER, *ROWS]),
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "zip": build_zip(CSV),
    "compressed parquet": gzip.compress(FRAME.to_parquet()),
}


@pytest.mark.parametrize("file_format", FORMATS)
def test_format_is_detected_from_content(file_format, tmp_path):
    content = FORMATS[file_format]
    (tmp_path / "my data.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    table = read_table(tmp_path / "my data.txt", HEADER)
    assert (table.columns, list_rows(table)) == (HEADER, ROWS)


@pytest.mark.parametrize(
    "file_format", ["parquet", "workbook", "gzip", "bzip2", "xz", "zstd", "zip", "json array"]
)
def test_truncated_file_is_rejected(file_format, tmp_path):
    content = FORMATS[file_format]
    (tmp_path / "cut").write_bytes((content.encode() if isinstance(content, str) else content)[:-12])
    with pytest.raises(InputError, match=r"cut\b.*: .*truncated"):
        read_table(tmp_path / "cut")


def test_skipped_rows_are_counted_and_line_numbers_are_kept():
    table = read_content('Title\nname,note\na,"two\nlines"\n\nname,note\nb,\n')
    assert table.tally == {
        f"rows skipped: {reason}": 1 for reason in ("above the header", "empty", "a header")
    }
    with pytest.raises(InputError, match="data, line 7: column 'note' is empty"):
        table.require_text("Note")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("發熱", "big5"), ("café", "cp1252"), ("kašel, horečka", "cp1250"), ("жар", "cp1251")],
)
def test_text_that_is_not_utf8_is_rejected_until_its_encoding_is_named(text, encoding):
    content = f"name;note\na;b\n{text};x\n".encode(encoding)
    with pytest.raises(InputError, match=r"data, line 3: not valid utf-8 text.*--encoding"):
        read_content(content)
    assert list_rows(read_content(content, encoding=encoding))[1] == [text, "x"]
    with pytest.raises(InputError, match="encoding must name a text codec"):
        read_content(content, encoding="hex")


def test_comment_lines_are_skipped_and_counted():
    table = read_content("% sym\n# two\nname,note\n#tag,a\n\n% end\nb,c\n", comment="%|# ")
    assert (list_rows(table), table.lines.tolist()) == ([["#tag", "a"], ["b", "c"]], [4, 7])
    assert table.tally == {"rows skipped: empty": 1, "rows skipped: a comment": 3}


def test_typed_cells_are_formatted_as_in_a_spreadsheet():
    frame = pd.DataFrame({"name": [7.0, None, 123456789012.0], "note": [True, 7, "007"]})
    assert list_rows(read_table(frame)) == [["7", "true"], ["", "7"], ["123456789012", "007"]]
    frame = pd.DataFrame({"name": pd.array([0.1], "float32"), "note": pd.Categorical([2.0])})
    assert list_rows(read_table(frame)) == [["0.1", "2"]]
    assert list_rows(read_content(build_workbook(Data=[HEADER, [7, "007"]]))) == [["7", "007"]]


def test_json_lines_may_change_type_after_many_lines():
    text = '{"name": 1}\n' * 150 + '{"name": "a", "note": "b"}\n'
    assert list_rows(read_content(text))[-2:] == [["1", ""], ["a", "b"]]


def test_numbered_columns_are_sorted_by_number():
    table = read_content("step_1,step_10,step_2\na,c,b\n", ["step_*"])
    assert table.match_columns("Step *") == [0, 2, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the table is empty"),
        ("\n" * 60 + "name,note\na,b\n", "the first 50 rows are empty"),
        ('name,note\na,b\nc,"d\ne,f\n', "line 3: a quote opens a cell"),
        ("name,note\na,b\nc,d,e\n", "line 3: 3 cells under a header of 2"),
        ('{"name": "a"}\n{"name": \n', "line 2: not JSON Lines"),
        ('{"name": "a"}{"name": "b"}\n', "line 1: not JSON Lines"),
        pytest.param(
            '{"name": ' + "[" * 1000 + "]" * 1000 + "}",
            "nested",
            marks=pytest.mark.skipif("sys.version_info >= (3, 12)", reason="later Pythons can read it"),
        ),
        ("name,note" + "," * 150_000, "columns exceed the limit"),
        ("".join(f'{{"{n}": 1}}\n' for n in range(20_000)), "exceed the limit of 250,000,000 cells"),
        (b"name,note\na\0\0,b\n", "binary data"),
        (b"$FL2@(#) IBM SPSS", "an SPSS file cannot be read"),
        (b"<stata_dta><header>", "cannot read this Stata file"),
        ("@relation r\n@attribute a string\n@data\nx\n", "cannot read this ARFF file"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_invalid_content_raises_an_error_with_its_cause(content, message):
    with pytest.raises(InputError, match=f"^data.*{message}"):
        read_content(content)


def test_invalid_path_or_sheet_is_rejected(tmp_path):
    (tmp_path / "two.zip").write_bytes(build_zip(CSV, CSV))
    for name, message in {"none.csv": "no such file", ".": "a directory", "two.zip": "holds 2 files"}.items():
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name)
    with pytest.raises(InputError, match="no sheet 'x'; the sheets are 'Notes', 'Data'"):
        read_content(FORMATS["workbook"], sheet="x")


def test_size_limits_apply_before_the_whole_file_is_decompressed(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "MAX_BYTES", 10_000)
    (tmp_path / "big.gz").write_bytes(gzip.compress(b"a,b\n" * 100_000))
    with pytest.raises(InputError, match="the limit for a table"):
        read_table(tmp_path / "big.gz")
    monkeypatch.setattr(structured, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="4 rows of 2 columns"):
        read_content(FORMATS["parquet"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "-2", "1e3"], [1.5, -2, 1000]),
        (["1,5", "1.234,5"], [1.5, 1234.5]),
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["1 234", "1'000"], [1234, 1000]),
        (["1970-01-02", "1970-01-01T01:00:00+01:00"], [86400, 0]),
        (["13/01/1970", "02/01/1970"], [12 * 86400, 86400]),
        (["01/13/70", "01/02/70"], [12 * 86400, 86400]),
        (["02.01.1970 00:01"], [86460]),
        (["Jan 2, 1970", "3 January 1970"], [86400, 2 * 86400]),
    ],
)
def test_numbers_and_dates_are_parsed_in_local_notations(cells, values):
    assert read_table(pd.DataFrame({"time": cells})).parse_times("time").tolist() == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2", "1,234"], "row 2: '1,234' in column 'time' is ambiguous"),
        (["01/02/2024"], "the day or the month may be first"),
        (["13/01/2024", "01/13/2024"], "has its month first"),
        (["2024-01-01", "10:30"], "not a date with a day and a year"),
        (["2024-01-01", "2024-02-30"], "is not a date"),
        (["1", "inf"], "is not a number"),
        (["NaN", "1"], "is not a number"),
    ],
)
def test_ambiguous_or_invalid_number_or_date_is_rejected(cells, message):
    with pytest.raises(InputError, match=message):
        read_table(pd.DataFrame({"time": cells})).parse_times("time")


def test_point_in_a_semicolon_table_needs_an_unambiguous_cell():
    def parse_times(text):
        return read_table("events.csv", content=text.encode()).parse_times("time").tolist()

    assert parse_times("node,time\na,3\nb,1.400") == [3, 1.4]
    assert parse_times("node;time\na;3.5\nb;1.400") == [3.5, 1.4]
    assert parse_times("node;time\na;3,5\nb;1.400") == [3.5, 1400]
    with pytest.raises(InputError, match=r"line 3: '1\.400'.*thousands or decimals"):
        parse_times("node;time\na;3\nb;1.400")


CELLS = st.text("ab7é,;|\t\n\"' {[", max_size=6).map(lambda text: f"{text}x".lstrip(" "))


@given(st.lists(st.lists(CELLS, min_size=2, max_size=2), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_output_of_the_csv_and_json_modules_round_trips(rows, separator):
    assert (
        list_rows(read_content(format_csv([HEADER, *rows], delimiter=separator, quoting=csv.QUOTE_ALL)))
        == rows
    )
    assert (
        list_rows(read_content("\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in rows)))
        == rows
    )
