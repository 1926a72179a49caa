"""NVIDIA's repository among dnf's. Nothing is written until dnf has accepted it in a sandbox."""

from __future__ import annotations

import contextlib
import re

from .._errors import GpuFleetError
from .._packages import keys
from .._packages.repository import Repository, only_changed
from .._transfer.download import NotServedError, download
from .commands import OUR_ENTRY, OUR_ID, OUR_KEY, DnfError, sandbox

CERTIFICATES = f"/etc/pki/tls/certs/{OUR_ID}-ca.pem"

_ENTRY = """\
# Written by gpufleet.cuda, which turns it on for its own installs. So it upgrades nothing, least of all the driver.
[{id}]
name=NVIDIA CUDA (gpufleet.cuda)
baseurl={url}
enabled=0
gpgcheck=1
repo_gpgcheck={is_index_signed:d}
gpgkey=file://{key}
"""


def edits_for(repository: Repository) -> dict[str, bytes]:
    """Two entries for one URL do dnf no harm, so other people's are never edited."""
    settings = _access_settings(repository)
    if not settings and _has_working_entry(repository.url):
        files = {OUR_ENTRY: b"", CERTIFICATES: b""}
        # The host may trust its packages' key already. If not, the check of their signatures says so.
        with contextlib.suppress(GpuFleetError):
            files[OUR_KEY] = keys.armoured(repository.checked_key())
        return only_changed(files)
    key = keys.armoured(repository.checked_key())
    entry = _ENTRY.format(id=OUR_ID, url=repository.url, key=OUR_KEY, is_index_signed=_is_index_signed(repository))
    entry += "".join(f"{name}={value}\n" for name, value in settings.items())
    certificates = (repository.access.ca or "") if "sslcacert" in settings else ""
    files = {OUR_KEY: key, CERTIFICATES: certificates.encode(), OUR_ENTRY: entry.encode()}
    with sandbox(files) as dnf:
        try:
            dnf.working_entries(repository.url)
        except DnfError as error:
            raise repository.refusal("dnf", error.complaint) from error
    return only_changed(files)


def _has_working_entry(url: str) -> bool:
    with sandbox({OUR_ENTRY: b""}) as dnf:
        return bool(dnf.working_entries(url))


def _is_index_signed(repository: Repository) -> bool:
    """NVIDIA's is. A mirror that makes its own index has only the packages' signatures, which are always checked."""
    try:
        return bool(b"".join(download(f"{repository.url}/repodata/repomd.xml.asc", repository.access)))
    except NotServedError as error:
        if error.status == 404:
            return False
        raise


def _access_settings(repository: Repository) -> dict[str, str]:
    access = repository.access
    settings: dict[str, str] = {}
    if access.headers_for(repository.url):
        settings.update(username=access.username or "", password=access.password or "")
    if access.proxy and not repository.url.startswith("file:"):
        settings["proxy"] = access.proxy
    if access.ca and repository.url.startswith("https:"):
        settings["sslcacert"] = CERTIFICATES
    if any(re.search(r"[\r\n]|^\s|\s$", value) for value in settings.values()):
        raise GpuFleetError(
            "dnf cannot use a user name, password or proxy that has a line break, or a space at its start or end. "
            "Choose another."
        )
    return settings
