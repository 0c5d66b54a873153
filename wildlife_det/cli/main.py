"""The ``wildlife-det`` program."""

import argparse
import ast
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from wildlife_det import __version__
from wildlife_det.cli.dispatch import COMMANDS, run_command
from wildlife_det.core.errors import UserError
from wildlife_det.core.messages import show_messages


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if options.command is None:
        parser.print_help()
        return 0 if options.help else 2
    if options.help:
        print(_command_help(options.command))
        return 0
    show_messages()
    try:
        if options.multirun:
            from wildlife_det.sweeps.multirun import run_multirun

            return run_multirun(options.command, options.overrides, options.config_dir)
        run_command(options.command, options.overrides, options.config_dir)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:  # the small install, which only predicts from exported models
        print(f"Error: This needs {error.name}. Install wildlife-det with all its dependencies.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        logging.getLogger("wildlife_det").warning("Stopped.")
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="wildlife-det",
        usage="wildlife-det COMMAND [key=value ...] [-m] [--config-dir DIR]",
        description=f"commands:\n{listing}",
        epilog="wildlife-det COMMAND --help shows that command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    parser.add_argument("command", nargs="?", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("overrides", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    parser.add_argument("--config-dir", metavar="DIR", help="a folder of your own configs and components")
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    return parser


def _command_help(command: str) -> str:
    # Read, not imported: importing a command may load torch, which takes seconds.
    source = (Path(__file__).parents[1] / "commands" / f"{command}.py").read_text(encoding="utf-8")
    return ast.get_docstring(ast.parse(source)) or ""
