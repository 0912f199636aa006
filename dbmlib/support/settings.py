"""A learner's settings record: a dataclass that states each keyword once.

A field is ``name: Annotated[type, Setting] = default``. The learner's signature, its docstring, the
workflow's schema, its checkpoint and ``model.settings`` are all derived from the fields.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, get_args

from . import checks

# ``int | Auto`` is None until the learner chooses it. Type checkers then accept it as an int.
if TYPE_CHECKING:
    Auto = Any
else:
    Auto = None
SAME_AS_DEFAULT: Any = object()


@dataclass(frozen=True)
class Argument:
    """A keyword that is documented but not stored, such as an array or a callback."""

    type_name: str
    doc: str


@dataclass(frozen=True)
class Setting(Argument):
    """A keyword that is validated, and stored with the result.

    ``nullable`` makes None a value; otherwise a default of None means that the learner chooses.
    ``absent`` is the value that made the stored files that lack this setting, if that is not the
    default. It is None where such a file does not tell.
    """

    check: Callable[[str, Any], Any]
    nullable: bool = False
    absent: Any = SAME_AS_DEFAULT


def count(doc: str, minimum: int = 1, **options: Any) -> Setting:
    return Setting(
        "int", doc, lambda name, value: checks.validate_integer(name, value, minimum), **options
    )


def positive(doc: str, **options: Any) -> Setting:
    return Setting("float", doc, checks.validate_positive, **options)


def nonnegative(doc: str, **options: Any) -> Setting:
    return Setting("float", doc, checks.validate_range, **options)


def fraction(doc: str, **options: Any) -> Setting:
    return Setting("float", doc, partial(checks.validate_range, below=1), **options)


def flag(doc: str, **options: Any) -> Setting:
    return Setting("bool", doc, lambda _, value: bool(value), **options)


def choice(doc: str, values: Collection[str], **options: Any) -> Setting:
    type_name = "{" + ", ".join(f'"{value}"' for value in values) + "}"
    return Setting(
        type_name, doc, lambda name, v: checks.validate_choice(name, v, values), **options
    )


@dataclass(eq=False)
class Settings:
    """The base of the records. Creating one validates its settings."""

    def __post_init__(self) -> None:
        for name, (setting, default) in self.get_specs().items():
            value = getattr(self, name)
            if value is not None or not (default is None or setting.nullable):
                setattr(self, name, setting.check(name, value))

    @classmethod
    def get_specs(cls) -> dict[str, tuple[Setting, Any]]:
        """Return each stored field's ``Setting`` and default, by name."""
        specs = {field.name: (get_args(field.type)[1], field.default) for field in fields(cls)}
        return {name: spec for name, spec in specs.items() if isinstance(spec[0], Setting)}

    @classmethod
    def get_automatic_names(cls) -> list[str]:
        """Return the names of the settings that the learner chooses if they are None."""
        specs = cls.get_specs().items()
        return [name for name, (spec, default) in specs if default is None and not spec.nullable]

    @classmethod
    def get_absent_values(cls) -> dict[str, Any]:
        """Return the values that made a stored file that lacks them, where they are known."""
        values = {}
        for name, (setting, default) in cls.get_specs().items():
            value = default if setting.absent is SAME_AS_DEFAULT else setting.absent
            if value is not None or setting.nullable:
                values[name] = value
        return values

    def get_values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.get_specs()}

    def fill(self, **chosen: Any) -> Self:
        """Return a copy in which the settings that are None have their ``chosen`` values."""
        return replace(self, **{k: v for k, v in chosen.items() if getattr(self, k) is None})
