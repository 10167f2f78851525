"""shap, shapiq, lime and dalex as methods of an explainer, on data of any type."""
