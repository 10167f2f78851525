"""The worker process: values, failures, interrupts, and what is left behind."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

import r_bridge
from r_bridge import installation
from tests.r_bridge.problems import run_r

START_CHILD = "function() c(Sys.getpid(), as.integer(system('sleep 60 >&- & echo $!', TRUE)))"


def assert_works():
    assert run_r("function(x) x + 1", x=1.5) == 2.5


def assert_ended(pids):
    def running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while any(map(running, pids)):
        assert time.monotonic() < deadline, f"{pids} still run"
        time.sleep(0.02)


def test_values_survive_the_trip():
    text = ["größe 大", None, "NA", "", "'); quit() #\n\\"]
    sent = {
        "m": np.arange(6.0).reshape(2, 3),
        "text": np.array(text, dtype=object),
        "whole": np.array([-(2**31), 1]),
        "none": np.empty(0),
    }
    back = run_r("function(x) c(x, corner = x$m[1, 3], n = nchar(x$text[1]))", x=sent)
    np.testing.assert_array_equal(back["m"], sent["m"])
    assert back["text"] == text
    assert back["whole"].tolist() == [-(2**31), 1]
    assert (len(back["none"]), back["corner"], back["n"]) == (0, 2, 7)


def test_what_r_prints_or_clears_does_not_disturb_the_worker():
    run_r("function() { print(1:9); system('echo hi'); rm(list = ls(.GlobalEnv), pos = 1) }")
    assert_works()


def test_a_callback_may_call_r_again():
    def double(x):
        return run_r("function(x) 2 * x", x=x)

    assert run_r("function(f) f(f(3))", f=double) == 12


def test_a_python_exception_comes_back_as_itself_even_if_r_catches_the_error():
    error = KeyError("mine")

    def fail(_):
        raise error

    with pytest.raises(KeyError) as caught:
        run_r("function(f) { try(ask_python(f, 1), silent = TRUE); 5 }", f=fail)
    assert caught.value is error
    assert_works()


def test_r_errors_and_warnings_arrive_with_their_messages():
    with (
        pytest.warns(r_bridge.RWarning, match="careful"),
        pytest.raises(r_bridge.RError, match="größe is wrong"),
    ):
        run_r("function(x) { warning('careful'); stop(x, ' is wrong') }", x="größe")
    assert_works()


@pytest.mark.parametrize("code", ["library(notThere)", "notThere::fit()"])
def test_a_missing_package_is_named_with_the_command_that_adds_it(code):
    with pytest.raises(r_bridge.RPackageError, match=r"'notThere'.*xaikit r install notThere"):
        run_r(f"function() {code}")


def test_threads_get_their_own_answers():
    def work(i):
        return run_r("function(f, x) f(x) + f(x)", f=lambda x: x * i, x=np.arange(500))

    with ThreadPoolExecutor(4) as pool:
        for i, answer in enumerate(pool.map(work, range(40))):
            np.testing.assert_array_equal(answer, 2 * i * np.arange(500))


@pytest.mark.parametrize(
    ("code", "how"), [("tools::pskill(Sys.getpid(), 9)", "signal 9"), ("quit(status = 3)", "3")]
)
def test_a_dead_worker_is_reported_and_replaced(code, how):
    pids = run_r(START_CHILD)
    with pytest.raises(r_bridge.WorkerDiedError, match=f"{how}.*next call starts a new one"):
        run_r(f"function() {code}")
    assert_ended(pids)
    assert_works()


def test_a_worker_that_died_between_calls_is_replaced_quietly():
    pids = run_r(START_CHILD)
    os.kill(pids[0], signal.SIGKILL)
    os.waitid(os.P_PID, pids[0], os.WEXITED | os.WNOWAIT)
    assert_works()
    assert_ended(pids)


@pytest.mark.parametrize("where", ["R", "callback"])
def test_ctrl_c_stops_r_and_the_next_call_works(where):
    def interrupt(_):
        main = threading.main_thread().ident
        threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGINT)).start()
        time.sleep(30 if where == "callback" else 0)

    pids, folder = run_r(START_CHILD), run_r("tempdir")[0]
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            run_r("function(f) { f(1); Sys.sleep(30) }", f=interrupt)
    finally:
        signal.signal(signal.SIGINT, before)
    assert caught.value.__notes__ == ["R was stopped. The next call starts it again."]
    assert_ended(pids)
    assert not os.access(folder, os.F_OK)
    assert_works()


@pytest.mark.parametrize("killed", [False, True])
def test_r_ends_with_the_program_that_started_it(killed):
    program = f"""
from r_bridge.session import call
def run(code, **arguments): return call("run_function", code=code, arguments=arguments)
print(run("tempdir")[0], *run({START_CHILD!r}))
if {killed}: run("function(f) {{ f(1); repeat {{}} }}", f=lambda _: print())
"""
    with subprocess.Popen([sys.executable, "-uc", program], stdout=subprocess.PIPE) as parent:
        folder, *pids = parent.stdout.readline().split()
        parent.stdout.readline()
        parent.kill()
    assert len(pids) == 2
    assert_ended(pids)
    assert not os.access(folder, os.F_OK)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_starts_its_own_worker():
    ours = run_r("Sys.getpid")
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = int((run_r("Sys.getpid") == ours).item())
            r_bridge.shutdown()
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert run_r("Sys.getpid") == ours


@pytest.fixture
def fresh_worker():
    r_bridge.shutdown()
    yield
    r_bridge.shutdown()


@pytest.mark.usefixtures("fresh_worker")
def test_the_users_own_python_and_r_can_be_the_worker(monkeypatch, tmp_path):
    own = installation.find()
    for name, value in own.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("XAIKIT_R_HOME", str(tmp_path))
    monkeypatch.setenv("XAIKIT_R_PYTHON", own.python)
    monkeypatch.setenv("LC_ALL", "C")
    assert r_bridge.status().ready
    assert run_r("function(x) as.character(as.name(x))", x="größe") == ["größe"]
    with pytest.raises(r_bridge.RPackageError, match=r"install.packages\(c\('notThere'\)\)"):
        run_r("function() library(notThere)")
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("fresh_worker")
def test_a_python_without_rpy2_or_no_python_at_all_is_named(monkeypatch, tmp_path):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    bare.chmod(0o755)
    monkeypatch.setenv("XAIKIT_R_PYTHON", str(bare))
    with pytest.raises(r_bridge.WorkerDiedError, match=r"XAIKIT_R_PYTHON.*No module named 'rpy2'"):
        assert_works()
    monkeypatch.setenv("XAIKIT_R_PYTHON", str(tmp_path / "absent"))
    with pytest.raises(r_bridge.RNotInstalledError, match="is not a program"):
        assert_works()


@pytest.mark.usefixtures("fresh_worker")
def test_missing_r_names_the_command_that_installs_it(monkeypatch, tmp_path):
    monkeypatch.setenv("XAIKIT_R_HOME", str(tmp_path))
    with pytest.raises(r_bridge.RNotInstalledError, match="xaikit r install"):
        assert_works()
    assert not list(tmp_path.iterdir())


def test_no_two_r_files_define_the_same_name():
    code = """function(files) unlist(lapply(files, function(file) {
      sys.source(file, names <- new.env()); ls(names)
    }))"""
    names = run_r(code, files=[str(f) for f in Path(r_bridge.__file__).parent.glob("R/*.R")])
    assert "invoke" in names
    assert [name for name in set(names) if names.count(name) > 1] == []
