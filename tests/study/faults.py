"""A model and methods that leave traces in a folder, and that end their process on cue."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

import numpy as np

import xaikit as xk
from tests.support import mixed_model


class Travelling:
    """A model that notes each process that unpickles it."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def __setstate__(self, state):
        vars(self).update(state)
        (self.folder / f"opened-{os.getpid()}-{secrets.token_hex(4)}").touch()

    def __call__(self, table):
        return mixed_model(table)


def arrivals(folder):
    return [path.name.split("-")[1] for path in Path(folder).glob("opened-*")]


def traced(folder, ex, row, random_state):
    """Štrumbelj's estimate. At the row named in the file `die`, the process ends, once."""
    fuse = Path(folder) / "die"
    with suppress(FileNotFoundError):  # another worker may remove it at any moment
        if fuse.read_text() == str(row.index[0]):
            fuse.unlink()
            os._exit(9)  # as a kill does: no clean-up, and no buffers flushed
    result = xk.shapley(ex, row, method="strumbelj", budget=100, random_state=random_state)
    with (Path(folder) / "calls").open("a") as log:
        log.write(f"{random_state}\n")
    return result


def calls(folder):
    return (Path(folder) / "calls").read_text().split()


def crashing(ex, row):
    if row.index[0] == 103:
        os._exit(9)
    return np.ones(row.shape)
