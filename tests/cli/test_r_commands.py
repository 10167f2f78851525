import r_bridge
from tests.cli.running import xaikit
from tests.r_bridge.downloads import Downloads


def test_status_shows_the_pinned_versions():
    result = xaikit("r", "status")
    assert result.exit_code == 0
    lines = [line.split() for line in result.output.splitlines()]
    assert ["iml", "0.11.4"] in lines
    assert ["DALEX", "2.5.3"] in lines
    assert lines[-1] == ["R", "is", "ready."]


def test_status_without_r_names_the_command_and_downloads_nothing(monkeypatch, tmp_path):
    downloads = Downloads(monkeypatch, tmp_path)
    result = xaikit("r", "status")
    assert result.exit_code == 1
    assert "xaikit r install" in result.output
    assert not downloads.specs


def test_status_names_a_missing_package_and_an_untested_version(monkeypatch):
    monkeypatch.setattr("r_bridge.report.PINNED", {"iml": "0.1.0", "notThere": "1"})
    result = xaikit("r", "status")
    assert result.exit_code == 1
    assert "(xaikit is tested with 0.1.0)" in result.output
    assert "R lacks notThere" in result.output


def test_install_then_add_a_package_then_force(monkeypatch, tmp_path):
    downloads = Downloads(monkeypatch, tmp_path)
    for arguments, total in [((), 1), ((), 1), (("gbm",), 2), (("--force",), 3)]:
        result = xaikit("r", "install", *arguments)
        assert (result.exit_code, len(downloads.specs)) == (0, total)
        assert f"R is installed in {tmp_path}" in result.output
    assert "r-gbm" in downloads.specs[-1]
    assert r_bridge.is_installed()


def test_a_failed_install_is_one_line_without_a_traceback(monkeypatch, tmp_path):
    def fail():
        raise OSError("No space left on device")

    Downloads(monkeypatch, tmp_path).midway = fail
    result = xaikit("r", "install")
    assert result.exit_code == 2
    assert "No space left on device" in result.output.splitlines()[-1]
    assert not r_bridge.is_installed()
