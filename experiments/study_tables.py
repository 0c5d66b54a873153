"""The table and the plot of a study that studies.py has run.

python -m experiments.study_tables STUDY DATA FOLDER

Each run's scores go into study_STUDY.csv beside this file, and the plot into docs/pictures. The table is printed. The
study of presets times each network, so leave the computer idle for it.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

import wildlife_det
from experiments.studies import STUDIES
from wildlife_det.analysis import markdown_table, plot_training_curves
from wildlife_det.options.train import is_pretrained
from wildlife_det.runs.folder import read_run

HERE = Path(__file__).parent
SCORES = ["map_50", "map"]
COSTS = {"parameters": "Millions of parameters", "gflops": "GFLOPs", "latency_ms": "Latency in ms"}
# The mAP50 that each paper reports on its own data: table 3 of paper 1, and table 6 of paper 2.
PUBLISHED = {
    "Paper 1": {
        "yolov5s_se": 0.972,
        "yolov4": 0.965,
        "yolov5s_focus": 0.961,
        "efficientdet_d0": 0.942,
        "yolov3": 0.786,
    },
    "Paper 2": {
        "yolov5s_gs": 0.854,
        "ssd": 0.825,
        "yolov5s": 0.822,
        "yolov7_tiny": 0.817,
        "yolov6s": 0.801,
        "faster_rcnn": 0.740,
        "yolov3_tiny": 0.657,
        "yolov4_tiny": 0.626,
    },
}


def ablation(runs: list[Path], root: str) -> tuple[pd.DataFrame, Figure]:
    """Score the runs, and print each experiment's difference from the first."""
    with TemporaryDirectory() as folder:
        scored = [Path(folder, run.name) for run in runs]
        for run, output in zip(runs, scored, strict=True):
            wildlife_det.evaluate(weights=run, data={"root": root}, plots=False, output=output)
        table = wildlife_det.load_runs(*scored)
        print(markdown_table(wildlife_det.compare_runs(table, metric=SCORES, by="experiment")))
        figure = plot_training_curves(table, metric=SCORES, by="experiment")
    return table[["experiment", "seed", *SCORES, "parameters", "gflops", "best_epoch"]], figure


def presets(runs: list[Path]) -> tuple[pd.DataFrame, Figure]:
    """Time the runs' networks in turns, and print their scores beside their costs."""
    table = wildlife_det.load_runs(*runs)[SCORES].assign(model=[run.name for run in runs])
    table["pretrained"] = [is_pretrained(read_run(run)[0]["model"]) for run in runs]
    with TemporaryDirectory() as folder:
        profiles = pd.DataFrame(
            wildlife_det.profile(weights=run, device="cpu", output=Path(folder, f"{run.name}-{turn}"))
            | {"model": run.name}
            for turn in range(3)
            for run in runs
        )
    profiles["parameters"] = profiles.filter(like="parameters").min(axis=1)  # once folded, if it folds
    table = table.join(profiles.groupby("model")[list(COSTS)].median(), on="model").sort_values("map", ascending=False)
    print(table.round(3).to_string(index=False))
    return table[["model", "pretrained", *SCORES, *COSTS]], trade_offs(table)


def trade_offs(table: pd.DataFrame) -> Figure:
    """A row for each preset, with a panel for its score, for each cost and for the papers' scores."""
    table = table.assign(parameters=table["parameters"] / 1e6).iloc[::-1]
    figure = Figure((12, 5), layout="constrained")
    *panels, papers = figure.subplots(1, 2 + len(COSTS), sharey=True)
    for axes, (column, title) in zip(panels, {"map": "mAP50-95", **COSTS}.items(), strict=True):
        for pretrained, label in ((True, "Pretrained"), (False, "From scratch")):
            rows = (table["pretrained"] == pretrained).to_numpy().nonzero()[0]
            axes.plot(table[column].iloc[rows], rows, "o", label=label)
        axes.set_xlabel(title)
        axes.grid(alpha=0.3)
        if column in COSTS:
            axes.set_xscale("log")
            axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
            axes.xaxis.set_major_formatter("{x:g}")
    panels[0].set_yticks(range(len(table)), table["model"])
    panels[0].legend(loc="lower right")
    for (paper, scores), style in zip(PUBLISHED.items(), ("C2s", "C4^"), strict=True):
        papers.plot(table["model"].map(scores), range(len(table)), style, label=paper)
    papers.set_xlabel("mAP50 in the papers")
    papers.grid(alpha=0.3)
    papers.legend(loc="upper left")
    return figure


if __name__ == "__main__":
    study, root, folder = sys.argv[1:]
    runs = [Path(folder, study, name) for name in STUDIES[study]]
    table, figure = presets(runs) if study == "presets" else ablation(runs, root)
    table.round(4).to_csv(HERE / f"study_{study}.csv", index=False)
    figure.savefig(HERE.parent / "docs" / "pictures" / f"study_{study}.png", dpi=110)
