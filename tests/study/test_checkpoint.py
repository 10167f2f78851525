import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import xaikit as xk
from tests.study.faults import calls, traced
from tests.support import Counted, mixed_data, mixed_model

X = mixed_data(10)
EX = xk.Explainer(mixed_model, X)


def traced_study(folder, **options):
    method = {"own": partial(traced, str(folder))}
    return xk.compare(EX, X[:4], methods=method, seeds=2, metrics="pgi", **options)


def test_a_killed_study_resumes_without_losing_or_repeating_a_run(tmp_path):
    (tmp_path / "die").write_text(str(X.index[2]))
    code = (
        "import sys; from tests.study.test_checkpoint import traced_study\n"
        "traced_study(sys.argv[1], checkpoint=sys.argv[1] + '/study')"
    )
    root = Path(__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", code, tmp_path], cwd=root).returncode == 9
    assert len(calls(tmp_path)) == 2
    resumed = traced_study(tmp_path, checkpoint=tmp_path / "study")
    assert len(calls(tmp_path)) == len(set(calls(tmp_path))) == 8
    assert xk.verify(resumed, EX, methods={"own": partial(traced, tmp_path)}).max_abs_diff == 0


def test_a_file_cut_at_any_point_loses_only_the_run_that_was_being_written(tmp_path):
    path = tmp_path / "study"
    whole = traced_study(tmp_path, checkpoint=path, exact=False)
    content = path.read_bytes()
    ends = np.cumsum([len(line) + 1 for line in content.split(b"\n")]) - 1
    for size in (ends[0], ends[0] + 1, ends[3] - 1, ends[3], ends[3] + 40, ends[-1]):
        path.write_bytes(content[:size])
        before = len(calls(tmp_path))
        for _ in range(2):
            again = traced_study(tmp_path, checkpoint=path, exact=False)
        assert len(calls(tmp_path)) - before == (ends > size).sum()
        assert_frame_equal(again.to_frame(), whole.to_frame(), check_exact=True)
        assert_frame_equal(again.faithfulness(), whole.faithfulness(), check_exact=True)


def test_exact_values_are_kept_too(tmp_path):
    model = Counted(mixed_model)
    ex = xk.Explainer(model, X)
    call = partial(xk.compare, ex, X[:2], methods="lime", budgets=50)
    first = call(checkpoint=tmp_path / "study")
    before = model.rows
    assert_frame_equal(call(checkpoint=tmp_path / "study").runs(), first.runs())
    assert model.rows - before <= 2 + len(ex.watched)  # these identify the model


def scaled(factor):
    return lambda ex, row: np.full(6, factor)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"rows": X[1:3]}, "rows"),
        ({"seeds": [0, 2]}, "seeds"),
        ({"budgets": 70}, "budgets"),
        ({"metrics": "pgu"}, "metrics"),
        ({"background": 5}, "data or background"),
        ({"ex": xk.Explainer(mixed_model, X.assign(rooms=X.rooms[::-1].values))}, "data or"),
        ({"ex": xk.Explainer(lambda d: mixed_model(d) + 1e-6, X, label=EX.label)}, "predictions"),
        ({"methods": {"other": "lime", "b": scaled(1)}}, "methods"),
        ({"methods": {"a": "strumbelj", "b": scaled(1)}}, "the code of 'a'"),
        ({"methods": {"a": partial(xk.lime, width=2.0), "b": scaled(1)}}, "the code of 'a'"),
        ({"methods": {"a": "lime", "b": scaled(2)}}, "the code of 'b'"),
        ({"methods": {"a": "lime", "b": lambda ex, row: np.ones(6)}}, "the code of 'b'"),
    ],
)
def test_another_studys_checkpoint_is_refused_and_left_alone(change, named, tmp_path):
    path = tmp_path / "study"
    study = {"ex": EX, "rows": X[:2], "methods": {"a": "lime", "b": scaled(1)}, "exact": False}
    study |= {"budgets": 60, "seeds": 2, "checkpoint": path}
    xk.compare(**study)
    content = path.read_bytes()
    with pytest.raises(ValueError, match=f"another study, which differs in .*{named}"):
        xk.compare(**study | change)
    assert path.read_bytes() == content


def test_a_method_that_counts_its_calls_is_the_same_method(tmp_path):
    count, log = 0, []

    def own(ex, row):
        nonlocal count
        count += 1
        log.append(row)
        return np.ones(6)

    for _ in range(2):
        xk.compare(EX, X[:3], methods=own, exact=False, checkpoint=tmp_path / "study")
    assert count == 3


def test_a_failed_method_can_be_mended(tmp_path):
    call = partial(xk.compare, EX, X[:2], exact=False, checkpoint=tmp_path / "study")
    broken = call(methods={"a": "break_down", "b": lambda ex, row: 1 / 0})
    mended = call(methods={"a": "break_down", "b": scaled(1)})
    assert set(mended.runs().status) == {"done"}
    assert mended.runs().seconds[:2].tolist() == broken.runs().seconds[:2].tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n1,2\n", "not a study's checkpoint"),
        (b"\xff\xfe\x00", "not a study's checkpoint"),
        (b'{"xaikit_format": 1}', "not a study's checkpoint"),
        (b'{"xaikit_checkpoint": 2, "study": {}}', "newer xaikit"),
    ],
)
def test_any_other_file_is_left_as_it_is(content, message, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        xk.compare(EX, X[:1], checkpoint=tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == content
