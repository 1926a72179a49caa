"""The controller's cache of archives that it sends to hosts."""

from __future__ import annotations

import shutil
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import parse_wheel_filename

from ...module_utils._errors import GpuFleetError
from ...module_utils._files import flush, sha256_of
from ...module_utils._transfer.access import Access
from ...module_utils._transfer.stream import Hashed, fetch
from .._paths import controller_path
from .._run_cache import RunCache, locked
from . import pip
from .mirror import Mirror
from .offers import Platform
from .progress import Progress, in_mib
from .python_wheels import WheelSource
from .transport import requests_transport

__all__ = ["Downloads", "in_mib"]


@dataclass
class Downloads:
    """Each file is in a folder named by its SHA-256. It is looked up, checked or fetched once in a run."""

    folder: str
    run: RunCache
    access: Access = field(default_factory=Access)
    say: Callable[[str], None] = lambda _: None
    mirror: Mirror | None = None  # asked for wheels first
    _progress: Progress = field(init=False)

    def __post_init__(self) -> None:
        self._progress = Progress(self.say)

    def archive(self, url: str, sha256: str, size: int | None = None) -> tuple[Path, str]:
        def fill(draft: Path) -> Path:
            if size and size > shutil.disk_usage(draft).free:
                raise OSError(f"{url} needs {in_mib(size)}, and {draft.parent} has less")
            source, file = Hashed(fetch(url, self.access, size, requests_transport)), draft / _file_name(url)
            with self._progress.watching(url.rpartition("/")[2], draft, size), file.open("wb") as output:
                output.writelines(source)
                source.require(sha256, url)
            return file

        return self._get(f"archives/{sha256[:2]}", f"{sha256} {url}", lambda file: file.parent.name == sha256, fill)

    def wheel(self, requirement: str, platform: Platform, source: WheelSource | None = None) -> tuple[Path, str]:
        """With no source it is one of NVIDIA's libraries, which serve every Python."""
        if source:
            return self._wheel_for_python(requirement, platform, source)
        project, _, version = requirement.partition("==")
        if self.mirror:
            for its_version, url, sha256 in pip.on_mirror(self.mirror, project, platform):
                if its_version == version:
                    return self.archive(url, sha256)

        def fill(draft: Path) -> Path:
            with self._progress.watching(requirement, draft, None):
                return pip.download(requirement, platform, draft)

        def fits(file: Path) -> bool:
            tags = parse_wheel_filename(file.name)[3] if file.suffix == ".whl" else ()
            return any(tag.platform in pip.platform_tags(platform) for tag in tags)

        return self._get(f"wheels/{requirement.replace('/', '_')}", str(platform), fits, fill)

    def _wheel_for_python(self, requirement: str, platform: Platform, source: WheelSource) -> tuple[Path, str]:
        def fill(draft: Path) -> Path:
            with self._progress.watching(requirement, draft, None):
                return pip.download(requirement, platform, draft, source.pip_options(platform))

        # Two indexes may have different builds under one name.
        shelf = urllib.parse.quote(" ".join(filter(None, (requirement, source.index))), safe="=+")
        return self._get(f"wheels/{shelf}", f"{platform} {source}", lambda file: source.takes(file, platform), fill)

    def _get(self, name: str, key: str, fits: Callable[[Path], bool], fill: Callable[[Path], Path]) -> tuple[Path, str]:
        shelf = controller_path("gpu_cache_dir", self.folder) / name

        def find_or_add() -> str:
            try:
                with locked(shelf / ".lock"):
                    return str(_sound(next(filter(fits, shelf.glob("[0-9a-f]*/*")), None)) or _add(shelf, fill))
            except OSError as error:
                raise GpuFleetError(f"The controller cannot use its cache: {error}. Set gpu_cache_dir.") from error

        file = Path(self.run.once(f"{shelf} {key}", find_or_add))
        return file, file.parent.name


def _file_name(url: str) -> str:
    name = url.rpartition("/")[2]
    return name if name.endswith(".whl") else "archive"


def _sound(file: Path | None) -> Path | None:
    """A damaged copy counts as none."""
    return file if file and sha256_of(str(file)) == file.parent.name else None


def _add(shelf: Path, fill: Callable[[Path], Path]) -> Path:
    draft = shelf / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        file = fill(draft)
        flush(str(file))
        folder = shelf / sha256_of(str(file))
        folder.mkdir(exist_ok=True)
        return file.replace(folder / file.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
