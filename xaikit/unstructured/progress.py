"""The progress bar of work that has no explainer."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(total: int | None, wanted: bool | None) -> Any:
    """By default it appears after two seconds, in terminals and notebooks."""
    # To tqdm, None means "unless this is a terminal".
    hidden = None if wanted is None and "ipykernel" not in sys.modules else wanted is False
    return tqdm(total=total, unit=" inputs", disable=hidden, delay=0 if wanted else 2, leave=False)
