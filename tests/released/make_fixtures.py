"""Saves what a release writes, so that later versions can be tested against it.

Run it with that release installed, in an empty folder, and copy the result to ``format_N`` beside this file.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

TINY = [
    "data.root=scenes",
    "model/backbone=csp_darknet",
    "model.width=0.06",
    "model.neck.channels=16",
    "model.head.channels=24",
    "image_size=96",
    "batch_size=8",
    "optimizer.lr=0.01",
    "plots=false",
]
LONG = ["min_epoch_size=256", "trainer.max_epochs=12", "trainer.check_val_every_n_epoch=4"]
SHORT = ["min_epoch_size=0", "trainer.max_epochs=1", "model.width=0.01"]

# Each runs the command line, and dies without warning part of the way through.
KILLED_TRAINING = """
import os, signal, sys
from wildlife_det.cli.main import main
from wildlife_det.training.progress import Progress
def die(self, trainer, *_):
    if trainer.current_epoch == 10:
        os.kill(os.getpid(), signal.SIGKILL)
Progress.on_train_batch_end = die
main(sys.argv[1:])
"""
KILLED_PREDICTION = """
import os, signal, sys, time
from wildlife_det import Predictor
from wildlife_det.cli.main import main
detect, calls = Predictor.detect, []
def die(self, photos):
    calls.append(time.sleep(1.1))
    if len(calls) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return detect(self, photos)
Predictor.detect = die
main(sys.argv[1:])
"""


def run(*arguments, killed=None):
    start = ["-c", killed] if killed else ["-m", "wildlife_det"]
    ended = subprocess.run([sys.executable, *start, *arguments], env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert ended.returncode == (-signal.SIGKILL if killed else 0)


if __name__ == "__main__":
    from wildlife_det.data.demo import write_scenes

    write_scenes(Path("scenes"), train=12, val=6)
    photos = ["source=scenes/val/images", "annotate=false", "batch_size=2", "threshold=0.1"]
    run("train", *TINY, *LONG, "output=run")
    run("train", *TINY, *LONG, "output=killed_run", killed=KILLED_TRAINING)
    run("export", "weights=run", "output=export")
    run("predict", "weights=export", *photos, "output=job")
    run("predict", "weights=export", *photos, "output=killed_job", killed=KILLED_PREDICTION)
    run("census", "source=scenes/val/images", "predictions=job", "review_photos=5", "output=census")
    run("train", "-m", *TINY, *SHORT, "seed=0,1", "output=sweep")
    search = ["sweep=optuna", "hydra.sweeper.n_trials=2", "optimizer.weight_decay=interval(0.01,0.1)"]
    run("train", "-m", *TINY, *SHORT, *search, "output=search")
    for large in (*Path().glob("*/*/last.ckpt"), Path("census/report.html")):
        large.unlink()
    shutil.rmtree("outputs", ignore_errors=True)
