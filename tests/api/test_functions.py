import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wildlife_det
from wildlife_det import UserError
from wildlife_det.config.composition import load_options
from wildlife_det.config.overrides import as_overrides

RELEASED = Path(__file__).parents[1] / "released" / "format_1"


def options(**keywords):
    return load_options("train", list(as_overrides({"data": {"root": "x"}} | keywords)))


def test_keywords_mean_what_overrides_mean():
    given = options(
        model="yolov5s",
        data={"root": Path("a,b=c"), "classes": ["red deer", "7"], "rename": {"a fawn": "red deer"}},
        trainer={"max_epochs": 3, "max_time": "00:00:30:00"},
        callbacks={"early_stopping": None},
        optimizer={"lr": 1e-5},
        tile_size=None,
        plots=False,
        **{"model/size": "n"},
    )
    assert (given.model["name"], given.model["width"]) == ("yolov5s", 0.25)
    assert (given.data.root, given.data.classes) == ("a,b=c", ["red deer", "7"])
    assert given.data.rename == ["a fawn:red deer"]
    assert (given.trainer.max_epochs, given.trainer.others) == (3, {"max_time": "00:00:30:00"})
    assert (given.optimizer["lr"], given.optimizer["weight_decay"]) == (1e-5, 0.05)
    assert (given.callbacks["early_stopping"], given.tile_size, given.plots) == (None, None, False)


def test_keywords_may_come_from_numpy_or_name_classes():
    blur = {"blur": {"_target_": "albumentations.Blur"}}
    given = options(data=Path("photos"), seed=np.int64(3), allow=np.array(["a.b"]), augment={"transforms": blur})
    assert (given.data.root, given.seed, given.allow, given.augment.transforms) == ("photos", 3, ["a.b"], blur)


def test_none_turns_a_group_off():
    given = options(experiment=None, logger=None, scheduler=None, callbacks=None, augment=None)
    assert (given.logger, given.scheduler, given.callbacks, given.augment.mosaic) == ({}, {}, {}, 0)


def test_a_data_config_may_rename_classes_with_a_map(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "mine.yaml").write_text("root: photos\nrename: {Zebra: zebra}")
    assert load_options("audit", ["data=mine"], tmp_path).data.rename == {"Zebra": "zebra"}
    typed = load_options("audit", ["data.root=photos", "data.rename={Equus sp.:zebra}"])
    assert typed.data.rename == {"Equus sp.": "zebra"}


def test_a_run_stands_for_its_folder(trained, scenes, tmp_path):
    scores = wildlife_det.evaluate(weights=trained, data=scenes, plots=False, output=tmp_path / "scores")
    assert scores["map"] == pytest.approx(trained.metrics["map"])
    assert wildlife_det.Predictor(trained).info.threshold == trained.metrics["threshold"]


@settings(max_examples=15)
@given(st.text("a1 é[](){},=$\\:*#?'\"", min_size=1, max_size=12) | st.sampled_from(["null", "true", "1e3", "${x}"]))
def test_any_path_arrives_as_given(name):
    assert options(output=name).output == name


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: wildlife_det.train(epochs=3), "Did you mean trainer.max_epochs"),
        (lambda: wildlife_det.predict(Path("photos")), "keyword argument"),
        (lambda: wildlife_det.audit(data={"root": "x", "split": 1}), "data.split"),
        (lambda: wildlife_det.train(callbacks=[object()]), "Trainer of your own"),
        (lambda: wildlife_det.train(model={"neck": "fpn"}), "Write model/neck=fpn"),
        (lambda: wildlife_det.train(model=None), "Choose from: compact"),
        (lambda: wildlife_det.train(data="my-animals"), "as data.root="),
        (lambda: wildlife_det.train("trainer.max_steps=9"), r"write \+trainer.max_steps="),
        (lambda: wildlife_det.predict(source=["a.jpg", "b.jpg"]), "not a list"),
        (lambda: wildlife_det.sweep("learn"), "Choose from: .*train"),
    ],
)
def test_a_mistake_names_its_cause(call, cause):
    with pytest.raises(UserError, match=cause):
        call()


def test_results_are_folders_that_open_their_tables(tmp_path):
    photos = RELEASED / "scenes" / "val" / "images"
    found = wildlife_det.predict(
        "annotate=false", weights=RELEASED / "export", source=photos, threshold=0.1, output=tmp_path / "found"
    )
    assert found == tmp_path / "found"
    assert type(found / "counts.csv") is type(tmp_path)
    assert len(found.detections) == found.counts["total"].sum() == 10

    counted = wildlife_det.census(source=photos, predictions=found, output=tmp_path / "counted")
    assert counted.totals.set_index("label")["count"].to_dict() == {"grazer": 7, "wader": 0, "tortoise": 3}
    assert len(counted.files) == 6

    converted = wildlife_det.convert(data={"root": RELEASED / "scenes"}, format="coco", output=tmp_path / "coco")
    audited = wildlife_det.audit(data={"root": converted}, output=tmp_path / "audit")
    assert audited.report["class_names"] == ["grazer", "wader", "tortoise"]
    assert list(audited.problems) == ["kind", "file", "line", "message"]


def test_a_full_disk_is_one_line(cli, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    error = cli("census", f"source={RELEASED}/scenes/val/images", f"predictions={RELEASED}/job", status=1).err
    assert "No space left on device" in error
    assert error.count("\n") == 1


def test_crash_reports_are_off_before_another_library_imports_wandb(monkeypatch):
    monkeypatch.delenv("WANDB_ERROR_REPORTING", raising=False)
    code = "import wildlife_det, wandb; print(wandb.env.error_reporting_enabled())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_importing_the_package_leaves_the_process_alone():
    code = "import os, sys; from wildlife_det import predict;"
    code += "print('GOMP_SPINCOUNT' in os.environ, 'torch' in sys.modules)"
    environment = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "False False\n"
