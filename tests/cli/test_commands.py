import json
import subprocess
import sys
from unittest.mock import Mock

import joblib
import numpy as np
import openpyxl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import xaikit as xk
from tests.cli.running import fitted, flats, mistake, printed, saved, xaikit
from tests.support import marginal_shapley
from xaikit.cli.explaining import FOR_MODEL, FOR_ROWS
from xaikit.cli.main import main

TABLE = flats(60)
X = TABLE.drop(columns="sold")
MODEL = fitted(TABLE)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return saved(tmp_path, MODEL, TABLE)


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from xaikit.cli.main import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "sys.exit(' '.join({'numpy', 'pandas', 'joblib', 'jinja2'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name", main.commands)
def test_help_has_examples_that_use_real_options_and_warns_of_pickles(name):
    text = xaikit(name, "--help").stdout
    examples = text.partition("Examples:")[2]
    assert f"xaikit {name}" in examples
    options = {flag for parameter in main.commands[name].params for flag in parameter.opts}
    assert {word for word in examples.split() if word.startswith("-")} <= options
    assert ("can run any code" in " ".join(text.split())) == ("model" in options)


def test_explain_prints_the_values_of_the_definition(files):
    frame = printed("explain", *files, "--rows", "3,7", "--class", "NO")
    for row in (3, 7):
        expected = marginal_shapley(lambda d: MODEL.predict_proba(d)[:, 0], X.loc[[row]], X)
        np.testing.assert_allclose(frame[frame.row == row].contribution, expected, atol=1e-12)


@pytest.mark.parametrize("method", FOR_ROWS + FOR_MODEL)
def test_every_method_saves_a_result_that_verifies(method, files):
    small = {"lime": "budget=200", "counterfactual": "budget=300", "surrogate-tree": "max_depth=2"}
    more = ["--set", small[method]] if method in small else []
    result = xaikit("explain", *files, "-t", "sold", "-m", method, "-o", "r.json", *more)
    assert result.exit_code == 0, result.stderr
    assert xk.load("r.json").provenance.function == method.replace("-", "_")
    assert "Wrote r.json" in result.stderr
    assert "Wrote" not in result.stdout
    assert xaikit("verify", "r.json", *files, "-t", "sold").exit_code == 0


def test_each_ending_gets_its_format(files, tmp_path):
    starts = {"png": b"\x89PNG", "svg": b"<?xml", "csv": b"row,", "md": b"| row", "xlsx": b"PK"}
    outputs = [part for ending in starts for part in ("-o", f"r.{ending}")]
    result = xaikit("explain", *files, *outputs, "--plot", "bar", "--format", "json")
    assert "xaikit_format" in json.loads(result.stdout)
    for ending, start in starts.items():
        assert (tmp_path / f"r.{ending}").read_bytes().startswith(start)


@pytest.mark.parametrize("features", ['[["rooms", "lift"]]', "Rooms:lift"])
def test_settings_reach_the_method(features, files):
    pair = ("--set", f"features={features}", "--set", "max-rows=None")
    frame = printed("explain", *files, "-m", "partial-dependence", *pair)
    assert (len(frame), *frame.other.unique()) == (10, "lift")
    cell = frame[(frame.value == 2) & frame.other_value].effect.item()
    assert cell == pytest.approx(MODEL.predict_proba(X.assign(rooms=2, lift=True))[:, 1].mean())


def test_settings_take_plain_lists_whatever_the_features_are_called(files):
    table = flats().dropna().set_axis(["2024", "age, years", "town", "a:b", "sold"], axis=1)
    model = LinearRegression().fit(table[["2024", "age, years", "a:b"]], table["2024"])
    saved(files[0].parent, model, table)

    def profiled(*lists):
        settings = [part for text in lists for part in ("--set", f"features={text}")]
        frame = printed("explain", *files, "-m", "ceteris-paribus", *settings)
        return frame.feature.astype(str).unique().tolist()

    assert profiled("2024, a:b") == ["2024", "a:b"]
    assert profiled("2024") == ["2024"]
    assert profiled("age, years") == ["age, years"]
    assert profiled("age, years", "2024") == ["age, years", "2024"]
    goal = ("--set", "target=1990:", "--set", "fixed=a:b")
    assert printed("explain", *files, "-m", "counterfactual", *goal).new_value.item() >= 1990


def test_a_leading_equals_sign_stays_text(files):
    table = TABLE.assign(town="=1+1")
    saved(files[0].parent, fitted(table), table)
    assert "'=1+1" in printed("explain", *files, "-o", "r.xlsx").value.tolist()
    cell = openpyxl.load_workbook("r.xlsx").active["C4"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("explain --rows 0", "numbered from 1 to 60"),
        ("explain --rows 9-3", "no row '9-3'"),
        ("explain --id town", "is there twice"),
        ("explain -t price", "lacks the column 'price'"),
        ("explain -t rooms", "one of the model's features"),
        ("explain --class maybe", "Choose from 'no', 'yes'"),
        ("explain -m shap", "'shap' is not one of"),
        ("explain --row 3", "--rows"),
        ("explain --set budgit=5", "Did you mean 'budget'"),
        ("explain --set budget", "NAME=VALUE"),
        ("explain --set features=a", "Unknown argument 'features'"),
        ("explain -m ceteris-paribus --set features=rooms,twon", "Did you mean 'town'"),
        ("explain --set method=exact --set budget=1", "--set budget=1 is too small for --set met"),
        ("explain -j 0", "--jobs must"),
        (
            "explain -t sold -m permutation-importance --scale link --set loss=log_loss",
            "--scale response",
        ),
        ("explain -m performance", "--target COLUMN"),
        ("explain -m performance -r 3", "Leave out --rows"),
        ("explain -m lime --plot force -o r.png", "only one plot"),
        ("explain -o r.docx", "must end in"),
        ("explain -o nowhere/r.csv", "does not exist"),
        ("explain -o data.csv", "this command reads it"),
        ("report --goal 3:1", "low then high"),
        ("report --goal soon", "Unknown class 'soon'"),
        ("report --fixed roms", "Did you mean 'rooms'"),
        ("compare --budgets many", "whole numbers"),
        ("compare --methods limes", "Did you mean 'lime'"),
    ],
)
def test_a_mistake_is_one_line(arguments, cause, files):
    command, *rest = arguments.split()
    assert cause in mistake(command, *files, *rest)


def test_ctrl_c_is_not_taken_for_a_failed_check(files, monkeypatch):
    monkeypatch.setattr("joblib.load", Mock(side_effect=KeyboardInterrupt))
    assert xaikit("explain", *files).exit_code == 130


def test_a_missing_file_is_one_line(files):
    assert "'absent.csv' does not exist" in mistake("report", files[0], "absent.csv")
    assert "Missing argument 'DATA'" in mistake("report", files[0])


def test_report_prints_its_path_and_tells_its_progress(files, tmp_path):
    rest = ("-t", "SOLD", "-r", "7-8", "--goal", "0.9:", "--fixed", "town", "--no-r", "--seed", 0)
    result = xaikit("report", *files, *rest, "-o", "r.html")
    assert (result.exit_code, result.stdout) == (0, "r.html\n")
    assert "Shapley values" in result.stderr
    assert "Not computed" not in result.stderr
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"8 ({MODEL.predict_proba(X)[7, 1]:.3f})" in page
    assert "Target: at least 0.9. Held fixed: town." in page


def test_a_failed_run_leaves_earlier_files_intact(files, tmp_path, monkeypatch):
    for name in ("r.html", "r.json", "r.png"):
        (tmp_path / name).write_text("earlier")
    mistake("report", *files, "--rows", 99, "-o", "r.html")
    mistake("explain", *files, "-o", "r.json", "-o", "r.png", "--plot", "pie")

    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert "No space" in mistake("report", *files, "--no-r", "-r", 1, "-o", "r.html")
    assert {path.read_text() for path in tmp_path.glob("r.*")} == {"earlier"}
    assert len(list(tmp_path.iterdir())) == 5


def test_crosscheck_exits_with_one_when_r_disagrees(files, monkeypatch):
    arguments = ("crosscheck", *files, "-r", 7, "--methods", "neighbors")
    assert set(printed(*arguments).status) == {"pass"}
    monkeypatch.setattr("r_bridge.cross_validation._gaps", lambda pair: np.array([0.5]))
    assert xaikit(*arguments).exit_code == 1


def test_compare_scores_methods_and_exits_with_one_if_any_fails(files):
    study = ("compare", *files, "-r", "1-2", "--seeds", 2, "--budgets")
    errors = printed(*study, 400, "--methods", "exact,strumbelj", "-o", "s.json").set_index(
        "method"
    )
    assert errors.rmse["exact"] < 1e-12 < errors.rmse["strumbelj"]
    assert xaikit("verify", "s.json", *files).exit_code == 0
    pairs = printed(*study, 400, "--methods", "exact,lime", "--table", "disagreement")
    assert "rank_correlation" in set(pairs.measure)
    result = xaikit(*study, 400, "--methods", "exact,tree")
    assert result.exit_code == 1
    assert "runs of tree" in result.stderr
    assert "exact" in result.stdout


def test_verify_says_what_changed(files):
    xaikit("explain", *files, "--class", "no", "--scale", "link", "-o", "r.json")
    assert xaikit("verify", "r.json", *files).exit_code == 0
    TABLE.to_csv("other.csv", sep=";", decimal=",")
    assert "Changed" not in xaikit("verify", "r.json", files[0], "other.csv").stdout
    TABLE[1:].to_csv("other.csv")
    result = xaikit("verify", "r.json", files[0], "other.csv")
    assert (result.exit_code, "Changed: data." in result.stdout) == (1, True)
    joblib.dump(fitted(TABLE, LogisticRegression(C=0.1)), files[0])
    result = xaikit("verify", "r.json", *files)
    assert (result.exit_code, "Changed: model predictions." in result.stdout) == (1, True)
    assert "not a saved xaikit result" in mistake("verify", files[1], *files)


def test_weights_and_named_rows(files):
    table = TABLE.dropna().assign(weight=TABLE.rooms**2, flat=lambda d: d.index.map("f{}".format))
    model = LinearRegression().fit(table[["floor area"]], table.rooms)
    saved(files[0].parent, model, table)
    frame = printed("explain", *files, "--weights", "weight", "--id", "flat", "-r", "f9")
    gap = table["floor area"][9] - np.average(table["floor area"], weights=table.weight)
    assert (frame.row.item(), frame.contribution.item()) == (
        "f9",
        pytest.approx(model.coef_[0] * gap),
    )


def test_the_demo_ends_by_writing_the_report(tmp_path):
    result = xaikit("demo", "--no-r", "-o", tmp_path)
    assert result.exit_code == 0
    assert result.stdout.splitlines()[-1].startswith(f"Saved {tmp_path / 'report.html'}")
    assert len(list(tmp_path.glob("*.png"))) == 5
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("Not computed") == 1  # the comparison with R
