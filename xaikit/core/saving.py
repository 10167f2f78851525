"""Results as versioned JSON files."""

import dataclasses
import json
import os
import secrets
import zlib
from pathlib import Path
from typing import Any

from xaikit.core.json_values import from_json, to_json

FORMAT = 1
_DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
    zlib.error,
)


def save(result: Any, path: str | os.PathLike[str]) -> None:
    document = {"xaikit_format": FORMAT, "result": to_json(result)}
    write_atomically(path, json.dumps(document, allow_nan=False).encode())


def load(path: str | os.PathLike[str]) -> Any:
    """Read a result written by its ``save`` method. No code in the file is run."""
    content = Path(path).expanduser().read_bytes()
    try:
        document = json.loads(content)
        version = int(document["xaikit_format"])
        if version <= FORMAT:
            result = from_json(document["result"])
            if not dataclasses.is_dataclass(type(result)):
                raise TypeError(f"it holds a {type(result).__name__}")
            result.to_frame()  # parts that do not fit together fail here, not later
            return result
    except _DAMAGE as error:
        raise ValueError(
            f"{path} is damaged, or is not a saved xaikit result ({type(error).__name__}: {error})."
        ) from error
    raise ValueError(
        f"{path} has format {version}, and this xaikit reads up to {FORMAT}. Upgrade xaikit."
    )


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Replace the file in one step, so that a failure leaves an earlier one intact."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
