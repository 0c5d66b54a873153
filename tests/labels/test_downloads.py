import io
import json
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

from wildlife_det.core.errors import UserError
from wildlife_det.labels.downloads import fetch


@pytest.fixture
def server(monkeypatch):
    """Serves ``files``, a map from a name to its bytes and the length to claim, and counts the requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests += 1
            if self.path[1:] not in httpd.files:
                return self.send_error(404)
            content, length = httpd.files[self.path[1:]]
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    def offer(name, content, length=None):
        httpd.files[name] = content, length or len(content)
        return f"http://127.0.0.1:{httpd.server_port}/{name}"

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.requests, httpd.offer = {}, 0, offer
        Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files, *, kind=tarfile.REGTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.type, member.linkname = len(content), kind, ".."
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_african_wildlife_is_fetched_once_and_credited(cli, made, server):
    files = {"african-wildlife.yaml": "train: images/train\nval: images/val\ntest: images/test\nnames: {0: buffalo}"}
    for seed, split in enumerate(("train", "val", "test")):
        files |= {f"images/{split}/1.jpg": made.encoded(made.picture(seed)), f"labels/{split}/1.txt": "0 .5 .5 .2 .2"}
    url = server.offer("a.zip", zipped(files))
    for output in ("first", "second"):
        out = cli(
            "convert", "data=african_wildlife", f"data.download.urls=['{url}']", "format=coco", f"output={output}"
        ).out
        assert "Bianca Ferreira" in out
        assert "Licence:" in out
        assert json.loads(Path(output, "test.json").read_text())["categories"] == [{"id": 1, "name": "buffalo"}]
    assert server.requests == 1


def test_voc_joins_its_archives(cli, made, server):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    urls = []
    for seed, (year, split) in enumerate([(2007, "train"), (2007, "test"), (2012, "val")]):
        files = {
            f"JPEGImages/{seed}.jpg": made.encoded(made.picture(seed)),
            f"Annotations/{seed}.xml": f"<annotation><object><name>cow</name>{box}</object></annotation>".encode(),
            f"ImageSets/Main/{split}.txt": b"%d\n" % seed,
        }
        urls.append(
            server.offer(f"{seed}.tar", tarred({f"VOCdevkit/VOC{year}/{name}": each for name, each in files.items()}))
        )
    arguments = ("convert", "data=voc", f"data.download.urls={urls}", "format=coco", "output=out")
    assert "does not match its checksum" in cli(*arguments, status=1).err
    cli(*arguments, "data.download.checksums=null")
    assert sorted(path.name for path in Path("out").glob("*.json")) == ["test.json", "train.json", "val.json"]


@pytest.mark.parametrize(
    ("content", "length", "message"),
    [
        (zipped({"a.txt": "a"})[:40], 999, "broke off"),
        (b"<html>Sign in</html>", None, "not a whole zip or tar"),
        (tarred({"a.txt": b"a" * 5000})[:2000], None, "not a whole zip or tar"),
        (zipped({"../../escaped.txt": "a"}), None, "outside its folder"),
        (tarred({"../../escaped.txt": b"a"}), None, "outside its folder"),
        (tarred({"link": b""}, kind=tarfile.SYMTYPE), None, "not a plain file"),
    ],
    ids=["cut off", "a web page", "half a tar", "zip escape", "tar escape", "link"],
)
def test_a_bad_download_leaves_nothing(made, server, tmp_path, content, length, message):
    good = server.offer("good.zip", zipped({"b.txt": "b"}))
    with pytest.raises(UserError, match=message):
        fetch({"name": "set", "urls": [good, server.offer("bad", content, length)]})
    assert {path.name for path in (tmp_path / "cache").rglob("*")} <= {"data", ".lock"}


def test_a_missing_file_names_the_way_round(made, server):
    with pytest.raises(UserError, match=r"404.*data\.root="):
        fetch({"name": "set", "urls": [server.offer("a", b"a") + "-gone"]})
