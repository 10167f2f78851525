"""An empty home for R, and a stand-in for the download from conda-forge."""

from r_bridge import installation


class Downloads:
    """Records each download. `midway`, if set, runs when the folder is half filled."""

    def __init__(self, monkeypatch, home):
        self.specs, self.midway = [], None
        monkeypatch.setenv("XAIKIT_R_HOME", str(home))
        monkeypatch.delenv("XAIKIT_R_PYTHON", raising=False)
        monkeypatch.setattr(installation, "_download", self)

    def __call__(self, specs, root, downloads, like):
        self.specs.append(specs)
        (root / "bin").mkdir(parents=True)  # fails on what an earlier attempt left
        if self.midway:
            self.midway()
        (root / "bin" / "python").touch()
