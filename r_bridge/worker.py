"""The process that runs R. It is started as a script, by a Python that may have only rpy2.

Messages are pickled tuples on standard input and output:

- ``("call", function, arguments)`` runs a function from the ``R`` folder, and is answered by
  ``("done", outcome)``.
- While it runs, the worker may send ``("callback", number, value)``. The answer is
  ``("answer", value)``, with None for a failure. Further calls may come before it.

An R value travels as None or ``(type, data, attributes)``; numbers are raw bytes.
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

import rpy2.rinterface as ri  # noqa: E402
from rpy2.rinterface_lib import embedded  # noqa: E402

embedded.set_initoptions(("xaikit", "--quiet", "--no-save", "--no-restore", "--no-init-file"))
ri.initr()
R = ri.baseenv
# Apart from the global environment, which users' own R code may fill or clear.
BRIDGE = R["new.env"](parent=ri.globalenv)
BYTES_EACH = {"double": 8, "integer": 4, "logical": 4}
TYPES = {
    ri.RTYPES.REALSXP: "double",
    ri.RTYPES.INTSXP: "integer",
    ri.RTYPES.LGLSXP: "logical",
    ri.RTYPES.STRSXP: "character",
    ri.RTYPES.VECSXP: "list",
}
# R holds only a pointer to a Python function, so it must be kept alive here. Numbers are reused.
CALLBACKS: dict[int, Any] = {}


def send(*message: Any) -> None:
    pickle.dump(message, outgoing, protocol=4)
    outgoing.flush()


def to_r(value: Any) -> Any:
    if value is None:
        return ri.NULL
    kind, data, attributes = value
    if kind == "callback":
        if data not in CALLBACKS:
            CALLBACKS[data] = ri.rternalize(lambda argument: call_back(data, argument))
        return CALLBACKS[data]
    if kind in BYTES_EACH:
        vector = R["vector"](kind, len(data) // BYTES_EACH[kind])
        if data:
            vector.memoryview().cast("B")[:] = data
    elif kind == "character":
        vector = ri.StrSexpVector([ri.NA_Character if text is None else text for text in data])
    else:
        vector = ri.ListSexpVector([to_r(item) for item in data])
    for name, attribute in attributes.items():
        vector = R["attr<-"](vector, name, to_r(attribute))
    return vector


def from_r(value: Any) -> Any:
    # Asking R for the type would evaluate a formula or a call held in a list.
    kind = TYPES.get(value.typeof)
    if kind in BYTES_EACH:
        data: Any = value.memoryview().tobytes(order="A") if len(value) else b""
    elif kind == "character":
        absent = R["is.na"](value)
        data = [None if absent[i] else text for i, text in enumerate(R["enc2utf8"](value))]
    elif kind == "list":
        data = [from_r(R[".subset2"](value, i + 1)) for i in range(len(value))]
    else:
        return None
    found = R["attributes"](value)
    names = [] if found is ri.NULL or not len(found) else list(R["names"](found))
    return kind, data, {name: from_r(found[i]) for i, name in enumerate(names)}


def call_back(number: int, argument: Any) -> Any:
    send("callback", number, from_r(argument))
    return to_r(serve())


def serve() -> Any:
    """Run calls until an answer to a callback comes."""
    while True:
        kind, *content = inbox.get()
        if kind == "answer":
            return content[0]
        send("done", from_r(BRIDGE["invoke"](content[0], to_r(content[1]))))


for script in sorted((Path(sys.argv[1]).parent / "R").glob("*.R")):
    R["sys.source"](str(script), BRIDGE)
serve()
