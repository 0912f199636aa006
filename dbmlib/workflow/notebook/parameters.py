"""A notebook's parameters: the first cell's defaults, and what papermill put over them."""

from typing import Any

from pydantic import create_model

from ..config.schema import OnModel
from ..config.section import Section, check_names
from ..config.stages import REPORT, STAGES
from ..run.source import get_assigned_names


def get_sections(stage: str, notebook: dict[str, Any]) -> list[type[Section]]:
    """Return the job keys and the settings. A custom experiment declares them itself."""
    record = (STAGES | {"report": REPORT}).get(stage)
    if record and record.settings:
        return [record.parameters, record.settings]
    declared = get_assigned_names(notebook["In"][1])
    if "results" not in declared:
        raise ValueError(f"the first cell of {stage!r} must hold its parameters, with results = ''")
    job_fields = OnModel.model_fields
    job: dict[str, Any] = {
        name: (field.annotation, field) for name, field in job_fields.items() if name in declared
    }
    custom_fields: dict[str, Any] = {name: Any for name in declared if name not in job_fields}
    return [create_model(stage, __base__=Section, **fields) for fields in (job, custom_fields)]


def check_parameters(notebook: dict[str, Any], *parts: type[Section]) -> list[dict[str, Any]]:
    """Check the parameters among a notebook's globals, and give them their proper types."""
    check_names(
        get_injected_names(notebook), [k for part in parts for k in part.model_fields], "parameter"
    )
    checked = []
    for part in parts:
        given = {name: notebook[name] for name in part.model_fields if name in notebook}
        checked.append(part.parse(given, "parameter").model_dump(exclude_unset=True))
        notebook.update(checked[-1])
    return checked


def get_injected_names(notebook: dict[str, Any]) -> list[str]:
    """The names that papermill set. It only warns of one that the notebook does not have."""
    cells = [cell for cell in notebook.get("In", []) if cell.startswith("# Parameters\n")]
    return [name for cell in cells for name in get_assigned_names(cell)]
