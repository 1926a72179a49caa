"""The files that a page of a package index lists, in JSON or in HTML."""

import json
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urljoin

from ...module_utils._errors import GpuFleetError
from .index_client import Page

ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"


class Link(NamedTuple):
    name: str
    href: str
    base: str
    sha256: str | None = None
    size: int | None = None
    requires_python: str = ""
    is_yanked: bool = False
    uploaded: str | None = None

    @property
    def url(self) -> str:
        return urljoin(self.base, self.href)


def link_to(href: str, base: str = "") -> Link:
    href, fragment = urldefrag(href)
    sha256 = fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else None
    return Link(unquote(href.partition("?")[0].rpartition("/")[2]), href, base, sha256)


def links_on(page: Page) -> list[Link]:
    try:
        links = _json_links(page) if "json" in page.kind else _Anchors(page).links
    except (ValueError, KeyError, TypeError, AttributeError, AssertionError) as error:
        raise GpuFleetError(f"{page.url} is not the page of a package index. Check the index's URL.") from error
    # A server's page must not make us read this machine's files.
    is_local = page.url.startswith("file:")
    return [
        it for it in links if is_local or not any(u.strip().lower().startswith("file:") for u in (it.href, it.base))
    ]


def _json_links(page: Page) -> list[Link]:
    return [
        Link(
            file["filename"],
            file["url"].partition("#")[0],
            page.url,
            file.get("hashes", {}).get("sha256"),
            file.get("size"),
            file.get("requires-python") or "",
            bool(file.get("yanked")),
            file.get("upload-time"),
        )
        for file in json.loads(page.body)["files"]
    ]


class _Anchors(HTMLParser):
    def __init__(self, page: Page) -> None:
        super().__init__()
        self._base = page.url
        self.links: list[Link] = []
        self.feed(page.body.decode(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        href = attributes.get("href")
        if href and tag == "base":
            self._base = urljoin(self._base, href)
        elif href and tag == "a":
            python, is_yanked = attributes.get("data-requires-python") or "", "data-yanked" in attributes
            self.links.append(link_to(href, self._base)._replace(requires_python=python, is_yanked=is_yanked))
