"""The example of docs/extending.md, as the page gives it."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np

from wildlife_det.labels.demo import write_scenes

PAGE = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
QUICK = ["image_size=64", "batch_size=8", "min_epoch_size=0", "trainer.max_epochs=1", "plots=false"]


def test_own_parts_train_and_their_weights_load_again(cli, monkeypatch, request):
    monkeypatch.setattr(sys, "path", list(sys.path))
    request.addfinalizer(lambda: sys.modules.pop("my_parts", None))
    for name, text in re.findall(r"^`(my-parts/\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    write_scenes(Path("my-animals"), train=8, val=4)
    path_before = list(sys.path)

    def forget_the_folder():
        sys.path[:] = path_before
        sys.modules.pop("my_parts", None)

    profile, train, predict, foggy = map(shlex.split, re.findall(r"^wildlife-det (.*)", PAGE, re.MULTILINE))
    for command in (
        profile,
        [*train, *QUICK],
        predict,
        [*foggy, *QUICK, "model/backbone=csp_darknet", "model.width=0.125"],
    ):
        cli(*command)
        forget_the_folder()
    assert len(Path("my-results/counts.csv").read_text().splitlines()) == 1 + 12
    assert "lr-AdamW/pg1" in Path("foggy-run/table/version_0/metrics.csv").read_text()

    cli("evaluate", "--config-dir", "my-parts", "weights=my-run", "data.root=my-animals", "plots=false", "output=again")
    assert json.loads(Path("again/metrics.json").read_text()) == json.loads(Path("my-run/metrics.json").read_text())
    forget_the_folder()

    assert "my_parts." in cli("predict", "weights=my-run", "source=my-animals", status=1).err
    assert "my_parts" not in sys.modules

    names = {}
    exec(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[-1], names)
    assert names["predictor"](np.zeros((48, 64, 3), np.uint8)).class_names == ("grazer", "wader", "tortoise")
    model = names["predictor"].info.model
    assert [model[part]["_target_"] for part in ("backbone", "neck", "head")] == [
        "my_parts.Stairs",
        "my_parts.Even",
        "my_parts.DropoutHead",
    ]
