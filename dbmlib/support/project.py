"""The workflow's files: beside the package in a checkout, and inside it once installed.

The wheel's build hook runs this file for ``STUDY``, so it imports only the standard library.
"""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
ROOT = _PACKAGE / "study" if (_PACKAGE / "study").is_dir() else _PACKAGE.parent
REFERENCE = ROOT / "results" / "reference"
STUDY = (
    "Snakefile",
    "rules/*.smk",
    "config/**/*.yaml",
    "profiles/*/config.yaml",
    "notebooks/*.ipynb",
)
