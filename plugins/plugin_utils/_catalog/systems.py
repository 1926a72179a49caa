"""The operating systems that NVIDIA has an apt repository for: one file each in roles/gpu/vars/os."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from ...module_utils._apt import keys
from ...module_utils._errors import GpuFleetError
from .._paths import controller_path
from .mirror import Mirror

Row = Mapping[str, Any]

_FOLDER = Path(__file__).parents[3] / "roles/gpu/vars/os"
_NVIDIAS_NAMES = {"x86_64": "x86_64", "aarch64": "sbsa"}  # its arm64 is Jetson


@dataclass(frozen=True)
class System:
    repository: str
    architectures: Sequence[str]
    glibc: str  # for mirror.yml, which has no host to ask
    key: str
    fingerprint: str

    def folder(self, architecture: str) -> str:
        return f"cuda/repos/{self.repository}/{_NVIDIAS_NAMES[architecture]}"


@cache
def systems() -> dict[str, System]:
    return {path.stem: System(**yaml.safe_load(path.read_text())["gpu_os"]) for path in sorted(_FOLDER.glob("*.yml"))}


def system_for(described: Row) -> System | None:
    """`described` is the `os` of the facts."""
    system = systems().get(f"{described['id']}-{described['version']}")
    return system if system and described["architecture"] in system.architectures else None


def repository_options(given: Row, facts: Row | None, mirror: Mirror) -> dict[str, Any]:
    """The options of cuda_repository, with what was left out filled in."""
    options = {name: value for name, value in given.items() if value}
    if "key_file" in options:
        options.setdefault("key", _key_in(options.pop("key_file")))
    if "url" in options and "key" in options:
        return options
    system = system_for(facts["os"]) if facts else None
    if facts is None or system is None:
        raise GpuFleetError(
            "The repository for this host is not known. Run gpufleet.cuda.gpu_facts first; "
            f"for other systems than {', '.join(systems())}, give url and a key."
        )
    options.setdefault("url", f"{mirror.url}/{system.folder(facts['os']['architecture'])}")
    if "key" not in options:
        key = mirror.small_file(f"{options['url'].rstrip('/')}/{system.key}")
        options = {"key": key and base64.b64encode(key).decode(), "fingerprint": system.fingerprint, **options}
    return options


def _key_in(file: str) -> str:
    path = controller_path("gpu_repo_key", file)
    try:
        key = keys.binary(path.read_bytes())
    except OSError as error:
        raise GpuFleetError(f"gpu_repo_key is {path}, which cannot be read: {error.strerror}. Correct it.") from error
    keys.fingerprints(key)  # so that a secret key never leaves the controller
    return base64.b64encode(key).decode()
