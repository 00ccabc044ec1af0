"""Where a file's batches end changes nothing that is read, written or said."""

import csv
import io
import os
import random
import threading
import warnings

import numpy as np
import pandas as pd
import pytest

from madgp import MadgpError
from madgp.data.columns import Layout
from madgp.data.tables import Reading, delimited, parquet, read_rows, read_training_table
from madgp.data.tables.writing import write_table

COLUMNS = [
    ["1", "20", "-3"],
    ["1.234", "56.789", "7"],
    ["0.5", "1e-3", "1234.5678", "12.5%", "$5", "(2)", "1 234"],
    ["TRUE", "false"],
    ["2024-01-02", "2024-01-02 03:04:05.25", "2024-01-02 03:04:05.123456789"],
    ["2 days", "0 days 01:30:00"],
    ["süd", "a, b; c", "two\r\nlines", 'say "hi"', '5" pipe'],
    [""] * 9 + ["north"],
]
ODD_CELLS = ["", "NA", "?", " ", "0x10", "nan(1)", "inf", "1,5", "1.25", "1,234", "Total", "Süd"]


@pytest.fixture
def batch_size(monkeypatch):
    def choose(size):
        monkeypatch.setattr(delimited, "BATCH_BYTES", size)
        monkeypatch.setattr(delimited, "COLUMN_BYTES", 0)
        monkeypatch.setattr(parquet, "BATCH_CELLS", size)
        monkeypatch.setattr(parquet, "COLUMN_CELLS", 1)

    return choose


def untidy_file(rng):
    kinds = [*rng.sample(COLUMNS, 2), COLUMNS[0]]
    delimiter, mark = rng.choice(",;\t"), rng.choice(".,")
    rows = [[rng.choice(cells) for cells in kinds] for _ in range(12)]
    rows = [[cell if ":" in cell else cell.replace(".", mark) for cell in row] for row in rows]
    for _ in range(rng.randrange(3)):
        rng.choice(rows)[rng.randrange(3)] = rng.choice(ODD_CELLS)
    for _ in range(rng.randrange(3)):
        row = rng.choice(rows)
        rows.insert(rng.randrange(12), rng.choice([[], ["", "", ""], [*row, ""], row[:2]]))
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\r\n")
    writer.writerows([["A title"], ["a", "b", "y"], *rows])
    return text.getvalue().encode(rng.choice(["utf-8", "utf-16", "cp1252"]))


def outcome(path, **options):
    with warnings.catch_warnings(record=True, action="always") as notes:
        try:
            table = pd.concat(read_training_table(path, ["y"], **options), axis=1)
        except MadgpError as error:
            return str(error)
    return table.to_csv(), list(map(str, table.dtypes)), [str(note.message) for note in notes]


@pytest.mark.parametrize("seed", range(60))
def test_the_size_of_a_batch_changes_nothing(tmp_path, batch_size, seed):
    rng, path = random.Random(seed), tmp_path / "data.csv"
    path.write_bytes(untidy_file(rng))
    options = {"drop_missing": rng.random() < 0.5, "classify": rng.random() < 0.2}
    whole = outcome(path, **options)
    batch_size(rng.randint(3, 60))
    assert outcome(path, **options) == whole


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_batch_may_end_at_any_byte(tmp_path, batch_size, newline):
    path = tmp_path / "data.csv"
    lines = ["a,y", '"x,""é""\n",1', "", '5" pipe, "2",', "\ufeffz, 3", ' " q ",4']
    path.write_bytes(newline.join(lines).encode())
    for size in range(1, 12):
        batch_size(size)
        X, Y = read_training_table(path, ["y"])
        assert X["a"].to_dict() == {2: 'x,"é"', 4: '5" pipe', 5: "\ufeffz", 6: "q"}
        assert Y["y"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("early", "late", "first"),
    [
        ("1.234", "0,5", 1234),
        ("1.234", "0.5", 1.234),
        ("TRUE", "maybe", "TRUE"),
        ("?", "2", None),
        ("", "2024-01-01", None),
        ("north", "süd", "north"),
    ],
)
def test_the_last_row_can_settle_how_the_first_is_read(tmp_path, batch_size, early, late, first):
    path = tmp_path / "data.csv"
    path.write_bytes(("a;y\n" + f"{early};1\n" * 3000 + f"{late};1\n").encode("cp1252"))
    batch_size(5000)
    layout = Layout(("a",), is_named=True)
    batches = list(read_rows(path, layout, {"a"}, Reading(), drop_missing=False))
    for table in (batches[0], read_training_table(path, ["y"])[0]):
        assert pd.isna(table.at[2, "a"]) if first is None else table.at[2, "a"] == first
    assert len(batches) > 1


@pytest.mark.parametrize("word", ["0x10", "nan(1)", "-nan", "1_0", "1e"])
def test_what_only_a_program_takes_for_a_number_is_a_word(tmp_path, word):
    (path := tmp_path / "data.csv").write_text(f"a,y\n1,1\n{word},2\n")
    assert read_training_table(path, ["y"])[0]["a"].tolist() == [1, word]


def test_shares_are_rounded_once(tmp_path):
    shares = [f"{share:.1f}" for share in np.arange(0, 100, 0.7)]
    lines = [*(f"{share}%,{share}e-2" for share in shares), "1.1e-3%,1.1e-5"]
    (path := tmp_path / "data.csv").write_text("\n".join(["a,y", *lines]))
    X, Y = read_training_table(path, ["y"])
    assert X["a"].tolist() == Y["y"].tolist() == [float(line.split(",")[1]) for line in lines]


def test_a_workbook_s_numbers_have_no_say_in_the_decimal_mark(tmp_path):
    path = tmp_path / "data.xlsx"
    pd.DataFrame({"a": [1.234, 1 / 8, "0,5"], "y": 1}).to_excel(path, index=False)
    assert read_training_table(path, ["y"])[0]["a"].tolist() == [1.234, 0.125, 0.5]


def test_parquet_keeps_its_types_and_named_index_in_any_batches(tmp_path, batch_size):
    table = pd.DataFrame(
        {
            "code": pd.Categorical(["1", "2", None, "2", "3", "1"]),
            "text": ["0,5", "1", None, "2", "3", "4"],
            "day": pd.to_datetime([0, 1, None, 3, 4, 5], unit="D"),
            "y": [1, 2, None, 4, 5, 6],
        }
    )
    table.to_parquet(path := tmp_path / "data.parquet", row_group_size=4)
    table.rename_axis("t").to_parquet(named := tmp_path / "named.parquet")
    whole = outcome(path)
    batch_size(1)
    assert outcome(path) == whole
    X, _ = read_training_table(path, ["y"])
    assert X["text"].to_dict() == {1: 0.5, 2: 1, 4: 2, 5: 3, 6: 4}
    assert Layout.of(X).categories == {"code": ("1", "2", "3")}
    assert read_training_table(named, ["y"])[0]["t"].tolist() == list(range(6))


def test_a_row_is_blank_only_if_its_unused_cells_are_too(tmp_path):
    table = pd.DataFrame({"a": [1, None, None, 4], "other": [1, None, 3, 4]})
    table.to_parquet(tmp_path / "data.parquet")
    table.to_csv(tmp_path / "data.csv", index=False)
    for name, rows in (("data.parquet", [1, 3, 4]), ("data.csv", [2, 4, 5])):
        [batch] = read_rows(tmp_path / name, Layout(("a",), True), {"a"}, Reading(), False)
        assert batch.index.tolist() == rows


def test_a_formula_without_columns_has_every_row(tmp_path):
    (path := tmp_path / "data.csv").write_text("a,b\n1,\n,2\n")
    with pytest.warns(UserWarning, match="dropped 0 of 2 rows"):
        [batch] = read_rows(path, Layout(("a",), True), set(), Reading(), drop_missing=True)
    assert batch.index.tolist() == [2, 3]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_pipe_is_read_whole(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_text, args=["a,y\n1,2\n3,4\n"], daemon=True).start()
    assert read_training_table(path, ["y"])[0]["a"].tolist() == [1, 3]


def test_a_row_past_the_limit_is_refused(tmp_path, batch_size, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROW_CHARACTERS", 100)
    batch_size(50)
    (path := tmp_path / "data.csv").write_text('a,y\n1,2\n"' + "1,2\n" * 100 + '",2\n')
    assert "quotation mark" in outcome(path)
    path.write_text("a,y\n" + "1,2\n" * 60 + "," * 50_000)
    monkeypatch.undo()
    assert "the limit is 20,000" in outcome(path)


def test_written_numbers_are_read_back_exactly():
    bits = np.random.default_rng(0).integers(0, 2**64, 2000, np.uint64).view(np.float64)
    values = [0.0, -0.0, 3.0, np.nan, np.inf, -np.inf, 0.1, *10.0 ** np.arange(-20, 25), *bits]
    table, stream = pd.DataFrame({"y": values}), io.StringIO()
    write_table([table[:100], table[100:]], stream, with_rows=False)
    cells = stream.getvalue().splitlines()
    assert cells[:8] == ["y", "0.0", "-0.0", "3.0", "NaN", "inf", "-inf", "0.1"]
    assert [repr(float(cell)) for cell in cells[1:]] == [repr(float(x)) for x in values]


def test_written_labels_are_read_back():
    labels, stream = ["a,b", 'say "hi"', "two\nlines", "", "nan", "süd"], io.StringIO()
    write_table([pd.DataFrame({"row": labels, "is": True})], stream, with_rows=True)
    lines = [[str(row), label, "True"] for row, label in enumerate(labels)]
    assert list(csv.reader(io.StringIO(stream.getvalue()))) == [["row", "row", "is"], *lines]
