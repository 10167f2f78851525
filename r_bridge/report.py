"""Which R, and which packages, the bridge would use."""

from dataclasses import dataclass, replace

import numpy as np

from r_bridge.errors import RBridgeError
from r_bridge.installation import PINNED, added_packages, find
from r_bridge.session import call
from xaikit.core.provenance import Provenance


@dataclass(frozen=True)
class Status:
    """The worker's Python, and the version of R and of each reference (None if missing)."""

    python: str | None
    versions: dict[str, str | None]
    problem: str | None = None

    @property
    def ready(self) -> bool:
        return self.problem is None

    def __str__(self) -> str:
        lines = [f"{'worker':<12} {self.python}"] if self.python else []
        for name, version in self.versions.items():
            other = version and name in PINNED and not version.startswith(PINNED[name])
            note = f" (xaikit is tested with {PINNED[name]})" if other else ""
            lines.append(f"{name:<12} {version or 'missing'}{note}")
        return "\n".join([*lines, self.problem or "R is ready."])


def status() -> Status:
    """Start R if there is one, and ask for its versions. Nothing is downloaded."""
    try:
        installation, found = find(), versions()
    except RBridgeError as error:
        return Status(None, {}, str(error))
    absent = [name for name, version in found.items() if version is None]
    remedy = "Run: xaikit r install --force" if installation.managed else installation.add(*absent)
    problem = f"R lacks {', '.join(absent)}. {remedy}" if absent else None
    return Status(installation.python, found, problem)


def versions() -> dict[str, str | None]:
    packages = list(dict.fromkeys([*PINNED, *(added_packages() if find().managed else ())]))
    return dict(zip(["R", *packages], call("versions", packages=np.array(packages)), strict=True))


def with_r_versions(provenance: Provenance) -> Provenance:
    found = {name: version or "missing" for name, version in versions().items()}
    return replace(provenance, versions={**provenance.versions, **found})
