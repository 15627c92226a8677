import csv
import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from limen.errors import InputError
from limen.io import class_column, numeric_column, read_labels, read_table, write_table

NAMES = ["007.png", "NA.png", "sub/é.png"]
CLEAN = "image,person,age\n007.png,007,1.5\nNA.png,NA,20\nsub/é.png,Zoë,-3.25\n"
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5").replace("3.25", "3,25"),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Faces, second sitting\n\n" + CLEAN,
    "padded title": "Faces,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "letter case": CLEAN.replace("image,person,age", "IMAGE,Person,Age").replace(".png", ".PNG"),
    "stray spaces": CLEAN.replace(",", " , "),
    "backslashes": CLEAN.replace("/", "\\"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no extensions": CLEAN.replace(".png", ""),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "pasted twice": CLEAN + CLEAN,
}


@pytest.fixture
def table_of(tmp_path):
    def write(content):
        file = tmp_path / "table.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(table_of, form):
    table = read_labels(table_of(SAVED[form]), NAMES)
    assert table["image"].tolist() == NAMES
    assert class_column(table, "person", identifiers=True).tolist() == ["007", "NA", "Zoë"]
    assert numeric_column(table, "age").tolist() == [1.5, 20, -3.25]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("image,age\n", "no rows"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("file,age\n007.png,1\n", "no column named 'image'. The columns are: file, age"),
        ("image,age,Age\n007.png,1,2\n", "two columns are named"),
        ("image,age\n007.png,1,5\n", "line 2: more cells"),
        ("image,age\n\n008.png,1\n", "line 3: no image named '008.png'"),
        ("image,age\n007.png,1\n007.png,2\n", "lines 2 and 3"),
        ("image,age\n007.png,old\n", "line 2: 'old' in column 'age' is not a number"),
        ("image,age\n007.png,inf\n", "is not a number"),
        ('image,age\n007.png,"1,234"\n', "decimal comma or a thousands mark"),
        ("image;age\n007.png;1,5\nNA.png;2.5\n", "Use one mark"),
        ('image,age\n"007.png,1\n', "not a well-formed table"),
    ],
)
def test_a_faulty_table_names_the_file_and_the_cause(table_of, content, cause):
    with pytest.raises(InputError, match=r"table\.csv") as raised:
        numeric_column(read_labels(table_of(content), NAMES), "age")
    assert cause in str(raised.value)


def test_a_name_that_fits_two_images_is_refused(table_of):
    with pytest.raises(InputError, match=r"could mean a\.jpg or a\.png"):
        read_labels(table_of("image,x\na,1\n"), ["a.png", "a.jpg"])


def test_spellings_of_one_class_are_merged():
    table = pd.DataFrame({"x": ["Yes", "yes", "yes", "1.0", "1", "n/a", ""]})
    assert class_column(table, "x").tolist() == ["yes"] * 3 + ["1", "1", "", ""]


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "vast.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match="larger than the limit of 1,024 MiB"):
        read_table(tmp_path / "vast.csv")


CELLS = st.text(st.sampled_from("ab,;\t|\"'=+-@ 0.é\n"), max_size=6).map(str.strip)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6))
def test_any_text_survives_writing_and_is_never_a_formula(tmp_path_factory, rows):
    file = tmp_path_factory.getbasetemp() / "round-trip.csv"
    table = pd.DataFrame(
        [(f"{i}.png", *row) for i, row in enumerate(rows)], columns=["image", "x", "y"]
    )
    write_table(file, table)
    assert read_table(file, required=["image"]).to_numpy().tolist() == table.to_numpy().tolist()
    for row in csv.reader(io.StringIO(file.read_text())):
        for cell in row:
            assert not cell.startswith(("=", "@", "+", "-")) or set(cell[1:]) <= set("0.")


@given(st.text(st.sampled_from('image,;\t"\r\n\0 1.'), max_size=40))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "anything.csv"
    file.write_text(text)
    try:
        outcome = len(read_table(file).columns) > 0
    except InputError as error:
        outcome = "anything.csv" in str(error)
    assert outcome


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,"]),
)
def test_numbers_are_read_in_each_locale(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    read = numeric_column(pd.DataFrame({"x": cells}), "x")
    np.testing.assert_allclose(read, np.array(cents) / 100)


def test_times_may_be_headed_as_words(tmp_path):
    (tmp_path / "t.csv").write_text("Image,Start S\na.mp4,0\na.mp4,5\n")
    table = read_labels(tmp_path / "t.csv", ["a.mp4"], within=["start_s"])
    assert table["start_s"].tolist() == ["0", "5"]
