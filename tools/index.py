"""The package index that pip is set up for, and its wheels, read in parts."""

from __future__ import annotations

import email
import io
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from email.message import Message
from typing import Any
from urllib.parse import urljoin

from packaging.utils import parse_wheel_filename
from packaging.version import Version
from pip._internal.commands import create_command

_JSON = "application/vnd.pypi.simple.v1+json"
_BLOCK = 256 << 10


class TablesError(Exception):
    """The message has the cause and the next step."""


@dataclass(frozen=True)
class Release:
    """One version of a project, with its wheel for x86_64 Linux and the newest Python."""

    project: str
    version: Version
    date: str
    pythons: list[str]
    url: str
    has_metadata_file: bool


class Index:
    def __init__(self) -> None:
        # pip has no public way to lend its index, certificates, proxy and credentials.
        command: Any = create_command("download")
        options, _ = command.parse_args(["--no-cache-dir", "--no-input"])
        self._url, self._session = options.index_url.rstrip("/"), command._build_session(options)

    def releases(self, project: str) -> list[Release]:
        """Oldest first, without pre-releases and what was withdrawn."""
        page = self._session.get(f"{self._url}/{project}/", headers={"Accept": _JSON})
        if page.status_code == 404:
            return []
        page.raise_for_status()
        if not page.headers["Content-Type"].startswith(_JSON):
            raise TablesError("pip's index gives no JSON, and so no dates. Name one that does in PIP_INDEX_URL.")
        wheels = defaultdict(list)
        for file in page.json()["files"]:
            name = file["filename"]
            if name.endswith(("x86_64.whl", "-any.whl")) and "macosx" not in name and not file.get("yanked"):
                _, version, _, tags = parse_wheel_filename(name)
                pythons = sorted(int(tag.interpreter[3:]) for tag in tags if tag.interpreter.startswith("cp3"))
                if not (version.is_prerelease or version.is_postrelease or version.local):
                    wheels[version].append((pythons, file))
        releases = []
        for version, files in sorted(wheels.items()):
            minors = sorted(minor for pythons, _ in files for minor in pythons)
            file = max(files, key=lambda wheel: wheel[0])[1]
            span = [f"3.{minor}" for minor in minors[:1] + minors[-1:]]
            url, has_metadata = urljoin(page.url, file["url"]), bool(file.get("core-metadata"))
            releases.append(Release(project, version, file["upload-time"][:10], span, url, has_metadata))
        return releases

    def metadata(self, release: Release) -> Message:
        if release.has_metadata_file:
            response = self._session.get(f"{release.url}.metadata")
            response.raise_for_status()
            return email.message_from_bytes(response.content)
        wheel = self.wheel(release)
        name = next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
        return email.message_from_bytes(wheel.read(name))

    def wheel(self, release: Release) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BufferedReader(_RemoteFile(self._session, release.url), _BLOCK))


class _RemoteFile(io.RawIOBase):
    """Each read is a request for a range."""

    def __init__(self, session: Any, url: str) -> None:
        self._session, self._url, self._position = session, url, 0
        self._size = int(self._range(0, 0).headers["Content-Range"].rpartition("/")[2])

    def _range(self, first: int, last: int) -> Any:
        headers = {"Range": f"bytes={first}-{last}", "Accept-Encoding": "identity"}
        response = self._session.get(self._url, headers=headers, stream=True)
        response.raise_for_status()
        if response.status_code != 206:
            response.close()
            raise TablesError("pip's index serves no ranges of wheels. Name one that does in PIP_INDEX_URL.")
        return response

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        data = self._range(self._position, end - 1).content if end > self._position else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
