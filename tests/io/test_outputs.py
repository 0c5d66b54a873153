import errno
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from wildlife_det import UserError
from wildlife_det.io.files import walk_files, write_json, write_text
from wildlife_det.io.outputs import claim_output, locked


def claim(folder):
    with claim_output(folder, "audit") as claimed:
        return claimed


def test_outputs_are_new_and_not_taken_for_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = claim(None), claim(None)
    (first / "annotated.jpg").touch()
    (tmp_path / "photo.JPG").touch()
    assert first != second
    assert [path.name for path in walk_files(tmp_path, {".jpg"})] == ["photo.JPG"]
    with pytest.raises(UserError, match="never overwritten"):
        claim(first)


def test_an_empty_folder_is_refused_until_its_command_is_killed(tmp_path):
    program = (
        "import sys; from wildlife_det.io.outputs import claim_output\n"
        "with claim_output(sys.argv[1], 'census'): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        with pytest.raises(UserError, match="still running"):
            claim(tmp_path)
        other.kill()
    assert claim(tmp_path) == tmp_path


def test_only_the_thread_that_holds_a_lock_takes_it_again(tmp_path):
    with ThreadPoolExecutor(1) as other:
        with pytest.raises(KeyError), locked(tmp_path):
            claim(tmp_path)
            assert "still running" in str(other.submit(claim, tmp_path).exception())
            raise KeyError
        assert other.submit(claim, tmp_path).result() == tmp_path


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_can_be_used(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    (tmp_path / ".lock").touch()  # of a killed job
    assert claim(tmp_path) == tmp_path


@pytest.mark.parametrize(("held_s", "content"), [(3, "new"), (3600, "old")])
def test_a_scanner_is_waited_for_but_not_for_ever(tmp_path, monkeypatch, held_s, content):
    (path := tmp_path / "state").write_text("old")
    waits, replace = [], os.replace

    def scanned(source, target):
        if sum(waits) < held_s:
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        replace(source, target)

    monkeypatch.setattr(time, "sleep", waits.append)
    monkeypatch.setattr(os, "replace", scanned)
    try:
        write_text(path, "new")
    except PermissionError:
        assert 5 < sum(waits) < 15
    assert [file.read_text() for file in tmp_path.iterdir()] == [content]


def test_a_name_that_is_not_utf8_is_written_as_utf8(tmp_path):
    name = b"caf\xe9.jpg".decode(errors="surrogateescape")
    write_text(tmp_path / "text", f"é {name}")
    write_json(tmp_path / "json", [name])
    assert (tmp_path / "text").read_text(encoding="utf-8") == r"é caf\udce9.jpg"
    assert json.loads((tmp_path / "json").read_bytes()) == [name]
