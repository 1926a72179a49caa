"""NVIDIA's repository among apt's sources. Nothing is written until apt has accepted its signature in a sandbox."""

from __future__ import annotations

import os
import re
from typing import Mapping, Sequence
from urllib.parse import urlsplit

from .._errors import GpuFleetError
from .._files import list_folder, read_bytes, read_text
from .._nvidia_names import DRIVER_PATTERNS
from .._packages import keys
from .._packages.repository import Repository, only_changed
from . import sources
from .commands import complaint, sandbox

OUR_LIST = f"{sources.PARTS}/gpufleet-cuda.list"
OUR_PIN = "/etc/apt/preferences.d/gpufleet-cuda"
OUR_KEYRING = "/usr/share/keyrings/gpufleet-cuda.gpg"
NVIDIAS_KEYRING = "/usr/share/keyrings/cuda-archive-keyring.gpg"
_CREDENTIALS = "/etc/apt/auth.conf.d/gpufleet-cuda-auth.conf"
_SETTINGS = "/etc/apt/apt.conf.d/50gpufleet-cuda"
_CERTIFICATES = "/etc/apt/gpufleet-cuda-ca.pem"
ACCESS_FILES = (_CREDENTIALS, _SETTINGS, _CERTIFICATES)
# In our list, this line is the record that NVIDIAS_KEYRING is someone else's.
KEYRING_STAYS = "# The keyring was there before this entry, and stays when it goes.\n"

# Below 100, apt takes a package from there when asked, but never as an upgrade. A record that names packages beats
# the general one of cuda-keyring, which gives them all 600.
_PIN = """\
# Written by gpufleet.cuda: this repository upgrades nothing by itself, least of all the driver.
Package: {drivers}
Pin: {pin}
Pin-Priority: 50

Package: *
Pin: {pin}
Pin-Priority: 50
"""


def edits_for(repository: Repository) -> dict[str, bytes]:
    texts, way = sources.files(), _access_files(repository)
    present = [entry for entry in sources.entries(texts) if entry.url == sources.plain_url(repository.url)]
    theirs = [entry for entry in present if entry.file != OUR_LIST]
    working = next((entry for entry in theirs if _works(entry, way)), None)
    if working:
        rivals = [entry for entry in present if entry.signed_by != working.signed_by or entry.is_unchecked]
        wanted = {**way, **_turned_off(rivals, texts)}
    else:
        keyring = _keyring(repository)
        line = f"deb [signed-by={next(iter(keyring))}] {repository.url}/ /\n"
        release, failure = _try({OUR_LIST: line}, {**way, **keyring})
        if failure:
            raise repository.refusal("apt", failure)
        pin = {OUR_PIN: _pin(release, repository.url)}
        text = (KEYRING_STAYS if _is_someone_elses(keyring, texts.get(OUR_LIST, "")) else "") + line
        wanted = {**pin, **keyring, **way, **_turned_off(theirs, texts), OUR_LIST: text.encode()}
    return only_changed(wanted)


def _works(entry: sources.AptEntry, way: Mapping[str, bytes]) -> bool:
    return not entry.is_unchecked and not _try({entry.file: entry.text + "\n"}, way)[1]


def _try(lists: Mapping[str, str], others: Mapping[str, bytes]) -> tuple[str, str | None]:
    """The repository's Release file, and why apt does not accept it."""
    with sandbox(lists, others) as (apt, folder):
        finished, names = apt.update(), list_folder(folder)
        if finished.failure or not any("_Packages" in name for name in names):
            return "", complaint(finished)
        return "".join(read_text(f"{folder}/{name}") for name in names if name.endswith("Release")), None


def _keyring(repository: Repository) -> dict[str, bytes]:
    """Under the path that cuda-keyring uses where that can be, so that installing it later breaks nothing."""
    key, there = repository.checked_key(), read_bytes(NVIDIAS_KEYRING)
    is_usable = repository.fingerprint and (not there or _holds(there, keys.fingerprints(key)))
    return {NVIDIAS_KEYRING: there or key} if is_usable else {OUR_KEYRING: key}


def _is_someone_elses(keyring: Mapping[str, bytes], our_list: str) -> bool:
    is_there = NVIDIAS_KEYRING in keyring and os.path.exists(NVIDIAS_KEYRING)
    return is_there and (KEYRING_STAYS in our_list or NVIDIAS_KEYRING not in our_list)


def _holds(keyring: bytes, fingerprints: Sequence[str]) -> bool:
    try:
        return keys.fingerprints(keyring) == fingerprints
    except GpuFleetError:
        return False


def _pin(release: str, url: str) -> bytes:
    label = re.search(r"(?m)^Label: *([^,\n]+)$", release)
    pin = f"release l={label[1].strip()}" if label else f'origin "{urlsplit(url).hostname or ""}"'
    return _PIN.format(drivers=" ".join(DRIVER_PATTERNS), pin=pin).encode()


def _turned_off(entries: Sequence[sources.AptEntry], texts: Mapping[str, str]) -> dict[str, bytes]:
    edits = {}
    for path in dict.fromkeys(entry.file for entry in entries):
        original = read_bytes(path)
        names = (f"{path}{f'.{number}' if number else ''}.orig" for number in range(1000))  # apt ignores these
        edits[next(name for name in names if read_bytes(name) in (b"", original))] = original
        edited = sources.without(texts[path], [entry for entry in entries if entry.file == path])
        edits[path] = edited.encode("utf-8", "surrogateescape")
    return edits


def _access_files(repository: Repository) -> dict[str, bytes]:
    """Credentials, a proxy and a CA, each for this one server."""
    access, parts = repository.access, urlsplit(repository.url)
    files, settings = {}, []
    if access.headers_for(repository.url):
        if re.search(r"\s", f"{access.username}{access.password}"):
            raise GpuFleetError("apt cannot use a mirror's user name or password that has spaces. Choose another.")
        # Newer apt wants the scheme for plain HTTP, and older apt does not know it.
        machines = (f"{parts.scheme}://{parts.netloc}{parts.path}", f"{parts.netloc}{parts.path}")
        login = f"login {access.username} password {access.password or ''}"
        files[_CREDENTIALS] = "".join(f"machine {machine} {login}\n" for machine in machines)
    if access.ca and parts.scheme == "https":
        files[_CERTIFICATES] = access.ca
        settings.append(f'Acquire::https::{parts.hostname}::CaInfo "{_CERTIFICATES}";\n')
    if access.proxy and parts.hostname:
        settings.append(f'Acquire::{parts.scheme}::Proxy::{parts.hostname} "{access.proxy}";\n')
    files.update({_SETTINGS: "".join(settings)} if settings else {})
    outdated = {path: "" for path in ACCESS_FILES if os.path.exists(path)}
    return {path: text.encode() for path, text in {**outdated, **files}.items()}
