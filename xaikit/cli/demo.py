"""The demonstration: one loan applicant's risk, explained four ways."""

from pathlib import Path

import click
import matplotlib
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import r_bridge
import xaikit as xk
from xaikit.cli.command import say

#: Twenty features make a million coalitions. Eight groups make 256.
GROUPS = {
    "checking account": ["status"],
    "loan terms": ["duration", "amount", "installment_rate"],
    "loan purpose": ["purpose"],
    "credit record": ["credit_history", "number_credits", "other_installment_plans"],
    "assets": ["savings", "property", "other_debtors"],
    "work": ["employment_duration", "job", "foreign_worker"],
    "home": ["housing", "present_residence", "telephone"],
    "person": ["age", "personal_status_sex", "people_liable"],
}


def explain_applicant(folder: Path) -> tuple[xk.Explainer, pd.DataFrame]:
    """Print the explanations, save their plots, and return the explainer and the row."""
    folder.mkdir(parents=True, exist_ok=True)
    matplotlib.use("agg")
    X, y = xk.datasets.german_credit()
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.4, stratify=y, random_state=0
    )
    text = make_column_selector(dtype_exclude="number")
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text), remainder="passthrough"
    )
    forest = RandomForestClassifier(min_samples_leaf=3, random_state=0)
    pipeline = make_pipeline(encode, forest).fit(X_train, y_train)

    ex = xk.Explainer(pipeline, X_test, y_test, output="bad", label="random forest")
    risk = ex.predict(X_test)
    row = X_test.iloc[[risk.argmax()]]
    click.echo(
        f"German credit data: applicant {row.index[0]} has the highest risk of {len(X_test)} in "
        f"the test set,\n{risk.max():.1%} against a mean of {risk.mean():.1%}."
    )

    exact = xk.shapley(ex, row, method="exact", groups=GROUPS)
    sampled = xk.shapley(ex, row, method="strumbelj", groups=GROUPS, random_state=0)
    side_by_side = pd.DataFrame(
        {
            "exact": exact.contributions.iloc[0],
            "strumbelj": sampled.contributions.iloc[0],
            "stderr": sampled.stderr.iloc[0],
        }
    ).sort_values("exact", ascending=False)
    click.echo(
        f"\nShapley values, by enumeration ({exact.provenance.model_rows:,} model rows) and by "
        f"sampling ({sampled.provenance.model_rows:,})\n{side_by_side.rename_axis(None).round(4)}"
    )

    profiles = xk.ceteris_paribus(ex, row)
    strongest = profiles.oscillations().iloc[0].nlargest(5).rename_axis(None)
    click.echo(
        f"\nProfiles that move the risk most (oscillation)\n{strongest.round(4).to_string()}"
    )

    fidelity = xk.local_fidelity(ex, row)
    click.echo(
        f"\nLocal fidelity: the 50 neighbours' residuals against the rest give "
        f"D = {fidelity.ks_statistic:.3f}, p = {fidelity.p_value:.2g}.\nLeast stable profiles\n"
        f"{fidelity.instability.nlargest(5).rename_axis(None).round(4).to_string()}\n"
    )

    plots = {
        "shapley-waterfall": exact.plot(),
        "shapley-exact-and-strumbelj": exact.plot(sampled),
        "shapley-convergence": sampled.plot(exact, kind="convergence"),
        "profiles": profiles.plot(max_features=6),
        "local-fidelity": fidelity.plot(),
    }
    for name, plot in plots.items():
        plot.figure.savefig(folder / f"{name}.png", dpi=130)
        click.echo(f"Saved {folder / name}.png")
    return ex, row


def write_report(ex: xk.Explainer, row: pd.DataFrame, path: Path, *, r: bool) -> bool:
    """Write the report, and print its comparison with R. Returns False if that does not pass."""
    made = xk.report(
        ex,
        row,
        title="Credit risk from a random forest",
        notes=["Data: South German Credit (Grömping 2019), CC BY 4.0. These rows are a test set."],
        fixed=GROUPS["person"],
        r=r,
        random_state=0,
        on_section=lambda title: say(f"{title} …"),
    )
    made.save(path)
    agreement = made.results.get("r")
    if r:
        click.echo(f"\n{agreement or 'Not compared with R. ' + made.skipped['r']}\n")
    click.echo(f"Saved {path}. Open it in a browser.")
    if agreement is None:
        return not (r and r_bridge.is_installed())
    return bool(agreement.passed)
