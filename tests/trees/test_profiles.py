"""Profiles from the trees must be those that calling the model gives."""

import xaikit as xk
from tests.trees.models import close, each_model, explainer, fitted


def by_calling(ex):
    """The same model as a black box."""
    return xk.Explainer(
        ex.model, ex.schema.decode(ex.data.values), predict=lambda t: ex.adapter.predict(t)
    )


@each_model
def test_profiles_are_the_models_own(name):
    ex, rows = explainer(name), fitted(name)[1][:7]
    ours, theirs = (xk.ceteris_paribus(e, rows) for e in (ex, by_calling(ex)))
    assert (ours.provenance.route, theirs.provenance.route) == ("trees", "general")
    close(ours.curves, theirs.curves, ex)
    close(ours.predictions, theirs.predictions, ex)
