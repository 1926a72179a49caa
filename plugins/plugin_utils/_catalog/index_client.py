"""Reads pages, small files and parts of wheels from a package index, over HTTP or from folders."""

from __future__ import annotations

import contextlib
import html
import io
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from ...module_utils._errors import GpuFleetError
from ...module_utils._transfer.access import split_credentials
from .._run_cache import Board
from .index_settings import IndexSettings

if TYPE_CHECKING:
    import requests

CONNECTIONS = 8
_BLOCK = 64 << 10
_SMALL_WHEEL = 8 << 20  # the most that is read whole from a server that serves no ranges


class IndexUnreachable(GpuFleetError):
    """The index gave no answer, or refused us. That says nothing of what it has."""


class Page(NamedTuple):
    url: str  # after redirects
    kind: str
    body: bytes


def as_url(place: str) -> str:
    return place if "://" in place else Path(os.path.expanduser(place)).absolute().as_uri()


def local_path(url: str) -> Path | None:
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


class IndexClient:
    """Threads may share it. A server that has once failed is posted on `failures`, and is not asked again."""

    def __init__(self, settings: IndexSettings, failures: Board, timeout: float) -> None:
        self._settings, self._failures, self._timeout = settings, failures, timeout
        self._lock = threading.Lock()
        self._session: requests.Session | None = None
        self._logins: dict[str, tuple[str, str]] = {}
        self.bytes_fetched = 0
        for place in (settings.index, *settings.extra_indexes, *settings.find_links, *settings.by_project.values()):
            self._without_login(place)

    def page(self, url: str, accept: str = "*/*") -> Page | None:
        """None if there is no such page. A folder without an index.html gives a page that links to its files."""
        path = local_path(url)
        if path is not None:
            return _local_page(path)
        with self._get(url, {"Accept": accept}) as response:
            # Indexes on S3, such as PyTorch's, answer 403 for what they lack.
            if response.status_code in (403, 404, 410):
                return None
            response.raise_for_status()
            return Page(response.url, response.headers.get("Content-Type", ""), self._counted(response.content))

    def page_if_served(self, url: str) -> Page | None:
        """For a file that the index has not promised. Any refusal means that it has none."""
        with self._get(url, {}) as response:
            return Page(response.url, "", self._counted(response.content)) if response.status_code == 200 else None

    def open(self, url: str, size: int | None) -> IO[bytes]:
        """A file in which each read fetches only what is read."""
        path = local_path(url)
        if path is not None:
            return path.open("rb")
        start = max(size - _BLOCK, 0) if size else 0
        with self._range(url, start, start + _BLOCK) as response:
            if response.status_code == 206:
                size = int(response.headers["Content-Range"].rpartition("/")[2])
                return io.BufferedReader(_RemoteFile(self, url, size, start, self._counted(response.content)), _BLOCK)
            whole = b""
            if int(response.headers.get("Content-Length", 0)) <= _SMALL_WHEEL:
                whole = self._counted(response.raw.read(_SMALL_WHEEL + 1))
        if not 0 < len(whole) <= _SMALL_WHEEL:
            raise GpuFleetError(f"The server of {url} sends only whole files. Use an index that serves HTTP ranges.")
        return io.BytesIO(whole)

    def read_range(self, url: str, start: int, end: int) -> bytes:
        with self._range(url, start, end) as response:
            if response.status_code != 206:
                raise GpuFleetError(f"The server of {url} stopped serving HTTP ranges. Try again.")
            return self._counted(response.content)

    @contextlib.contextmanager
    def _range(self, url: str, start: int, end: int) -> Iterator[requests.Response]:
        with self._get(url, {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}) as response:
            if response.status_code in (403, 404, 410):
                raise GpuFleetError(f"{url} is not served (HTTP {response.status_code}). Check that it still exists.")
            response.raise_for_status()
            yield response

    def _counted(self, data: bytes) -> bytes:
        with self._lock:
            self.bytes_fetched += len(data)
        return data

    def _without_login(self, url: str) -> str:
        """The login is kept for every later request to the same server."""
        plain, user, password = split_credentials(url)
        try:
            _ = urlsplit(plain).port
        except ValueError:  # what was taken for the server may be the start of a login, so it is not shown
            raise GpuFleetError(
                "The URL of an index or a wheel has no valid server and port. In a password, write / as %2F."
            ) from None
        if user is not None:
            self._logins[_server(plain)] = (user, password or "")
        return plain

    @contextlib.contextmanager
    def _get(self, url: str, headers: dict[str, str]) -> Iterator[requests.Response]:
        import urllib3  # noqa: PLC0415 - slow to import

        url, settings = self._without_login(url), self._settings
        server, parts = _server(url), urlsplit(url)
        failure = self._failures.read(server)
        if failure:
            raise IndexUnreachable(failure)
        is_trusted = not {parts.hostname, parts.netloc, server}.isdisjoint(settings.trusted_hosts)
        if is_trusted:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        try:
            with self._shared_session().get(
                url,
                headers=headers,
                auth=self._logins.get(server),
                verify=False if is_trusted else settings.certificate or True,
                cert=settings.client_certificate,
                proxies=dict.fromkeys(("http", "https"), settings.proxy) if settings.proxy else None,
                timeout=self._timeout,
                stream=True,
            ) as response:
                if not response.ok:
                    response.raw.read(_BLOCK)  # the connection is kept only if its answer has been read
                yield response
        except (OSError, urllib3.exceptions.HTTPError) as error:
            unreachable = IndexUnreachable(
                f"The package index at {server} cannot be read: {_cause(error)}. "
                "Check the network, and the index, login, proxy and certificates in pip's or uv's settings."
            )
            self._failures.post(server, str(unreachable))
            raise unreachable from None

    def _shared_session(self) -> requests.Session:
        import requests  # noqa: PLC0415 - slow to import

        with self._lock:
            if self._session is None:
                self._session = requests.Session()
                retry = requests.adapters.Retry(
                    total=3,
                    connect=0,
                    read=0,
                    other=0,
                    status_forcelist=(429, 500, 502, 503, 504),
                    backoff_factor=0.2,
                    respect_retry_after_header=False,
                    raise_on_status=False,
                )
                for scheme in ("http://", "https://"):
                    self._session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=retry))
            return self._session


def _server(url: str) -> str:
    return "{}://{}".format(*urlsplit(url)[:2])


def _cause(error: BaseException) -> str:
    response = getattr(error, "response", None)
    if response is not None:
        return f"it answers {response.status_code} {response.reason}"
    while error.__cause__ or error.__context__:
        error = error.__cause__ or error.__context__ or error
    return str(getattr(error, "strerror", None) or error)


def _local_page(path: Path) -> Page | None:
    try:
        if path.is_dir() and not (path / "index.html").exists():
            links = "".join(f'<a href="{html.escape(file.as_uri())}"></a>' for file in sorted(path.iterdir()))
            return Page(path.as_uri(), "text/html", links.encode())
        file = path / "index.html" if path.is_dir() else path
        return Page(file.as_uri(), "text/html", file.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise IndexUnreachable(f"The packages in {path} cannot be read: {error.strerror}.") from error


class _RemoteFile(io.RawIOBase):
    """Each read is a request for a range, unless it lies in the part that was fetched first."""

    def __init__(self, client: IndexClient, url: str, size: int, first_start: int, first_part: bytes) -> None:
        self._client, self._url, self._size, self._position = client, url, size, 0
        self._first_start, self._first_part = first_start, first_part

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._position + len(buffer), self._size)
        if end <= start:
            return 0
        if self._first_start <= start and end <= self._first_start + len(self._first_part):
            data = self._first_part[start - self._first_start : end - self._first_start]
        else:
            data = self._client.read_range(self._url, start, end)[: end - start]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
