"""DALEX's own plot() on saved results, in an R session that has nothing of xaikit's."""

import numpy as np
import pandas as pd
import pytest

import r_bridge
import xaikit as xk
from tests.r_bridge.problems import function_explainer, python_explainer, rscript

# For each file, the numbers that ggplot2 placed, by kind of mark, and any warning but DALEX's own
# deprecations.
DRAW = """
library(DALEX)
pdf(NULL)
for (file in Sys.glob("*.rds")) {
  warnings <- character()
  withCallingHandlers({
    picture <- plot(readRDS(file))
    built <- ggplot2::ggplot_build(picture)
    grid::grid.draw(ggplot2::ggplot_gtable(built))
  }, warning = function(w) warnings <<- c(warnings, conditionMessage(w)))
  marks <- Map(function(layer, d) {
    mark <- class(layer$geom)[1]
    y <- switch(mark,
      GeomRect = d$ymin - d$ymax, GeomCol = d$ymax + d$ymin, GeomLinerange = d$ymax, d[["y"]]
    )
    if (length(y)) data.frame(mark, panel = d$PANEL, y = as.double(y))
  }, picture$layers, built$data)
  write.csv(do.call(rbind, marks), sub("rds$", "csv", file), row.names = FALSE)
  labels <- lapply(built$layout$panel_params, function(p) {
    c(p$x$get_labels(), if (inherits(picture$coordinates, "CoordFlip")) p$y$get_labels())
  })
  writeLines(as.character(unlist(labels)), sub("rds$", "labels", file))
  own <- grep("deprecated|unknown parameters", warnings, value = TRUE, invert = TRUE)
  writeLines(own, sub("rds$", "warnings", file))
}
"""
NUMBERS, LABELS = ["size", "share", "rooms"], ["area", "lift"]


def cases():
    """name: the result, options for saving, DALEX's mark, and the numbers that it must show."""
    ex, three = function_explainer(), python_explainer("multi-class", "numeric")
    odd = ex.X[1:3].assign(area="a\"); stop('x') #")
    shap, shaps = xk.shapley(ex, odd), xk.shapley(three, three.X[:1])
    steps = xk.break_down(ex, odd[:1], order=list(ex.features))
    product = function_explainer(lambda d: d["size"] * (d.share - 0.5))
    pairs = xk.break_down(product, odd.assign(size=2.0, share=1.0), interactions=True)
    curves = xk.ceteris_paribus(ex, ex.X[:2], features=["size", "rooms"], grid=4)
    levels = xk.ceteris_paribus(ex, ex.X[:1], features=LABELS)
    mean = xk.partial_dependence(ex, features=NUMBERS + LABELS, grid=4)
    ale = xk.accumulated_effects(three, features="size", grid=4)
    losses = xk.permutation_importance(ex, random_state=0)
    effects, first = mean.to_frame().set_index("feature").effect, odd.index[0]
    in_pairs = pairs.to_frame().query("row == @first")
    return {
        "shapley": (shap, {"row": odd.index[1]}, "GeomCol", shap.contributions.iloc[1]),
        "classes": (shaps, {}, "GeomCol", shaps.to_frame().contribution),
        "break_down": (steps, {}, "GeomRect", steps.contributions.iloc[0]),
        "pairs": (pairs, {"row": first}, "GeomRect", in_pairs.contribution),
        "profiles": (curves, {}, "GeomLine", curves.to_frame().prediction),
        "levels": (levels, {}, "GeomLine", levels.to_frame().prediction),
        "dependence": (mean, {"variable_type": "numerical"}, "GeomLine", effects[NUMBERS]),
        "bars": (mean, {"variable_type": "categorical"}, "GeomCol", effects[LABELS]),
        "accumulated": (ale, {}, "GeomLine", ale.to_frame().effect),
        "importance": (losses, {}, "GeomLinerange", losses.to_frame().altered),
    }


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("plots"), cases()
    for name, (result, options, *_) in found.items():
        r_bridge.save_rds(result, folder / f"{name}.rds", **options)
    rscript(DRAW, folder)
    return folder, found


def test_dalex_draws_our_numbers_without_a_warning(drawn):
    folder, found = drawn
    for name, (_, _, mark, expected) in found.items():
        marks = pd.read_csv(folder / f"{name}.csv")
        shown = marks.y[marks.mark == mark].to_numpy()
        shown = shown[1:-1] if mark == "GeomRect" else shown  # between intercept and prediction
        np.testing.assert_allclose(np.sort(shown), np.sort(expected), atol=1e-9, err_msg=name)
        assert (folder / f"{name}.warnings").read_text() == "", name


def test_each_profile_has_one_panel_with_its_rows_on_it(drawn):
    folder, found = drawn
    for name, n_rows in (("profiles", 2), ("levels", 1)):
        dots = pd.read_csv(folder / f"{name}.csv").query("mark == 'GeomPoint'").drop_duplicates()
        assert dots.panel.value_counts().to_dict() == {1: n_rows, 2: n_rows}
        np.testing.assert_allclose(dots.y[:n_rows], found[name][0].predictions[:, 0])
    assert "NA" not in (folder / "levels.labels").read_text().split()


def test_labels_are_the_users_own_text(drawn):
    folder, _ = drawn
    assert "area = a\"); stop('x') #" in (folder / "shapley.labels").read_text().splitlines()
    assert "size:share = " in (folder / "pairs.labels").read_text()


def test_what_dalex_cannot_hold_is_refused_and_no_file_is_lost(tmp_path):
    ex, three = function_explainer(), python_explainer("multi-class", "numeric")
    path = tmp_path / "kept.rds"
    path.write_text("kept")
    for result, options, message in [
        (xk.shapley(ex, ex.X[:2]), {}, "Choose it with row="),
        (xk.shapley(ex, ex.X[:2]), {"row": 5}, "Unknown row"),
        (xk.break_down(three, three.X[:1]), {}, "select"),
        (xk.partial_dependence(ex, grid=2), {}, "variable_type="),
        (xk.partial_dependence(ex, features=[("size", "share")], grid=2), {}, "of a pair"),
        (xk.permutation_importance(ex, loss=["rmse", "mae"]), {}, "loss="),
        (xk.permutation_importance(ex), {"row": 100}, "row= goes with"),
    ]:
        with pytest.raises(ValueError, match=message):
            r_bridge.save_rds(result, path, **options)
    with pytest.raises(TypeError, match="not Neighbors"):
        r_bridge.save_rds(xk.neighbors(ex, ex.X[:1], k=2), path)
    assert path.read_text() == "kept"
