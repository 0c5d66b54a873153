"""Both papers' ablations, shrunk to fit a CPU, as multiruns over three seeds.

python experiments/ablations.py paper1 GLACIER_BAY_SEALS FOLDER
python experiments/ablations.py paper2 AFRICAN_WILDLIFE FOLDER

The runs go into FOLDER, where the same command takes them up after a break. Their scores go into ablation_PAPER.csv
beside this file, and the comparison in docs/models.md is printed.
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd

from wildlife_det import compare_runs, load_runs

# SGD, which the papers run for hundreds of epochs, has barely begun after so few.
SHRUNK = "seed=0,1,2 data.split_ratio=null optimizer=adamw optimizer.lr=0.003 plots=false"
_PAPER1 = "image_size=256 min_epoch_size=0 trainer.max_epochs=20 trainer.check_val_every_n_epoch=10"
_PAPER2 = "image_size=192 trainer.max_epochs=12 trainer.check_val_every_n_epoch=12"
SWEEPS = {
    # Paper 1 changes the width, so each of its models is halved on its own.
    "paper1": [
        f"experiment=paper1_baseline model.width=0.25 {_PAPER1}",
        f"experiment=paper1 model.width=0.225 {_PAPER1}",
    ],
    "paper2": [f"experiment=paper2_baseline,paper2_sppf,paper2_p6,paper2_gsconv,paper2 model.width=0.25 {_PAPER2}"],
}


def describe(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The mean, its spread and its difference from the first experiment, as text."""
    table = compare_runs(runs, metric=metric, by="experiment")
    difference = table.apply("{0.difference:+.3f} ({0.low:+.3f} to {0.high:+.3f}): {0.verdict}".format, axis=1)
    return pd.DataFrame(
        {
            metric: table.apply("{0[mean]:.3f} ± {0[std]:.3f}".format, axis=1),
            f"{metric} against the baseline": difference.mask(table["verdict"] == "baseline", ""),
        }
    )


def main(paper: str, root: str, folder: str) -> None:
    outputs = [Path(folder, f"{paper}-{number}") for number in range(len(SWEEPS[paper]))]
    for sweep, output in zip(SWEEPS[paper], outputs, strict=True):
        options = [*sweep.split(), *SHRUNK.split(), f"data.root={root}", f"output={output}"]
        subprocess.run([sys.executable, "-m", "wildlife_det", "train", "-m", *options], check=True)
    runs = load_runs(*outputs)
    scores = runs[["experiment", "seed", "map_50", "map", "parameters", "gflops", "train_seconds"]]
    scores.round(4).to_csv(Path(__file__).with_name(f"ablation_{paper}.csv"), index=False)
    print(pd.concat([describe(runs, "map_50"), describe(runs, "map")], axis=1).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
