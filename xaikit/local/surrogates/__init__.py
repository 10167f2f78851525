"""Tabular LIME, measurements of when to distrust it, and submodular pick."""
