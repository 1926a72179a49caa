"""The systems that NVIDIA has an apt repository for, one file each in data/os, and its names for architectures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from ...module_utils._model.facts import Os

_FOLDER = Path(__file__).parent / "data/os"


class Architecture(NamedTuple):
    """What others call it. NVIDIA's own arm64 and aarch64 are Jetson, which is no server."""

    nvidia: str
    debian: str


ARCHITECTURES = {"x86_64": Architecture("x86_64", "amd64"), "aarch64": Architecture("sbsa", "arm64")}


@dataclass(frozen=True)
class System:
    repository: str
    architectures: Sequence[str]
    glibc: str  # for mirror.yml, which has no host to ask
    key: str
    fingerprint: str

    def folder(self, architecture: str) -> str:
        return f"cuda/repos/{self.repository}/{ARCHITECTURES[architecture].nvidia}"


@cache
def systems() -> dict[str, System]:
    return {path.stem: System(**yaml.safe_load(path.read_text())) for path in sorted(_FOLDER.glob("*.yml"))}


def system_for(described: Os) -> System | None:
    system = systems().get(f"{described['id']}-{described['version']}")
    return system if system and described["architecture"] in system.architectures else None
