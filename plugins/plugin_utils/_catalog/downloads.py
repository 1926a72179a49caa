"""The controller's cache of archives that it sends to hosts."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from packaging.utils import parse_wheel_filename

from ...module_utils._errors import GpuFleetError
from ...module_utils._store.stream import Hashed
from .._paths import controller_path
from .._run_cache import locked
from . import pip
from .mirror import read_chunks
from .offers import Platform


class Downloads:
    """Each file is in a folder named by its SHA-256. Hosts check that again, so a damaged copy is never installed."""

    def __init__(self, folder: str) -> None:
        self._folder = controller_path("gpu_cache_dir", folder)

    def archive(self, url: str, sha256: str) -> tuple[Path, str]:
        def fetch(draft: Path) -> Path:
            source, file = Hashed(read_chunks(url)), draft / "archive"
            with file.open("wb") as output:
                output.writelines(source)
            source.require(sha256, url)
            return file

        return self._get(self._folder / "archives" / sha256[:2], lambda file: file.parent.name == sha256, fetch)

    def wheel(self, requirement: str, platform: Platform) -> tuple[Path, str]:
        accepted = set(pip.platform_tags(platform))
        return self._get(
            self._folder / "wheels" / requirement.replace("/", "_"),
            lambda file: any(tag.platform in accepted for tag in parse_wheel_filename(file.name)[3]),
            lambda draft: pip.download(requirement, platform, draft),
        )

    def _get(self, shelf: Path, fits: Callable[[Path], bool], fetch: Callable[[Path], Path]) -> tuple[Path, str]:
        try:
            with locked(shelf / ".lock"):
                file = next(filter(fits, shelf.glob("[0-9a-f]*/*")), None) or _add(shelf, fetch)
        except OSError as error:
            raise GpuFleetError(f"The controller cannot use its cache: {error}. Set gpu_cache_dir.") from error
        return file, file.parent.name


def _add(shelf: Path, fetch: Callable[[Path], Path]) -> Path:
    draft = shelf / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        file = fetch(draft)
        digest = hashlib.sha256()
        for chunk in read_chunks(file.as_uri()):
            digest.update(chunk)
        return draft.replace(shelf / digest.hexdigest()) / file.name
    finally:
        shutil.rmtree(draft, ignore_errors=True)
