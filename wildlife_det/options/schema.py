"""Declaring an option once. Hydra's defaults, the checks and ``--help`` all come from that declaration."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import MISSING, Field, dataclass, field, fields
from math import inf
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Self, Union, get_args, get_origin

from wildlife_det.core.errors import UserError, check_choice

REQUIRED = "???"  # Hydra's mark for a value that has yet to be given


def option(default: Any, help: str, *, low: float = -inf, high: float = inf, **facts: Any) -> Any:
    """A field of an ``Options`` class.

    Args:
        default: The value, or ``REQUIRED``.
        help: What ``--help`` says. An option without help is filled in by the program.
        low: The least number allowed.
        high: The greatest number allowed.
        facts: ``section`` starts a heading in ``--help``. ``verbatim`` marks a path or pattern, in which Hydra's
            punctuation means nothing. ``rest`` marks a dict that takes every key which is not a field.
    """
    metadata = {"help": help, "low": low, "high": high, **facts}
    if default == REQUIRED:
        return field(metadata=metadata)
    return field(default_factory=lambda: deepcopy(default), metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Values that have been checked against the types and ranges of their fields."""

    prefix: ClassVar[str] = ""  # what stands before a field's name on the command line

    def __post_init__(self) -> None:
        for each in fields(self):
            object.__setattr__(self, each.name, _checked(self.prefix + each.name, getattr(self, each.name), each))

    @classmethod
    def from_dict(cls, values: "Mapping[str, Any] | Self") -> Self:
        """Options from plain values, such as a resolved config. Those left out take their defaults."""
        if isinstance(values, Options):
            return values
        named = [each.name for each in fields(cls) if not each.metadata.get("rest")]
        known = {name: value for name, value in values.items() if name in named}
        if others := {name: value for name, value in values.items() if name not in named}:
            if len(named) == len(fields(cls)):
                raise UserError(f"{cls.prefix}{min(others)} is not an option. Choose from: {', '.join(named)}.")
            known |= {each.name: others for each in fields(cls) if each.name not in named}
        return cls(**known)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as ``from_dict`` takes them."""
        return _plain((each, getattr(self, each.name)) for each in fields(self))

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """The default of each option that a user may set."""
        return _plain((each, default_of(each)) for each in fields(cls) if each.metadata["help"])

    @classmethod
    def walk(cls) -> Iterator[tuple[str, Field[Any]]]:
        """Each option that a user may set by its dotted name, with nested options after their parent."""
        for each in fields(cls):
            if each.metadata["help"]:
                yield cls.prefix + each.name, each
                if _is_nested(each.type):
                    yield from each.type.walk()  # type: ignore[union-attr]

    def changed(self) -> list[str]:
        """The names of the options that are not at their defaults."""
        values = self.to_dict()
        return [name for name, default in self.defaults().items() if values[name] != default]

    def refuse(self, names: Collection[str], where: str) -> None:
        """Refuse any of these options that is not at its default, since it has no effect ``where``."""
        for name in self.changed():
            if name in names:
                raise UserError(f"{self.prefix}{name}= has no effect {where}. Leave it out.")


@dataclass(frozen=True, kw_only=True)
class CommandOptions(Options):
    """The options of a command. The docstring of each subclass opens that command's ``--help``."""

    command: ClassVar[str]

    overrides: list[str] = option([], "")  # as they were given, for records and for advice
    config_dir: str | None = option(None, "")

    def missing(self, what: str) -> UserError:
        """The error for a required option that was left out."""
        return UserError(f"{self.command} needs {what}. See: wildlife-det {self.command} --help")


def default_of(option: Field[Any]) -> Any:
    """An option's default."""
    return REQUIRED if option.default_factory is MISSING else option.default_factory()


def choices_of(option: Field[Any]) -> list[Any]:
    """The particular values that an option's type names."""
    named: list[Any] = []
    for kind in _kinds(option.type):
        named += get_args(kind) if get_origin(kind) is Literal else {bool: [True, False]}.get(kind, [])
    return named


def describe(option: Field[Any]) -> str:
    """The values that an option takes, such as ``a whole number of 32 or more, auto or null``."""
    kinds, low, high = _kinds(option.type), option.metadata["low"], option.metadata["high"]
    span = "" if low == -inf else f" of {low:.10g} or more" if high == inf else f" from {low:.10g} to {high:.10g}"
    nouns = {int: f"a whole number{span}", float: f"a number{span}", str: "text", list: "a list", dict: "a map"}
    parts = [nouns[kind] for each in kinds if (kind := get_origin(each) or each) in nouns]
    parts += [*map(as_typed, choices_of(option)), *["null"] * (NoneType in kinds)]
    last = ", or " if span.endswith("or more") else " or "
    return last.join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def as_typed(value: Any) -> str:
    """A value as it is written on the command line."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_typed, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _plain(values: Iterator[tuple[Field[Any], Any]]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for each, value in values:
        value = value.to_dict() if isinstance(value, Options) else deepcopy(value)
        plain |= value if each.metadata.get("rest") else {each.name: value}
    return plain


def _is_nested(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Options)


def _kinds(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _checked(name: str, value: Any, option: Field[Any]) -> Any:
    for kind in _kinds(option.type):
        if (converted := _as_kind(value, kind, option.metadata)) is not MISSING:
            return converted
    if get_origin(option.type) is Literal:
        check_choice(name, as_typed(value), [as_typed(choice) for choice in choices_of(option)])
    raise UserError(f"{name}={as_typed(value)} is not valid. Give {describe(option) or f'options under {name}'}.")


def _as_kind(value: Any, kind: Any, limits: Mapping[str, Any]) -> Any:
    """The value as this type holds it, or ``MISSING`` if it does not fit."""
    origin, is_number = get_origin(kind) or kind, isinstance(value, int | float) and not isinstance(value, bool)
    if origin is Literal:
        return next((each for each in get_args(kind) if as_typed(each) == as_typed(value).lower()), MISSING)
    if origin in (int, float):
        fits = is_number and isinstance(value, int | origin) and limits["low"] <= value <= limits["high"]
        return value if fits else MISSING
    if origin is str:  # Hydra reads a name made of digits as a number
        return str(value) if is_number or isinstance(value, str | os.PathLike) else MISSING
    if origin is list and value is not None:  # a single item needs no brackets
        items = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
        items = [_as_kind(item, get_args(kind)[0], limits) for item in items]
        return MISSING if MISSING in items else items
    if origin is dict:
        return dict(value) if isinstance(value, Mapping) else MISSING
    if _is_nested(kind):
        return kind.from_dict(value) if isinstance(value, Mapping | kind) else MISSING
    return value if kind is Any or isinstance(value, origin) else MISSING
