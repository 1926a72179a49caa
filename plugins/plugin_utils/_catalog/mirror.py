"""Reads NVIDIA's download server, or a mirror of it, from the controller."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ...module_utils._errors import GpuFleetError
from ...module_utils._store.stream import CHUNK, STALL_SECONDS
from .._run_cache import RunCache

_TEXT_LIMIT = 16 << 20  # NVIDIA's largest manifest is 60 kB


class NotServedError(GpuFleetError):
    """The server answered, and said no."""

    def __init__(self, url: str, status: int) -> None:
        reason = "there is no such file" if status == 404 else f"the server answered {status}"
        super().__init__(f"Cannot download {url}: {reason}. Check gpu_mirror_url, and that the mirror has the file.")
        self.status = status


def read_chunks(url: str) -> Iterator[bytes]:
    yield from _file_chunks(url) if url.startswith("file:") else _http_chunks(url)


def _path_of(url: str) -> Path:
    return Path(url2pathname(urlsplit(url).path))


def _file_chunks(url: str) -> Iterator[bytes]:
    path = _path_of(url)
    try:
        if path.is_dir():
            yield "\n".join(entry.name for entry in path.iterdir()).encode(errors="replace")
            return
        with path.open("rb") as file:
            yield from iter(lambda: file.read(CHUNK), b"")
    except FileNotFoundError:
        raise NotServedError(url, 404) from None
    except OSError as error:
        raise GpuFleetError(f"Cannot read {url} on the controller: {error.strerror}. Check gpu_mirror_url.") from error


def _http_chunks(url: str) -> Iterator[bytes]:
    try:
        import requests  # noqa: PLC0415 - Galaxy does not install it, and file:// needs none
    except ImportError:
        raise GpuFleetError(
            "The controller needs the Python package requests to read the mirror. "
            "Install the collection's requirements.txt into the Python that runs Ansible."
        ) from None
    try:
        with requests.get(url, stream=True, timeout=STALL_SECONDS) as response:
            if response.status_code != 200:
                raise NotServedError(url, response.status_code)
            yield from response.iter_content(CHUNK)
    except requests.exceptions.SSLError as error:
        raise GpuFleetError(
            f"The controller cannot make a trusted connection to {url}: {_root_cause(error)}. "
            "For a private CA, set REQUESTS_CA_BUNDLE."
        ) from error
    except requests.RequestException as error:
        raise GpuFleetError(
            f"The controller cannot download {url}: {_root_cause(error)}. Check gpu_mirror_url and the proxy settings."
        ) from error


def _root_cause(error: BaseException) -> BaseException:
    earlier = error.__cause__ or error.__context__
    return _root_cause(earlier) if earlier else error


class Mirror:
    """Each manifest and listing is fetched once in a run, however many hosts ask."""

    def __init__(self, url: str, cache: RunCache) -> None:
        self.url = url
        self._cache = cache

    def folder(self, product: str) -> str:
        return f"{self.url}/{product}/redist/"

    def listed_labels(self, product: str) -> list[str]:
        """The releases in the folder's listing. None where the server gives no listing."""

        def labels() -> list[str]:
            if self.url.startswith("file:") and not _path_of(self.url).is_dir():
                raise GpuFleetError(f"The controller has no folder {_path_of(self.url)}. Check gpu_mirror_url.")
            with contextlib.suppress(NotServedError):
                return sorted(set(re.findall(r"redistrib_([0-9]+(?:\.[0-9]+)+)\.json", _text(self.folder(product)))))
            return []

        return self._cache.once(self.folder(product), labels)

    def manifest(self, product: str, label: str) -> dict[str, Any] | None:
        url = f"{self.folder(product)}redistrib_{label}.json"
        return self._cache.once(url, lambda: _manifest(url))


def _text(url: str) -> str:
    data = b""
    for chunk in read_chunks(url):
        data += chunk
        if len(data) > _TEXT_LIMIT:
            raise GpuFleetError(f"{url} is larger than {_TEXT_LIMIT >> 20} MiB, as no manifest is. Check the mirror.")
    return data.decode("utf-8-sig", "replace")


def _manifest(url: str) -> dict[str, Any] | None:
    try:
        text = _text(url)
    except NotServedError as error:
        if error.status == 404:
            return None
        raise
    try:
        manifest = json.loads(text)
    except (ValueError, RecursionError) as error:
        what = "a web page" if text.lstrip().startswith("<") else f"not valid JSON ({error})"
        raise GpuFleetError(f"{url} should be a manifest, but it is {what}. Check the mirror and the proxy.") from error
    if not isinstance(manifest, dict):
        raise GpuFleetError(f"{url} should be a manifest, but it is no JSON object. Check the mirror.")
    return manifest
