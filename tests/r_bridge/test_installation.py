import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import rattler

import r_bridge
from r_bridge import installation
from tests.r_bridge.downloads import Downloads


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    return Downloads(monkeypatch, tmp_path)


def interrupt():
    raise KeyboardInterrupt


def test_r_is_downloaded_once_with_its_pins(downloads):
    assert not r_bridge.is_installed()
    root = r_bridge.install()
    assert r_bridge.install() == root
    assert installation.find().python == str(root / "bin" / "python")
    (specs,) = downloads.specs
    assert {"r-iml 0.11.4.*", "r-dalex 2.5.3.*"} <= set(specs)


def test_an_interrupted_install_is_never_used_and_the_next_starts_clean(downloads):
    downloads.midway = interrupt
    with pytest.raises(KeyboardInterrupt):
        r_bridge.install()
    assert not r_bridge.is_installed()
    downloads.midway = None
    r_bridge.install()
    assert Path(installation.find().python).exists()


@pytest.mark.parametrize("options", [{"force": True}, {"packages": "gbm"}])
def test_a_working_r_stays_until_its_replacement_is_finished(downloads, options):
    first = r_bridge.install()
    downloads.midway = interrupt
    with pytest.raises(KeyboardInterrupt):
        r_bridge.install(**options)
    assert installation.prefix() == first
    assert Path(installation.find().python).exists()
    downloads.midway = None
    assert r_bridge.install(**options) != first
    assert Path(installation.find().python).exists()
    assert not first.exists()


def test_a_second_install_waits_for_the_first_and_downloads_nothing(downloads):
    started, waiting, seen = threading.Event(), threading.Event(), []

    def midway():
        started.set()
        seen.extend([waiting.wait(30), r_bridge.is_installed()])

    downloads.midway = midway
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(r_bridge.install)
        assert started.wait(30)
        second = r_bridge.install(report=lambda line: "Waiting" in line and waiting.set())
    assert first.result() == second
    assert seen == [True, False]
    assert len(downloads.specs) == 1


def test_added_packages_accumulate_and_survive_a_forced_install(downloads):
    r_bridge.install("gbm")
    r_bridge.install(["MASS", "gbm"])
    r_bridge.install("MASS")
    r_bridge.install(force=True)
    extras = [set(specs) - set(installation.SPECS) for specs in downloads.specs]
    assert extras == [{"r-gbm"}, {"r-gbm", "r-mass"}, {"r-gbm", "r-mass"}]


@pytest.mark.parametrize("name", ["", "gbm 2.1", "other::gbm", "../gbm"])
def test_only_package_names_are_taken(downloads, name):
    with pytest.raises(r_bridge.RInstallError, match="not the name of an R package"):
        r_bridge.install([name])
    assert not downloads.specs


def test_a_home_that_cannot_be_made_is_named(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    Downloads(monkeypatch, tmp_path / "file" / "r")
    with pytest.raises(r_bridge.RInstallError, match="Set XAIKIT_R_HOME"):
        r_bridge.install()


@pytest.mark.parametrize("in_notebook", [False, True])
def test_a_failed_download_names_its_cause(monkeypatch, tmp_path, in_notebook):
    async def solve(*args, **options):
        raise ConnectionError("no route")

    async def cell():
        r_bridge.install()

    monkeypatch.setenv("XAIKIT_R_HOME", str(tmp_path))
    monkeypatch.setattr(rattler, "solve", solve)
    with pytest.raises(r_bridge.RInstallError, match=r"no route.*network"):
        asyncio.run(cell()) if in_notebook else r_bridge.install()
    assert not r_bridge.is_installed()


@pytest.mark.usefixtures("downloads")
def test_the_users_r_libraries_do_not_stand_in_for_the_pinned_ones(monkeypatch):
    monkeypatch.setenv("R_LIBS", "/mine")
    monkeypatch.setenv("PYTHONPATH", "/mine")
    r_bridge.install()
    assert "/mine" not in installation.find().environment.values()
