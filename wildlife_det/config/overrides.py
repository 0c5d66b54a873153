"""Overrides as a user types them, made safe for Hydra's grammar."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from wildlife_det.core.errors import UserError
from wildlife_det.options import COMMANDS
from wildlife_det.options.few_shot import FewShotOptions
from wildlife_det.options.schema import as_typed

# Options whose values are paths or patterns, in which Hydra's punctuation means nothing.
TEXT_OPTIONS = frozenset(
    name
    for schema in (*COMMANDS.values(), FewShotOptions)
    for name, option in schema.walk()
    if option.metadata.get("verbatim")
)
# Lightning's and torch's own arguments, of which a config names only some.
_OPEN_NODES = ("trainer.", "optimizer.", "scheduler.", "callbacks.", "logger.")
_KEYWORDS = ("null", "true", "false", "inf", "nan")


def uninterpolated(text: str) -> str:
    """A config value that OmegaConf reads back as exactly this text."""
    return re.sub(r"(\\*)\$\{", lambda match: match[1] * 2 + r"\${", text)


def literal(text: str) -> str:
    """An override value that Hydra reads back as exactly this text."""
    return QuotedString(uninterpolated(text), Quote.single).with_quotes()


def typed_keys(overrides: Sequence[str]) -> list[str]:
    """The options and groups that these overrides name."""
    return [override.partition("=")[0].lstrip("+~") for override in overrides]


def as_overrides(options: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Keyword arguments as overrides. A dict sets the options under its key, and leaves the others there alone."""
    for name, value in options.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping) and key != "data.rename":
            yield from as_overrides(value, f"{key}.")
        elif key == "data.rename" and isinstance(value, Mapping):
            yield f"{key}={_as_value([f'{old}:{new}' for old, new in value.items()])}"
        else:
            yield f"{'++' * key.startswith(_OPEN_NODES)}{key}={_as_value(value)}"


def _as_value(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        is_word = re.fullmatch(r"[A-Za-z/][\w./-]*", text, re.ASCII) and text.lower() not in _KEYWORDS
        return text if is_word else literal(text)
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{name}:{_as_value(each)}' for name, each in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_as_value, value))}]"
    return as_typed(value)


def protect(overrides: Sequence[str], *, multirun: bool = False) -> list[str]:
    """Quote the values of ``TEXT_OPTIONS``. In a multirun, commas part them unless the whole value is a path."""
    protected = []
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals and not key.startswith("~"):
            raise UserError(f"'{override}' is not an option. Write options as key=value, and quote a path with spaces.")
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        if key.lstrip("+") in TEXT_OPTIONS and value != "null" and not quoted:
            if not value:
                raise UserError(f"{key}= is empty. Give it a value, or leave it out.")
            sweeps = multirun and key not in ("output", "data.group_pattern") and not Path(value).expanduser().exists()
            value = ",".join(map(literal, value.split(",") if sweeps else [value]))
        protected.append(f"{key}{equals}{value}")
    return protected
