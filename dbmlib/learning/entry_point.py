"""Derive a learner's public signature and parameter docs from its settings record."""

import inspect
import textwrap
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, get_args, overload

from ..running.stored_settings import read_checkpoint_settings
from ..support.settings import Setting, Settings

P = ParamSpec("P")
S = TypeVar("S", bound=Settings)
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
R = TypeVar("R")


class EntryPoint(Generic[P, S]):
    """Decorates ``learn(*inputs, settings)``, so that callers pass the fields of ``record``.

    A setting has the value in the call, or else in the call's checkpoint, or else its default.
    """

    def __init__(self, record: Callable[P, S]) -> None:
        self.record: Any = record

    @overload
    def __call__(self, learn: Callable[[A, S], R]) -> Callable[Concatenate[A, P], R]: ...
    @overload
    def __call__(self, learn: Callable[[A, B, S], R]) -> Callable[Concatenate[A, B, P], R]: ...
    @overload
    def __call__(
        self, learn: Callable[[A, B, C, S], R]
    ) -> Callable[Concatenate[A, B, C, P], R]: ...
    def __call__(self, learn: Callable[..., R]) -> Callable[..., R]:
        record, signature = self.record, inspect.signature(learn)
        *inputs, _ = signature.parameters.values()
        fields = inspect.signature(record).parameters.values()
        keywords = [field.replace(annotation=get_args(field.annotation)[0]) for field in fields]
        signature = signature.replace(parameters=[*inputs, *keywords])
        automatic = record.get_automatic_names()

        @wraps(learn)
        def call(*args: Any, **kwargs: Any) -> R:
            for name in kwargs.keys() - signature.parameters.keys():
                matches = get_close_matches(name, signature.parameters, n=1)
                raise TypeError(
                    f"{learn.__name__}() got an unexpected keyword argument {name!r}"
                    + "".join(f". Did you mean {match!r}?" for match in matches)
                )
            bound = signature.bind(*args, **kwargs).arguments
            values = [bound.pop(parameter.name) for parameter in inputs]
            passed = {k: v for k, v in bound.items() if v is not None or k not in automatic}
            path = passed.get("checkpoint")
            stored = {} if path is None else read_checkpoint_settings(record, path)
            return learn(*values, record(**stored | passed))

        call.__signature__ = signature  # type: ignore[attr-defined]
        docs = "".join(map(_format_parameter, fields))
        call.__doc__ = (inspect.getdoc(learn) or "").replace("\nReturns\n", f"{docs}\nReturns\n")
        return call


def _format_parameter(field: inspect.Parameter) -> str:
    """Return the numpydoc entry of a record's field."""
    spec = get_args(field.annotation)[1]
    optional = field.default is None or (isinstance(spec, Setting) and spec.nullable)
    default = "" if field.default is field.empty else f", default={field.default!r}"
    header = f"{field.name} : {spec.type_name}{' or None' * optional}" + default.replace("'", '"')
    return f"{header}\n{textwrap.indent(textwrap.fill(spec.doc, 92), '    ')}\n"
