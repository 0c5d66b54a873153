"""The runs of both papers' ablations and of the comparison of presets, at sizes that a CPU can afford.

python experiments/studies.py paper1 GLACIER_BAY_SEALS FOLDER
python experiments/studies.py paper2 AFRICAN_WILDLIFE FOLDER
python experiments/studies.py presets AFRICAN_WILDLIFE FOLDER

The runs go into FOLDER, where the same command takes them up after a break. To use several cores, start it once for
each with OMP_NUM_THREADS=1. study_tables.py then makes the tables.
"""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from wildlife_det.runs.folder import RECORD, read_run

SEEDS = (0, 1, 2)
# SGD, which the papers run for hundreds of epochs, has barely begun after so few.
_ABLATION = "data.split_ratio=null optimizer=adamw optimizer.lr=0.004 image_size=384 min_epoch_size=0"
_PAPER1 = f"{_ABLATION} tile_size=640 trainer.max_epochs=50 trainer.check_val_every_n_epoch=5"
_PAPER2 = (
    f"{_ABLATION} model/backbone=timm model.backbone.max_channels=1024 model.neck.channels=256 model.width=0.25"
    " pretrained_rate=0.3 freeze_to_stride=8 trainer.max_epochs=32 trainer.check_val_every_n_epoch=2"
)
# Paper 1 changes the width, so each of its models is halved on its own.
PAPER1_WIDTHS = {"paper1_baseline": 0.25, "paper1": 0.225}
PAPER2_STEPS = ("paper2_baseline", "paper2_sppf", "paper2_p6", "paper2_gsconv", "paper2")
PRESETS = (
    *("compact", "efficientdet_d0", "yolov5s", "yolov5s_gs", "yolov5s_focus", "yolov5s_se"),
    *("yolov3_tiny", "yolov4_tiny", "yolov7_tiny", "yolov6s", "ssd", "faster_rcnn", "hub", "yolov4", "yolov3"),
)
_BUDGET = "image_size=256 batch_size=8 trainer.max_epochs=6 trainer.check_val_every_n_epoch=3"
STUDIES = {
    "presets": {name: f"model={name} {_BUDGET}" for name in PRESETS},
    "paper1": {
        f"{name}-{seed}": f"experiment={name} model.width={width} seed={seed} {_PAPER1}"
        for seed in SEEDS
        for name, width in PAPER1_WIDTHS.items()
    },
    "paper2": {f"{name}-{seed}": f"experiment={name} seed={seed} {_PAPER2}" for seed in SEEDS for name in PAPER2_STEPS},
}


def train(run: Path, options: list[str]) -> None:
    """Start a run, or resume it, unless it has finished or another process has it."""
    with suppress(Timeout), FileLock(run.with_name(f".{run.name}.lock"), timeout=0):
        if not (run / RECORD).exists():
            arguments = [*options, "plots=false", f"output={run}"]
        elif read_run(run)[1]["status"] != "finished":
            arguments = [f"resume={run}"]
        else:
            return
        subprocess.run([sys.executable, "-m", "wildlife_det", "train", *arguments], check=True)


if __name__ == "__main__":
    study, root, folder = sys.argv[1:]
    for name, options in STUDIES[study].items():
        train(Path(folder, study, name), [*options.split(), f"data.root={root}"])
