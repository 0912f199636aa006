"""The ``dbmlib`` command. A subcommand's ``run`` takes the options and returns the exit status."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from ..backend import PREFERENCE
from ..support.atomic import copy_file
from ..support.project import ROOT, STUDY
from . import doctor


def main(arguments: Sequence[str] | None = None) -> int:
    options = _build_parser().parse_args(arguments)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _print_diagnostic("warning", message)
        try:
            return options.run(options)
        except (ValueError, OSError) as error:
            _print_diagnostic("error", error)
            return 1
        except KeyboardInterrupt:
            return 130


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="dbmlib", description="Deep Boltzmann machines.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    description = "name the back end that would be chosen, check its answers and time an update"
    command = commands.add_parser("doctor", help=description, description=description)
    command.add_argument(
        "--backend", choices=["auto", *PREFERENCE], help="default: DBMLIB_BACKEND, or else auto"
    )
    command.set_defaults(run=lambda options: doctor.run_doctor(options.backend))

    description = "copy out the Snakefile, config and notebooks, and overwrite nothing"
    command = commands.add_parser("init", help=description, description=description)
    command.add_argument(
        "folder", help="the study's directory, which is created if it does not exist"
    )
    command.set_defaults(run=lambda options: init_study(options.folder))
    return parser


def init_study(directory: str | Path) -> int:
    """Copy each of the workflow's files that ``directory`` lacks."""
    if Path(directory).exists() and not Path(directory).is_dir():
        raise ValueError(f"{directory} is a file, not a directory")
    file_count = 0
    for source in (path for pattern in STUDY for path in sorted(ROOT.glob(pattern))):
        target = Path(directory, source.relative_to(ROOT))
        if target.exists() or target.is_symlink():
            print(f"Kept {target}, which was there already.")
        else:
            copy_file(source, target)
            file_count += 1
    print(f"Wrote {file_count} files. In {directory}, run the demo with: snakemake --cores 2")
    return 0


def _print_diagnostic(kind: str, message: object) -> None:
    print(f"dbmlib: {kind}:", *str(message).split(), file=sys.stderr)
