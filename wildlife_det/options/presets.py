"""The ready-made configs in ``conf``."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from omegaconf import OmegaConf

from wildlife_det.core.errors import check_choice

_PACKAGE = Path(__file__).parents[1]
CONFIG_FOLDER = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def read_preset(group: str, name: str, **context: Any) -> dict[str, Any]:
    """What ``group=name`` gives on the command line. ``context`` holds the top-level options that it refers to."""
    check_choice(group, name, sorted(file.stem for file in (CONFIG_FOLDER / group).glob("*.yaml")))
    with own_hydra(), initialize_config_dir(str(CONFIG_FOLDER), version_base="1.3"):
        config = OmegaConf.merge(context, compose(f"{group}/{name}"))
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))[group]


@contextmanager
def own_hydra() -> Iterator[None]:
    """Set aside the Hydra of a calling program that uses it too, and the sweepers and launchers of Hydra's plugins.

    Those have the same names as ours in ``conf/hydra``, and Hydra would try to merge the two.
    """
    Plugins.instance()  # finds the plugins, which then store their configs
    outer, store = GlobalHydra.instance().hydra, ConfigStore.instance().repo["hydra"]
    groups = {group: store[group] for group in ("sweeper", "launcher")}
    GlobalHydra.instance().clear()
    store.update({group: {"basic.yaml": configs["basic.yaml"]} for group, configs in groups.items()})
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = outer
        store.update(groups)
