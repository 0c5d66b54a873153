"""What each of the three CPU settings gains in training: python experiments/cpu_tuning.py, on an idle computer.

Each variant trains the default network on generated scenes in a process of its own, because two of the settings
hold for a whole process. The figure is the median seconds per epoch, without the first epoch.
"""

import os
import platform
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch

from wildlife_det.labels.demo import write_scenes

OPTIONS = ["model.backbone.pretrained=false", "min_epoch_size=96", "trainer.max_epochs=4", "trainer.accelerator=cpu"]
OPENMP_DEFAULT = {"GOMP_SPINCOUNT": "300000"}
# Each variant's extra options, its environment, and whether another program keeps one core busy.
VARIANTS = {
    "All three settings": ([], {}, False),
    "Without the faster depthwise gradients": (["+callbacks.cpu_tuning.fast_depthwise=false"], {}, False),
    "Without keeping freed memory": (["+callbacks.cpu_tuning.keep_memory=false"], {}, False),
    "With OpenMP's own spin count": ([], OPENMP_DEFAULT, False),
    "All three settings, beside a busy program": ([], {}, True),
    "With OpenMP's own spin count, beside a busy program": ([], OPENMP_DEFAULT, True),
}


def seconds_per_epoch(scenes: Path, output: Path, options: list[str], environment: dict[str, str], busy: bool) -> float:
    command = [sys.executable, "-m", "wildlife_det", "train", f"data.root={scenes}", f"output={output}", "plots=false"]
    inherited = {name: value for name, value in os.environ.items() if name not in ("OMP_NUM_THREADS", *OPENMP_DEFAULT)}
    with ExitStack() as stack:
        if busy:
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        overrides = [*OPTIONS, *options, *sys.argv[1:]]
        subprocess.run([*command, *overrides], env=inherited | environment, check=True, stdout=subprocess.DEVNULL)
    return float(pd.read_csv(output / "history.csv")["seconds"][1:].median())


def main() -> None:
    bfloat16 = "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") else "float32"
    lines = [
        "# The gain of the CPU settings",
        "",
        f"`python experiments/cpu_tuning.py` on {os.cpu_count()} {platform.machine()} cores, in {bfloat16}, with torch"
        f" {torch.__version__}. It trains the default network from scratch on generated scenes, 96 samples an epoch at"
        " 320 px, and gives the median of three epochs.",
        "",
        "| Variant | Seconds per epoch |",
        "|---|---|",
    ]
    with TemporaryDirectory() as scratch:
        scenes = write_scenes(Path(scratch, "scenes"), train=32, val=4)
        for number, (name, variant) in enumerate(VARIANTS.items()):
            lines.append(f"| {name} | {seconds_per_epoch(scenes, Path(scratch, str(number)), *variant):.2f} |")
            print(lines[-1], flush=True)
    Path(__file__).with_suffix(".md").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
