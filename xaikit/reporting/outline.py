"""The report's sections in order, and what each tells its reader."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xaikit.reporting import check_sections, fit_section, model_sections, row_sections
from xaikit.reporting.analysis import Analysis
from xaikit.reporting.blocks import Block


class Entry(NamedTuple):
    key: str
    title: str
    build: Callable[[Analysis], Sequence[Block]]
    guide: str


OUTLINE = (
    Entry(
        "performance",
        "Performance",
        fit_section.fit,
        "How well the model predicts these rows. If it was fitted on them, it will do worse on new "
        "ones; and explanations of a poor model say little about the world.",
    ),
    Entry(
        "importance",
        "Importance",
        model_sections.importance,
        "The longer the bar, the more the model's error grows when that feature is shuffled among "
        "the rows. Correlated features can share or hide each other's importance.",
    ),
    Entry(
        "effects",
        "Effects",
        model_sections.effects,
        "Partial dependence sets the chosen feature to one value in every row and averages the "
        "predictions; accumulated effects move each row only a little, so trust them more when "
        "features are correlated. Grey bars show where the data lies, and bands 95% intervals.",
    ),
    Entry(
        "interactions",
        "Interactions",
        model_sections.interactions,
        "H is 0 when a feature's effect is the same whatever the others are, and near 1 when the "
        "effect is all interaction. A feature with hardly any effect can have a large H.",
    ),
    Entry(
        "row",
        "The chosen row",
        row_sections.chosen_row,
        "The next five sections explain the prediction for this row. Choose another at the top.",
    ),
    Entry(
        "shapley",
        "Shapley values",
        row_sections.shapley_values,
        "Each bar is a feature's fair share of the gap between the mean prediction and this row's, "
        "and starts where the one above ends. Orange raises the prediction, blue lowers it, and "
        "thin lines are 95% intervals.",
    ),
    Entry(
        "profiles",
        "What-if profiles",
        row_sections.profiles,
        "Move along the curve to read the prediction if the chosen feature changed and all else "
        "stayed equal; the orange ring is the row as it is. This describes the model, not what "
        "would happen in the world.",
    ),
    Entry(
        "fidelity",
        "Local fidelity",
        row_sections.fidelity,
        "If similar rows have parallel profiles, the model is stable around this one. If their "
        "residuals differ from the rest (a small p-value), it fits better or worse than usual.",
    ),
    Entry(
        "lime",
        "LIME",
        row_sections.surrogate,
        "A linear model fitted to predictions around this row: each weight compares rows that meet "
        "the condition with rows that do not. The weights need not add up to the prediction, and "
        "mean little if R² is low.",
    ),
    Entry(
        "counterfactual",
        "Counterfactuals",
        row_sections.counterfactuals,
        "Small changes to this row that take the model to the target, the smallest first. They are "
        "not advice: a change may be impossible, and a smaller one may exist.",
    ),
    Entry(
        "methods",
        "How far the methods agree",
        check_sections.method_agreement,
        "The methods answer different questions, so they need not agree. A feature that all of "
        "them rank high, with one sign, is a finding that does not depend on the choice of method.",
    ),
    Entry(
        "r",
        "Agreement with R",
        check_sections.r_agreement,
        "R's own packages compute the same methods for this model, with the same random draws. "
        "A pass means that xaikit's numbers match theirs to rounding.",
    ),
    Entry(
        "provenance",
        "Provenance",
        check_sections.provenance,
        "The same model, data, rows and seed give this page again. The route says whether the "
        "model was called (general) or its structure was read.",
    ),
)
