"""Where config groups are found: in ``conf``, and in a user's own folder."""

import re
import sys
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.options.presets import CONFIG_FOLDER


def open_config_dir(config_dir: str | Path) -> Path:
    """Check a user's config folder, make the modules in it importable, and return its full path."""
    folder = Path(config_dir).expanduser().resolve()
    if not folder.is_dir():
        raise UserError(f"--config-dir {config_dir} is not a folder. Give the folder that holds your config groups.")
    for file in folder.rglob("*.yaml"):
        if folder != CONFIG_FOLDER and (CONFIG_FOLDER / file.relative_to(folder)).exists():
            raise UserError(f"{file} has the name of a built-in config, which Hydra would take instead. Rename it.")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return folder


def group_choices(group: str, config_dir: str | Path | None = None) -> list[str]:
    """The names that a group such as ``model/neck`` offers."""
    folders = [CONFIG_FOLDER] if config_dir is None else [CONFIG_FOLDER, Path(config_dir).expanduser()]
    return sorted({file.stem for folder in folders for file in (folder / group).glob("*.yaml")})


def components_named_in(folder: Path) -> set[str]:
    """Every ``_target_`` in a user's config folder."""
    texts = (file.read_text(encoding="utf-8-sig") for file in folder.rglob("*.yaml"))
    return {name for text in texts for name in re.findall(r"_target_:\s*['\"]?([\w.]+)", text)}
