"""Takes our entry out of apt's sources, and turns on again those that had to make way for it."""

from __future__ import annotations

import glob
import os
import re
from typing import Mapping
from urllib.parse import unquote

from .._files import list_folder, read_bytes, read_text
from .._model.removal import Removal
from .._packages.repository import apply, described, only_changed
from . import sources
from .commands import Apt, sandbox
from .database import Dpkg
from .repository import ACCESS_FILES, KEYRING_STAYS, NVIDIAS_KEYRING, OUR_KEYRING, OUR_LIST, OUR_PIN

_INDEXES = "/var/lib/apt/lists"


def from_our_source(versions: Mapping[str, str]) -> list[str]:
    url = _our_url()
    if url is None:
        return []
    if _indexes_of(url):
        return _offered(Apt(), url, versions)
    with sandbox({OUR_LIST: read_text(OUR_LIST)}, {}) as (apt, _):  # images are often made without their indexes
        apt.update()
        return _offered(apt, url, versions)


def _offered(apt: Apt, url: str, versions: Mapping[str, str]) -> list[str]:
    offers = apt.offers(versions.__contains__)
    return [it["name"] for it in offers if (it["url"], it["version"]) == (url, versions[it["name"]])]


def remove_source(*, check_mode: bool) -> Removal:
    texts, url = sources.files(), _our_url()
    restored = {path: sources.turned_on_again(path, text) for path, text in texts.items() if path != OUR_LIST}
    edited = {path: text for path, text in restored.items() if text != texts[path]}
    remaining = sources.entries(restored)
    keyrings = [OUR_KEYRING, *([NVIDIAS_KEYRING] if _wrote_nvidias_keyring(texts.get(OUR_LIST, "")) else [])]
    unused = [path for path in keyrings if not any(path in entry.signed_by for entry in remaining)]
    originals = {copy: is_spare for path, text in edited.items() for copy, is_spare in _originals(path, text).items()}
    spare = [copy for copy, is_spare in originals.items() if is_spare]
    spare += _originals(OUR_LIST, "")  # ours is turned off too, when another entry works
    # Our list tells whose the keyring is, so it goes after that. The pin guards the list, and goes last.
    edits = {
        **dict.fromkeys([*spare, *unused, OUR_LIST], b""),
        **{path: text.encode("utf-8", "surrogateescape") for path, text in edited.items()},
        **dict.fromkeys([*ACCESS_FILES, OUR_PIN], b""),
    }
    edits = only_changed(edits)
    notes = [f"{copy} stays, since it differs from the list beside it." for copy in originals if copy not in spare]
    if edited and sources.conflicts(remaining):
        notes.append("apt's lists are as they were before, and so conflict again. An audit names the lines.")
    if not check_mode:
        if url and all(entry.url != url for entry in remaining):
            for index in _indexes_of(url):
                os.unlink(index)
        apply(edits)
    return Removal(described(edits), notes)


def _our_url() -> str | None:
    return next((entry.url for entry in sources.entries({OUR_LIST: read_text(OUR_LIST)})), None)


def _indexes_of(url: str) -> list[str]:
    """apt names them for their address, with no scheme and with underscores for slashes."""
    start = re.escape(unquote(url.partition("://")[2]).replace("/", "_"))
    ours = re.compile(rf"{start}_(InRelease|Release|Packages)(\.\w+)?")
    return [f"{_INDEXES}/{name}" for name in list_folder(_INDEXES) if ours.fullmatch(unquote(name))]


def _wrote_nvidias_keyring(our_list: str) -> bool:
    """The package cuda-keyring may have taken it over since."""
    is_packaged = NVIDIAS_KEYRING in Dpkg().files(["cuda-keyring"])["cuda-keyring"]
    return NVIDIAS_KEYRING in our_list and KEYRING_STAYS not in our_list and not is_packaged


def _originals(path: str, restored: str) -> dict[str, bool]:
    """The copies that were kept beside a list, each with whether the restored list says all that it does."""
    copies = sorted(it for end in (".orig", ".[0-9]*.orig") for it in glob.glob(glob.escape(path) + end))
    texts = {copy: read_bytes(copy).decode("utf-8", "surrogateescape") for copy in copies}
    return {copy: sources.turned_on_again(path, text) == restored for copy, text in texts.items()}
