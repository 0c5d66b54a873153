import pytest


def herd(count, *, shift=0, side=12):
    return [(8 + 15 * n + shift, 20, side, side) for n in range(count)]


def read(made, boxes, labels=None):
    rows = [f"{(labels or [0] * 99)[n]} {x / 100} {y / 80} {w / 100} {h / 80}" for n, (x, y, w, h) in enumerate(boxes)]
    found = made.read({"a.jpg": None, "a.txt": "\n".join(rows), "classes.txt": "sheep\ngoat"})["all:a.jpg"]
    return len(found), [kind for kind, _, _ in made.problems()]


@pytest.mark.parametrize(
    ("boxes", "animals"),
    [
        (herd(6) + herd(6, shift=0.5, side=9), 6),
        (herd(6) + herd(4, shift=1), 6),
        (herd(2) + herd(2, side=10), 2),
        (herd(1) + herd(1, shift=0.3), 1),
        (herd(5) + herd(5, shift=0.4) + herd(5, shift=1), 5),
    ],
)
def test_animals_boxed_twice_count_once(made, boxes, animals):
    assert read(made, boxes) == (animals, ["double_boxes"])


@pytest.mark.parametrize(
    "boxes",
    [
        herd(6) + herd(6, side=7),  # each calf inside its mother's box
        herd(1) + herd(1, side=9.5),
        [(8 + 3.5 * n, 20, 12, 12) for n in range(20)],  # a tight flock
        herd(6) + herd(6, shift=3),
    ],
)
def test_close_animals_are_all_kept(made, boxes):
    assert read(made, boxes) == (len(boxes), [])


def test_doubtful_pairs_are_kept_and_named(made):
    assert read(made, herd(3) + herd(1, shift=1.5)) == (4, ["overlapping_boxes"])
    assert read(made, herd(1) * 2, labels=[0, 1]) == (2, ["overlapping_boxes"])
