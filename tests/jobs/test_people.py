from pathlib import Path

from tests.inference.blobs import BlobBackend, save_photo, scene, use_blobs
from tests.inference.clips import write_clip


def test_people_alone_are_not_annotated_as_found_and_have_no_mot_tracks(cli, monkeypatch, tmp_path):
    weights = use_blobs(monkeypatch, tmp_path, BlobBackend(class_names=("animal", "person")))
    for name, animals in (("both", [(20, 30, 50, 50)]), ("walker", [])):
        pixels = scene(160, 96, animals, [(100, 10, 120, 80)])
        save_photo(Path(f"card/{name}.jpg"), pixels)
        write_clip(Path(f"card/{name}.mp4"), [pixels] * 6)
    cli("predict", weights, "source=card", "annotate=found", "output=out")
    assert sorted(path.name for path in Path("out/annotated").iterdir()) == ["both.jpg", "both.mp4"]
    assert [len(Path(f"out/mot/{name}.mp4.txt").read_text().split()) for name in ("both", "walker")] == [6, 0]
