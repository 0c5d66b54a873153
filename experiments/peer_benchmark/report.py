"""The writing of results.md."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

Rows = list[dict[str, Any]]

_SIDES = {"ours": "wildlife-det", "peer": "Ultralytics"}


def write_report(results: dict[str, Any], folder: Path) -> str:
    """Write what has been measured so far, and return the text."""
    sections = {"latency": _latency, "training": _training}
    blocks = [
        "# wildlife-det beside Ultralytics",
        "Written by `python experiments/peer_benchmark`. The sides take turns. A timed figure is the median of its"
        " rounds, with their range in brackets.",
    ]
    for part, section in sections.items():
        if part in results:
            blocks += [*section(results[part]["rows"]), describe_setting(results[part]["setting"])]
    text = "\n\n".join(blocks) + "\n"
    if results:
        (folder / "results.md").write_text(text, encoding="utf-8")
    return text


def _latency(rows: Rows) -> list[str]:
    lines = [[_SIDES[row["side"]], row["model"], row["size"], _figure(row["ms"])] for row in rows]
    ours, at_default = rows[:2]
    at_ours = next(row for row in rows if row["side"] == "peer" and row["size"] == ours["size"])
    return [
        "## The network alone",
        "ONNX Runtime with its default settings, float32, one image, the data's classes. Box decoding is included and"
        " suppression is not. The presets and the peer are timed with random weights.",
        table(["Library", "Model", "px", "ms"], lines),
        f"{ours['model']} at {ours['size']} px runs at {_ratio(at_default, ours, 'ms')} times the speed of"
        f" {at_default['model']} at {at_default['size']} px, and {_ratio(at_ours, ours, 'ms')} times at the same size.",
    ]


def _training(rows: Rows) -> list[str]:
    key, ours = "images_per_second", rows[0]
    lines = [
        [
            *(_SIDES[row["side"]], row["model"], row["threads"], row["gflops"], _figure(row[key])),
            *(f"{median(row[key]) * row['gflops']:.0f}", f"{median(row['loading_share']):.0%}"),
        ]
        for row in rows
    ]
    ratios = [median(ours[key]) * ours["gflops"] / median(row[key]) / row["gflops"] for row in rows[1:]]
    return [
        "## Training",
        f"{ours['steps']} steps of {ours['batch_size']} images at {ours['size']} px, early in the first epoch, with"
        " each side's default recipe, precision and augmentation. Loading is included. GFLOPs are those of one"
        " forward pass of the network that is trained, counted by torch for both.",
        table(["Library", "Model", "Threads", "GFLOPs", "Images a second", "Times GFLOPs", "Between steps"], lines),
        f"We take {_ratio(ours, rows[1], key)} times the images a second of the peer as it comes, and"
        f" {_ratio(ours, rows[2], key)} times with the peer set to use every core. Scaled to equal GFLOPs, that is"
        f" {ratios[0]:.2f} and {ratios[1]:.2f} times.",
    ]


def describe_setting(setting: dict[str, Any]) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in setting["versions"].items())
    quick = " A quick run, whose figures are rough." if setting["quick"] else ""
    return (
        f"{setting['cores']} cores of {setting['processor']} ({', '.join(setting['instructions'])}); {versions}.{quick}"
    )


def _figure(rounds: Sequence[float]) -> str:
    return f"{median(rounds):.3g}" + (f" ({min(rounds):.3g} to {max(rounds):.3g})" if len(rounds) > 1 else "")


def _ratio(above: dict[str, Any], below: dict[str, Any], key: str) -> str:
    return f"{median(above[key]) / median(below[key]):.2f}"


def table(header: Sequence[str], lines: Iterable[Sequence[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in (header, ["---"] * len(header), *lines))
