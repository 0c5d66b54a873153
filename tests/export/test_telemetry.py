import subprocess
import sys

# A process of its own: the runtimes report as they are imported, and keep quiet under pytest and in CI.
GUARDED = """
import os, sys
from pathlib import Path

def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "urllib.Request", "os.fork"):
        print(event, arguments, flush=True)
        os._exit(3)

sys.addaudithook(guard)
import onnx
from wildlife_det import Predictor, predict
from wildlife_det.export.formats import FORMATS

model, photos = sys.argv[1:]
predict(f"weights={model}", f"source={photos}")
assert "torch" not in sys.modules

from wildlife_det.export.inputs import generated_inputs
from wildlife_det.export.quantisation import quantise

info = Predictor(model).info
graph = quantise(onnx.load(model), generated_inputs(info.image_size, 2), for_cpu=True)
FORMATS["openvino"].write(graph, info, Path("model.xml"), "cpu")
predict("weights=model.xml", f"source={photos}")
assert not sys.modules.get("openvino_telemetry") and "nncf" not in sys.modules
"""


def test_nothing_is_sent_even_with_consent_and_the_consent_is_left_alone(exported, scenes, tmp_path):
    home = tmp_path / "home"
    consent = home / "intel/openvino_telemetry"
    consent.parent.mkdir(parents=True)
    consent.write_text("1")
    command = [sys.executable, "-c", GUARDED, exported[0] / "model.onnx", scenes / "val/images"]
    done = subprocess.run(command, cwd=tmp_path, env={"HOME": str(home)}, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    # ONNX Runtime sends from native code, which no guard sees; but it first stores an identifier under the home folder.
    assert sorted(home.rglob("*")) == [consent.parent, consent]
    assert consent.read_text() == "1"
