"""Reads NVIDIA's download server, or a mirror of it, from the controller."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from ...module_utils._errors import GpuFleetError
from ...module_utils._files import list_folder
from ...module_utils._store.access import Access
from ...module_utils._store.download import NotServedError, download, local_path
from .._run_cache import RunCache
from .transport import requests_transport

NVIDIAS_SERVER = "https://developer.download.nvidia.com/compute"
_TEXT_LIMIT = 16 << 20  # NVIDIA's largest manifest is 60 kB


def read_chunks(url: str, access: Access | None = None) -> Iterator[bytes]:
    return download(url, access or Access(), requests_transport)


def path_within(path: str) -> str:
    """A path from a manifest or an index, ready to follow its folder's URL."""
    if path.startswith("/") or ".." in path.split("/") or re.search(r"[:\\]", path):
        raise ValueError(f"the path {path!r} leaves the mirror")
    return quote(path.removeprefix("./"), safe="/+")


class Mirror:
    """Each manifest and listing is fetched once in a run, however many hosts ask."""

    def __init__(self, url: str, cache: RunCache, access: Access | None = None) -> None:
        self.url = url
        self.access = access or Access()
        self._cache = cache

    def folder(self, product: str) -> str:
        return f"{self.url}/{product}/redist/"

    def listed_labels(self, product: str) -> list[str]:
        """The releases in the folder's listing. None where the server gives no listing."""

        def labels() -> list[str]:
            listing = self._listing(self.folder(product))
            return sorted(set(re.findall(r"redistrib_([0-9]+(?:\.[0-9]+)+)\.json", listing)))

        return self._cache.once(self.folder(product), labels)

    def manifest(self, product: str, label: str) -> dict[str, Any] | None:
        url = f"{self.folder(product)}redistrib_{label}.json"
        return self._cache.once(url, lambda: _manifest(url, self.access))

    def _listing(self, folder: str) -> str:
        if self.url.startswith("file:"):
            if not os.path.isdir(local_path(self.url)):
                raise GpuFleetError(f"The controller has no folder {local_path(self.url)}. Check gpu_mirror_url.")
            return "\n".join(list_folder(local_path(folder)))
        with contextlib.suppress(NotServedError):
            return _text(folder, self.access)
        return ""


def _text(url: str, access: Access) -> str:
    data = b""
    for chunk in read_chunks(url, access):
        data += chunk
        if len(data) > _TEXT_LIMIT:
            raise GpuFleetError(f"{url} is larger than {_TEXT_LIMIT >> 20} MiB, as no manifest is. Check the mirror.")
    return data.decode("utf-8-sig", "replace")


def _manifest(url: str, access: Access) -> dict[str, Any] | None:
    try:
        text = _text(url, access)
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
