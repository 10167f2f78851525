"""xaikit's messages for someone who calls it from R: the remedies that they name, in R's syntax."""

import re

#: Applied in this order.
_TERMS = {
    r"Explainer\(model, X": "Explainer(model, data",
    r"(xk\.)?Explainer\(": "xk$explainer(",
    r"\bExplainer\b": "explainer",
    r"\b(xk|r_bridge)\.(?=\w)": "xk$",
    r"\.iloc\[\[0\]\]": "[1, ]",
    r"\.iloc\[\[i\]\]": "[i, ]",
    r"(?<= )\.select\b(\(\))?": 'xk$part(result, "select", output)',
    r"(?<= )\.(\w+)\(\)": r'xk$part(result, "\1")',
    r"\{([\w ]+): \[(\w+)\]\}": r"{\1: c(\2)}",
    r"\{([\w ]+): ([^{}]+)\}": r"list(\1 = \2)",
    r"(?<=[= ])\((\w+, \w+)\)": r"list(\1)",
    r"\blambda X, y:": "function(X, y)",
    r"\b[Aa] dict\b": "a named list",
    r"\bDataFrame\b": "data frame",
    r"\bNone\b": "NULL",
    r"\bTrue\b": "TRUE",
    r"\bFalse\b": "FALSE",
    r"\bNaN\b|(?<==)nan\b": "NA",
}
#: Names and values from the user's table stand in quotes, and stay as they are.
_QUOTED = re.compile(r"""((?<!\w)(?:'[^']*'|"[^"]*")(?!\w))""")


def in_r_terms(message: str) -> str:
    parts = _QUOTED.split(message)
    for pattern, term in _TERMS.items():
        parts[::2] = [re.sub(pattern, term, part) for part in parts[::2]]
    return "".join(parts)
