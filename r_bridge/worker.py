"""The process that runs R. It is started as a script, by a Python that may have only rpy2.

Messages are pickled tuples on standard input and output:

- ``("call", function, arguments)`` runs a function from the ``R`` folder, and is answered by
  ``("done", outcome)``.
- While it runs, the worker may send ``("callback", number, value)``. The answer is
  ``("answer", value)``, with None for a failure. Further calls may come before it.

Values are as ``wire.py`` describes them.
"""

import os
import pickle
import queue
import shutil
import signal
import sys
import threading
from pathlib import Path
from typing import Any

# Anything that R or its packages print must stay out of the message stream.
outgoing = os.fdopen(os.dup(1), "wb")
incoming = os.fdopen(os.dup(0), "rb")
os.dup2(2, 1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
inbox: "queue.SimpleQueue[tuple[Any, ...]]" = queue.SimpleQueue()


def listen() -> None:
    """Read messages. The stream ends when the parent does, and then so do we, even mid-call."""
    try:
        while True:
            inbox.put(pickle.load(incoming))
    finally:
        shutil.rmtree(sys.argv[2], ignore_errors=True)
        os.killpg(0, signal.SIGKILL)  # with any processes that R started


threading.Thread(target=listen, daemon=True).start()

# rpy2 first runs R twice to ask for its settings, which needs few packages. worker.R adds the rest.
os.environ["R_DEFAULT_PACKAGES"] = "utils"

import rpy2.rinterface as ri  # noqa: E402
from rpy2.rinterface_lib import embedded  # noqa: E402

# On R's small first heap, each batch of rows would set off full collections.
HEAP = ("--min-vsize=256M", "--min-nsize=2M")
embedded.set_initoptions(
    ("xaikit", "--quiet", "--no-save", "--no-restore", "--no-init-file", *HEAP)
)
ri.initr()
R = ri.baseenv
# Apart from the global environment, which users' own R code may fill or clear.
BRIDGE = R["new.env"](parent=ri.globalenv)
TYPES = {
    ri.RTYPES.REALSXP: "double",
    ri.RTYPES.INTSXP: "integer",
    ri.RTYPES.LGLSXP: "logical",
    ri.RTYPES.STRSXP: "character",
    ri.RTYPES.VECSXP: "list",
}


def send(*message: Any) -> None:
    pickle.dump(message, outgoing, protocol=4)
    outgoing.flush()


def as_raw(packed: bytes) -> Any:
    return ri.ByteSexpVector.from_memoryview(memoryview(packed))


def from_r(value: Any) -> Any:
    # Asking R for the type would evaluate a formula or a call held in a list.
    kind = TYPES.get(value.typeof)
    if kind in ("double", "integer", "logical"):
        data: Any = value.memoryview().tobytes(order="A") if len(value) else b""
    elif kind == "character":
        absent = R["is.na"](value)
        data = [None if absent[i] else text for i, text in enumerate(R["enc2utf8"](value))]
    elif kind == "list":
        data = [from_r(R[".subset2"](value, i + 1)) for i in range(len(value))]
    else:
        return None
    wanted = {"names" if kind == "list" else "dim"}.intersection(value.list_attrs())
    return kind, data, {name: from_r(value.do_slot(name)) for name in wanted}


@ri.rternalize  # type: ignore[untyped-decorator]
def call_back(number: Any, argument: Any) -> Any:
    send("callback", number[0], from_r(argument))
    answer = serve()
    return ri.NULL if answer is None else as_raw(answer)


def serve() -> Any:
    """Run calls until an answer to a callback comes."""
    while True:
        kind, *content = inbox.get()
        if kind == "answer":
            return content[0]
        send("done", from_r(BRIDGE["invoke"](content[0], as_raw(content[1]))))


BRIDGE["call_back"] = call_back
for script in sorted((Path(sys.argv[1]).parent / "R").glob("*.R")):
    R["sys.source"](str(script), BRIDGE)
serve()
