"""Model and data files, read into an explainer. The model says what the table must hold."""
