"""Cooperative games and every Shapley estimator. Nothing here knows of models."""
