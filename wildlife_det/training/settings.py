"""The config that a run really uses, given ``resume=``, ``repeat=`` and ``weights=``, and checks on it."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from wildlife_det.core.errors import UserError, check_choice, check_number
from wildlife_det.runs.folder import read_run
from wildlife_det.training.module import MONITORS
from wildlife_det.training.wandb_logging import check_logger
from wildlife_det.weights.building import named_components
from wildlife_det.weights.finding import find_weights
from wildlife_det.weights.storage import OWN_COMPONENTS, check_components, read_weights

# What may change when a run goes on or is repeated: where it runs and where its data now lies.
_MOVABLE = ("data.root", "workers", "allow", "trainer.accelerator", "trainer.precision")
_RUN_COMPONENTS = frozenset(
    {
        "lightning.pytorch.callbacks.EarlyStopping",
        "torch.optim.AdamW",
        "torch.optim.SGD",
        "wildlife_det.training.averaging.MovingAverage",
        "wildlife_det.training.progress.Progress",
    }
)


def settle_config(config: dict[str, Any], typed: list[str]) -> dict[str, Any]:
    """The final config of a run; ``typed`` names the options that the user gave."""
    if config["resume"] is not None:
        config = _from_run(config, typed, "resume", changeable=("trainer.max_epochs",))
    elif config["repeat"] is not None:
        config = _from_run(config, typed, "repeat", changeable=("output", "seed", "weights", "trainer.devices"))
    elif config["weights"] is not None:
        config = _from_weights(config, typed)
    elif "transfer" in typed:
        raise UserError("transfer= needs weights= to transfer from.")
    from_scratch = config["weights"] is None and not config["model"]["backbone"].get("pretrained")
    if from_scratch and (idle := [key for key in typed if key in ("pretrained_rate", "freeze_to_stride")]):
        raise UserError(
            f"{idle[0]} has no effect on a network that starts from scratch. Leave it out, or give weights=."
        )
    _check(config)
    return config


def _from_run(config: dict[str, Any], typed: list[str], option: str, *, changeable: tuple[str, ...]) -> dict[str, Any]:
    folder = Path(config[option]).expanduser()
    saved = read_run(folder)[0] | {"resume": None, "repeat": None, "output": None, "allow": config["allow"]}
    built = [saved.get(name) for name in ("model", "optimizer", "callbacks", "trainer")]
    check_components(built, OWN_COMPONENTS | _RUN_COMPONENTS | set(config["allow"]), folder)
    for key in typed:
        if key not in (option, *changeable, *_MOVABLE):
            others = ", ".join((*changeable, *_MOVABLE))
            raise UserError(
                f"{key} cannot be changed with {option}=, which uses the run's own settings. These can: {others}."
            )
        _copy_option(key, config, saved)
    return saved | {option: str(folder), "output": config["output"] if option == "repeat" else str(folder)}


def _from_weights(config: dict[str, Any], typed: list[str]) -> dict[str, Any]:
    """Unless the user chose a model, take the network and input size of the weights."""
    path = find_weights(config["weights"])
    info = read_weights(path, allow=config["allow"])[1]
    settled = config | {"weights": str(path.resolve())}
    model_keys = [key for key in typed if key.startswith("model")]
    if "experiment" in typed or any(key == "model" or "/" in key for key in model_keys):
        return settled
    if model_keys:
        if _outline(info.model) != _outline(config["model"]):
            raise UserError(
                f"With {model_keys[0]}, the network of those weights must be named too. Add"
                f" model={info.model.get('name')}, and the other model options of their run."
            )
    else:
        settled["model"] = info.model
    return settled if "image_size" in typed else settled | {"image_size": info.image_size}


def _outline(model: Mapping[str, Any]) -> tuple[Any, ...]:
    return model["name"], model["backbone"].get("name"), model["levels"], sorted(named_components(dict(model)))


def _copy_option(key: str, source: Mapping[str, Any], target: dict[str, Any]) -> None:
    *parents, name = key.split(".")
    reduce(dict.__getitem__, parents, target)[name] = reduce(dict.__getitem__, parents, dict(source))[name]


def _check(config: Mapping[str, Any]) -> None:
    check_number("seed", config["seed"], low=0, high=2**32 - 1, whole=True)
    check_number("batch_size", config["batch_size"], low=1, whole=True)
    check_number("min_epoch_size", config["min_epoch_size"], low=0, whole=True)
    check_choice("freeze_to_stride", config["freeze_to_stride"], (0, 2, 4, 8, 16, 32))
    check_number("cache_gb", config["cache_gb"], low=0)
    check_number("pretrained_rate", config["pretrained_rate"], low=0, high=1)
    check_number("trainer.max_epochs", config["trainer"]["max_epochs"], low=1, whole=True)
    check_number("optimizer.lr", config["optimizer"]["lr"], low=0)
    if config["workers"] != "auto":
        check_number("workers", config["workers"], low=0, whole=True)
    for flag in ("freeze_backbone", "plots"):
        check_choice(flag, config[flag], (True, False))
    stopping = config["callbacks"].get("early_stopping") or {}
    check_choice("callbacks.early_stopping.monitor", stopping.get("monitor", "map"), MONITORS)
    check_logger(config["logger"])
    model = config["model"]
    shared = ("name", "levels", "activation", "box_loss", "nms", "width", "depth", "backbone", "neck", "head")
    for option, given, known in (("model", model, shared), ("model.nms", model["nms"], ("kind", "overlap"))):
        if unknown := given.keys() - known:
            raise UserError(f"{option}.{min(unknown)} is not an option. Those under {option} are: {', '.join(known)}.")
