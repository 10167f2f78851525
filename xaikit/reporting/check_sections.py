"""The sections on how far to trust the rest: other methods, R, and the record of the run."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

import r_bridge
from xaikit.local.break_down import break_down
from xaikit.local.surrogates.lime import lime
from xaikit.reporting.analysis import BACKGROUND, Analysis
from xaikit.reporting.blocks import Block, Facts, Grid, Group, Text
from xaikit.study.disagreement import TOP, disagreement

#: R takes some seconds for each row.
ROWS_FOR_R = 3
#: Break-down's work grows as features² × background rows, which a wide table must keep to this.
MAX_BREAK_DOWN, MIN_BACKGROUND = 5 * 10**7, 20
_AGAIN = "itself with another seed"
_MEASURES = {"feature": "same features", "sign": "and same signs", "rank": "same ranks"}


def method_agreement(a: Analysis) -> Sequence[Block]:
    found = {}
    if "shapley" in a.results:
        found["Shapley values"] = a.results["shapley"]
    background = min(max(MAX_BREAK_DOWN // len(a.ex.features) ** 2, MIN_BACKGROUND), BACKGROUND)
    steps = break_down(a.ex, a.rows, background=background, **a.sampled)
    found["break-down"] = a.keep("break_down", steps)
    if "lime" in a.results:
        found["LIME"] = a.results["lime"]
        again = lime(a.ex, a.rows, random_state=a.seed + 1, n_jobs=a.n_jobs)
        found[_AGAIN] = a.keep("lime, another seed", again)
    # With every feature among the top ones, any two methods would agree.
    top = max(1, min(TOP, len(a.ex.features) // 2))
    agreement = a.keep("disagreement", disagreement(found, k=top))
    names = list(found)
    pairs = [(first, other) for i, first in enumerate(names) for other in names[i + 1 :]]
    pairs = [pair for pair in pairs if pair[1] != _AGAIN or pair[0] == "LIME"]

    def one(k: int, output: Hashable) -> Sequence[Block]:
        own = agreement.select(output)
        shares = [own.matrix(measure) for measure in _MEASURES]
        rows = [[" and ".join(pair), *(f"{m.loc[pair]:.0%}" for m in shares)] for pair in pairs]
        caption = f"Agreement on the top {top}, as a mean over the chosen rows"
        blocks: list[Block] = [Grid(caption, ["methods", *_MEASURES.values()], rows, (1, 2, 3))]
        tables = {name: found[name].select(output) for name in names if name != _AGAIN}
        wide = [
            getattr(t, "weights" if name == "LIME" else "contributions")
            for name, t in tables.items()
        ]
        for i, _ in a.each_row():
            ranked = [_ranked(table.iloc[i], top) for table in wide]
            grid = Grid("This row's top features", list(tables), list(zip(*ranked, strict=True)))
            blocks.append(Group([grid], row=i))
        return blocks

    note = f"With so many features, break-down is against a sample of {background:,} rows."
    return a.by_output(one) + [Text(note)] * (background < min(BACKGROUND, len(a.ex.data)))


def _ranked(values: pd.Series, top: int) -> list[str]:
    strongest = values.iloc[np.argsort(-np.abs(values.to_numpy()), kind="stable")[:top]]
    return [f"{'+' if v > 0 else '−'}\u00a0{name}" if v else "" for name, v in strongest.items()]


def r_agreement(a: Analysis) -> Sequence[Block]:
    if not r_bridge.is_installed():
        return a.skip("r", "R is not installed. `xaikit r install` adds it, with iml and DALEX.")
    rows = a.rows[:ROWS_FOR_R]
    found = a.keep("r", r_bridge.cross_validate(a.ex, rows, random_state=a.seed))
    frame = found.to_frame()
    counts = frame.status.value_counts()
    verdict = "The numbers agree with R" if found.passed else "The numbers are not confirmed by R"
    tally = ", ".join(f"{counts.get(s, 0)} {s}" for s in ("pass", "fail", "skipped"))
    scope = f", on the first {len(rows)} chosen rows" * (len(rows) < len(a.rows))

    def one(k: int, output: Hashable) -> Sequence[Block]:
        own = found.select(output).to_frame()
        lines = [
            [
                c.status,
                c.method,
                c.reference,
                f"{c.compared:,}",
                *(f"{gap:.1e}" if c.compared else "" for gap in (c.max_abs_diff, c.tolerance)),
            ]
            for c in own.itertuples()
        ]
        header = ["status", "method", "reference", "numbers", "largest gap", "allowed"]
        noted = own[own.note != ""].groupby("note", sort=False).method.unique()
        notes = [Text(f"{', '.join(methods)}: {note}") for note, methods in noted.items()]
        return [Grid("", header, lines, (3, 4, 5)), *notes]

    tone = "pass" if found.passed else "fail"
    return [Text(f"{verdict}: {tally}{scope}.", tone), *a.by_output(one)]


def provenance(a: Analysis) -> Sequence[Block]:
    records = {name: result.provenance for name, result in a.results.items()}
    records.pop("disagreement", None)
    versions = {name: v for record in records.values() for name, v in record.versions.items()}
    facts = [("seed", str(a.seed)), ("fingerprint of the data", a.ex.fingerprint)]
    rows = [
        [
            name.replace("_", " "),
            r.quantity,
            r.method.replace("_", " "),
            r.route,
            f"{r.model_rows:,}",
        ]
        for name, r in records.items()
    ]
    header = ["result", "quantity", "method", "route", "model rows"]
    return [Facts([*facts, *versions.items()]), Grid("", header, rows, numeric=(4,))]
