"""Each format is read as its writer meant it, or refused with the cause."""

import decimal
import subprocess
import sys
import tracemalloc
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import GOOD, assert_clean, clean_table, load, make_frame, zipped

import harness
from harness import machine
from harness.options import ReadOptions
from harness.read.formats.files import read_table
from harness.read.infer.typed import infer_types
from harness.read.table import check_bytes, check_cells

pytestmark = pytest.mark.filterwarnings("error")
BIG = 1_234_567_890_123_456_001


def cells(content, **options):
    Path("t").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(Path("t"), ReadOptions(**options)).frame


@pytest.mark.parametrize("rows_before", [0, 300])
@pytest.mark.parametrize(
    "note",
    ["1 High St\nLeeds, West Yorkshire, UK", 'Hi,\r\n\r\nMon, "Tue", Wed', "x" * 200_000],
    ids=["address", "letter", "long"],
)
def test_a_quoted_cell_may_hold_anything_and_later_rows_keep_their_lines(note, rows_before):
    quoted = '"' + note.replace('"', '""') + '"'
    frame = cells(
        "a,note,y\n" + "1.5,ok,0\n" * rows_before + f"2.5,{quoted},1\n" * 3 + "3.5,ok,0\n"
    )
    assert frame.note.tolist() == ["ok"] * rows_before + [note] * 3 + ["ok"]
    assert frame.index[-1] == 2 + rows_before + 3 * (1 + note.count("\n"))


@pytest.mark.parametrize("rows_before", [0, 300])
@pytest.mark.parametrize("later", ["x", 'x"', '"x"'])
def test_a_stray_quote_never_swallows_rows(later, rows_before):
    text = "a,y,b\n" + "1,0,x\n" * rows_before + f'2,1,"x\n3,0,x\n4,1,{later}\n5,0,x\n'
    with pytest.raises(harness.UsageError, match=f"Line {rows_before + 2}, column 3: a quote"):
        load(text)


def test_uneven_rows_keep_their_order_and_lines():
    frame = cells('a,b,y\n1,x,0\n2,"p\nq",1,\n   \n3, "r, s",0\n4,x,1\n5,x,1\n6,x,1\n')
    assert frame.b.to_dict() == {2: "x", 3: "p\nq", 6: "r, s", 7: "x", 8: "x", 9: "x"}


def test_any_character_can_be_named_as_the_separator():
    assert load("a§y\n1.5§0\n2.5§1\n3.5§0\n", sep="§").X.a.tolist() == [1.5, 2.5, 3.5]


def test_files_that_were_joined_may_each_have_a_byte_order_mark():
    assert cells('\ufeff"a","y"\n1,0\n2,1\n' * 2).a.tolist() == ["1", "2", "1", "2"]


def test_names_in_angle_brackets_are_not_html():
    assert list(cells("<OPEN>,<VOL>\n1,0\n2,1\n")) == ["<OPEN>", "<VOL>"]


def test_a_guessed_encoding_is_said_with_the_line():
    text = clean_table().to_csv(index=False)
    assert "encoding" not in [note.check for note in load(text).notes]
    lines = text.encode().splitlines(keepends=True)
    lines[6] = lines[6].replace(b",2023", b"\xe9,2023").replace(b",2024", b"\xe9,2024")
    said = {note.check: note.text for note in load(b"".join(lines)).notes}
    assert "Line 7 is not UTF-8" in said["encoding"]
    assert "Windows-1252" in said["encoding"]
    russian = ("a,town,y\n" + "1.5,Москва,0\n2.5,Тверь,0\n3.5,Тверь,1\n" * 5).encode("cp1251")
    try:
        told = " ".join(note.text for note in load(russian).notes)
    except harness.UsageError as error:
        told = str(error)
    assert "Line 2 is not UTF-8" in told
    assert list(load(russian, encoding="cp1251").X.town.cat.categories) == ["Москва", "Тверь"]
    with pytest.raises(harness.UsageError, match="line 2 is not valid utf-8"):
        load(russian, encoding="utf-8")


HEAD = """% it's a test, isn't it
@relation r
@attribute a numeric % a size
@attribute k {'x, y',"it's",z}
@attribute class {no,yes}
@data
"""


@pytest.mark.parametrize(
    "body",
    [
        "1.5,'x, y',yes % checked\n0,\"it's\",no\n?,z,no % 1,2\n",
        "1.5\t'x, y'\tyes\n0 'it\\'s' no\n?\tz\tno\n",
        '{0 1.5,2 yes}\n0,"it\'s",no\n{0 ?, 1 z}\n',
        '1.5,"x, y",yes,{2}\n{1 "it\'s"}, {2}\n?,z,no,{2}\n',
    ],
    ids=["comments", "tabs", "sparse and dense", "weights"],
)
def test_arff_is_read_as_weka_reads_it(body):
    dataset = load(HEAD + body)
    assert dataset.X.fillna({"a": -1}).to_numpy().tolist() == [
        [1.5, "x, y"],
        [0, "it's"],
        [-1, "z"],
    ]
    assert dataset.y.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "1,z,no\n2,z,yes,{3}\n", "Line 8: rows of unequal weights"),
        (HEAD + "1,z,no\n2,yes\n", "Line 8 has 2 values"),
        (HEAD + "{5 1}\n", "Line 7: a sparse row"),
        (HEAD, "no row of data"),
        (HEAD.replace("numeric", "relational") + "1,z,no\n", "Relational"),
        (HEAD.replace("numeric", "date 'yyyy-ww'") + "2021-07,z,no\n", "date format 'yyyy-ww'"),
        (HEAD.replace("numeric", "date 'yyyy-MM'") + "07/21,z,no\n", "Line 7: 'a' is not a date"),
    ],
    ids=range(7),
)
def test_arff_that_would_be_misread_is_refused_by_name(text, message):
    with pytest.raises(harness.UsageError, match=message):
        load(text)


def test_arff_dates_follow_their_format_and_keel_names_its_inputs():
    head = HEAD.replace("numeric", "date \"yy-MM-dd'T'HH\"")
    dataset = load(head + "21-02-03T04,z,no\n55-01-02T00,z,no\n?,z,yes\n")
    assert dataset.X.a[:2].tolist() == [datetime(2021, 2, 3, 4), datetime(1955, 1, 2)]
    keel = HEAD.replace("@data", "@inputs k\n@outputs class\n@data")
    assert list(load(keel + "1.5, z, no\n2.5, 'x, y', no\n3.5, z, yes\n").X) == ["k"]


@pytest.mark.parametrize("form", ["parquet", "decimal", "csv", "xlsx", "Int64", "objects"])
def test_long_ids_keep_every_digit(form):
    ids = [None, *(BIG + row // 2 for row in range(59))]
    frame = make_frame(60, 10).assign(cust=pd.array(ids, "Int64"))
    source = {"Int64": frame, "objects": frame.astype({"cust": object})}.get(form, f"t.{form}")
    if form == "csv":
        frame.to_csv(source, index=False)
    elif form == "xlsx":
        frame.astype({"cust": "str"}).to_excel(source, index=False)
    elif isinstance(source, str):
        stored = pa.array(ids)
        if form == "decimal":
            stored = pa.array([n and decimal.Decimal(n) for n in ids], pa.decimal128(20, 0))
        pq.write_table(pa.table({**frame.drop(columns="cust"), "cust": stored}), source)
        assert str(read_table(Path(source), ReadOptions()).frame.cust[2]) == str(BIG)
    assert harness.load(source, categorical="cust").X.cust[1:].tolist() == list(map(str, ids[1:]))


def test_long_ids_that_came_as_floats_are_reported():
    frame = make_frame(60, 10).assign(cust=float(BIG) + 1024 * (np.arange(60) % 5))
    assert "lost-digits" in [note.check for note in harness.load(frame, categorical="cust").notes]


def test_parquet_dates_past_2262_and_a_named_index():
    frame = make_frame(40, 8).assign(end=[datetime(2020, 1, 1), datetime(9999, 12, 31)] * 20)
    frame.rename_axis("n").to_parquet("t.parquet", use_deprecated_int96_timestamps=True)
    dataset = harness.load("t.parquet", keep="n")
    assert dataset.X.end.dt.year[:2].tolist() == [2020, 9999]
    assert dataset.X.n.tolist() == list(range(40))


def test_a_folder_of_parquet_parts():
    table = clean_table()
    Path("parts").mkdir()
    for number in range(12):
        table[5 * number : 5 * number + 5].to_parquet(f"parts/part.{number}.parquet")
    Path("parts/_SUCCESS").touch()
    assert_clean(harness.load("parts"))
    table.to_parquet("split", partition_cols=["town", "Class"])
    dataset = harness.load("split")
    assert dataset.X.town.value_counts().to_dict() == table.town.value_counts().to_dict()
    assert set(dataset.X["count"][dataset.y == 1]) == set(table["count"][table.Class == 1])
    table.drop(columns="town").to_parquet("parts/part.12.parquet")
    with pytest.raises(harness.UsageError, match="different columns"):
        harness.load("parts")
    Path("parts/notes.csv").write_text(GOOD)
    with pytest.raises(harness.UsageError, match=r"notes\.csv in it is not Parquet"):
        harness.load("parts")


@pytest.mark.parametrize("frame", [clean_table()[:0], pd.DataFrame()], ids=["no rows", "nothing"])
def test_an_empty_parquet_file(frame):
    with pytest.raises(harness.UsageError, match="no row of data"):
        load(frame.to_parquet(), "t.parquet")


def test_a_column_of_lists_is_named():
    frame = make_frame(40, 8).assign(tags=[["a", "b"]] * 40)
    with pytest.raises(harness.UsageError, match="'tags' holds lists"):
        load(frame.to_parquet(), "t.parquet")
    assert list(harness.load("t.parquet", drop="tags").X) == ["a", "b", "c"]


def test_a_zip_member_under_a_dot():
    text = clean_table().to_csv(index=False)
    assert_clean(load(zipped(**{"./t_csv": text}), "t.zip"))


def test_a_workbook_is_read_as_its_user_sees_it():
    book = openpyxl.Workbook()
    sheet, hidden = book.active, book.create_sheet("lookup")
    hidden.sheet_state = "hidden"
    sheet.append(["Report"])
    sheet.merge_cells("A1:D1")
    sheet.append(["wait", "shop", "size", "Class"])
    for row in range(24):
        size = "n/a" if row == 5 else 1.125 + row
        sheet.append([timedelta(hours=5 * row), f"s{row // 4}", size, int(row % 6 == 0)])
        hidden.append([row, row])
    for top in range(3, 27, 4):
        sheet.merge_cells(f"B{top}:B{top + 3}")
    book.save("t.xlsx")
    X = harness.load("t.xlsx", shuffle=True).X
    assert X.wait.tolist() == [5 * 3600 * row for row in range(24)]
    assert X.shop.tolist() == [f"s{row // 4}" for row in range(24)]
    assert X["size"][:2].tolist() == [1.125, 2.125]


def test_parquet_is_typed_in_about_one_copy():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50_000, 30)).round(2))
    frame.add_prefix("v").to_parquet("t.parquet")
    tracemalloc.start()
    table = read_table(Path("t.parquet"), ReadOptions())
    infer_types(table, dict.fromkeys(table.frame), ReadOptions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * frame.size * 8


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_too_many_cells_are_refused_from_metadata_under_a_cap_on_memory():
    column = pa.nulls(4_000_000, pa.int8())
    pq.write_table(pa.table({f"v{number}": column for number in range(10)}), "t.parquet")
    program = """if True:
        import pathlib, psutil
        from harness.read.formats.files import read_table
        from harness.options import ReadOptions
        me = psutil.Process()
        me.rlimit(psutil.RLIMIT_AS, (me.memory_info().vms + 1_500_000_000,) * 2)
        read_table(pathlib.Path("t.parquet"), ReadOptions())
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "UsageError: 4,000,000 rows of 10 columns are over" in done.stderr


def test_ten_million_rows_are_admitted_on_16_gigabytes(monkeypatch):
    monkeypatch.setattr(machine, "total_memory", lambda: 15_500_000_000)
    check_cells(10_000_000, 31)
    check_bytes(10_000_000 * 31 * 8)
    with pytest.raises(harness.UsageError, match="cells, the limit"):
        check_cells(12_000_000, 31)


def test_a_wide_file_gives_the_numbers_of_its_parquet_copy():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 300)).round(3)).add_prefix("v")
    wide = wide.mask(wide > 2).assign(Class=np.arange(40) % 4 == 0)
    wide.to_parquet("t.parquet")
    written = wide.to_csv(index=False, sep=";", decimal=",", na_rep="NA")
    pd.testing.assert_frame_equal(load(written).X, harness.load("t.parquet").X, check_exact=True)


@pytest.mark.pitfall(92)
@pytest.mark.parametrize("mark", ["\t", "|"])
@pytest.mark.parametrize("later", ["fine", 'he is 6"', '"Hi", she said'])
@pytest.mark.parametrize("rows_before", [1, 300])
def test_loose_quotes_are_text_where_each_line_is_a_row(mark, later, rows_before):
    notes = [*["well, ok"] * rows_before, '"see you soon', "plain", later, "last"]
    frame = cells(
        "".join(
            f"{label}{mark}{note}\n"
            for label, note in [("y", "note"), *(("ham", n) for n in notes)]
        )
    )
    assert frame.note.tolist() == notes


@pytest.mark.pitfall(92)
def test_quotes_between_tabs_still_hold_tabs_and_line_breaks():
    frame = cells('a\tnote\ty\n1\t"two\nlines"\t0\n2\t"a\t""tab"""\t1\n3\tplain\t0\n')
    assert frame.note.tolist() == ["two\nlines", 'a\t"tab"', "plain"]
