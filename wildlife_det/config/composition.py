"""Having Hydra compose a command's config, and filling the command's options from it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import MISSING, DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from wildlife_det.config.groups import components_named_in, group_choices, open_config_dir
from wildlife_det.config.inheritance import inherit
from wildlife_det.config.overrides import OPEN_NODES, literal, protect, typed_keys
from wildlife_det.core.components import takes_bool
from wildlife_det.core.errors import UserError
from wildlife_det.options import COMMANDS, CommandOptions
from wildlife_det.options.few_shot import FewShotOptions
from wildlife_det.options.presets import CONFIG_FOLDER, own_hydra

_OPTIONAL_GROUPS = ("experiment", "sweep", "logger", "scheduler", "callbacks", "augment")


def _demo_scenes() -> str:
    from wildlife_det.labels.demo import write_scenes  # loads OpenCV, which most commands compose without

    return str(write_scenes(Path("outputs", "demo-scenes")))


OmegaConf.register_new_resolver("demo_scenes", _demo_scenes, replace=True)
for _command, _schema in COMMANDS.items():
    ConfigStore.instance().store(f"wildlife_det_{_command}", _schema.defaults(), provider="wildlife_det")
ConfigStore.instance().store("wildlife_det_few_shot", FewShotOptions.defaults(), provider="wildlife_det")


def load_options(
    command: str, overrides: Sequence[str], config_dir: str | Path | None = None, *, job_number: int | None = None
) -> CommandOptions:
    """The checked options of one run of a command. ``job_number`` is that of a job in a sweep."""
    values = resolve_config(command, overrides, config_dir, job_number=job_number)
    if missing := [key for key, value in dotted_items(values) if value == MISSING]:
        raise UserError(f"{command} needs {'= and '.join(missing)}=. See: wildlife-det {command} --help")
    given = typed_keys([each for each in overrides if not each.lstrip("+~").startswith(("hydra", "experiment=null"))])
    options = COMMANDS[command].from_dict(inherit(command, values, given))
    _check_switches(values)  # last, as it imports the components
    return options


def _check_switches(values: Mapping[str, Any]) -> None:
    """A typed ``no``, a quoted ``'false'`` and an environment variable are text, which a component takes for true."""
    items = dict(dotted_items(values)) | {"trainer": {"_target_": "lightning.Trainer"}}
    for key, value in items.items():
        component, _, argument = key.rpartition(".")
        if isinstance(value, str) and takes_bool(items.get(component, {}), argument):
            raise UserError(f"{key} is a switch, and got the text {value!r}. Give true or false, without quotes.")


def resolve_config(
    command: str, overrides: Sequence[str], config_dir: str | Path | None = None, *, job_number: int | None = None
) -> dict[str, Any]:
    """A command's config as plain values, with the ``overrides`` and ``config_dir`` that it came from."""
    config = compose_config(command, protect(overrides), config_dir, job_number=job_number)
    sweeps = config.hydra.runtime.choices.get("sweep") or config.hydra.sweeper.params
    if job_number is None and (sweeps or any(key.startswith("hydra") for key in typed_keys(overrides))):
        raise UserError("These options describe a sweep, or how to launch one. Add -m to the command line.")
    outer = HydraConfig.instance().cfg
    try:
        HydraConfig.instance().set_config(config)  # for ${hydra:...}
        with explained_errors(command), open_dict(config):
            del config["hydra"]
            config.pop("sweep", None)
            values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    finally:
        HydraConfig.instance().cfg = outer
    if unknown := values.keys() - COMMANDS[command].defaults():
        raise _unknown_option(command, min(unknown))
    folder = None if config_dir is None else open_config_dir(config_dir)
    if folder and isinstance(values.get("allow"), list):
        values["allow"] = sorted({*values["allow"], *components_named_in(folder)})
    return values | {"overrides": list(overrides), "config_dir": folder and str(folder)}


def compose_config(
    command: str, overrides: Sequence[str], config_dir: str | Path | None = None, *, job_number: int | None = None
) -> DictConfig:
    """What Hydra composes from overrides in its own grammar, with its settings under ``hydra``."""
    with explained_errors(command), own_hydra(), initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
        config = compose(command, for_hydra(overrides, config_dir), return_hydra_config=True)
    config.hydra.job.num = config.hydra.job.id = job_number or 0
    return config


def for_hydra(overrides: Sequence[str], config_dir: str | Path | None) -> list[str]:
    """The overrides with their groups checked, and one that has Hydra search a user's config folder."""
    folders = [] if config_dir is None else [literal(f"file://{open_config_dir(config_dir)}")]
    return [*map(_checked_group, overrides), *(f"hydra.searchpath=[{folder}]" for folder in folders)]


def _checked_group(override: str) -> str:
    """Hydra has no ``null`` for a group, and would set ``model.neck=fpn`` as text."""
    key, _, value = override.partition("=")
    group = key.replace(".", "/")
    if not group_choices(group):
        return override
    if value == "null" and key in _OPTIONAL_GROUPS:
        return f"~{key}"
    if key != group and re.fullmatch(r"(?!null$)\w+", value):
        raise UserError(f"{key} is a config group, which is chosen with slashes. Write {group}={value}.")
    if key == group and re.fullmatch(r"null|true|false|[\d.]*", value.lower()):
        raise UserError(f"{override} is not known. Choose from: {', '.join(group_choices(group))}.")
    return override


def dotted_items(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every entry of a config by its dotted name, each parent before its children."""
    for key, value in node.items():
        yield f"{prefix}{key}", value
        if isinstance(value, dict):
            yield from dotted_items(value, f"{prefix}{key}.")


@contextmanager
def explained_errors(command: str) -> Iterator[None]:
    """Turn Hydra's and OmegaConf's errors into one line that names the option and the fix."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        choices = f" Choose from: {', '.join(error.options)}." if error.options else ""
        own = " Give a folder of your own as data.root=." * group.startswith("data")
        raise UserError(f"{group}={name} is not known.{choices}{own}") from error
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


def _unknown_option(command: str, key: str) -> UserError:
    known = [name for name, _ in dotted_items(resolve_config(command, []))]
    known += [folder.relative_to(CONFIG_FOLDER).as_posix() for folder in CONFIG_FOLDER.rglob("*") if folder.is_dir()]
    close = [name for name in known if name.endswith(f".{key}") or name.endswith(f"_{key}")]
    if key not in known:  # or it is well spelt, and another choice, such as model=hub, has taken it away
        close += get_close_matches(key, known, n=1, cutoff=0.7)
    hint = f" Did you mean {close[0]}?" if close else ""
    hint += f" To add an argument, write +{key}=." * key.startswith(OPEN_NODES)
    return UserError(f"{key} is not an option of {command} as configured.{hint} See: wildlife-det {command} --help")
