"""The tables and the report's path, printed at the end of a run."""

from pathlib import Path


def print_tables(results: str) -> None:
    for name in ("table1.md", "table2.md"):
        if Path(results, name).exists():
            print(f"\n{Path(results, name).read_text(encoding='utf-8')}")
    print(f"The report is {Path(results, 'README.md')}")
