"""Composing a command's config from ``conf``, the user's own configs and overrides."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from wildlife_det.config.composition import COMMANDS
from wildlife_det.config.overrides import literal, uninterpolated
from wildlife_det.core.errors import UserError

_PACKAGE = Path(__file__).parents[1]
CONFIG_FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def config_dir_overrides(config_dir: str | Path | None) -> list[str]:
    """Check the user's config folder, make the modules in it importable, and return overrides that search it."""
    if config_dir is None:
        return []
    folder = Path(config_dir).expanduser().resolve()
    if not folder.is_dir():
        raise UserError(f"--config-dir {config_dir} is not a folder. Give the folder that holds your config groups.")
    for file in folder.rglob("*.yaml"):
        if folder != CONFIG_FOLDER and (CONFIG_FOLDER / file.relative_to(folder)).exists():
            raise UserError(f"{file} has the name of a built-in config, which Hydra would take instead. Rename it.")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return [f"hydra.searchpath=[{literal(f'file://{folder}')}]"]


def finish_config(
    command: str, config: DictConfig, overrides: Sequence[str], config_dir: str | Path | None
) -> DictConfig:
    """Refuse top-level options that nothing reads, and record the overrides and the user's config folder."""
    primary, groups = COMMANDS[command].defaults(), ["sweep"]
    for key in config:
        if key not in (*primary, *groups, "hydra"):
            raise _unknown_option(command, str(key))
    OmegaConf.set_struct(config, False)
    if config_dir is not None and "allow" in config:
        config.allow = sorted({*config.allow, *_targets_named_in(Path(config_dir).expanduser())})
    config.overrides = [uninterpolated(override) for override in overrides]
    config.config_dir = None if config_dir is None else str(Path(config_dir).expanduser().resolve())
    OmegaConf.set_struct(config, True)
    with explained_errors(command):
        values = dict(_dotted_items(OmegaConf.to_container(config, resolve=True)))
    missing = [key for key, value in values.items() if value == MISSING]
    if missing and not (values.get("resume") or values.get("repeat")):  # those bring their own settings
        raise UserError(f"{command} needs {'= and '.join(missing)}=. See: wildlife-det {command} --help")
    return config


def plain(config: DictConfig) -> dict[str, Any]:
    """A config as resolved, ordinary Python values."""
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


@contextmanager
def explained_errors(command: str) -> Iterator[None]:
    """Turn Hydra's and OmegaConf's errors into one line that names the option and the fix."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        choices = f" Choose from: {', '.join(error.options)}." if error.options else ""
        raise UserError(f"{group}={name} is not known.{choices}") from error
    except OverrideParseException as error:
        raise UserError(
            f"Cannot read the option {error.override}. Put its value in quotes: \"key='value'\"."
        ) from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        message = " ".join(str(error).split())
        if unknown := re.match(r"Could not override '(.+?)'", message):
            raise _unknown_option(command, unknown[1]) from error
        if sweep := re.match(r"Ambiguous value for argument '(.+?)'", message):
            raise UserError(
                f"{sweep[1]} gives several values. Add -m to sweep them, or write a list as [a,b]."
            ) from error
        raise UserError(f"The configuration is not valid: {message}") from error


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Compose with our configs, also inside a program that uses Hydra itself."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
            yield
    finally:
        GlobalHydra.instance().hydra = outer


def _unknown_option(command: str, key: str) -> UserError:
    with _own_hydra():
        known = [name for name, _ in _dotted_items(OmegaConf.to_container(compose(command)))]
    known += [folder.relative_to(CONFIG_FOLDER).as_posix() for folder in CONFIG_FOLDER.rglob("*") if folder.is_dir()]
    close = [name for name in known if name.endswith(f".{key}") or name.endswith(f"_{key}")]
    close += get_close_matches(key, [name for name in known if name != key], n=1, cutoff=0.7)
    hint = f" Did you mean {close[0]}?" if close else ""
    return UserError(f"{key} is not an option of {command} as configured.{hint} See: wildlife-det {command} --help")


def _dotted_items(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        yield f"{prefix}{key}", value
        if isinstance(value, dict):
            yield from _dotted_items(value, f"{prefix}{key}.")


def _targets_named_in(folder: Path) -> Iterator[str]:
    for file in folder.rglob("*.yaml"):
        yield from re.findall(r"_target_:\s*['\"]?([\w.]+)", file.read_text(encoding="utf-8-sig"))
