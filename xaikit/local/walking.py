"""A model's trees in its place, for methods whose rows have no structure to make use of."""

from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError, libraries_of
from xaikit.core.readings import read_once
from xaikit.trees.evaluator import trees_for
from xaikit.trees.model import ROUTE, TreeModel
from xaikit.trees.reading import is_tree_model, read_trees

#: Fewer rows save less than it costs to read and check the trees.
MIN_ROWS = 4000


def predict_once(run: Evaluator, values: Array) -> tuple[Array, str]:
    """Rows × outputs for one large table, which may be overwritten; and the route taken."""
    worth = len(values) >= MIN_ROWS and _walks_faster(run.ex, "lightgbm")
    if worth and (trees := trees_for(run, values)):
        run.count(len(values))
        return trees.predict(run.schema, values), ROUTE
    return run.predict(values, scratch=True), "general"


@read_once
def guide_for(ex: Explainer) -> TreeModel | None:
    """Trees for a search of many small calls, each of which would take a forest milliseconds.

    They are checked only on the data, so the model itself must confirm whatever they lead to.
    """
    try:
        return read_trees(ex, ex.schema, ex.watched) if _walks_faster(ex) else None
    except UnreadableError:
        return None


def _walks_faster(ex: Explainer, *quick: str) -> bool:
    """Calling XGBoost or CatBoost is as ``quick`` as walking, and on many rows so is LightGBM."""
    libraries = libraries_of(unwrap(ex.model)[1])
    return is_tree_model(ex) and not libraries & {"xgboost", "catboost", *quick}
