"""Force the choice among the kernels for a background, which otherwise goes by their costs."""

from contextlib import contextmanager

import pytest

from xaikit.trees import background_matching, background_tables, background_walk

KERNELS = {"tables": background_tables, "matching": background_matching, "walk": background_walk}


@contextmanager
def only(kernel):
    with pytest.MonkeyPatch.context() as patch:
        for name, module in KERNELS.items():
            patch.setattr(module, "costs", _scaled(module.costs, 1e-9 if name == kernel else 1e9))
        yield


def _scaled(costs, scale):
    return lambda *args: scale * costs(*args)
