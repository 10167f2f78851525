"""Counterfactuals: the smallest change to a row that reaches a wanted prediction."""
