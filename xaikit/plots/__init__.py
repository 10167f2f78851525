"""Matplotlib drawing from plain tables. Nothing here knows of result classes."""
