"""How the manual is built. Neither building nor reading it needs a network."""

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

import skdeep

project = "skdeep"
release = skdeep.__version__
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
default_role = "literal"
smartquotes = False  # options such as "auto" are code
suppress_warnings = ["ref.ref"]  # inherited docstrings point into scikit-learn's guide

html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["tables.css"]
html_show_copyright = False
html_math_renderer = "mathml"

autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "download_all_examples": False,
    "within_subsection_order": "FileNameSortKey",
    "write_computation_times": False,
    "remove_config_comments": True,
}


def write_mathml(translator, node):
    is_block = isinstance(node, nodes.math_block)
    translator.body.append(tex2mathml(node.astext().strip(), as_block=is_block))
    raise nodes.SkipNode


def setup(app):
    # Browsers draw MathML themselves; Sphinx's default would fetch MathJax.
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
