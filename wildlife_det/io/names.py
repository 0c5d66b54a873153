"""Matching another program's spelling of file names to ours, tolerantly but never by a guess."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from wildlife_det.core.errors import UserError

Parts = tuple[str, ...]


def match_names(given: Iterable[str], expected: Collection[str], source: Path) -> dict[str, str]:
    """The expected name for each given name that has one.

    Slashes, letter case, extra or missing leading folders and a missing suffix may differ. The closest spelling wins.

    Raises:
        UserError: A name fits two files equally well, or two names fit one file.
    """
    whole: dict[Parts, list[str]] = defaultdict(list)
    endings: dict[Parts, list[str]] = defaultdict(list)
    for name in expected:
        parts = _parts(name)
        whole[parts].append(name)
        for ending in (*_endings(parts)[1:], *_endings((*parts[:-1], parts[-1].rpartition(".")[0]))):
            endings[ending].append(name)

    def candidates(name: str) -> Iterator[tuple[int, list[str]]]:
        """Expected names, each list with how far it is from ``name``."""
        slashed, parts = name.replace("\\", "/"), _parts(name)
        yield 0, [slashed] if slashed in expected else whole.get(parts, [])
        for ending in _endings(parts)[1:]:
            yield 1, [each for each in whole.get(ending, []) if slashed.endswith(each)] or whole.get(ending, [])
        yield 2, endings.get(parts, [])

    claims: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for name in given:
        distance, fitting = next((each for each in candidates(name) if each[1]), (0, []))
        if len(fitting) > 1:
            raise UserError(f"{name} in {source} could be {fitting[0]} or {fitting[1]}. Write its full relative path.")
        if fitting:
            claims[fitting[0]].append((distance, name))
    matches = {}
    for target, rivals in claims.items():
        closest = [name for distance, name in rivals if distance == min(rivals)[0]]
        if others := [name for name in closest if _parts(name) != _parts(closest[0])]:
            raise UserError(
                f"{closest[0]} and {others[0]} in {source} could both be {target}. Give predictions for one folder."
            )
        matches.update(dict.fromkeys(closest, target))
    return matches


def _parts(name: str) -> Parts:
    folded = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
    return tuple(part for part in folded.split("/") if part not in ("", "."))


def _endings(parts: Parts) -> list[Parts]:
    return [parts[start:] for start in range(len(parts))]
