import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wildlife_det.config.composition import load_options, resolve_config
from wildlife_det.options import COMMANDS
from wildlife_det.options.presets import CONFIG_FOLDER


def test_help_lists_the_commands_without_loading_torch():
    code = "import sys; from wildlife_det.cli.main import main; main(['--help']); main(['train', '--help']);"
    result = subprocess.run([sys.executable, "-c", code + "sys.exit('torch' in sys.modules)"], capture_output=True)
    assert result.returncode == 0
    assert all(command in result.stdout.decode() for command in COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(cli, command):
    assert f"wildlife-det {command} " in cli(command, "--help").out


@settings(max_examples=15)
@given(st.text("a1 é[](){},=$\\:*#?", min_size=1, max_size=12))
def test_any_path_arrives_as_typed(name):
    assert resolve_config("profile", [f"output=x{name}", "model/backbone=csp_darknet"])["output"] == f"x{name}"


@pytest.mark.parametrize("path", sorted((CONFIG_FOLDER / "experiment").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_experiment_composes(path):
    config = resolve_config("train", [f"experiment={path.stem}", "data.root=somewhere"])
    assert config != resolve_config("train", ["data.root=somewhere"]) | {"overrides": config["overrides"]}


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("data.root=nowhere", "nowhere"),
        ("epochs=3", "Did you mean trainer.max_epochs?"),
        ("+epochs=3", "epochs is not an option"),
        ("+augment.blur=1", "blur"),
        ("+trainer.epochs=1", "epochs"),
        ("+model.neck.colour=1", "colour"),
        ("+model.nms.limit=1", "limit"),
        ("+optimizer.momentum=0.9", "momentum"),
        ("model=yolov9", "Choose from: compact"),
        ("model.box_loss=siou", "giou"),
        ("model.levels=[3,5]", "run of levels"),
        ("image_size=100", "image_size=96"),
        ("model.backbone.pool_first=no", "Give true or false"),
        ("+optimizer.fused=off", "Give true or false"),
        ("model={backbone:{pool_first:no}}", "model.backbone.pool_first is a switch"),
        ("model.backbone= {pool_first:no}", "model.backbone.pool_first is a switch"),
        ("model.backbone.pool_first='false'", "without quotes"),
        ("+trainer.benchmark=no", "Give true or false"),
        ("batch_size=many", "whole number"),
        ("augment.mosaic=2", "from 0 to 1"),
        ("seed=1,2", "Add -m"),
        ("sweep=optuna", "Add -m"),
        ("weights=nothing.safetensors", "does not exist"),
        ("freeze_backbone=true", "random weights"),
        ("fast", "key=value"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(cli, quick, tmp_path, mistake, cause):
    error = cli("train", *quick, mistake, status=1).err
    assert cause in error
    assert error.count("\n") == 1
    assert not list((tmp_path / "cwd").iterdir())


def test_a_switch_from_the_environment_must_be_decoded(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PRETRAINED", "false")
    (tmp_path / "experiment").mkdir()
    for name, value in {"text": "${oc.env:PRETRAINED}", "decoded": "${oc.decode:${oc.env:PRETRAINED}}"}.items():
        config = f"# @package _global_\nmodel:\n  backbone:\n    pretrained: {value}"
        (tmp_path / "experiment" / f"{name}.yaml").write_text(config)
    error = cli("train", "--config-dir", tmp_path, "experiment=text", "data.root=photos", status=1).err
    assert "model.backbone.pretrained is a switch" in error
    options = load_options("train", ["experiment=decoded", "data.root=photos"], tmp_path)
    assert options.model["backbone"]["pretrained"] is False


def test_a_missing_option_is_named(cli):
    assert "data.root=" in cli("train", status=1).err


def test_a_config_named_like_a_built_in_is_refused(cli, tmp_path):
    (tmp_path / "mine" / "model").mkdir(parents=True)
    (tmp_path / "mine" / "model" / "compact.yaml").write_text("name: mine")
    assert "Rename it" in cli("profile", "--config-dir", tmp_path / "mine", status=1).err
