"""Where R is, and how to put a pinned copy from conda-forge in the user's cache."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs

from r_bridge.errors import RInstallError, RNotInstalledError

#: The references that xaikit is compared with, at the versions whose conventions it knows.
PINNED = {
    "iml": "0.11.4",
    "DALEX": "2.5.3",
    "ingredients": "2.3.0",
    "iBreakDown": "2.1.2",
    "kernelshap": "0.9.1",
    "gower": "1.0.2",
    "cluster": "2.1.8",
}
SPECS = (
    "python 3.12.*",
    "rpy2 3.6.*",
    "r-base 4.5.3.*",
    *(f"r-{name.lower()} {version}.*" for name, version in PINNED.items()),
    "r-glmnet",
    "r-partykit",
    "r-randomforest 4.7_1.2.*",
    "r-ranger",
    "r-reticulate",
    "r-rpart",
)
_READY = "xaikit-ready"


@dataclass(frozen=True)
class Installation:
    """A Python with rpy2, and the environment variables under which it finds R."""

    python: str
    environment: dict[str, str]
    managed: bool


def home() -> Path:
    """The folder for installations: ``XAIKIT_R_HOME``, or else the user's cache."""
    default = platformdirs.user_cache_path("xaikit") / "r"
    return Path(os.environ.get("XAIKIT_R_HOME") or default).expanduser().resolve()


def prefix() -> Path:
    """Named after the pins, so that two versions of xaikit never share a mismatched R."""
    return home() / hashlib.sha256(" ".join(SPECS).encode()).hexdigest()[:12]


def find() -> Installation:
    """The user's own worker if ``XAIKIT_R_PYTHON`` names one, or else the installed copy."""
    if own := os.environ.get("XAIKIT_R_PYTHON"):
        if (python := shutil.which(own)) is None:
            raise RNotInstalledError(
                f"XAIKIT_R_PYTHON is {own!r}, which is not a program. Point it at a Python with "
                "rpy2, or unset it and run: xaikit r install"
            )
        return Installation(str(Path(python).absolute()), dict(os.environ), managed=False)
    root = prefix()
    if not (root / _READY).exists():
        raise RNotInstalledError(
            "R is not installed for xaikit. Run: xaikit r install (about 410 MB, no root needed)"
        )
    # The user's own R and Python libraries must not stand in for the pinned ones.
    foreign = ("R_", "RPY2_", "PYTHON")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
    environment |= {
        "R_HOME": str(root / "lib" / "R"),
        "R_LIBS_USER": str(root / "lib" / "R" / "library"),
        "PYTHONNOUSERSITE": "1",
        "PATH": os.pathsep.join([str(root / "bin"), os.environ.get("PATH", os.defpath)]),
    }
    return Installation(str(root / "bin" / "python"), environment, managed=True)


def is_installed() -> bool:
    """Whether there is an R to run."""
    try:
        find()
    except RNotInstalledError:
        return False
    return True


def install(*, force: bool = False, report: Callable[[str], object] = print) -> Path:
    """Install R, rpy2, iml and DALEX unless they are there already, and return their folder.

    Conda packages cannot be moved once installed, so the folder is filled in place and comes
    into use only when a marker file is written, last of all.
    """
    root = prefix()
    if (root / _READY).exists() and not force:
        return root
    try:
        home().mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(home() / "install.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            report("Waiting for another installation to finish.")
            lock.acquire()
        try:
            if force or not (root / _READY).exists():
                report(f"Installing R, iml and DALEX from conda-forge (about 410 MB) in {root}")
                _fill(root)
        finally:
            lock.release()
    except OSError as error:
        raise RInstallError(
            f"Cannot install R in {home()}: {error}. Set XAIKIT_R_HOME to a folder that can be "
            "written and has 3 GB free."
        ) from error
    return root


def _fill(root: Path) -> None:
    (root / _READY).unlink(missing_ok=True)
    shutil.rmtree(root, ignore_errors=True)  # whatever an interrupted attempt left
    downloads = home() / "downloads"  # kept after a failure, so that the next attempt resumes
    _download(root, downloads)
    (root / _READY).touch()
    shutil.rmtree(downloads, ignore_errors=True)


def _download(root: Path, downloads: Path) -> None:
    import rattler  # slow to load, and needed only here

    async def solve_and_install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            SPECS,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, root, cache_dir=downloads / "packages", show_progress=True)

    def run() -> None:
        asyncio.run(solve_and_install())

    try:
        if _in_event_loop():  # as in a notebook
            with ThreadPoolExecutor(1) as pool:
                pool.submit(run).result()
        else:
            run()
    except Exception as error:
        raise RInstallError(
            f"R could not be installed from conda-forge: {error}. Check the network and the free "
            "disk space, then run again: xaikit r install"
        ) from error


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
