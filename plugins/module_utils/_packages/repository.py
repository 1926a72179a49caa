"""A repository as it is asked for, its key, and the writing of a manager's files."""

from __future__ import annotations

import base64
import os
import re
from dataclasses import dataclass, field
from typing import Any, Mapping

from .._errors import GpuFleetError
from .._files import read_bytes, remove_if_present, replace_bytes
from .._transfer.access import Access
from . import keys


@dataclass(frozen=True)
class Repository:
    url: str
    key: bytes | None = None
    fingerprint: str | None = None
    access: Access = field(default_factory=Access)

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Repository:
        if not re.fullmatch(r"(https?://|file:///)[^\s#\"@\[\]]+", options["url"]):
            raise GpuFleetError("The repository's url must be http://, https:// or file:///, with no credentials.")
        text = options.get("key") or ""
        try:
            key = keys.binary(text.encode() if "-----BEGIN" in text else base64.b64decode(text))
        except ValueError as error:
            raise GpuFleetError("The repository's key is neither armoured nor Base64. Give one of those.") from error
        access = Access.from_option(options.get("mirror_access"))
        return cls(options["url"].rstrip("/"), key or None, options.get("fingerprint"), access)

    def checked_key(self) -> bytes:
        if self.key is None:
            raise GpuFleetError(f"{self.url} serves no key. Add NVIDIA's to the mirror, or give gpu_repo_key.")
        found, expected = keys.fingerprints(self.key), re.sub(r"\s", "", self.fingerprint or "").upper()
        if expected and found != [expected]:
            raise GpuFleetError(
                f"The key of {self.url} has the fingerprint {' and '.join(found)}, not {expected}, so nothing was "
                "changed. If the mirror was signed anew, give its key as gpu_repo_key."
            )
        return self.key

    def refusal(self, manager: str, complaint: str) -> GpuFleetError:
        return GpuFleetError(
            f"{manager} does not accept {self.url}, so nothing was changed: {complaint} "
            "Check the mirror; one that was signed anew needs gpu_repo_key."
        )


def only_changed(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {path: content for path, content in files.items() if read_bytes(path) != content}


def apply(edits: Mapping[str, bytes]) -> None:
    for path, content in edits.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if content:
            replace_bytes(path, content, _mode_for(path, content))
        else:
            remove_if_present(path)


def _mode_for(path: str, content: bytes) -> int:
    if os.path.exists(path) and "gpufleet" not in os.path.basename(path):  # someone else's file keeps its own
        return os.stat(path).st_mode & 0o777
    return 0o600 if is_secret(content) else 0o644


def described(edits: Mapping[str, bytes]) -> list[str]:
    return [f"{'write' if content else 'remove'} {path}" for path, content in edits.items()]


def is_secret(content: bytes) -> bool:
    """Whether it has a password: in a URL, as netrc writes one, or as a setting."""
    return bool(re.search(rb"(?m)://[^/\s]+@|^machine .* password |^password=", content))
