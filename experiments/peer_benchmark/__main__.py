"""wildlife-det beside Ultralytics, in turns, on the CPU. Use an idle machine.

Ultralytics is AGPL, so it gets an environment of its own, with the same releases of torch and the runtimes:
  python -m venv PEER && PEER/bin/pip install ultralytics onnx onnxslim onnxruntime openvino nncf

  python experiments/peer_benchmark AFRICAN_WILDLIFE PEER/bin/python [PART ...]

Parts (by default the four timed ones, which take about 9 minutes together):
  prepare        make the models that the timed parts need. Not timed; done once, and kept in --work
  latency        the network alone, for every preset
  throughput     from JPEG files to written results
  training       images a second
  start_up       a whole command on one photo
  accuracy       train --models for --epochs at --image-size, and add their scores to accuracy.csv
  report         only write results.md and the plot again, as every run does, from results.json and accuracy.csv
"""

import argparse
import json
from pathlib import Path

import parts
from report import write_report
from workshop import HERE, Workshop

TIMED = ("latency", "throughput", "training", "start_up")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("peer_python", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--weights", default="savanna", help="our trained model")
    parser.add_argument("--peer-model", default="yolo26n")
    parser.add_argument("--models", nargs="*", help="for accuracy; by default every preset and --peer-model")
    parser.add_argument("--epochs", type=int, default=6, help="for accuracy")
    parser.add_argument("--image-size", type=int, default=192, help="for accuracy")
    parser.add_argument("--train-options", nargs="*", default=[], help="overrides for our side of training")
    parser.add_argument("--quick", action="store_true", help="a small run, to check the script")
    parser.add_argument("--work", type=Path, default=Path("outputs/peer-benchmark"))
    parser.add_argument("--results", type=Path, default=HERE, help="the folder of accuracy.csv and the results")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*TIMED, "prepare", "accuracy", "report"}:
        parser.error(f"unknown part: {', '.join(unknown)}")

    workshop, path = Workshop(options), options.results / "results.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    for part in options.parts or TIMED:
        if part in TIMED:
            results[part] = {"rows": getattr(parts, part)(workshop), "setting": workshop.setting()}
            path.write_text(json.dumps(results, indent=2) + "\n")
        elif part != "report":
            getattr(parts, part)(workshop)
    print(write_report(results, workshop.accuracy(), options.results))


main()
