"""Reproduce published results, and exit with 1 if any is missed."""

import argparse
import importlib
import sys
from collections import Counter
from collections.abc import Sequence

import r_bridge
from papers.findings import Finding

QUICK = (
    "games",
    "lundberg_2017",
    "lundberg_2018",
    "strumbelj",
    "garreau",
    "ribeiro",
    "apley",
    "goldstein",
    "molnar",
    "strobl",
    "biecek_effects",
)
#: These refit the book's forests in R.
IN_R = ("biecek_titanic", "biecek_apartments")
NAMES = QUICK + IN_R


def verdict(finding: Finding) -> str:
    if not finding.passed:
        return "MISS"
    return "differs" if finding.kind == "refuted" else "ok"


def table(findings: Sequence[Finding]) -> str:
    lines = [("Kind", "Result", "Expected", "Obtained", "Tolerance", "")]
    lines += [(f.kind, f.what, f.expected, f.obtained, f.tolerance, verdict(f)) for f in findings]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m papers", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--quick", action="store_true", help="leave out those that need R")
    arguments = parser.parse_args(argv)
    for name in arguments.names:
        if name not in NAMES:
            parser.error(f"there is no paper {name!r}; choose from {', '.join(NAMES)}")
        if arguments.quick and name in IN_R:
            parser.error(f"{name} needs R, which --quick leaves out")

    counts: Counter[str] = Counter()
    missed = []
    for name in arguments.names or (QUICK if arguments.quick else NAMES):
        try:
            paper = importlib.import_module(f"papers.{name}")
            print(f"## {name}\n\n{paper.__doc__}", flush=True)
            findings = list(paper.run())
        except (r_bridge.RNotInstalledError, ModuleNotFoundError) as error:
            missed.append(f"{name} did not run: {error}")
            continue
        print(table(findings), end="\n\n", flush=True)
        counts.update(finding.kind for finding in findings if finding.passed)
        missed += [f"{name}: {finding.what}" for finding in findings if not finding.passed]

    print(", ".join([*(f"{n} {kind}" for kind, n in counts.items()), f"{len(missed)} missed"]))
    for miss in missed:
        print(f"MISS  {miss}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
