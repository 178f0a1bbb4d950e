"""What the subcommands' parsers have in common."""

import argparse
from collections.abc import Callable
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

MODEL_HELP = "NAME[@REVISION] in the zoo, a bundle's folder, or hf://owner/repo[@revision]"


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """The function's docstring is the command's help."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_replace_bundled(parser: argparse.ArgumentParser) -> None:
    about = "allow a bundled model's name, and serve this one in its place"
    parser.add_argument("--replace-bundled", action="store_true", help=about)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], help="default: auto")
