"""Overrides as a user types them, made safe for Hydra's grammar."""

import re
from collections.abc import Sequence
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from wildlife_det.core.errors import UserError

# Options whose values are paths or patterns, in which Hydra's punctuation means nothing.
TEXT_OPTIONS = frozenset(
    {
        "data.group_pattern",
        "data.root",
        "merge",
        "output",
        "predictions",
        "repeat",
        "resume",
        "review",
        "source",
        "teacher.weights",
        "weights",
    }
)


def uninterpolated(text: str) -> str:
    """A config value that OmegaConf reads back as exactly this text."""
    return re.sub(r"(\\*)\$\{", lambda match: match[1] * 2 + r"\${", text)


def literal(text: str) -> str:
    """An override value that Hydra reads back as exactly this text."""
    return QuotedString(uninterpolated(text), Quote.single).with_quotes()


def typed_keys(overrides: Sequence[str]) -> list[str]:
    """The options and groups that these overrides name."""
    return [override.partition("=")[0].lstrip("+~") for override in overrides]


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
