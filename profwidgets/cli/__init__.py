"""The `profwidgets` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

_UNUSABLE_INPUT = 2


def _percentage(text: str) -> float:
    # A bare 0.05 could mean 5% or 0.05%, so the sign is required.
    try:
        if text.endswith("%") and 0 <= (value := float(text[:-1])) < float("inf"):
            return value / 100
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is no percentage; write it as in 5%")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="profwidgets", description="Say why a run is slow, from its profile.")
    parser.add_argument("--version", action="version", version=version("profwidgets"))
    commands = parser.add_subparsers(dest="command", required=True)
    path_help = "a profile's file or folder, or sample:NAME"
    lab = commands.add_parser(
        "lab", help="open JupyterLab on one or two runs", epilog="Other options go to JupyterLab.", allow_abbrev=False
    )
    lab.add_argument("base", metavar="BASE", nargs="?", help=f"{path_help}; without it, the bundled pair")
    lab.add_argument("candidate", metavar="CANDIDATE", nargs="?")
    report = commands.add_parser("report", help="write a report on one or two runs")
    report.add_argument("base", metavar="BASE", help=path_help)
    report.add_argument("candidate", metavar="CANDIDATE", nargs="?")
    report.add_argument(
        "-o", "--output", metavar="FILE", help="ends in .html, .xlsx or .json; without it, only the answer is printed"
    )
    report.add_argument(
        "--fail-slower",
        metavar="PERCENT",
        type=_percentage,
        help="exit 1 if a step is slower by more than this, beyond noise",
    )
    report.add_argument("--step-marks", metavar="PATTERN", help="take the ranges that match as the steps")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    parser, given = _parser(), list(sys.argv[1:] if arguments is None else arguments)
    # JupyterLab's options may have values, which must not be taken for paths; so they come last.
    first_option = next(
        (n for n, word in enumerate(given) if word.startswith("-") and word not in ("-h", "--help")), len(given)
    )
    own = first_option if given[:1] == ["lab"] else len(given)
    options = parser.parse_args(given[:own])
    paths = [path for path in (options.base, options.candidate) if path is not None]
    try:
        if options.command == "lab":
            from profwidgets.cli.lab import open_lab

            return open_lab(paths, given[own:])
        from profwidgets.cli.report import run_report

        return run_report(paths, options.output, options.fail_slower, options.step_marks)
    except (ValueError, OSError) as error:
        print("profwidgets:", *str(error).splitlines(), file=sys.stderr)
        return _UNUSABLE_INPUT
