"""Fetching public data sets into the cache. A data set appears there whole or not at all."""

import hashlib
import logging
import tarfile
import zipfile
import zlib
from collections.abc import Mapping
from http.client import HTTPException
from pathlib import Path, PureWindowsPath
from shutil import disk_usage
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlopen

from filelock import FileLock
from tqdm import tqdm

from wildlife_det.core.errors import UserError
from wildlife_det.io.cache import cache_folder

MAX_UNPACKED_GIGABYTES = 100
_TIMEOUT_S = 60

logger = logging.getLogger(__name__)


def fetch(download: Mapping[str, Any]) -> Path:
    """The folder of the data set that ``data.download`` describes, downloaded unless it is in the cache."""
    name, urls = str(download.get("name")), [str(url) for url in download.get("urls") or []]
    checksums = download.get("checksums") or [None] * len(urls)
    if not urls or len(checksums) != len(urls) or not name.replace("-", "_").isidentifier():
        raise UserError("data.download needs a plain name, a list of urls and, if any, as many checksums.")
    logger.info(f"{name}: {download.get('credit')}\nLicence: {download.get('licence')}")
    folder = cache_folder() / "data" / f"{name}-{hashlib.sha256(ascii(urls).encode()).hexdigest()[:8]}"
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / ".lock"), TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            if not folder.is_dir():  # another job of a sweep may have fetched it meanwhile
                archive, unpacked = Path(scratch, "archive"), Path(scratch, "unpacked")
                unpacked.mkdir()
                for url, checksum in zip(urls, checksums, strict=True):
                    _download(url, archive, checksum)
                    _unpack(archive, unpacked, url)
                unpacked.rename(folder)
    except OSError as error:
        raise UserError(
            f"Cannot write to {folder.parent}: {error}. Set WILDLIFE_DET_CACHE to another folder."
        ) from error
    return folder


def _download(url: str, archive: Path, checksum: str | None) -> None:
    logger.info(f"Downloading {url}")
    algorithm, _, expected = (checksum or "sha256:").partition(":")
    try:
        digest = hashlib.new(algorithm, usedforsecurity=False)
        with urlopen(url, timeout=_TIMEOUT_S) as response, archive.open("wb") as file:
            size = int(response.headers.get("Content-Length", 0))
            with tqdm(total=size or None, unit="B", unit_scale=True) as bar:
                while block := response.read(2**20):
                    bar.update(file.write(block))
                    digest.update(block)
            if file.tell() < size:
                raise OSError(f"it broke off after {file.tell():,} of {size:,} bytes")
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(
            f"Cannot download {url}: {error}. Try again, or unpack it yourself and add data.root=."
        ) from error
    if expected and digest.hexdigest() != expected.lower():
        raise UserError(f"{url} does not match its checksum. Try again, or unpack it yourself and add data.root=.")


def _unpack(archive: Path, folder: Path, url: str) -> None:
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                members = [member for member in tar if not member.isdir()]
                if link := next((member for member in members if not member.isfile()), None):
                    raise UserError(f"{url} holds {link.name}, which is not a plain file, so it was not unpacked.")
                _check_members([(member.name, member.size) for member in members], folder, url)
                tar.extractall(folder, members, filter="data")
        else:
            with zipfile.ZipFile(archive) as zipped:
                _check_members([(member.filename, member.file_size) for member in zipped.infolist()], folder, url)
                zipped.extractall(folder)
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(
            f"{url} is not a whole zip or tar archive ({error}). Check the address and try again."
        ) from error


def _check_members(members: list[tuple[str, int]], folder: Path, url: str) -> None:
    for name, _ in members:
        path = PureWindowsPath(name)  # knows both kinds of slash, and drives
        if path.anchor or ".." in path.parts:
            raise UserError(f"{url} holds {name}, which would land outside its folder, so it was not unpacked.")
    size = sum(size for _, size in members)
    if size > min(MAX_UNPACKED_GIGABYTES * 10**9, disk_usage(folder).free):
        raise UserError(
            f"{url} unpacks to {size / 10**9:.1f} GB, over the free space or the limit of {MAX_UNPACKED_GIGABYTES} GB."
        )
