"""wildlife-det beside Ultralytics and SAHI, in turns, on the CPU. Linux only; use an idle machine.

Ultralytics is AGPL, so the peers get an environment of their own, with the same releases of torch and ONNX Runtime:
  python -m venv PEER && PEER/bin/pip install . ultralytics sahi onnxslim

  python experiments/peer_benchmark AFRICAN_WILDLIFE GLACIER_BAY_SEALS PEER/bin/python [PART ...]

Parts. The models and inputs that they need are made once, and kept in --work:
  speed          the default: photos, a 40-megapixel photo and video, from files to results. Writes speed.md
  latency        the network alone, for every preset but few_shot, faster_rcnn and hub
  training       images a second
  report         only write results.md again, from results.json
"""

import argparse
import json
import sys
from pathlib import Path

TIMED = ("latency", "training")


def main() -> None:
    sys.path.append(str(Path(__file__).parents[1]))  # for seal_scenes
    import parts
    from report import write_report
    from speed import speed
    from workshop import HERE, Workshop

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("seals", type=Path)
    parser.add_argument("peer_python", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--weights", default="savanna", help="our trained model")
    parser.add_argument("--tiled-weights", default="seals", help="our model for the large photo")
    parser.add_argument("--rounds", type=int, default=2, help="for speed")
    parser.add_argument("--peer-model", default="yolo26n")
    parser.add_argument("--train-options", nargs="*", default=[], help="overrides for our side of training")
    parser.add_argument("--quick", action="store_true", help="a small run, to check the script")
    parser.add_argument("--work", type=Path, default=Path("outputs/peer-benchmark"))
    parser.add_argument("--results", type=Path, default=HERE, help="the folder of the results")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*TIMED, "speed", "report"}:
        parser.error(f"unknown part: {', '.join(unknown)}")

    workshop, path = Workshop(options), options.results / "results.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    for part in options.parts or ["speed"]:
        if part in TIMED:
            results[part] = {"rows": getattr(parts, part)(workshop), "setting": workshop.setting()}
            path.write_text(json.dumps(results, indent=2) + "\n")
        elif part == "speed":
            speed(workshop)
    if set(options.parts) - {"speed"}:
        print(write_report(results, options.results))


main()
