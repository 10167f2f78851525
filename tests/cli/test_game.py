import pytest

from tests.cli.running import mistake, printed, xaikit

# A alone earns 1.5; B and C earn 6 together.
WORTHS = {"A": 1.5, "B": 0, "C": 0, "AB": 1.5, "AC": 1.5, "BC": 6, "ABC": 7.5}


def table(join, line="{},{}", header="coalition,worth"):
    return "\n".join([header, *(line.format(join(name), v) for name, v in WORTHS.items())])


FORMS = {
    "plus signs": table("+".join),
    "sets": table(", ".join, '"{{{}}}",{}') + "\n{},0",
    "spaces": table(" ".join, "{}\t{}", "Players\tValue"),
    "letters": table("".join) + "\n∅,0",
    "decimal commas": table(",".join, "{};{}", "A game\n\ncoalition;worth").replace(".", ","),
    "fractions": table("+".join).replace("1.5", "3/2"),
    "another case": table("+".join).replace("B+C,6", "b + c,6"),
    "a column each": table(
        lambda name: ",".join(str(int(player in name)) for player in "ABC"),
        "{},{},seen",
        "A,B,C,worth,remark",
    ),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "worths.csv"


@pytest.mark.parametrize("form", FORMS)
def test_tables_of_worths(form, path):
    path.write_text(FORMS[form], encoding="utf-8")
    values = printed("game", path).set_index("player").contribution
    assert values.to_dict() == pytest.approx({"A": 1.5, "B": 3, "C": 3})


def test_fractions_axioms_and_verification(path, tmp_path):
    path.write_text("A,B,C,worth\n1,0,0,0\n0,1,0,0\n0,0,1,0\n1,1,0,1\n1,0,1,1\n0,1,1,0\n1,1,1,1")
    values = printed("game", path, "--fractions", "-o", tmp_path / "v.json")
    assert values.contribution.tolist() == ["2/3", "1/6", "1/6"]
    assert xaikit("game", path, "--axioms").exit_code == 0
    assert xaikit("game", path, "--axioms", "--solution", "banzhaf").exit_code == 1
    assert xaikit("verify", tmp_path / "v.json", path).exit_code == 0
    path.write_text(path.read_text().replace("1,1,1,1", "1,1,1,2"))
    assert xaikit("verify", tmp_path / "v.json", path).exit_code == 1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\nB+C,6", "", "lacks the coalition ('B', 'C')"),
        ("B+C,6", "B+D,6", "line 7 has 'D', but no row has that player alone"),
        ("B+C,6", "B+C,6\nC+B,7", "line 8: the coalition ['C', 'B'] has another worth"),
        ("B+C,6", "B+C,", "line 7: 'worth' holds ''"),
        ("B+C,6", "B,C,6", "line 7 has 3 fields"),
        ("7.5", "7.5\nTotal,18", "line 9 looks like a row of totals"),
        ("worth", "profit", "lacks the column 'worth'"),
        ("coalition", "team", "needs a column 'coalition'"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(old, new, cause, path):
    path.write_text(FORMS["plus signs"].replace(old, new))
    assert cause in mistake("game", path)
