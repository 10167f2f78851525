"""Published results, reproduced with xaikit's public API. Run them with `python -m papers`."""
