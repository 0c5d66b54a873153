import os
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wildlife_det.core.errors import UserError
from wildlife_det.io.names import match_names, merge_class_names
from wildlife_det.io.numbers import parse_count, parse_number
from wildlife_det.io.tables import Table, write_table


@pytest.fixture
def read(tmp_path):
    def run(content):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        table = Table.with_columns(tmp_path / "t.csv", ["file", "x_min", "y_min"])
        file, *columns = map(table.column, ["file", "x_min", "y_min"])
        number = table.number_parser(columns)
        return [(cells[file], *(number(cells[column]) for column in columns)) for _, cells in table.rows()]

    return run


@pytest.mark.parametrize(
    "content",
    [
        "file,x_min,y_min\na.jpg,1234,0.5",
        'file,x_min,y_min\ra.jpg,"1,234",0.5\r',
        '\ufeffA "title;;\r\n\r\nFile;X min (px);Y-Min;\r\n;;\r\n a.jpg ;1.234;0,5;\r\nFILE;x_min;y_min\r\n',
        "sep=|\ny_min|file|x_min|note\n5e-1|a.jpg|1\xa0234",
        'file\tx_min\ty_min\tnote\na.jpg\t1\'234\t.5\t"two\nlines"',
    ],
)
def test_a_table_reads_alike_however_it_was_saved(read, content):
    assert read(content) == [("a.jpg", 1234, 0.5)]


@pytest.mark.parametrize("row", ["a,1.234,0.5", "a,1.234,12.345"])
def test_three_decimals_stay_decimals(read, row):
    assert read(f"file,x_min,y_min\n{row}")[0][1] == 1.234


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,x_min,y_min\na,1.234,20", "1.234 could be 1234 or 1.234"),
        ('file,x_min,y_min\na,"1,234","2,345"', "1,234 could be"),
        ("file,x_min,y_min\n\na,1,2,3", "line 3: more cells than columns"),
        ('file,x_min,y_min\n"a,1,2\nb,1,2\n', "line 2: a quotation mark"),
        ("file,x_min,y_min,X Min,x_min\n", "two columns named x_min"),
        ("a,1,2", "no header with the columns file, x_min, y_min"),
        ("file,x_min,y_min\né,1,2".encode("cp1252"), "Save it as UTF-8"),
        ("file,x_min,y_min\n".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(read, content, message):
    with pytest.raises((UserError, ValueError), match=message):
        read(content)


@given(st.floats(-1e9, 1e9), st.sampled_from(".,"), st.sampled_from(["", " "]))
def test_numbers_read_with_a_point_or_a_comma(value, mark, padding):
    assert parse_number(padding + repr(value).replace(".", mark) + padding) == value


@pytest.mark.parametrize(
    "text", ["1234", "1.234", "1,234", "1 234", "1234,00", "+1234", "\uff11234\uff0e0", "'1234", "1.234E+03"]
)
def test_counts(text):
    assert parse_count(text) == 1234


@pytest.mark.parametrize("text", ["", "2.5", "-3", "1.000", "1.23E+03", "1_0", "nan", "1,2,3", "3 or 4"])
def test_unclear_counts_are_refused(text):
    with pytest.raises(ValueError, match=r"missing|not|could be"):
        parse_count(text)


def test_written_names_match_their_files_again(tmp_path):
    names = [os.fsdecode(b"caf\xe9/a.jpg"), "a.jpg", "=1.jpg", "50%20.jpg", "50 .jpg", 'x,"y".jpg', "b\\c.jpg"]
    write_table(tmp_path / "t.csv", ["file", "x"], [(name, "-1.5") for name in names])
    assert "'=1.jpg,-1.5" in (tmp_path / "t.csv").read_text("utf-8")
    written = [cells[0] for _, cells in Table.with_columns(tmp_path / "t.csv", ["file"]).rows()]
    assert match_names(written, names, tmp_path) == dict(zip(written, names, strict=True))


@pytest.mark.parametrize(
    "name",
    [
        "site%20%C3%A9/1.jpg",
        unicodedata.normalize("NFD", "D:\\trip\\SITE É\\1.JPG"),
        "/data/local-files/?d=site%20%C3%A9%5C1.jpg",
        "https://example.org/site%20%C3%A9/1.jpg?signature=1",
        "site é/0a1b2c3d-1.jpg",
        "site é/1",
    ],
)
def test_other_spellings_find_the_file(name):
    assert match_names([name], ["1.jpg", "site é/1.jpg", "b/1.jpg"], Path("t")) == {name: "site é/1.jpg"}


def test_class_names_that_differ_in_spacing_or_form_are_one():
    names = [" red  deer", "red\xa0deer", "red deer\u200b", "\uff52ed deer", "Red deer", "e\u0301lan", "élan"]
    assert list(merge_class_names(names).values()) == ["red deer"] * 4 + ["Red deer", "élan", "élan"]
