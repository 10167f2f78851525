import os

from xaikit import __version__

project = "xaikit"
author = "The xaikit developers"
project_copyright = author
release = __version__

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"

# Every example runs at build time, and an error in one fails the build.
nb_execution_mode = "force"
nb_execution_raise_on_error = True
nb_execution_timeout = 600
nb_execution_in_temp = True
nb_output_stderr = "remove"  # progress bars
# Pages run side by side, and spinning threads would slow them all.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def offer_notebook(app, page, source):
    if source[0].startswith("---\nfile_format: mystnb"):
        name = page.rpartition("/")[2]
        source[0] += f"\n{{nb-download}}`Download this page as a notebook <{name}.ipynb>`\n"


def setup(app):
    app.connect("source-read", offer_notebook)
