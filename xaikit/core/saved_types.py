"""The only classes that a saved file can name. Loading imports nothing else.

The names on the left are part of the file format; the places on the right may move.
"""

SAVED_TYPES = {
    "Agreement": "r_bridge.agreement",
    "Attribution": "xaikit.local.attribution",
    "AxiomCheck": "xaikit.games.axioms",
    "Background": "xaikit.local.background",
    "Draws": "xaikit.games.draws",
    "GameValues": "xaikit.games.values",
    "LocalFidelity": "xaikit.local.fidelity",
    "Neighbors": "xaikit.local.neighbors",
    "Omitted": "xaikit.core.provenance",
    "Profiles": "xaikit.local.profiles",
    "Provenance": "xaikit.core.provenance",
    "Subject": "xaikit.core.result",
}
