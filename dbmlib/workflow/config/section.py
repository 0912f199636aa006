"""A group of settings that is checked as one, with errors that name the valid choices."""

from collections.abc import Mapping
from difflib import get_close_matches
from types import UnionType
from typing import Any, ClassVar, Self, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError, field_validator

from ...support.settings import Settings


def check_names(values: Any, valid: Any, where: str) -> None:
    for name in values:
        if name not in valid:
            close = get_close_matches(str(name), list(valid), n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise ValueError(f"unknown {where} {name!r}.{hint} Valid: {', '.join(valid)}")


class Section(BaseModel, allow_inf_nan=False):
    record: ClassVar[type[Settings]] = Settings  # of the learner that it configures, if any

    @classmethod
    def get_defaults(cls) -> dict[str, Any]:
        fields = cls.model_fields.items()
        return {name: field.default for name, field in fields if not field.is_required()}

    @classmethod
    def get_absent_values(cls) -> dict[str, Any]:
        """Return the values that a job ran with, if its record lacks them."""
        automatic, absent = cls.record.get_automatic_names(), cls.record.get_absent_values()
        return {
            name: absent.get(name, default)
            for name, default in cls.get_defaults().items()
            if name in absent or name not in automatic
        }

    @field_validator("*", mode="before")
    @classmethod
    def _read_text(cls, value: Any, info: Any) -> Any:
        """A command line passes lists, "false" and "null" as text."""
        annotation = cls.model_fields[info.field_name].annotation
        members = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
        if isinstance(value, str) and annotation is not Any and str not in members:
            try:
                value = yaml.safe_load(value)
            except yaml.YAMLError as error:
                raise ValueError(f"cannot be read as YAML: {error}") from None
        if get_origin(annotation) is list and not isinstance(value, list | tuple):
            return [value]
        return str(value) if annotation is str and isinstance(value, int | float) else value

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str) -> Self:
        check_names(values, cls.model_fields, where)
        try:
            return cls(**values)
        except ValidationError as error:
            problems = [
                f"{where} {problem['loc'][0]!r} is "
                + ("missing: " if problem["type"] == "missing" else f"{problem['input']!r}: ")
                + problem["msg"].removeprefix("Value error, ")
                for problem in error.errors()
            ]
            raise ValueError("; ".join(problems)) from None
