"""Pipelines whose steps work column by column, read so that each value is transformed once."""

from xaikit.core.columnwise.parts import Split
from xaikit.core.columnwise.splitting import split

__all__ = ["Split", "split"]
