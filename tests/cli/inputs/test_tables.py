"""A table as people save it is read as the clean one, or refused with its cause."""

import re
import unicodedata
from pathlib import Path

import joblib
import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from r_bridge import fit
from tests.cli.running import fitted, flats
from xaikit.cli.inputs.expected import NUMBER, Expected
from xaikit.cli.inputs.layout import read_body
from xaikit.cli.inputs.problem import Source, read_files
from xaikit.cli.inputs.sheets import Spelling
from xaikit.cli.inputs.tables import read_columns

WORKBOOKS = Path(__file__).with_name("workbooks")
TABLE = flats()
CLEAN = TABLE.to_csv(index=False)
HEAD, FIRST, *REST = CLEAN.splitlines()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.joblib"
    joblib.dump(fitted(TABLE), path)
    return path


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def assert_is_the_table(files):
    pd.testing.assert_frame_equal(files.X, TABLE.drop(columns="sold"), check_exact=True)
    assert files.ex.y.sold.tolist() == TABLE.sold.tolist()


def lines(*parts):
    return "\n".join(parts) + "\n"


def european(**options):
    return TABLE.to_csv(index=False, sep=";", decimal=",", **options)


SAME = {
    "clean": CLEAN,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "bars": TABLE.to_csv(index=False, sep="|"),
    "decimal commas": european(),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "thousands points": re.sub(r"(?m)^(\d)(\d{3},)", r"\1.\2", european()),
    "thousands spaces": re.sub(r"(?m)^(\d)(\d{3},)", "\\1\u00a0\\2", european()),
    "thousands commas": re.sub(r"(?m)^(\d)(\d{3}\.\d+)", r'"\1,\2"', CLEAN),
    "pandas' index": TABLE.to_csv(),
    "shuffled row names": TABLE.set_axis(TABLE.index[::-1]).to_csv(),
    "NA": TABLE.to_csv(index=False, na_rep="NA"),
    "null": TABLE.to_csv(index=False, na_rep="null"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "split accents": unicodedata.normalize("NFD", CLEAN),
    "Windows' line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Flats, spring 2024\n\n" + CLEAN,
    "title with separators": "Flats;;;;\n;;;;\n" + european(),
    "title naming the target": "Target:,sold\n" + CLEAN,
    "separator line": "sep=;\n" + european(),
    "empty rows": lines(HEAD, "", FIRST, ",,,,", "  ", *REST, ",,,,", ""),
    "repeated header": lines(HEAD, FIRST, HEAD, *REST),
    "trailing separators": lines(HEAD, *(f"{line}," for line in (FIRST, *REST))),
    "reordered": TABLE[TABLE.columns[::-1]].to_csv(index=False),
    "extra columns": TABLE.assign(note='say "hi"\nagain', code="1,2").to_csv(index=False),
    "header's case": lines(HEAD.upper(), FIRST, *REST),
    "R's names": lines(HEAD.replace(" ", "."), FIRST, *REST),
    "spaces": re.sub(r",(?! )", ", ", CLEAN),
    "labels' case": CLEAN.replace("Zürich", "ZÜRICH").replace("True", "TRUE").replace("yes", "Yes"),
    "whole numbers with a point": TABLE.astype({"rooms": float}).to_csv(index=False),
}


@pytest.mark.parametrize("form", SAME)
def test_text_as_people_save_it(form, model, tmp_path):
    assert_is_the_table(read_files(Source(model, write(tmp_path / "t.CSV", SAME[form]), "sold")))


def changed(row, name, value):
    table = TABLE.astype(object)
    table.loc[row, name] = value
    return table.to_csv(index=False)


REFUSED = {
    "": "is empty",
    HEAD: "a header, but no rows",
    lines(FIRST, *REST): "lacks the columns 'floor area'",
    CLEAN.replace("rooms", "romos"): "Is 'romos' meant for 'rooms'",
    TABLE.rename(columns={"rooms": "Rooms"}).assign(ROOMS=1).to_csv(): "unclear which column",
    lines(FIRST, HEAD, *REST): "line 1 looks like data, but is above the header",
    lines(HEAD, FIRST.replace(".", ","), *REST): "line 2 has 6 fields, and the header has 5",
    re.sub(r"(?m)^(\d+\.\d+)?", lambda m: m[0].replace(".", ","), CLEAN): "line 2 has 6 fields",
    lines(f"{HEAD},", f"{FIRST.replace('.', ',')},", *(f"{r}," for r in REST)): "line 2 has 7",
    lines(HEAD, "1,5,2,Genève,True,", *REST): "line 2 has 6 fields, and the",
    CLEAN[:-9]: "line 41 has",
    lines(HEAD, '1,2,"Genève', *REST): "line 2: a quotation mark",
    CLEAN + "Source: a survey,,,,\n": "line 42 holds only 'Source: a survey'",
    CLEAN + f"{TABLE['floor area'].sum()},{TABLE.rooms.sum()},,,\n": "line 42 looks like a row of",
    CLEAN.replace("no\n", "no\0\n", 1): "NUL",
    changed(7, "rooms", "#DIV/0!"): "line 8: 'rooms' holds '#DIV/0!', which is not a number",
    changed(7, "floor area", "12,5"): "line 8: 'floor area' holds '12,5', where .* decimal point",
    changed(7, "rooms", "2,5"): "but .*line 8: 'rooms' holds '2,5'. Use one decimal mark",
    changed(7, "rooms", "inf"): "cannot predict .* infinite values in 'rooms'",
    changed(7, "town", "ZÃ¼rich"): "line 8: 'town' holds 'ZÃ¼rich', and the model knows 'Zürich'",
    changed(7, "sold", "maybe"): "line 8: 'sold' holds 'maybe', but the model's classes",
    TABLE.assign(town=TABLE.rooms).to_csv(): "like most of the column it is none of the model's",
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_what_is_unclear_is_refused_with_its_cause(content, cause, model, tmp_path):
    with pytest.raises(ValueError, match=cause):
        read_files(Source(model, write(tmp_path / "t.csv", content), "sold"))


@pytest.mark.parametrize(
    "call",
    [
        "write.csv(data, '{}')",
        "write.csv2(data, '{}')",
        "write.table(data, '{}', sep = '\\t', quote = FALSE)",
        "write.table(data, '{}', sep = ',')",
        "saveRDS(data, '{}')",
    ],
)
def test_what_r_writes(call, model, tmp_path):
    path = tmp_path / ("t.rds" if "RDS" in call else "t.csv")
    fit(f"{call.format(path.as_posix())}; lm(rooms ~ lift, data)", data=TABLE)
    files = read_files(Source(model, path, "sold"))
    assert files.X.astype({"town": object}).equals(TABLE.iloc[:, :4].astype({"town": object}))


def test_parquet_keeps_its_types_and_its_index(model, tmp_path):
    named = TABLE.rename_axis("flat").rename(index=lambda i: f"f{i}")
    named.to_parquet(tmp_path / "t.parquet")
    assert_is_the_table(read_files(Source(model, tmp_path / "t.parquet", "sold")))
    files = read_files(Source(model, tmp_path / "t.parquet", id_column="flat"))
    assert files.rows(["f9,f2"]).rooms.tolist() == TABLE.rooms[[9, 2]].tolist()


def test_a_workbook_with_a_cover_sheet_a_title_and_a_margin(model, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="openpyxl") as book:
        pd.DataFrame({"About": ["Flats"]}).to_excel(book, sheet_name="cover")
        TABLE.to_excel(book, sheet_name="flats", index=False, startrow=2, startcol=1)
        book.sheets["flats"]["A1"] = "Flats in spring"
    assert_is_the_table(read_files(Source(model, tmp_path / "t.xlsx", "sold")))


def test_two_fitting_sheets_need_a_choice(model, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        TABLE[:9].to_excel(book, sheet_name="train")
        TABLE.to_excel(book, sheet_name="test")
    with pytest.raises(ValueError, match=r"'train', 'test'\. Choose with --sheet"):
        read_files(Source(model, path))
    assert_is_the_table(read_files(Source(model, path, "sold", spelling=Spelling(sheet="test"))))


def test_cells_merged_down_a_column_share_their_value(model, tmp_path):
    table = TABLE.dropna().sort_values("town")
    table.set_index(["town", "floor area"]).to_excel(tmp_path / "t.xlsx", merge_cells=True)
    assert read_files(Source(model, tmp_path / "t.xlsx")).X.town.tolist() == table.town.tolist()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(encoding, model, tmp_path):
    path = write(tmp_path / "t.csv", european().encode(encoding))
    with pytest.raises(ValueError, match=f"is not UTF-8 text.*--encoding.*{encoding}"):
        read_files(Source(model, path))
    assert_is_the_table(
        read_files(Source(model, path, "sold", spelling=Spelling(encoding=encoding)))
    )


def sheet(name, *columns):
    """From one of three workbooks, written by LibreOffice (.xls, .ods) and pyxlsbwriter."""
    body = read_body(WORKBOOKS / name, columns, Spelling())
    kinds = {name: Expected("text" if name == "zip" else "any") for name in columns}
    return read_columns(body, kinds, Spelling(), []).to_dict("list")


@pytest.mark.parametrize("name", ["flats.xls", "flats.xlsb", "flats.ods"])
def test_other_kinds_of_workbook(name):
    assert sheet(name, "town", "area", "zip", "built", "twice") == {
        "town": ["Zürich", "Genève"],
        "area": [52.5, 1234.125],
        "zip": ["00501", "10115"],
        "built": pd.to_datetime(["2024-01-31", "1999-02-01"]).tolist(),
        "twice": [105, 2468.25],
    }


def test_no_cell_of_a_workbook_is_missing_unless_it_is_empty(model, tmp_path):
    for name in ("flats.xls", "flats.ods"):
        with pytest.raises(ValueError, match="row 3: 'x' holds '#DIV/0!'"):
            sheet(name, "x")
    assert sheet("flats.xls", "floor") == {"floor": [1, 1, 2]}
    joblib.dump(DummyRegressor().fit(pd.DataFrame({"floor": [1]}), [1]), tmp_path / "m.pkl")
    with pytest.raises(ValueError, match="cells merged down a column"):
        read_files(Source(tmp_path / "m.pkl", WORKBOOKS / "flats.ods"))
    TABLE.replace({"rooms": {2: "=1+1"}}).to_excel(tmp_path / "t.xlsx", engine="openpyxl")
    with pytest.raises(ValueError, match="formulas with no value"):
        read_files(Source(model, tmp_path / "t.xlsx"))


def test_a_cell_in_error_is_not_taken_for_missing(model, tmp_path):
    TABLE.to_excel(path := tmp_path / "t.xlsx", index=False, engine="openpyxl")
    book = openpyxl.load_workbook(path)
    book.active["B8"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(ValueError, match="row 8: 'rooms' holds '#DIV/0!'"):
        read_files(Source(model, path))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.docx"])
def test_a_file_of_another_kind(name, model, tmp_path):
    with pytest.raises(ValueError, match=f"{name} is (damaged|not a data file)"):
        read_files(Source(model, write(tmp_path / name, CLEAN)))


@pytest.mark.parametrize("writer", ["to_csv", "to_excel", "to_parquet"])
def test_a_code_for_missing_values_in_any_format(writer, model, tmp_path):
    path = tmp_path / f"t.{writer[3:].replace('excel', 'xlsx')}"
    getattr(TABLE.fillna({"floor area": -999, "town": "?"}), writer)(path)
    source = Source(model, path, "sold", spelling=Spelling(missing=("?", "-999")))
    assert_is_the_table(read_files(source))


def test_a_file_past_a_limit_is_refused_unread(model, tmp_path, monkeypatch):
    with write(tmp_path / "t.csv", CLEAN).open("ab") as file:
        file.truncate(2000 * 10**6 + 1)
    with pytest.raises(ValueError, match="over the limit of 2,000 MB"):
        read_files(Source(model, tmp_path / "t.csv"))
    monkeypatch.setattr("xaikit.cli.inputs.sheets.MAX_CELLS", 150)
    TABLE.to_parquet(tmp_path / "t.parquet")
    for path in (write(tmp_path / "t.csv", CLEAN), tmp_path / "t.parquet"):
        with pytest.raises(ValueError, match="cells, over the limit"):
            read_files(Source(model, path))


def test_a_long_file_keeps_its_rows_in_order_and_its_line_numbers(tmp_path):
    values = (np.arange(40_000) / 8).tolist()
    assert column(tmp_path, values).tolist() == values
    with pytest.raises(ValueError, match="line 40002: 'x' holds 'NAN'"):
        column(tmp_path, [*values, "NAN"])


def test_notes_tell_of_new_labels_gaps_and_rows_without_a_target(model, tmp_path):
    table = TABLE.copy()
    table.loc[7, "town"], table.loc[9, "sold"] = "Bern", None
    files = read_files(Source(model, write(tmp_path / "t.csv", table.to_csv()), "sold"))
    assert "not fitted on 'Bern'" in files.notes[0]
    assert files.notes[1] == "Missing values: 1 in 'floor area', 1 in 'town'."
    assert "rows 9." in files.notes[2]
    assert 9 not in files.ex.X.index
    assert files.rows(["7-9"]).rooms.tolist() == TABLE.rooms[[7, 8, 9]].tolist()


def column(tmp_path, cells, wanted=None, sep=";", **spelling):
    path = write(tmp_path / "t.csv", lines(f"x{sep}y", *(f"{cell}{sep}k" for cell in cells)))
    body = read_body(path, ["x"], Spelling(**spelling))
    return read_columns(body, {"x": wanted or Expected()}, Spelling(**spelling), []).x


def test_a_mark_before_three_digits_needs_other_evidence(tmp_path):
    for cells in (["1,234", "12"], ["1.234", "12"]):
        with pytest.raises(ValueError, match=r"could be .*--decimal"):
            column(tmp_path, cells)
    assert column(tmp_path, ["1,234", "12"], decimal=".").tolist() == [1234, 12]
    assert column(tmp_path, ["1,234", "0,125"]).tolist() == [1.234, 0.125]
    assert column(tmp_path, ["1.234", "2,5"]).tolist() == [1234, 2.5]
    assert column(tmp_path, ["1.234", "12"], sep=",").tolist() == [1.234, 12]


def test_numbers_keep_every_digit(tmp_path):
    values = np.random.default_rng(0).normal(size=50) * 10.0 ** np.arange(-25, 25)
    assert column(tmp_path, values.tolist()).tolist() == values.tolist()
    assert column(tmp_path, [str(v).replace(".", ",") for v in values]).tolist() == values.tolist()
    assert column(tmp_path, [2**60 + 1, 3]).tolist() == [2**60 + 1, 3]


def test_the_model_decides_what_is_a_label(tmp_path):
    def read(cells, levels, **spelling):
        return column(tmp_path, cells, Expected.of_levels(levels), **spelling).fillna("?").tolist()

    assert read(["007", "7", "12"], ["007", "12"]) == ["007", "007", "12"]
    assert read(["NA", "None", "EU"], ["NA", "None", "EU"]) == ["NA", "None", "EU"]
    assert read(["NA", "None", "EU"], ["EU"]) == ["?", "?", "EU"]
    assert read(["Private"], [" Private"]) == [" Private"]
    assert read(["NA", "EU"], ["NA", "EU", np.nan], missing=("",)) == ["NA", "EU"]
    with pytest.raises(ValueError, match="both as a label and as missing"):
        read(["NA", "EU"], ["NA", "EU", np.nan])
    with pytest.raises(ValueError, match="could be any of the model's labels 'ab', 'AB'"):
        read(["Ab"], ["ab", "AB"])


def test_one_word_does_not_turn_numbers_into_labels(tmp_path):
    with pytest.raises(ValueError, match=r"line 4: 'x' holds '\?'.*--text x"):
        column(tmp_path, [1, 2, "?"])
    assert column(tmp_path, [1, 2, "?"], NUMBER, missing=("?",)).isna().tolist() == [0, 0, 1]


def test_dates_are_read_only_in_an_order_that_the_column_proves(tmp_path):
    days = pd.to_datetime(["2024-02-01", "2024-01-31"]).tolist()
    for cells in (
        ["2024-02-01", "2024-01-31"],
        ["01.02.2024", "31.01.2024"],
        ["2/1/2024", "1/31/2024"],
        ["1 Feb 2024", "31 Jan 2024"],
    ):
        assert column(tmp_path, cells).tolist() == days
    with pytest.raises(ValueError, match="whether the day or the month comes first"):
        column(tmp_path, ["01/02/2024", "03/04/2024"])
    with pytest.raises(ValueError, match="line 4: 'x' holds '2024-13-45', which is not a date"):
        column(tmp_path, ["2024-02-01", "2024-01-31", "2024-13-45"])
