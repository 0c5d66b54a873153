"""Reading the command line's words."""

import ast
from argparse import SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterator, Sequence
from inspect import getdoc

from wildlife_det import __version__
from wildlife_det.options import COMMANDS

_INFO = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")


def make_parser() -> ArgumentParser:
    """The parser of the program's flags."""
    listing = "\n".join(f"  {name:<10}{str(getdoc(schema)).splitlines()[0]}" for name, schema in COMMANDS.items())
    parser = ArgumentParser(
        prog="wildlife-det",
        usage="wildlife-det COMMAND [key=value ...] [flags]",
        description=f"commands:\n{listing}",
        epilog="wildlife-det COMMAND --help shows that command's options.",
        formatter_class=RawDescriptionHelpFormatter,
        add_help=False,
        allow_abbrev=False,
    )
    parser.add_argument("command", nargs="?", choices=COMMANDS, metavar="COMMAND", help=SUPPRESS)
    parser.add_argument("overrides", nargs="*", help=SUPPRESS)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    parser.add_argument("-cd", "--config-dir", metavar="DIR", help="a folder of your own configs and components")
    parser.add_argument("-c", "--cfg", choices=("job", "hydra", "all"), help="show the config, and do not run")
    parser.add_argument("--resolve", action="store_true", help="with --cfg, fill in ${...} references")
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg, show only this part")
    parser.add_argument("-i", "--info", nargs="?", const="all", choices=_INFO, help="show how Hydra composes it")
    parser.add_argument(
        "-sc",
        "--shell-completion",
        metavar="install=SHELL",
        help='turn on tab completion in bash, zsh or fish: eval "$(wildlife-det -sc install=bash)"',
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("-h", "--help", action="store_true", help="show this help")
    return parser


def all_flags(parser: ArgumentParser) -> set[str]:
    """Every flag, in its long and its short form."""
    return {flag for action in parser._actions for flag in action.option_strings}


def parse_arguments(words: Sequence[str]) -> Namespace:
    """The parser's values, and as ``hydra_flags`` those that ask Hydra to show the config."""
    parser = make_parser()
    flags = all_flags(parser)
    arguments = parser.parse_intermixed_args([each for word in words for each in _undashed(word, flags)])
    shown = {name: getattr(arguments, name) for name in ("cfg", "package", "info")}
    arguments.hydra_flags = [f"--{name}={value}" for name, value in shown.items() if value]
    arguments.hydra_flags += ["--resolve"] * arguments.resolve
    if (arguments.resolve or arguments.package) and not arguments.cfg:
        parser.error("--resolve and --package need --cfg job")
    return arguments


def _undashed(word: str, flags: set[str]) -> Iterator[str]:
    """``wandb agent`` writes an option as ``--key=value``, with the value as Python prints it."""
    key, equals, value = word.partition("=")
    if not (equals and key.startswith("--")) or key in flags:
        yield word
    elif value == "None" or value.startswith("{'"):
        from wildlife_det.config.overrides import as_overrides  # loads Hydra

        try:
            yield from as_overrides({key[2:]: ast.literal_eval(value)})
        except (SyntaxError, ValueError):
            yield word[2:]  # Hydra then says what is wrong with it
    else:
        yield word[2:]
