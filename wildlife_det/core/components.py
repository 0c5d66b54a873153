"""Components: the classes that a config names with ``_target_``."""

import os
import sys
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from hydra.errors import InstantiationException
from hydra.utils import instantiate

from wildlife_det.core.errors import UserError


def build(option: str, config: Mapping[str, Any], **arguments: Any) -> Any:
    """Instantiate the config of ``option``, and explain a failure in one line."""
    if not isinstance(config, Mapping) or "_target_" not in config:
        raise UserError(f"{option} names no class. Give it a _target_, or remove it.")
    try:
        return instantiate(config, _convert_="all", **arguments)
    except InstantiationException as error:
        if isinstance(error.__cause__, UserError):
            raise error.__cause__ from None
        cause = " ".join(str(error.__cause__ or error).split())
        raise UserError(f"Cannot build {option}: {cause} Check the options under {option}.") from error


def takes_bool(config: Mapping[str, Any], argument: str) -> bool:
    """Whether a component declares this argument as a ``bool``. One that fails to load is for ``build`` to report."""
    try:
        declared = signature(resolve_name(config["_target_"])).parameters[argument].annotation
    except Exception:  # importing a user's module can raise anything
        return False
    return declared in (bool, bool | None, "bool", "bool | None")


def as_config(value: Any) -> Any:
    """A value as plain data, which is safe to save. A class, function or ``partial`` becomes a ``_target_``."""
    if isinstance(value, Mapping):
        return {key: as_config(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Sequence):
        return [as_config(each) for each in value]
    if isinstance(value, partial) and not value.args:
        return as_config(value.func) | as_config(value.keywords)
    module, name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
    if getattr(sys.modules.get(module), name, None) is not value:
        raise UserError(
            f"This {name or type(value).__name__} cannot be saved in a checkpoint. Give a class or function from the"
            " top level of a module, or a functools.partial of one with keyword arguments."
        )
    return {"_target_": f"{module}.{name}", "_partial_": True}


def check_components(node: Any, allowed: Collection[str], path: Path) -> None:
    """Refuse a config, read from ``path``, that would run any code but the allowed components."""
    if isinstance(node, str) and "${" in node:
        raise UserError(f"{path} holds the unresolved setting {node}, which train never writes. Do not use this file.")
    if isinstance(node, dict) and "_target_" in node and str(node["_target_"]) not in allowed:
        raise UserError(
            f"{path} asks to run {node['_target_']}, which is not part of wildlife-det. If that is your own component,"
            f" pass its --config-dir, or allow=[{node['_target_']}]."
        )
    if isinstance(node, dict | list | tuple):
        for child in node.values() if isinstance(node, dict) else node:
            check_components(child, allowed, path)


def class_names_in(module: Any, base: type | tuple[type, ...]) -> set[str]:
    """The names by which a config can ask for a library's public subclasses of ``base``."""
    found = {name: each for name, each in vars(module).items() if isinstance(each, type) and issubclass(each, base)}
    return {f"{home}.{name}" for name, each in found.items() for home in (module.__name__, each.__module__)}
