"""The real W&B client, with a server of the test's own in place of W&B's."""

import gzip
import json
import os
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
import yaml
from lightning import Callback

from wildlife_det import UserError, load_runs
from wildlife_det.labels.demo import write_scenes
from wildlife_det.training.recorder import Recorder

wandb = pytest.importorskip("wandb")

KEY = "0" * 40


@pytest.fixture(scope="module")
def train(tmp_path_factory, quick):
    scenes = write_scenes(tmp_path_factory.mktemp("data") / "scenes", train=8, val=4)
    return ["train", *quick, f"data.root={scenes}", "logger=wandb"]


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Gets all that the client sends, and refuses it unless ``answer`` is set. The client starts with no account."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = gzip.decompress(request) if self.headers.get("Content-Encoding") == "gzip" else request
            server.requests.append(request)
            body = json.dumps({"data": server.answer(json.loads(request))} if server.answer else {}).encode()
            self.send_response(200 if server.answer else 401)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.answer = [], None
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    for name in ("WANDB_API_KEY", "WANDB_MODE", "WANDB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    for name in ("WANDB_BASE_URL", "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL"):
        monkeypatch.setenv(name, address)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    settings = wandb.setup().settings
    assert settings.base_url == settings.x_stats_coreweave_metadata_base_url == address
    wandb.teardown()
    yield server
    wandb.teardown()
    server.shutdown()
    server.server_close()


def read_back(path):
    """The records of a ``.wandb`` file, by kind. It is a LevelDB log: 32 KiB blocks of pieces with 7-byte headers."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, place, pieces, records = path.read_bytes(), 7, b"", {}
    while place < len(content):
        if (left := -place % 32768) and left < 7:
            place += left
            continue
        _, length, kind = struct.unpack_from("<IHB", content, place)
        pieces, place = pieces + content[place + 7 : place + 7 + length], place + 7 + length
        if kind in (1, 4):  # a whole record, or its last piece
            record, pieces = Record.FromString(pieces), b""
            name = record.WhichOneof("record_type")
            records.setdefault(name, []).append(getattr(record, name))
    return records


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def logs(folder):
    return [read_back(path) for path in sorted(Path(folder).glob("wandb/offline-run-*/*.wandb"))]


def summary(log):
    return {key: value for record in log["summary"] for key, value in values(record.update).items()}


def test_a_sweep_logs_a_run_per_job_in_one_group_and_sends_nothing_without_an_account(cli, train, server, monkeypatch):
    assert "wandb sync" in cli(*train, "-m", "seed=1,2", "trainer.max_epochs=2", "output=sweep").out
    assert server.requests == []
    (first,), (second,) = logs("sweep/0"), logs("sweep/1")
    starts = [first["run"][0], second["run"][0]]
    assert starts[0].run_id != starts[1].run_id
    assert starts[0].run_group == starts[1].run_group == json.loads(Path("sweep/sweep.json").read_text())["name"]
    assert [values(start.config.update)["seed"] for start in starts] == [1, 2]

    *epochs, last = [values(record.item) for record in second["history"]]
    history = pd.read_csv("sweep/1/history.csv")
    for column in ("epoch", "loss_box", "map"):
        assert [epoch[column] for epoch in epochs] == pytest.approx(list(history[column]))
    media = next(Path("sweep/1").glob("wandb/offline-run-*/files"))
    table = json.loads((media / last["per_class.path"]).read_text())
    assert [row[0] for row in table["data"]] == ["grazer", "wader", "tortoise"]
    assert len(last["validation_images.filenames"]) == 4
    labelled = [
        json.loads((media / boxes["labelled"]["path"]).read_text()) for boxes in last["validation_images.all_boxes"]
    ]
    metrics = json.loads(Path("sweep/1/metrics.json").read_text())
    assert sum(len(each["box_data"]) for each in labelled) == metrics["true_count"]
    assert summary(second)["count_mae"] == metrics["count_mae"]
    (model,) = [artifact for artifact in second["artifact"] if artifact.type == "model"]
    assert Path(model.manifest.contents[0].local_path).read_bytes() == Path("sweep/1/best.safetensors").read_bytes()

    with pytest.raises(UserError, match="wandb login"):
        load_runs("wandb://team/animals")
    wandb.teardown()
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    server.answer = project_of([first, second])
    columns = ["variant", "sweep", "status", "seed", "map", "map/wader", "count_mae", "latency_ms", "data_fingerprint"]
    pd.testing.assert_frame_equal(load_runs("wandb://team/animals")[columns], load_runs("sweep")[columns])


def project_of(run_logs):
    """Answers the client's queries as a project would that these runs were uploaded to, beside a stranger."""

    def node(name, group, config, metrics):
        wrapped = {key: {"value": value} for key, value in config.items()}
        facts = {"id": name, "name": name, "displayName": name, "group": group, "state": "finished", "projectId": "1"}
        texts = {"config": json.dumps(wrapped), "summaryMetrics": json.dumps(metrics), "systemMetrics": "{}"}
        return {"node": facts | texts | {"sweepName": None, "tags": []}, "cursor": name}

    starts = [(log["run"][0], summary(log)) for log in run_logs]
    edges = [node(run.run_id, run.run_group, values(run.config.update), metrics) for run, metrics in starts]
    edges.append(node("stranger", None, {"rate": 1}, {}))
    runs = {"edges": edges, "pageInfo": {"endCursor": None, "hasNextPage": False}}
    viewer = {"id": "1", "entity": "team", "username": "team", "flags": "{}", "teams": {"edges": []}}
    return lambda request: {"viewer": viewer, "project": {"runCount": len(edges), "readOnly": False, "runs": runs}}


def test_a_resumed_job_continues_in_the_same_run(cli, train, monkeypatch):
    record_epoch = Recorder.on_train_epoch_end

    def interrupt(*arguments):
        record_epoch(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "on_train_epoch_end", interrupt)
        cli(*train, "trainer.max_epochs=2", "logger.name=7", "output=run", status=130)
    cli("train", "resume=run")
    before, after = logs("run")
    assert before["run"][0].run_id == after["run"][0].run_id
    assert [log["exit"][0].exit_code for log in (before, after)] == [255, 0]
    assert [record.step.num for log in (before, after) for record in log["history"]] == [1, 2, 3]


class Extra(Callback):
    def on_train_batch_end(self, trainer, module, *_):
        trainer.logger.experiment.log({"direct": 1})

    def on_train_epoch_end(self, trainer, module):
        module.log("extra", trainer.current_epoch + 0.5)
        trainer.logger.log_metrics({"handed": 3})
        trainer.logger.log_table("notes", columns=["note"], data=[["seen"]])


def test_an_extended_run_keeps_every_epoch_and_what_a_callback_logs(cli, train, monkeypatch):
    monkeypatch.setitem(sys.modules, "own_callbacks", sys.modules[__name__])
    cli(*train, "trainer.max_epochs=1", "+callbacks.extra._target_=own_callbacks.Extra", "output=run")
    cli("train", "resume=run", "trainer.max_epochs=2", "allow=[own_callbacks.Extra]")
    records = [record for log in logs("run") for record in log["history"]]
    assert [record.step.num for record in records] == list(range(1, 7))
    epochs = [row for record in records if "map" in (row := values(record.item))]
    assert [(row["epoch"], row["extra"], "notes.path" in row) for row in epochs] == [(1, 0.5, True), (2, 1.5, True)]
    assert [row["handed"] for row in epochs] == pd.read_csv("run/history.csv")["handed"].tolist() == [3, 3]


def test_wandb_agent_runs_the_example_sweep(train, server, monkeypatch, tmp_path):
    sweep = (Path(__file__).parents[2] / "experiments" / "wandb_sweep.yaml").read_text()
    chosen = {name: each.get("value", 0.01) for name, each in yaml.safe_load(sweep)["parameters"].items()}
    chosen |= dict(option.split("=", 1) for option in train[1:-1]) | {"trainer.max_epochs": 1}
    arguments = {name: {"value": value} for name, value in chosen.items()}
    commands = [{"type": "run", "run_id": "agentrun", "program": "wildlife_det", "args": arguments}]
    project = {"id": "1", "name": "herds", "entity": {"id": "1", "name": "team"}}
    started = []

    def answer(request):
        query = request.get("query", "")
        if "agentHeartbeat" in query:
            return {"agentHeartbeat": {"commands": json.dumps([commands.pop()] if commands else [])}}
        if "upsertBucket" in query:
            started.append(request["variables"])
        return {
            "viewer": {"id": "1", "entity": "team", "username": "team", "flags": "{}", "teams": {"edges": []}},
            "project": {"artifact": None, "sweep": {"config": sweep, "runs": {"edges": []}}},
            "createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []},
            "createArtifact": {"artifact": {"id": "1", "state": "COMMITTED", "artifactSequence": {}}},
            "createAgent": {"agent": {"id": "1"}},
            "upsertBucket": {"bucket": {"id": "1", "name": "agentrun", "project": project}},
        }

    server.answer = answer
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    agent = [sys.executable, "-m", "wandb", "agent", "--count", "1", "team/herds/mysweep"]
    ended = subprocess.run(agent, cwd=tmp_path, capture_output=True, text=True, timeout=240)
    (path,) = tmp_path.glob("outputs/train-*/run.json")
    record = json.loads(path.read_text())
    assert record["status"] == "finished", ended.stdout + ended.stderr
    noted = [record[f"wandb_{key}"] for key in ("id", "entity", "project", "sweep")]
    assert noted == [started[0][key] for key in ("name", "entity", "project", "sweep")]
    assert noted == ["agentrun", "team", "herds", "mysweep"]
    assert yaml.safe_load(path.with_name("config.yaml").read_text())["optimizer"]["lr"] == 0.01
    sent = [json.loads(request).get("files") or {} for request in server.requests]
    assert any(
        "map" in json.loads(row) for each in sent for row in each.get("wandb-history.jsonl", {}).get("content", [])
    )


def test_a_server_that_refuses_the_run_leaves_it_offline(cli, train, server, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    assert "could not log online" in cli(*train, "trainer.max_epochs=1", "output=run").out
    assert server.requests
    assert logs("run")[0]["artifact"]


@pytest.mark.parametrize(
    ("option", "message"),
    [("logger.mode=online", "wandb login"), ("+logger.colour=red", "not an option"), ("logger.tags=a", "not a list")],
)
def test_bad_options_are_refused_before_a_folder_is_made(cli, train, option, message):
    assert message in cli(*train, option, "output=run", status=1).err
    assert not Path("run").exists()
