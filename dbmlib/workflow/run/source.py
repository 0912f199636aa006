"""A notebook's source code: its cells, its parameters, and a digest of what it computes."""

import ast
import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

# A record may hold a digest of ``ast.unparse``'s text, which depends on the Python version. These
# are the digests of one shipped notebook under Python 3.11 and 3.12.3, wherever the two differ.
EQUIVALENT_TEXT_DIGESTS = [
    {"2e090df183ef42d2", "bed9124882df4ab9"},
    {"9929209d3912ef93", "073a0c771d56d63d"},
    {"19d8ced73c3b45bd", "fc02a877e9951565"},
    {"a2732ac6acf2f8d7", "5402aa116ab91e61"},
]


class CodeDigest(str):
    """A digest, with every value of a record's ``code`` field that denotes the same code."""

    accepted: set[str]


def read_code_cells(notebook: Path) -> list[str]:
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def parse_cell(cell: str) -> ast.Module:
    try:
        return ast.parse(cell)
    except SyntaxError:  # IPython translates its magics into calls
        from IPython.core.inputtransformer2 import TransformerManager

        return ast.parse(TransformerManager().transform_cell(cell))


def get_assigned_names(cell: str) -> list[str]:
    nodes = ast.walk(parse_cell(cell))
    return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def check_parameters_declared(notebook: Path, parameters: Iterable[str]) -> None:
    """Raise ValueError for a parameter that the notebook neither declares nor passes on."""
    defaults, *cells = read_code_cells(notebook)
    declared = get_assigned_names(defaults)
    undeclared = [name for name in parameters if name not in declared]
    nodes = (node for cell in cells for node in ast.walk(parse_cell(cell)))
    if undeclared and not any(getattr(node, "attr", None) == "keywords" for node in nodes):
        raise ValueError(f"{notebook} has no parameter {undeclared[0]!r}: add it to the first cell")


def code_digest(notebook: Path) -> CodeDigest:
    """Hash the syntax of a notebook and of the study's modules that it imports.

    Prose, comments, outputs, the first cell's defaults and the Python version do not count.
    """
    cells = read_code_cells(notebook)
    modules = _find_local_modules(cells, [notebook.parent.parent, notebook.parent, Path()])
    statements = [node for cell in cells[1:] for node in _parse_statements(cell)]
    sources = [statements, *(_parse_statements(path.read_bytes()) for path in modules)]
    digest = CodeDigest(_hash_text(json.dumps(_serialize(sources))))
    digest.accepted = {digest}
    if not modules:  # a digest of the text covers no module
        lines = (s if isinstance(s, str) else ast.unparse(s) for s in statements)
        text = _hash_text("\n".join(lines))
        digest.accepted.update({text}, *(pair for pair in EQUIVALENT_TEXT_DIGESTS if text in pair))
    return digest


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _parse_statements(source: str | bytes) -> list[Any]:
    try:
        return ast.parse(source).body
    except SyntaxError:  # IPython's magics, or an error that the job will report
        return [source]


def _serialize(node: Any) -> Any:
    """Return a syntax tree as JSON values, less the empty parts that vary with Python's version."""
    if isinstance(node, list):
        return [_serialize(child) for child in node]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return {"f": [part for part in _serialize(node.values) if part != "''"]}
    if isinstance(node, ast.AST):
        fields = {k: _serialize(v) for k, v in ast.iter_fields(node) if v not in (None, [])}
        return [type(node).__name__, sorted(fields.items())]
    return ascii(node)


def _find_local_modules(cells: list[str], roots: list[Path]) -> list[Path]:
    """Return the files under ``roots`` that ``cells`` import, directly or through each other."""
    modules: list[Path] = []

    def visit(source: str, directory: Path) -> None:
        with suppress(SyntaxError, ImportError):  # the job reports a cell that cannot be parsed
            for stem in _list_import_paths(parse_cell(source), directory, roots):
                for path in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py"):
                    if path.is_file() and path.resolve() not in modules:
                        modules.append(path.resolve())
                        visit(path.read_text("utf-8-sig", errors="replace"), path.parent)

    for cell in cells:
        visit(cell, roots[0])
    return modules


def _list_import_paths(tree: ast.Module, directory: Path, roots: list[Path]) -> Iterator[Path]:
    """Yield each path, without a suffix, that an import in ``tree`` could load."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            bases = [directory.joinpath(*[".."] * (level - 1))] if level else roots
            for alias in node.names:
                parts = f"{package}.{alias.name}".strip(".").split(".")
                if level or parts[0] != "dbmlib":  # in a checkout, the library is in the study
                    for length in range(1, len(parts) + 1):
                        yield from (base.joinpath(*parts[:length]) for base in bases)
