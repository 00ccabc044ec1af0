import bz2
import gzip

import numpy as np
import pandas as pd
import pytest

from madgp import MadgpError
from madgp.data.columns import Layout
from madgp.data.tables import Reading, read_training_table

CLEAN = "flow (m³/s),site,Price\n1234.5,north,0.125\n-2,süd,7\n0.75,north,1000\n3,süd,2.5\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = pd.DataFrame(
    {
        "flow (m³/s)": [1234.5, -2, 0.75, 3],
        "site": ["north", "süd", "north", "süd"],
        "Price": [0.125, 7, 1000, 2.5],
    }
)


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="data.csv", target="price", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        X, Y = read_training_table(path, [target], **options)
        Layout.of(X).matrix(X, "test")
        return pd.concat([X, Y], axis=1)

    return write_and_read


def is_clean(table):
    return table.to_dict("list") == EXPECTED.to_dict("list")


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas with tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "German thousands": GERMAN.replace("1234", "1.234").replace("1000", "1.000"),
    "French thousands": GERMAN.replace("1234", "1\u202f234"),
    "English thousands": CLEAN.replace("1234.5", '"1,234.5"').replace("1000", '"1,000"'),
    "percent and currency": CLEAN.replace("0.125", "12.5%").replace("-2", "-$2"),
    "accountants' minus": CLEAN.replace("-2", "(2)"),
    "a decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "true minus": CLEAN.replace("-2", "−2"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": 'Price,,\n"Exported, by us\non a Monday"\n\n' + CLEAN,
    "title over semicolons": "Flows, sites, prices, all of them\n" + GERMAN,
    "Excel's sep line": "sep=;\n" + GERMAN,
    "padding": CLEAN.replace(",", " , "),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_table(read, name):
    assert is_clean(read(VARIANTS[name]))


def test_other_kinds_of_file_give_the_clean_table(read, tmp_path):
    assert is_clean(read(gzip.compress(GERMAN.encode()), "data.csv.gz"))
    assert is_clean(read(bz2.compress(CLEAN.replace(",", "\t").encode()), "DATA.TSV.BZ2"))
    EXPECTED.to_parquet(tmp_path / "data.parquet")
    assert is_clean(read(None, "data.parquet"))
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        pd.DataFrame({"Notes": ["see the next sheet"]}).to_excel(book, sheet_name="Cover")
        mixed = EXPECTED.astype(object).replace(0.75, "0.75")
        mixed.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Quarterly prices"
    table = read(None, "data.xlsx")
    assert is_clean(table) and table.index[0] == 5


def test_two_sheets_with_the_target_need_a_choice(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        EXPECTED[::-1].to_excel(book, sheet_name="old", index=False)
        EXPECTED.to_excel(book, sheet_name="new", index=False)
    with pytest.raises(MadgpError, match="'old', 'new' .* --sheet"):
        read(None, "data.xlsx")
    assert is_clean(read(None, "data.xlsx", reading=Reading(sheet="new")))


def test_a_saved_index_is_left_out(read):
    with pytest.warns(UserWarning, match="first column, which has no name"):
        assert is_clean(read(EXPECTED.to_csv()))


def test_floats_keep_every_digit(read):
    table = pd.DataFrame(
        np.random.default_rng(0).lognormal(0, 20, (200, 2)), columns=["a", "price"]
    )
    for options in ({}, {"sep": ";", "decimal": ","}):
        assert (read(table.to_csv(index=False, **options)).to_numpy() == table.to_numpy()).all()


def test_dates_and_truth_values_are_numbers(read):
    table = read("day,open,price\n1970-01-02,TRUE,1\n\n1970-01-01 00:01,FALSE,2\n")
    assert Layout.of(table).matrix(table, "test").tolist() == [[86400, 1, 1], [60, 0, 2]]


@pytest.mark.parametrize(("decimal", "value"), [(".", 1.234), (",", 1234)])
def test_a_mark_that_could_be_either_is_asked_about(read, decimal, value):
    content = "a;price\n1.234;2\n5;6\n"
    with pytest.raises(MadgpError, match=r"'1.234' \(column 'a', row 2\) .* --decimal"):
        read(content)
    assert read(content, reading=Reading(decimal))["a"].tolist() == [value, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "there is no file"),
        ("", "has no rows"),
        ("a,price\n", "has no rows"),
        ("a,cost\n1,2\n", "unknown column 'price': the table has 'a', 'cost'"),
        ("Price,PRICE\n1,2\n", "could mean any of"),
        ("a,a,price\n1,2,3\n", "several columns are called 'a'"),
        ("price\n1\n", "0 columns to fit on"),
        ("Title\n\na,price\n1,2\n\n,3\n", r"column 'a' has a missing value \(NaN\) in row 6"),
        ("a,price\n1,2\n?,3\n", "column 'a' has a missing value .* row 3"),
        ("a,price\n1,2\ninf,3\n", "column 'a' has infinity in row 3"),
        ("a,price\n1,2\n1O,3\n", "column 'a' has '1O' in row 3, which is not a number"),
        ("a,price\n1,2\n1,5,3\n", "row 3 has a cell in a column without a name"),
        ("a,price\n" + "1,2\n" * 60 + "1,5,3\n", "row 62 has a cell in a column without a name"),
        ("a;price\n1.5;2\n1,5;3\n", "mix decimal points"),
        ('a,price\n"1,234",2\n5,3\n', "either decimals or thousands"),
        ("a,price\nred,2\nred,3\nRed.,1\n", "'red', but 'Red.' in row 4"),
        ("a,price\n3 Jan 2024,2\n", "dates or times"),
        ("a,price\n1 kg,2\n1 kg,3\n", "numbers with units"),
        ("a,price\n01/02/2024,2\n01/02/2024,3\n", "dates or times"),
        ("a,price\nAnn,2\nBob,3\nCy,4\n", "'a' is text that seldom repeats"),
        ("a,price\nx,2\nx,3\nTotal,5\n", "row 4 is a summary"),
        ("a,b,price\n1,,2\n", "column 'b' is empty"),
        ('a,price\n"1,2\n3,4\n', "quotation mark"),
        (bytes(range(256)), "cannot read"),
    ],
)
def test_a_bad_table_is_explained(read, content, message):
    with pytest.raises(MadgpError, match=message):
        read(content)


@pytest.mark.parametrize(
    "name", ["data.csv.gz", "data.xlsx", "data.parquet", "data.zip", "data.xls"]
)
def test_a_file_that_is_not_what_its_name_says_is_explained(read, name):
    with pytest.raises(MadgpError, match="cannot read"):
        read(CLEAN, name)


def test_an_ignored_column_cannot_be_at_fault(read):
    content = "version;a;price\n1.2;0,5;1\nBeta;1,5;2\nbeta;2;3\n"
    assert read(content, ignored=["Version"])["a"].tolist() == [0.5, 1.5, 2]


def test_rows_with_missing_cells_can_be_dropped(read):
    content = CLEAN + "NA,north,1\n1,,1\n1,north,\n"
    with pytest.warns(UserWarning, match="dropped 3 of 7 rows"):
        assert is_clean(read(content, drop_missing=True))


@pytest.mark.parametrize("drop_missing", [False, True])
@pytest.mark.parametrize("name", ["data.csv", "german.csv", "data.xlsx"])
@pytest.mark.parametrize(
    "units",
    [
        [["m³/s", None, "$"]],
        [["[kg]", "[-]", "(%)"]],
        [["-", "name", "°C"]],
        [[1, None, "1/s"]],
        [["mm", None, None], ["mean", None, "max"]],
    ],
)
def test_a_row_of_units_is_named_as_the_cause(read, tmp_path, units, name, drop_missing):
    table = pd.concat([pd.DataFrame(units, columns=EXPECTED.columns, dtype=object), EXPECTED])
    if name.endswith("xlsx"):
        table.to_excel(tmp_path / name, index=False)
    else:
        options = {"sep": ";", "decimal": ","} if name == "german.csv" else {}
        table.to_csv(tmp_path / name, index=False, **options)
    with pytest.raises(MadgpError, match="^row 2 holds units"):
        read(None, name, drop_missing=drop_missing)


def test_other_words_in_the_first_row_are_no_units(read):
    assert len(read("site,kind,price\nnorth,a,1\nsouth,a,2\n")) == 2
    assert len(read("note,a,price\nnew,1,1\n2,2,2\n", ignored=["note"])) == 2
    with pytest.raises(MadgpError, match="'1O' in row 2, which is not a number"):
        read("a,price\n1O,3\n1,2\n")


def test_a_row_of_units_in_a_dataframe_is_named_too():
    frame = pd.DataFrame({"mass": ["kg", "1.5", "2"]})
    with pytest.raises(MadgpError, match="'kg' in row 0, .* if that row holds units"):
        Layout.of(frame).matrix(frame, "test")


@pytest.mark.parametrize(
    ("stored", "labels"),
    [
        (["007", "7", "7.0"], ["007", "7", "7.0"]),
        ([7.0, 10.0, 1234567.0], [7, 10, 1234567]),
        ([True, False, True], [True, False, True]),
        ([0.5, 1.0, 1.5], ["0.5", "1", "1.5"]),
        (pd.to_datetime(["2024-01-01"] * 3), ["2024-01-01"] * 3),
    ],
)
def test_labels_in_a_workbook_or_parquet_are_kept(read, tmp_path, stored, labels):
    table = pd.DataFrame({"a": range(9), "price": list(stored) * 3})
    table.to_excel(tmp_path / "data.xlsx", index=False)
    table.to_parquet(tmp_path / "data.parquet")
    for name in ("data.xlsx", "data.parquet"):
        assert repr(read(None, name, classify=True)["price"].tolist()) == repr(labels * 3)


def test_na_is_a_class_only_where_it_is_as_common_as_one(read):
    common, rare = ("a,price\n" + "1,EU\n2,AS\n" * 10 + "3,NA\n" * count for count in (10, 2))
    with pytest.warns(UserWarning, match="took 'NA' in 'price' for a class"):
        assert set(read(common, classify=True)["price"]) == {"EU", "AS", "NA"}
    assert read(rare, classify=True)["price"].isna().sum() == 2
    with pytest.warns(UserWarning, match="dropped 10 of 30 rows"):
        read(common, classify=True, drop_missing=True)


def test_durations_are_seconds(read):
    table = read("wait,price\n0 days 00:01:30.5,1\n2 days,2\n-1 days +23:59:59,3\n")
    assert Layout.of(table).matrix(table, "test")[:, 0].tolist() == [90.5, 172800, -1]
