"""Tab completion, with the flags of a Hydra program. Hydra's own knows nothing of commands."""

import os
from contextlib import suppress

from wildlife_det.cli.arguments import all_flags, make_parser
from wildlife_det.cli.help import current_config
from wildlife_det.config.groups import group_choices
from wildlife_det.core.errors import UserError, check_choice
from wildlife_det.options import COMMANDS
from wildlife_det.options.schema import as_typed, choices_of

_BASH = "complete -o nospace -o default -C 'wildlife-det -sc query={}; :' wildlife-det"  # : takes bash's arguments
_SCRIPTS = {
    "install=bash": _BASH.format("bash"),
    "install=zsh": f"autoload -Uz bashcompinit && bashcompinit; {_BASH.format('zsh')}",
    "install=fish": "complete -c wildlife-det -a '(env COMP_LINE=(commandline -cp) wildlife-det -sc query=fish)'",
    "uninstall=bash": "complete -r wildlife-det",
    "uninstall=zsh": "complete -r wildlife-det",
    "uninstall=fish": "complete -e -c wildlife-det",
}


def complete(request: str) -> str:
    """The shell's code for ``install=SHELL``, or for ``query=SHELL`` the ways to finish the line in ``COMP_LINE``."""
    if not request.startswith("query="):
        check_choice("--shell-completion ", request, _SCRIPTS)
        return _SCRIPTS[request]
    line = os.environ.get("COMP_LINE", "")
    line = line[: int(os.environ.get("COMP_POINT", len(line)))]
    *words, last = (line + "\0").split()
    found = [each for each in _candidates(words[1:], last[:-1]) if each.startswith(last[:-1])]
    if request == "query=bash" and "=" in last:  # bash takes what follows = for a word of its own
        found = [each.partition("=")[2] for each in found]
    return "\n".join(each if each.endswith("=") or request == "query=fish" else f"{each} " for each in found)


def _candidates(words: list[str], last: str) -> list[str]:
    command = next((word for word in words if word in COMMANDS), None)
    if last.startswith("-"):
        return sorted(all_flags(make_parser()))
    if command is None:
        return list(COMMANDS)
    config_dir = next((words[at] for at in range(1, len(words)) if words[at - 1] in ("--config-dir", "-cd")), None)
    values, groups = current_config(command, [], None)
    with suppress(UserError):  # the line is not finished, and may not make sense yet
        values, groups = current_config(command, [word for word in words if "=" in word], config_dir)
    key, equals, _ = last.partition("=")
    if not equals:
        return sorted(f"{name}=" for name in {*groups, *(name for name in values if type(values[name]) is not dict)})
    declared = dict(COMMANDS[command].walk())
    choices = group_choices(key, config_dir) if key in groups else choices_of(declared[key]) if key in declared else []
    return [f"{key}={as_typed(choice)}" for choice in choices]
