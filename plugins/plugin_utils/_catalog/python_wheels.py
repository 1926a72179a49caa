"""Wheels for one Python of a host, which need not be the controller's."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging import tags
from packaging.utils import parse_wheel_filename

from ...module_utils import _versions
from .._knowledge.tables import components
from . import pip
from .offers import Platform


@dataclass(frozen=True)
class WheelSource:
    python: str  # such as 3.11, or 3.13t for a free-threaded one
    index: str | None = None  # in place of the one in pip's settings

    @property
    def abi(self) -> str:
        return f"cp{self.python.replace('.', '')}{'m' if _versions.parse(self.python) < (3, 8) else ''}"

    def pip_options(self, platform: Platform) -> list[str]:
        options = [f"--python-version={self.python.rstrip('t')}", "--implementation=cp", f"--abi={self.abi}"]
        # Frameworks' own indexes have wheels with the plain linux tag.
        return [
            *options,
            f"--platform=linux_{platform.architecture}",
            *[f"--index-url={self.index}"] * bool(self.index),
        ]

    def takes(self, wheel: Path, platform: Platform) -> bool:
        version, platforms = (
            _versions.parse(self.python),
            [*pip.platform_tags(platform), f"linux_{platform.architecture}"],
        )
        taken = {*tags.cpython_tags(version, [self.abi], platforms), *tags.compatible_tags(version, None, platforms)}
        return wheel.suffix == ".whl" and not taken.isdisjoint(parse_wheel_filename(wheel.name)[3])


def is_library_wheel(project: str) -> bool:
    """Whether this is one of NVIDIA's library wheels, which work with every Python and may be on the mirror."""
    return re.sub("-cu[0-9]{2}$", "", project) in {component.wheel for component in components().values()}
