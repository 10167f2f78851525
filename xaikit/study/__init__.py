"""Comparisons of methods, measures of their explanations, and checks that results reproduce."""
