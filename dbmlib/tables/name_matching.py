"""Match a model's column names and categories to a data frame's, which may be formatted otherwise.

``load_file`` normalises a file's text, and pandas converts some of it to numbers. Both forms must
match the model's.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .columns import Columns
from .notation import BOOLEANS, normalize_text, parse_number


def get_column_names(x: Any) -> tuple[str, ...]:
    """Return a data frame's column names if they are unique strings, and otherwise ()."""
    names = tuple(getattr(x, "columns", ()))
    are_valid = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return tuple(map(str, names)) if are_valid else ()


def match_column_order(columns: Columns, x: Any, name: str) -> list[int] | None:
    """Return the indices in ``x`` of the model's columns or units, or None to keep its order."""
    actual = tuple(getattr(x, "columns", ()))
    # The range is pandas' default for unnamed columns.
    if not columns.names or actual in (columns.names, tuple(range(len(actual)))):
        return None
    indices = match_names({*columns.names, *columns.units}, actual)
    for expected in columns.names, columns.units:
        order = [indices[column] for column in expected if column in indices]
        if len(set(order)) == len(expected):
            return order
    if duplicates := [column for column in columns.names if actual.count(column) > 1]:
        raise ValueError(f"{name} has more than one column called {duplicates[0]!r}")
    missing = [column for column in columns.names if column not in indices]
    missing = missing or [column for column in columns.names if column not in actual]
    raise ValueError(
        f"{name} lacks {len(missing)} of the model's columns: {', '.join(map(repr, missing[:5]))}. "
        "Rename its columns, or pass an array to match them by position"
    )


def match_names(queries: Iterable[Any], names: Sequence[Any]) -> dict[Any, int]:
    """Map each query to the index of the one name that it matches, up to case and whitespace."""
    return _match_indices(queries, names, [str, _normalize_name, _casefold_name])


def match_category_codes(categories: Sequence[Any], values: Iterable[Any]) -> dict[Any, int]:
    """Map each of the distinct ``values`` that matches a category to that category's index."""
    # No value may match the padding category None.
    candidates = [object() if value is None else value for value in categories]
    return _match_indices(
        values, candidates, [lambda value: value, _normalize_name, _coerce_number]
    )


def _match_indices(
    queries: Iterable[Any], candidates: Sequence[Any], normalisers: Sequence[Callable[[Any], Any]]
) -> dict[Any, int]:
    """Map each query to a candidate's index, by the first normaliser that gives a unique match."""
    matches: dict[Any, int] = {}
    for normalise in normalisers:
        indices: dict[Any, list[int]] = {}
        queries = [query for query in queries if query not in matches]
        for index, item in enumerate(candidates if queries else ()):
            indices.setdefault(normalise(item), []).append(index)
        hits = {query: indices.get(normalise(query), []) for query in queries}
        matches |= {query: found[0] for query, found in hits.items() if len(found) == 1}
    return matches


def _normalize_name(value: Any) -> str:
    """Normalise ``value`` so that "2" equals 2.0 and extra whitespace is ignored."""
    return normalize_text(str(value)).removesuffix(".0")


def _casefold_name(value: Any) -> str:
    return _normalize_name(value).casefold()


def _coerce_number(value: Any) -> Any:
    """Convert a string such as "007" or "TRUE" to a number, as pandas does."""
    if not isinstance(value, str):
        return value
    number = BOOLEANS.get(value.lower(), parse_number(value))
    return value if number is None else number
