"""The schema, the explainer, batched evaluation, results and saving."""
