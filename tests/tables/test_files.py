"""A file as users really save it gives the clean file's table or, where ambiguous, a message."""

import contextlib
import csv
import gzip
import io
import re
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from evofeatures._tables.files import sources
from evofeatures._tables.layout import FileLayout
from evofeatures._tables.learn import learn_one_hot
from evofeatures._tables.read import read_table, read_training_table
from evofeatures._tables.read_new import read_new_rows

CLEAN = """\
site,größe,seen,ok,price
São Tomé,1234.5,2020-01-31,true,1.95
Dream,-2.25,2020-02-03,false,2.5
Dream,,2020-03-04,true,3.125
São Tomé,4000,2020-12-25,false,4
"""
TABLE = pd.DataFrame(
    {
        "site": ["São Tomé", "Dream", "Dream", "São Tomé"],
        "größe": [1234.5, -2.25, np.nan, 4000],
        "seen": pd.to_datetime(["2020-01-31", "2020-02-03", "2020-03-04", "2020-12-25"]),
        "ok": [True, False, True, False],
        "price": [1.95, 2.5, 3.125, 4],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def dates(template):
    return re.sub(r"(\d{4})-(\d\d)-(\d\d)", template, CLEAN)


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(buffer):
    with pd.ExcelWriter(buffer) as book:
        pd.DataFrame({"About": ["Exported by hand"]}).to_excel(book, sheet_name="Notes")
        TABLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": TABLE.to_csv(sep=" ", index=False, na_rep="NA"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("\n", "\n\n") + ",,,,\n  \n",
    "titles": "Prices, 2020,,,\n,,,,\n# made, by, a, tool, today\n" + CLEAN,
    "title with commas above semicolons": "Prices, 2020, draft\n" + GERMAN,
    "notes that name the target": "price\nTarget:,price,,x,y\n" + CLEAN,
    "group names": "About,,,,Values\n" + CLEAN,
    "excel hint": "sep=;\n" + GERMAN,
    "header case": HEADER.upper().replace(",", " ,") + "\n" + BODY,
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234").replace("4000", "4.000"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("4000", '"4,000"'),
    "minus sign": CLEAN.replace("-2.25", "\N{MINUS SIGN}2.25"),
    "missing mark": CLEAN.replace("Dream,,", "Dream,#N/A,"),
    "day first": dates(r"\3.\2.\1"),
    "month first": dates(r"\2/\3/\1"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": saved(TABLE.to_parquet),
    "xlsx": saved(workbook),
}
SAME_WITH_WARNING = {
    "Windows-1252": GERMAN.encode("cp1252"),
    "holds totals": CLEAN + "Total,5232.25,,,11.575\n",
    "holds units": f"{HEADER}\n,cm,,,EUR\n{BODY}",
    "notes from row 7": CLEAN + "\nSource: a survey\n",
}


def encoded(path, encoding, **layout):
    blocks = read_new_rows(path, FileLayout(**layout), encoding, encoding.names)
    return np.vstack([encoding.transform(block.table) for block in blocks]).tolist()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*SAME, *SAME_WITH_WARNING])
def test_variants_give_the_clean_result(name, file):
    path = file((SAME | SAME_WITH_WARNING)[name])
    encoding = learn_one_hot(TABLE.drop(columns="price"))
    expected = encoding.transform(TABLE.drop(columns="price")).tolist()
    with pytest.warns(match=name) if name in SAME_WITH_WARNING else contextlib.nullcontext():
        X, y = read_training_table(path, "price")
        assert encoded(path, encoding) == expected
        assert read_table(path).shape == TABLE.shape
    assert y.tolist() == TABLE.price.tolist()
    assert learn_one_hot(X).transform(X).tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "The file is empty"),
        (HEADER, "a header but no rows"),
        ("\n" + CLEAN.replace("-2.25", "2 kg"), "Row 4, column 'größe': '2 kg' is not a number"),
        (CLEAN.replace("-2.25", "-2,25"), "Row 3 has 6 cells"),
        (CLEAN.replace("Dream,-2", '"Dream,-2'), "Row 3 opens a quote"),
        (GERMAN.replace("2,5", "2.5"), "Row 3, column 'price': '2.5' does not fit"),
        ("a;price\n1;1.950\n2;2.100\n", "Row 2, column 'price': '1.950' is ambiguous"),
        ('a,price\n1,"1,950"\n2,7\n', "Row 2, column 'price': '1,950' is ambiguous"),
        ("d,price\n01/01/2020,1\n03/04/2020,2\n", "Row 3, column 'd': '03/04/2020' is an ambig"),
        ("a,a,price\n1,2,3\n", "Two columns are named 'a'"),
        ("a,prize\n1,2\n", "no column 'price'. Did you mean 'prize'"),
        ("price\n1\n2\n", "no column besides the target"),
        (gzip.compress(CLEAN.encode())[:-20], "truncated or damaged"),
        (SAME["xlsx"][:500], "workbook or archive cannot be read"),
        (SAME["parquet"][:500], "Parquet"),
        (bytes(range(256)) * 3, "not a table"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_messages_name_the_cause(content, message, file):
    with pytest.raises(ValueError, match=re.escape(message)):
        read_training_table(file(content), "price")


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;b\n1.950;1\n", {"decimal": ","}, [1950]),
        ("a;b\n1.950;1\n", {"decimal": "."}, [1.95]),
        ("a:b\n1:2\n", {"sep": ":"}, [1]),
        ("a,b\nжизнь,1\n".encode("cp1251"), {"encoding": "cp1251"}, ["жизнь"]),
        ("a,b\n03/04/20,1\n", {"date_order": "mdy"}, [pd.Timestamp("2020-03-04")]),
        ("a,b\n03/04/20,1\n", {"date_order": "dmy"}, [pd.Timestamp("2020-04-03")]),
        ("a,b\n03/04/20,1\n", {"date_order": "ymd"}, [pd.Timestamp("2003-04-20")]),
        ("a,b\n-999,1\nlow,2\n5,3\n", {"missing": ["-999", "low"]}, [None, None, 5]),
        ("a,b\n007,1\n4+,2\n3,3\n", {"categorical": ["A"]}, ["007", "4+", "3"]),
        ("a,b,c\n1,oops,x\n2,3,y\n4,5,z\n", {"ignore": ["a,b"]}, ["x", "y", "z"]),
        ("x,y\na,b\n1,2\n", {"header_row": 2}, [1]),
        ("u,1\nv,2\n", {"header_row": 0}, ["u", "v"]),
        ("1.5,2\n3,4\n", {}, [1.5, 3]),
        ("width\n1,5\n2,25\n", {}, [1.5, 2.25]),
        ("temperature\n1\n2\n", {}, [1, 2]),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n', {}, ["r1", "r2"]),
        ("a,b\nNA,1\nNone,2\nx,3\n", {}, ["NA", "None", "x"]),
        ("a,b\nNA,NA\nMALE,2\n", {}, [None, "MALE"]),
        ("a,b\nNA,NA\nEU,2\n", {}, ["NA", "EU"]),
        ("a,b\nNA,NA\n1,2\n", {}, [None, 1]),
        ("a,b\n1_1,1\n1_2,2\n", {}, ["1_1", "1_2"]),
        ('a,b\n"two\nlines; here",1\n5" nail,2\n', {}, ["two\nlines; here", '5" nail']),
        ("a,b\nx;y|z,1\nx;y|w,2\n", {}, ["x;y|z", "x;y|w"]),
        ("a\tb\tc\n1\t2\n3\t4\t5\n", {}, [1, 3]),
        (SAME["xlsx"], {"sheet": "notes", "header_row": 1}, [0]),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_first_column(content, options, expected, file):
    first = read_table(file(content), **options).iloc[:, 0]
    assert [None if pd.isna(cell) else cell for cell in first] == expected


def test_numeric_flag_names_the_first_word(file):
    with pytest.raises(ValueError, match="Row 3, column 'a': 'x' is not a number"):
        read_table(file("a,b\n1,1\nx,2\ny,3\nz,4\n"), numeric=["a"])


def test_a_totals_row_without_a_label(file):
    rows = "".join(f"{n},{n * n}\n" for n in range(1, 11))
    with pytest.warns(match="Skipped row 12, which holds totals"):
        assert len(read_table(file(f"a,b\n{rows}55,385\n"))) == 10


def test_doubtful_files_get_a_warning(file):
    with pytest.warns(match="'a' is read as categories, since its cells hold 'kg'"):
        read_table(file("a,b\n" + "10 kg,1\n20 kg,2\n" * 5))
    with pytest.raises(ValueError, match="is the file cut off"):
        read_table(file(CLEAN[:-4].removesuffix(",fals")))


def test_a_target_of_booleans_or_whole_numbers(file):
    path = file("a,b\n1,TRUE\n2,false\n1,True\n")
    assert read_training_table(path, "b")[1].tolist() == ["True", "False", "True"]
    assert read_training_table(path, "a")[1].dtype == np.int64


def test_another_unicode_form_is_the_same_label(file):
    encoding = learn_one_hot(TABLE)
    decomposed = CLEAN.replace("ã", "a\N{COMBINING TILDE}").replace("ö", "o\N{COMBINING DIAERESIS}")
    assert encoded(file(decomposed), encoding) == encoding.transform(TABLE).tolist()


def test_blocks_do_not_change_the_result(file, monkeypatch):
    rows = [f"{n};{n},5;{'ab'[n % 2]};{13 if n == 0 else 1}/02/2020" for n in range(1500)]
    path = file("\n".join(["a;b;c;d", *rows]))
    whole = read_table(path)
    encoding = learn_one_hot(whole)
    monkeypatch.setattr(sources, "BLOCK_BYTES", 6000)
    assert_frame_equal(read_table(path), whole)
    assert len(list(read_new_rows(path, FileLayout(), encoding, encoding.names))) == 6
    assert encoded(path, encoding) == encoding.transform(whole).tolist()
    with pytest.raises(ValueError, match="Row 1502, column 'b': 'oops'"):
        read_table(file(path.read_text() + "\n1;oops;a;01/02/2020"))


def test_a_missing_extra_is_named(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ImportError, match=r"\.\[files\]"):
        read_table(file(SAME["xlsx"]))


@given(
    st.lists(
        st.lists(st.floats(allow_infinity=False), min_size=2, max_size=2), min_size=1, max_size=9
    ),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("|", ".")]),
)
def test_numbers_are_read_to_the_last_bit(tmp_path_factory, rows, dialect):
    frame = pd.DataFrame([[0.5, 0.25], *rows], columns=["a", "b"])
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    frame.to_csv(path, sep=dialect[0], decimal=dialect[1], index=False, na_rep="NA")
    np.testing.assert_array_equal(read_table(path), frame)


@pytest.mark.parametrize("gap", ["NA,NA", "NA,n/a", "NaN,"])
def test_a_row_of_missing_marks_is_no_header(tmp_path, gap):
    (tmp_path / "gap.csv").write_text(f"a,b\n0.5,0.25\n{gap}\n" + "1,2\n" * 9)
    expected = pd.DataFrame([[0.5, 0.25], [np.nan] * 2, *[[1, 2]] * 9], columns=["a", "b"])
    pd.testing.assert_frame_equal(read_table(tmp_path / "gap.csv").reset_index(drop=True), expected)


MATRIX = """\
gene\tabout\ts1\ts2\t003
TP53\ta protein\t1\t2\t3
MYC\tanother\t4\tNA\t6
MYC\tagain\t7\t8\t9
"""


@pytest.mark.filterwarnings("ignore:Skipped columns of annotations")
@pytest.mark.filterwarnings("ignore:Repeated feature names")
class TestOmicsLayout:
    def read(self, file, labels, **options):
        labels = file(labels, "labels.csv")
        return read_training_table(file(MATRIX), "status", labels=labels, transpose=True, **options)

    def test_a_sheet_types_its_columns_as_a_table_does(self, file):
        labels = "name,status,age,batch\ns1,ill,30,1\ns2,well,41.5,2\n003,ill,52,1\n"
        X, _ = self.read(file, labels, also=["age", "batch"], categorical=["batch"])
        assert learn_one_hot(X).roles[-2:] == ("number", "code")
        encoding, sheet = learn_one_hot(X), file(labels, "labels.csv")
        layout, needed = FileLayout(transpose=True), ["TP53", "age"]
        (block,) = read_new_rows(file(MATRIX), layout, encoding, needed, labels=sheet)
        assert block.table[needed].to_numpy().tolist() == [[1, 30], [2, 41.5], [3, 52]]

    def test_labels_are_joined_by_name(self, file):
        labels = "batch,name,status\nb1,3,ill\nb1,s9,ill\nb2,s2,well\nb3,s1,ill\n"
        with pytest.warns(match=r"no sample 's9' \(1 of the labels file's 4 rows"):
            X, y = self.read(file, labels, also=["batch"])
        assert X.columns.tolist() == ["TP53", "MYC", "MYC (2)", "batch"]
        assert X.TP53.to_dict() == {"s1": 1, "s2": 2, "003": 3}
        assert (y.tolist(), X.batch.tolist()) == (["ill", "well", "ill"], ["b3", "b2", "b1"])

    def test_samples_without_a_label_are_named(self, file):
        with pytest.warns(match="does not list 's1'"):
            _, y = self.read(file, "name,status\ns2,well\n003,ill\n")
        assert y.isna().tolist() == [True, False, False]

    @pytest.mark.parametrize(
        ("labels", "message"),
        [
            ("name,status\nx,ill\n", "No column of the labels file holds the sample names 's1'"),
            ("name,status\ns1,ill\ns1,well\n", "lists the sample 's1' twice"),
            ("name,state\ns1,ill\ns2,ill\n3,ill\n", "The labels file has no column 'status'"),
        ],
    )
    def test_bad_labels(self, file, labels, message):
        with pytest.raises(ValueError, match=message):
            self.read(file, labels)

    def test_the_target_may_be_a_row(self, file):
        matrix = "s1\ts2\nstatus\till\twell\nTP53\t1\t2\nMYC\t3\t4\n"
        X, y = read_training_table(file(matrix), "status", transpose=True)
        assert (X.MYC.tolist(), y.to_dict()) == ([3, 4], {"s1": "ill", "s2": "well"})

    def test_samples_may_be_rows(self, file):
        labels = file("name,status\nb,well\na,ill\n", "labels.csv")
        X, y = read_training_table(file("name,TP53\na,1\nb,2\n"), "status", labels=labels)
        assert (X.columns.tolist(), y.tolist()) == (["TP53"], ["ill", "well"])
