"""Put the workflow's files into the wheel, for ``dbmlib init``. The repository holds them once."""

import runpy
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

RECORD = (  # what the report and the tutorials read
    "results/reference/table[12].csv",
    "results/reference/tuning/improve/variations.csv",
    "results/reference/mnist_mfrec1.safetensors",
)


class StudyFiles(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":  # it reads them from the checkout
            return
        root = Path(self.root)
        study = runpy.run_path(str(root / "dbmlib" / "support" / "project.py"))["STUDY"]
        for pattern in (*study, *RECORD):
            for path in root.glob(pattern):
                inside = Path("dbmlib", "study", path.relative_to(root))
                build_data["force_include"][str(path)] = inside.as_posix()
