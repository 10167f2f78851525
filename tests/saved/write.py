"""Write a fixture for each saved type that has none: `python -m tests.saved.write`.

Existing fixtures are never rewritten, since they stand for files that users have. A new result
type needs a line in `EXAMPLES`. Beside each file goes the table that it held when it was written.
"""

import importlib
import re
from pathlib import Path

import numpy as np
import pandas as pd

import r_bridge
import xaikit as xk
from tests.support import mixed_data, mixed_model
from xaikit.core.saved_types import SAVED_TYPES
from xaikit.core.saving import FORMAT

HERE = Path(__file__).parent

X = mixed_data(16).assign(day=pd.date_range("2024-03-30", periods=16, tz="Europe/Vienna"))
X["count"] = pd.Series(X.rooms, dtype="Int64").mask(X.lift)
Y = mixed_model(X) + np.sin(np.arange(16))
EX = xk.Explainer(mixed_model, X, Y)
ROWS, TWO = X[:2], ["size", "area"]
SEED = {"random_state": 0}
LIME = {"budget": 60, "n_features": 2, **SEED}
GAME = xk.Game.weighted_voting(3, {"a": 2, "b": 1, "c": 1})


def refit(X, y):
    return lambda table: np.polyval(np.polyfit(X["size"], np.ravel(y), 1), table["size"])


def classifier():
    return xk.Explainer(lambda d: 1 / (1 + np.exp(2 - mixed_model(d))), X, Y > 2)


def study():
    methods = ["strumbelj", "exact"]
    return xk.compare(EX, ROWS, methods=methods, budgets=80, seeds=2, metrics="pgi")


def for_r():
    data = X[["size", "share", "area"]]
    ex = xk.Explainer(lambda d: d["size"] * d.share + (d.area == "west"), data, Y)
    return ex, data[:1]


def text():
    return xk.text_game(lambda texts: [t.count("free") for t in texts], "free money, free")


def image():
    pixels = np.arange(8.0).reshape(2, 4)
    return xk.image_game(lambda images: images.sum(axis=(1, 2)), pixels, segments=(1, 2), hide=0)


def network():
    import torch

    module = torch.nn.Linear(3, 1)
    torch.nn.init.ones_(module.weight)
    torch.nn.init.zeros_(module.bias)
    return xk.gradient_shap(module, torch.ones(2, 3), budget=8, **SEED)


#: By the type that each is there for: the result itself, or a part of it.
EXAMPLES = {
    "Agreement": lambda: r_bridge.cross_validate(*for_r(), methods="neighbors", **SEED),
    "Associations": lambda: xk.feature_associations(EX, features=TWO),
    "Attribution": lambda: xk.shapley(EX, ROWS[:1], background=X[:3]),
    "AxiomCheck": GAME.check_axioms,
    "ConfusedRows": lambda: xk.most_confused(classifier(), n=1),
    "Counterfactuals": lambda: xk.counterfactual(EX, ROWS, target=(5, None), budget=500, **SEED),
    "Differences": lambda: r_bridge.explain_differences(*for_r(), methods="shapley", **SEED),
    "Disagreement": lambda: study().disagreement(),
    "Draws": lambda: xk.shapley(EX, ROWS[:1], method="permutation", draws=xk.Draws([range(8)] * 2)),
    "Effects": lambda: xk.partial_dependence(EX, features=TWO, grid=3, **SEED),
    "Faithfulness": lambda: xk.deletion(EX, xk.shapley(EX, ROWS), **SEED),
    "GameValues": lambda: GAME.shapley(fractions=True),
    "Importance": lambda: xk.permutation_importance(EX, repeats=2, **SEED),
    "Influence": lambda: xk.influential_rows(EX, train=(X, Y), fit=refit, candidates=2, **SEED),
    "InteractionStrength": lambda: xk.interaction_strength(EX, features=TWO, **SEED),
    "Interactions": lambda: xk.shapley_interactions(EX, ROWS[:1], background=3, **SEED),
    "KernelSweep": lambda: xk.lime_sweep(EX, ROWS[:1], widths=[1, 2], **LIME),
    "LimeStability": lambda: xk.lime_stability(EX, ROWS[:1], repeats=2, **LIME),
    "LocalFidelity": lambda: xk.local_fidelity(EX, ROWS[:1], k=3, features=TWO, grid=3),
    "LocalRules": lambda: xk.lime(EX, ROWS[:1], surrogate="tree", **LIME),
    "LocalSurrogate": lambda: xk.lime(EX, ROWS, **LIME),
    "Neighbors": lambda: xk.neighbors(EX, ROWS, k=2),
    "NetworkAttribution": network,
    "ObservedEffects": lambda: xk.observed_effects(EX, features=TWO, grid=3, **SEED),
    "PairedComparison": lambda: study().paired(),
    "PartSurrogate": lambda: text().lime(budget=20, **SEED),
    "PartValues": lambda: image().shapley(),
    "Performance": lambda: xk.performance(classifier()),
    "Profiles": lambda: xk.ceteris_paribus(EX, ROWS, features=["day", "count", "grade"], grid=3),
    "Shuffles": lambda: xk.permutation_importance(
        EX, features=TWO[:1], draws=xk.Shuffles([range(16)], [[np.roll(np.arange(16), 1)]]), **SEED
    ),
    "Study": study,
    "SubmodularPick": lambda: xk.submodular_pick(xk.lime(EX, ROWS, **LIME), n=1),
    "SurrogateTree": lambda: xk.surrogate_tree(EX, max_depth=2, min_leaf=2, **SEED),
    "TrainingStatistics": lambda: xk.training_statistics(EX),
    "Verification": lambda: xk.verify(xk.shapley(EX, ROWS), EX),
}


def fixtures(format="*"):
    return sorted(HERE.glob(f"format-{format}/*.json"))


def missing():
    """The saved types that no fixture of the current format holds. A result needs its own file."""
    files = fixtures(FORMAT)
    held = {name for file in files for name in re.findall(r'"\$": "(\w+)"', file.read_text())}

    def is_result(name):
        return hasattr(getattr(importlib.import_module(SAVED_TYPES[name]), name), "save")

    own = {file.stem for file in files}
    return [name for name in SAVED_TYPES if name not in (own if is_result(name) else held)]


def main():
    folder = HERE / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name, make in EXAMPLES.items():
        if not (path := folder / f"{name}.json").exists():
            result = make()
            result.to_frame().to_csv(path.with_suffix(".csv"), index=False, lineterminator="\n")
            result.save(path)
            print(f"wrote {path.name}")
    if left := missing():
        raise SystemExit(f"No example holds {', '.join(left)}. Add one to EXAMPLES.")


if __name__ == "__main__":
    main()
