"""The command line. Nothing numeric is imported until a command runs."""

import argparse
import importlib
import io
import os
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NoReturn

from harness import __version__
from harness.errors import Exit, UsageError
from harness.options import GROUPS, Options, configured, flag


@dataclass(frozen=True)
class Command:
    """The description of one command, from which its parser is built.

    Attributes:
        module: The module of `harness.cli` that has a function of the command's name.
        arguments: The name, `nargs` and help of each positional argument.
        options: The options that it takes, by name or by group.
        output: The help of `-o`, if it has that option.
        helps: The help of any option that has a meaning of its own in this command.
    """

    module: str
    summary: str
    arguments: tuple[tuple[str, str | None, str], ...]
    options: tuple[str, ...]
    output: str = ""
    helps: Mapping[str, str] = field(default_factory=dict)


READING = ("input", "reading")
WORKING = ("jobs", "timeout", "memory", "pdb", "quiet", "verbose")
GOALS = ("min_precision", "max_fpr", "top_k", "daily_alerts", "cost_fp", "cost_fn")
# What most people need, which --help shows first.
COMMON = ("all", "k", "data", "target", "drop", "categorical", "time", "group", "entity", "rank_by")
USAGE = {None: "{}", "*": "[{} ...]", "+": "{} ...", "?": "[{}]"}  # by `nargs`
COMMANDS = {
    "run": Command(
        "leaderboard",
        "Cross-validate strategies, and write the leaderboard.",
        (("strategy", "*", "a file, a folder, file.py::Class or a strategy's name"),),
        ("selection", *READING, "splitting", "logs", "running", "reporting", "gates"),
    ),
    "explore": Command(
        "exploration",
        "Write a page that describes the data, and what each sampler does to it.",
        (("strategy", "*", "strategies to draw; the default is the core ones and their controls"),),
        (*READING, "splitting", "logs", "k", "m", "out", *WORKING),
    ),
    "figures": Command(
        "leaderboard",
        "Write the site's charts as PDF, PNG or SVG, and its tables as LaTeX and CSV.",
        (("strategy", "*", "strategies whose curves to draw; the default is the best seven"),),
        ("out",),
        "the folder to write; the default is figures",
    ),
    "export": Command(
        "deployment",
        "Fit one strategy on all rows, and save it with its tuned threshold.",
        (("strategy", None, "a strategy's name, or file.py::Class"),),
        (
            *READING,
            "splitting",
            "logs",
            *WORKING,
            "cache_dir",
            "no_cache",
            "goal",
            *GOALS,
            "rank_by",
            "metric",
        ),
        "where to save the model; the default is NAME.model.zip",
        {"rank_by": "the metric whose goal is the default --goal"},
    ),
    "predict": Command(
        "deployment",
        "Score the rows of a file with an exported model.",
        (("model", None, "a file from `export`"), ("file", None, "the rows to score")),
        ("reading", "keep", "reasons", "history", "allow_drift", "timeout", "memory"),
        "a CSV or Parquet file to write; the default is CSV on standard output",
        {"keep": "copy a column into the output; takes patterns such as 'id_*'"},
    ),
    "check": Command(
        "deployment",
        "Score exported models on newly labelled rows, and compare each with what it promised.",
        (("model", "+", "files from `export`; name the one in use first"),),
        (
            *("data", "name", "reading", "history", "allow_drift", "gap", "weight", "account"),
            *("rank_by", *GOALS, "require", "junitxml", "out", "timeout", "memory", "quiet"),
        ),
        helps={
            "data": "the newly labelled rows",
            "gap": "the label delay; the default is the model's",
            "rank_by": "the metric to compare models by",
            "require": "fail unless each model meets this, as in 'recall>=0.8'",
        },
    ),
    "new": Command(
        "leaderboard", "Write a starter file in ./strategies.", (("title", None, "its name"),), ()
    ),
}


class _Parser(argparse.ArgumentParser):
    """An argument parser that raises `UsageError` instead of exiting."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def build_parser(name: str) -> argparse.ArgumentParser:
    """The parser of one command, with the options that it takes."""
    command = COMMANDS[name]
    others = [f"  {other:8} {each.summary}" for other, each in COMMANDS.items() if other != "run"]
    parser = _Parser(
        prog="python -m harness" + ("" if name == "run" else f" {name}"),
        usage="%(prog)s [options] "
        + " ".join(USAGE[many].format(name.upper()) for name, many, _ in command.arguments),
        description=command.summary,
        epilog="\n".join(["other commands:", *others]) if name == "run" else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    for argument, many, text in command.arguments:
        shape: dict[str, Any] = {"nargs": many, "default": [] if many == "*" else None}
        parser.add_argument(argument, metavar=argument.upper(), help=text, **shape)
    if command.output:
        takes_site = "out" in command.options
        spellings: tuple[str, ...] = ("-o", "--output", *["--out"] * (not takes_site))
        parser.add_argument(
            *spellings,
            dest="output",
            metavar="DIR" if takes_site else "FILE",
            default=None,
            help=command.output,
        )
    if name == "figures":
        formats = ("pdf", "png", "svg")
        parser.add_argument("--format", choices=formats, default="pdf", help="the format (pdf)")
    groups: dict[str, Any] = {}  # argparse has no public name for their type
    common = COMMON if name == "run" else ()
    for option in sorted(
        fields(Options),
        key=lambda each: (each.name not in common, GROUPS.index(each.metadata["group"])),
    ):
        metadata, default = option.metadata, option.default
        if option.name not in command.options and metadata["group"] not in command.options:
            continue
        title = "the most used options" if option.name in common else metadata["group"]
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        shape = {"action": "store_true"}
        if not isinstance(default, bool):
            shape = {
                "action": "append" if default == () else "store",
                "metavar": metadata["metavar"],
            }
        text = command.helps.get(option.name, metadata["help"])
        text += f" ({default})" if type(default) in (int, float, str) else ""
        spellings = metadata["flags"] or (flag(option.name),)
        groups[title].add_argument(*spellings, dest=option.name, help=text, **shape)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and give its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    name = words.pop(0) if words and words[0] in COMMANDS else "run"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        given = vars(build_parser(name).parse_intermixed_args(words))
        known = {option.name for option in fields(Options)}
        options = configured().updated({key: given.pop(key) for key in known & given.keys()})
        commands = importlib.import_module(f"harness.cli.{COMMANDS[name].module}")
        code: int = getattr(commands, name)(options, **given)
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        print("\nInterrupted. Finished fits are cached: run again to resume.", file=sys.stderr)
        return Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.INTERRUPTED
    except Exception:
        traceback.print_exc()
        print("error: this is a fault in the harness, not in your input.", file=sys.stderr)
        return Exit.INTERNAL
    return code
