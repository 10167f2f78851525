"""The whole model: effects, importance, interactions and errors."""
