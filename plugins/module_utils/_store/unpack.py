"""Turns a tarball or a wheel into a build's folder."""

from __future__ import annotations

import hashlib
import json
import os
import posixpath
import shutil
import stat
import tarfile
import urllib.parse
import urllib.request
import zipfile
import zlib
from typing import IO, cast

from .._errors import GpuFleetError
from .._files import flush_folders, replace_text
from . import layout
from .access import Access
from .download import CHUNK
from .state import Build
from .store import INVENTORY_FILE, Inventory
from .stream import Ahead, ChunkReader, DamagedArchiveError, Hashed, decompress, fetch

# A tarball is unpacked before its checksum is known. NVIDIA's largest is a 7 GB download.
MAX_MEMBERS = 200_000
MAX_BYTES = 64 << 30


def unpack(build: Build, url: str, folder: str, access: Access | None = None) -> None:
    """Fill `folder`, which does not exist yet. After an error it holds unverified files, for the caller to delete."""
    tree = _Tree(folder)
    origin = build.url or build.wheel or url
    source = Hashed(fetch(url, access or Access()))
    try:
        if build.source == "wheel":
            _unpack_wheel(build, url, source, tree, origin)
        else:
            _unpack_tarball(lambda name: layout.place_tarball_member(name, build), build.sha256, source, tree, origin)
    except DamagedArchiveError as error:
        raise GpuFleetError(f"{origin} was refused: {error}. Replace the mirror's copy with NVIDIA's.") from error
    tree.finish()


def extract(url: str, sha256: str, folder: str, access: Access | None = None) -> None:
    """Unpack any tarball as it is, less its top folder, into `folder`, which must not exist. An error leaves none."""
    tree, source = _Tree(folder), Hashed(fetch(url, access or Access()))
    try:
        _unpack_tarball(lambda name: "/".join(layout.parts_of(name)[1:]) or None, sha256, source, tree, url)
        tree.finish()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _unpack_tarball(place: layout.Place, sha256: str | None, source: Hashed, tree: _Tree, origin: str) -> None:
    with Ahead(source) as downloaded:
        try:
            with Ahead(decompress(downloaded)) as plain:
                _extract_tar(place, cast("IO[bytes]", ChunkReader(plain)), tree)
        except (tarfile.TarError, DamagedArchiveError) as error:
            _require_checksum(downloaded, source, sha256, origin)
            raise DamagedArchiveError(str(error)) from error
        _require_checksum(downloaded, source, sha256, origin)


def _require_checksum(downloaded: Ahead, source: Hashed, sha256: str | None, origin: str) -> None:
    for _ in downloaded:
        pass
    source.require(sha256, origin)


def _extract_tar(place: layout.Place, stream: IO[bytes], tree: _Tree) -> None:
    with tarfile.open(fileobj=stream, mode="r|", bufsize=CHUNK) as archive:
        for member in archive:
            tree.count(member.size)
            path = place(member.name)
            if member.isdev() or (member.isfile() and member.mode & (stat.S_ISUID | stat.S_ISGID)):
                raise DamagedArchiveError(f"its member {member.name!r} is a device, a FIFO or a set-id file")
            if path is None or member.isdir():
                continue
            if member.issym():
                tree.add_link(path, place(layout.link_target(member.name, member.linkname)))
            elif member.islnk():
                tree.add_link(path, place(member.linkname))
            else:
                tree.add_file(path, cast("IO[bytes]", archive.extractfile(member)), member.mode)


def _unpack_wheel(build: Build, url: str, source: Hashed, tree: _Tree, origin: str) -> None:
    # A zip's table of contents is at its end, so it cannot be unpacked as a stream.
    is_local = url.startswith("file:")
    file = urllib.request.url2pathname(urllib.parse.urlsplit(url).path) if is_local else tree.root + ".whl"
    if not is_local:
        with open(file, "xb") as copy:
            copy.writelines(source)
    source.require(build.sha256, origin)
    try:
        with zipfile.ZipFile(file) as wheel:
            placed = {}
            for member in wheel.infolist():
                tree.count(member.file_size)
                path = None if member.is_dir() else layout.place_wheel_member(member.filename, build)
                if path:
                    placed[path] = member
            renames, links = layout.wheel_link_chains(placed, build)
            for path, member in placed.items():
                with wheel.open(member) as content:
                    tree.add_file(renames.get(path, path), content, member.external_attr >> 16)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DamagedArchiveError(f"it is not a sound wheel ({error})") from error
    for path, target in links.items():
        tree.add_link(path, target)


class _Tree:
    """A build's folder while it is written. Links are made last, so that no file is written through one."""

    def __init__(self, root: str) -> None:
        os.makedirs(root)
        self.root = root
        self._inventory: Inventory = {}
        self._links: dict[str, str] = {}
        self._members = self._bytes = 0

    def count(self, size: int) -> None:
        self._members += 1
        self._bytes += size
        if self._members > MAX_MEMBERS or self._bytes > MAX_BYTES:
            raise DamagedArchiveError(f"it holds more than {MAX_MEMBERS} members or {MAX_BYTES >> 30} GiB")

    def add_file(self, path: str, content: IO[bytes], mode: int) -> None:
        digest, size = hashlib.sha256(), 0
        with open(self._prepare(path), "wb") as file:
            for chunk in iter(lambda: content.read(CHUNK), b""):
                digest.update(chunk)
                size += file.write(chunk)
            file.flush()
            os.fchmod(file.fileno(), 0o755 if mode & 0o111 else 0o644)
            os.fsync(file.fileno())
            mtime = os.fstat(file.fileno()).st_mtime_ns
        self._inventory[path] = {"size": size, "mtime": mtime, "sha256": digest.hexdigest()}

    def add_link(self, path: str, target: str | None) -> None:
        if target is not None:
            self._links[path] = target

    def finish(self) -> None:
        kept = {path: target for path, target in self._links.items() if self._leads_somewhere(path)}
        # With every parent a real folder, a target that stays inside by its name stays inside on the disk.
        places = {path: self._prepare(path) for path in kept}
        for path, target in kept.items():
            if not os.path.lexists(places[path]):
                relative = posixpath.relpath(target, posixpath.dirname(path))
                os.symlink(relative, places[path])
                self._inventory[path] = {"link": relative}
        replace_text(os.path.join(self.root, INVENTORY_FILE), json.dumps(self._inventory, sort_keys=True))
        flush_folders(self.root)

    def _leads_somewhere(self, path: str) -> bool:
        """False for a link to something that was left out, such as a static library."""
        for _ in range(40):
            if path not in self._links:
                return os.path.exists(os.path.join(self.root, path))
            path = self._links[path]
        return False

    def _prepare(self, path: str) -> str:
        place = os.path.join(self.root, path)
        os.makedirs(os.path.dirname(place), exist_ok=True)
        return place
