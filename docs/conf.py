"""The site that ``make docs`` builds. Its pages are the files as they read on GitHub."""

import re
from fnmatch import fnmatch

project = html_title = "dbmlib"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_theme_options = {"light_css_variables": {"code-font-size": "72%"}}  # for 100 columns
html_show_copyright = html_copy_source = smartquotes = False

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst", "notebooks/*.*"]
LINKED_ONLY = [
    "results/reference/*/README.md",
    "results/reference/tuning/*/README.md",
    "dbmlib/datasets/*.md",
]
include_patterns += ["results/reference/README.md", *LINKED_ONLY]
exclude_patterns = ["build", ".*"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the tests run them
nb_render_markdown_format = "myst"
autodoc_typehints = "none"  # the docstrings give types and shapes

MENUS = {
    "README": {
        "Learn": ["notebooks/README", "docs/method", "docs/glossary"],
        "Use": [
            *("docs/library", "docs/own-data", "docs/defaults", "docs/likelihood", "docs/rbm"),
            *("docs/workflow", "docs/data", "docs/gpu", "docs/cluster"),
        ],
        "Results": [
            *("docs/replication", "docs/choices", "docs/performance"),
            "The report <results/reference/README>",
        ],
        "Reference": ["docs/reference", "docs/formats", "docs/contributing", "CHANGELOG"],
    }
}


def add_menus(app, page, source):
    """GitHub would show Sphinx's directives as text, so the files themselves have none."""
    menus = MENUS.get(page, {})
    if page == "notebooks/README":
        links = re.findall(r"\[([^]]+)\]\((\w+)\.ipynb\)", source[0])
        menus = {"": [f"{title} <{name}>" for title, name in links]}
    elif any(fnmatch(f"{page}.md", pattern) for pattern in LINKED_ONLY):
        source[0] = "---\norphan: true\n---\n" + source[0]
    for caption, pages in menus.items():
        options = [":hidden:", *[f":caption: {caption}"] * bool(caption)]
        source[0] += "\n".join(["\n```{toctree}", *options, "", *pages, "```\n"])


def setup(app):
    app.connect("source-read", add_menus)
