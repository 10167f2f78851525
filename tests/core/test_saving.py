import dataclasses
import datetime as dt
import importlib
import json
import os
import sys
import uuid
from decimal import Decimal
from fractions import Fraction

import dateutil.tz
import numpy as np
import pandas as pd
import pytest

import xaikit as xk
from tests.core.tables import COLUMNS, assert_identical
from xaikit.core.json_values import from_json, to_json
from xaikit.core.saved_types import SAVED_TYPES
from xaikit.core.schema import Table


def reloaded(value):
    return from_json(json.loads(json.dumps(to_json(value), allow_nan=False)))


def profiles(X):
    return xk.ceteris_paribus(xk.Explainer(lambda d: np.ones(len(d)), X), X[:2], grid=3)


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "result.json"
    profiles(pd.DataFrame({"a": [1.0, 2.0], "é": ["x", "ü"]})).save(path)
    return path


@pytest.mark.parametrize(
    "value",
    [
        *(None, True, 1, 2**80 + 1, 1.0, -0.0, 0.1 + 0.2, np.nan, -np.inf, "1", "\ud800é\0"),
        *(pd.NA, pd.NaT, b"\xff", Fraction(1, 3), Decimal("1.10"), uuid.UUID(int=5)),
        *((1, ("a", None)), [1, (2,)], frozenset({1}), {"$": "tuple", (1, 2): [np.nan]}),
        *(dt.date(1, 2, 3), dt.time(1, 2, 3, 4), dt.timedelta(-1, 2, 3), dt.datetime(9999, 1, 1)),
        *(np.datetime64("2020-01-01"), np.timedelta64(3, "ns")),
        pd.Timestamp("2021-10-31 00:30:00.000000001", tz="UTC").tz_convert("Europe/Berlin"),
        *(pd.Timedelta(1), pd.Period("2020Q3", "Q-MAR"), pd.Interval(0, 1.5, "left")),
        *(np.float32([[0.1, np.nan, np.inf]]), np.uint64([2**64 - 1]), np.empty((0, 3), bool)),
        *(np.array(["ab", ""]), np.array([1, "NaT"], "M8[ns]"), np.array([1, "a", None], object)),
        np.array([[1.0, np.nan], [2.0, 3.0]]).T,
        pd.Series([1, 2], ["a", "b"], name=("n", 1)),
        pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["u", "w"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_keeps_its_type(value):
    back = reloaded(value)
    assert (type(back), repr(back)) == (type(value), repr(value))


@pytest.mark.parametrize("zone", [dateutil.tz.tzutc(), dateutil.tz.tzoffset(None, -5400)])
def test_zones_from_other_libraries(zone):
    instant = pd.Timestamp("2021-07-01 12:00", tz=zone)
    assert reloaded(instant).isoformat() == instant.isoformat()


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_result_keeps_its_values_whatever_the_column(kind, tmp_path):
    result = profiles(COLUMNS[kind].to_frame("a").set_axis([("r", 1), ("r", 2), ("r", 3)]))
    result.save(tmp_path / "result.json")
    back = xk.load(tmp_path / "result.json")
    assert_identical(back.to_frame(), result.to_frame())
    assert repr(back.table.column()) == repr(result.table.column())
    if not kind.startswith(("arrow text", "arrow dictionary", "sparse")):
        assert back.rows["a"].dtype == result.rows["a"].dtype
    assert back.provenance == result.provenance
    assert not back.curves.flags.writeable


@pytest.mark.parametrize("positions", [[1, 1, 0], []])
def test_a_table_keeps_its_labels_and_numbering(positions):
    table = Table.of(np.array([[1, "a"], [2, "b"]], object)).take(positions)
    back = reloaded(table)
    assert_identical(back.to_frame(), table.to_frame())
    assert back.schema.position(1) == 1


def edited(path, change):
    document = json.loads(path.read_bytes())
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"a,b\n1,2",
        b"\x80\x04\x95",
        b"[]",
        b"{}",
        b'{"xaikit_format": 1, "result": 3}',
        b"[" * 10**5,
    ],
    ids=lambda content: repr(content[:9]),
)
def test_other_files_are_refused(content, saved):
    saved.write_bytes(content)
    with pytest.raises(ValueError, match=r"result\.json is damaged, or is not a saved xaikit"):
        xk.load(saved)


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d["result"].pop("curves"),
        lambda d: d["result"].update(surplus=1),
        lambda d: d["result"]["curves"]["of"].pop(),
        lambda d: d["result"]["curves"].update(dtype="V99999999"),
        lambda d: d["result"]["grids"]["of"].pop(),
    ],
)
def test_parts_that_do_not_fit_are_refused(change, saved):
    edited(saved, change)
    with pytest.raises(ValueError, match="is damaged"):
        xk.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    edited(saved, lambda d: d.update(xaikit_format=99))
    with pytest.raises(ValueError, match=r"has format 99.*Upgrade xaikit"):
        xk.load(saved)


@pytest.mark.parametrize("name", ["Explainer", "this", "this.s"])
def test_a_file_can_name_only_declared_classes(name, saved):
    edited(saved, lambda d: d["result"].update({"$": name}))
    with pytest.raises(ValueError, match=f"unknown type, '{name}'"):
        xk.load(saved)
    assert "this" not in sys.modules


def test_the_declared_classes_are_plain_data():
    for name, module in SAVED_TYPES.items():
        assert dataclasses.is_dataclass(getattr(importlib.import_module(module), name))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_still_opens(encoding, saved):
    before = xk.load(saved).to_frame()
    text = json.dumps(json.loads(saved.read_bytes()), indent=2, ensure_ascii=False, sort_keys=True)
    saved.write_text(text, encoding=encoding, newline="\r\n")
    assert_identical(xk.load(saved).to_frame(), before)


def test_a_failed_save_leaves_the_earlier_file_and_no_other(saved, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(TypeError, match=r"Cannot save.*no form for a complex"):
        profiles(pd.DataFrame({1j: [1, 2]})).save(saved)

    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        profiles(pd.DataFrame({"b": [1, 2]})).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_saving_keeps_a_files_permissions_and_links(saved):
    saved.chmod(0o600)
    link = saved.with_name("link.json")
    link.symlink_to(saved)
    profiles(pd.DataFrame({"b": [1, 2]})).save(link)
    assert link.is_symlink()
    assert (xk.load(saved).features, saved.stat().st_mode & 0o777) == (("b",), 0o600)


def test_a_path_that_cannot_be_a_file(saved):
    with pytest.raises(FileNotFoundError, match=r"folder .*absent does not exist"):
        xk.load(saved).save(saved.parent / "absent" / "result.json")
    with pytest.raises(OSError, match=r"is a folder.*Name a file"):
        xk.load(saved).save(saved.parent)


def test_a_large_result_is_packed_bit_for_bit_and_damage_to_it_is_named(tmp_path):
    data = np.random.default_rng(0).normal(size=(300, 2))
    result = xk.ceteris_paribus(xk.Explainer(lambda a: a[:, 0] * a[:, 1], data), data)
    path = tmp_path / "large.json"
    result.save(path)
    np.testing.assert_array_equal(xk.load(path).curves, result.curves, strict=True)
    assert path.stat().st_size < 12 * result.curves.size
    start, rest = path.read_text().split('"packed": "')
    path.write_text(f'{start}"packed": "{rest[:400]}AAAA{rest[404:]}')
    with pytest.raises(ValueError, match="damaged"):
        xk.load(path)
