"""Where R is, and how to put a pinned copy from conda-forge in the user's cache."""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterable, Sequence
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

    def add(self, *packages: str) -> str:
        """How a user adds these R packages."""
        if self.managed:
            return f"Run: xaikit r install {' '.join(packages)}"
        return f"In your own R, run: install.packages(c({', '.join(map(repr, packages))}))"


def home() -> Path:
    """The folder for installations: ``XAIKIT_R_HOME``, or else the user's cache."""
    default = platformdirs.user_cache_path("xaikit") / "r"
    return Path(os.environ.get("XAIKIT_R_HOME") or default).expanduser().resolve()


def prefix() -> Path:
    """The folder of the latest finished installation, or else where the first will go."""
    finished = [marker.parent for marker in home().glob(f"{_stem()}*/{_READY}")]
    return max(finished, key=_number, default=home() / _stem())


def _stem() -> str:
    """Named after the pins, so that two versions of xaikit never share a mismatched R."""
    return hashlib.sha256(" ".join(SPECS).encode()).hexdigest()[:12]


def _number(root: Path) -> int:
    suffix = root.name.partition("-")[2]
    return int(suffix) if suffix.isdecimal() else 0


def added_packages() -> list[str]:
    """The R packages that the user has added to the pinned ones."""
    marker = prefix() / _READY
    return marker.read_text().split() if marker.exists() else []


def find() -> Installation:
    """The user's own worker if ``XAIKIT_R_PYTHON`` names one, or else the installed copy."""
    _check_platform()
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


def _check_platform() -> None:
    if os.name != "posix":
        raise RNotInstalledError("The R worker needs Linux or macOS. On Windows, use WSL.")


def is_installed() -> bool:
    """Whether there is an R to run."""
    try:
        find()
    except RNotInstalledError:
        return False
    return True


def install(
    packages: str | Iterable[str] = (),
    *,
    force: bool = False,
    report: Callable[[str], object] = print,
) -> Path:
    """Install R, rpy2, iml and DALEX unless they are there already, and return their folder.

    Each installation fills a new folder, which comes into use only when a marker file is
    written, last of all. One that fails or is interrupted leaves the earlier one as it was.

    Parameters
    ----------
    packages
        More R packages from conda-forge, by their names in R, such as ``["gbm", "e1071"]``.
    force
        Download and install everything again, added packages included.
    report
        What to call with each line of news.
    """
    _check_platform()
    wanted = [packages] if isinstance(packages, str) else list(packages)
    for name in wanted:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9.]*", name):
            raise RInstallError(f"{name!r} is not the name of an R package, such as 'gbm'.")
    if wanted and os.environ.get("XAIKIT_R_PYTHON"):
        raise RInstallError(f"XAIKIT_R_PYTHON names your own R. {find().add(*wanted)}")
    if _has(wanted) and not force:
        return prefix()
    try:
        home().mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(home() / "install.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            report("Waiting for another installation to finish.")
            lock.acquire()
        try:
            if force or not _has(wanted):
                _replace(wanted, force, report)
        finally:
            lock.release()
    except OSError as error:
        raise RInstallError(
            f"Cannot install R in {home()}: {error}. Set XAIKIT_R_HOME to a folder that can be "
            "written and has 3 GB free."
        ) from error
    return prefix()


def _has(packages: Sequence[str]) -> bool:
    root, added = prefix(), added_packages()
    present = (name in added or (root / "lib/R/library" / name).is_dir() for name in packages)
    return (root / _READY).exists() and all(present)


def _replace(wanted: Sequence[str], force: bool, report: Callable[[str], object]) -> None:
    old, packages = prefix(), sorted({*added_packages(), *wanted})
    exists = (old / _READY).exists()
    root = home() / f"{_stem()}-{_number(old) + 1}" if exists else old
    shutil.rmtree(root, ignore_errors=True)  # whatever an interrupted attempt left
    # Installed files are hard links to the downloads, so keeping these costs little, and a later
    # attempt fetches only what is new. A damaged file is damaged in both.
    downloads = home() / "downloads"
    if force:
        shutil.rmtree(downloads, ignore_errors=True)
    adding = exists and not force
    what = ", ".join(wanted) if adding else "R, iml and DALEX (about 410 MB)"
    report(f"Installing {what} from conda-forge in {root}")
    specs = [*SPECS, *(f"r-{name.lower()}" for name in packages)]
    _download(specs, root, downloads, old if adding else None)
    draft = root / f"{_READY}.draft"
    draft.write_text("\n".join(packages))
    draft.replace(root / _READY)
    for folder in home().glob(f"{_stem()}*"):
        if folder != root:
            shutil.rmtree(folder, ignore_errors=True)


def _download(specs: Sequence[str], root: Path, downloads: Path, like: Path | None) -> None:
    """Fill ``root``, keeping the versions of the installation ``like`` wherever possible."""
    import rattler  # slow to load, and needed only here

    async def solve_and_install() -> None:
        kept = like.glob("conda-meta/*.json") if like else ()
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            locked_packages=[rattler.PrefixRecord.from_path(path) for path in kept],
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
            f"Installing from conda-forge failed: {str(error).strip().rstrip('.')}. Check any "
            "package names, the network and the free disk space, then try again."
        ) from error


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
