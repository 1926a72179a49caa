"""Gets an image's files and variables from podman or Docker. Nothing is pulled, and nothing in the image is run."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ...module_utils._errors import GpuFleetError

ENGINES = ("podman", "docker")
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_LARGEST_DATA = 64 << 20  # a larger file that is not ELF holds weights or data, and is left empty


@dataclass(frozen=True)
class UnpackedImage:
    folder: Path
    variables: Mapping[str, str] = field(default_factory=lambda: {"PATH": _USUAL_PATH})
    command: Sequence[str] = ()


def is_root(folder: Path) -> bool:
    return all(os.path.lexists(folder / name) for name in ("etc", "usr"))


def is_archive(path: Path) -> bool:
    try:
        return os.path.isfile(path / "oci-layout") or (path.is_file() and tarfile.is_tarfile(path))
    except (EOFError, zlib.error):
        return True  # a damaged one, which is explained when it is read


def from_engine(name: str, scratch: Path) -> UnpackedImage:
    """`name` may start with podman: or docker:, to say which has it."""
    engine, _, rest = name.partition(":")
    is_chosen = engine in ENGINES and (":" in rest or "/" in rest or rest != "latest")
    engines, name = ([engine], rest) if is_chosen else (list(ENGINES), name)
    complaints = []
    for engine in filter(shutil.which, engines):
        try:
            _ask([engine], "image", "inspect", "--", name)
        except GpuFleetError as error:
            complaints.append(str(error))
            continue
        return _export([engine], name, scratch)
    said = " ".join(complaints) or f"This machine has no {' and no '.join(engines)}."
    raise GpuFleetError(
        f"{name} is no file, no requirement and no image on this machine. {said} Pull or build it first."
    )


def from_archive(path: Path, scratch: Path) -> UnpackedImage:
    """podman loads it into a storage of its own, so that the user's images and tags stay as they are."""
    transport = _transport(path)
    if not shutil.which("podman"):
        raise GpuFleetError(f"Unpacking {path} needs podman. Install it, or use `docker load` and name the image.")
    # podman refuses a long path for its run-time files, and a colon or capitals in that of an archive.
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as state:
        podman = ["podman", "--root", str(scratch / "storage"), "--runroot", state, "--events-backend", "none"]
        (scratch / "archive").symlink_to(path.absolute())
        try:
            image = _ask(podman, "pull", "--quiet", f"{transport}:archive", folder=scratch).split()[-1]
            return _export(podman, image, scratch)
        finally:
            with contextlib.suppress(GpuFleetError):  # without root, only podman can delete its files
                _ask(podman, "rmi", "--all", "--force")


def _transport(path: Path) -> str:
    if path.is_dir():
        return "oci"
    try:
        with tarfile.open(path) as archive:
            names = {os.path.normpath(name) for name in archive.getnames()}
    except (tarfile.TarError, OSError, EOFError, zlib.error) as error:
        raise GpuFleetError(f"{path} is a damaged archive: {error}. Save the image again.") from error
    if not names & {"manifest.json", "oci-layout"}:
        raise GpuFleetError(f"{path} has no image's manifest. Give what `podman save` writes, or an unpacked root.")
    return "docker-archive" if "manifest.json" in names else "oci-archive"


def _ask(engine: Sequence[str], *words: str, folder: Path | None = None) -> str:
    finished = subprocess.run(
        [*engine, *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        cwd=folder,
        check=False,
    )
    if finished.returncode:
        raise GpuFleetError(_complaint(engine, words[0], finished.stderr))
    return finished.stdout


def _complaint(engine: Sequence[str], verb: str, said: str) -> str:
    return f"`{engine[0]} {verb}` says: {''.join(said.strip().splitlines()[-1:]).rstrip('.') or 'nothing'}."


def _export(engine: Sequence[str], image: str, scratch: Path) -> UnpackedImage:
    """The engine merges the layers. Its container is created, and never started."""
    config = json.loads(_ask(engine, "image", "inspect", "--", image))[0].get("Config") or {}
    variables = dict(text.partition("=")[::2] for text in [f"PATH={_USUAL_PATH}", *(config.get("Env") or ())])
    container = _ask(engine, "create", "--pull=never", "--network=none", "--", image, "/never-run").split()[-1]
    try:
        with (
            tempfile.TemporaryFile("w+") as said,
            subprocess.Popen(
                [*engine, "export", container], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=said
            ) as export,
        ):
            assert export.stdout
            try:
                unpack(export.stdout, scratch / "root")
                export.stdout.read()
            except tarfile.TarError:
                export.kill()
            if export.wait():
                said.seek(0)
                raise GpuFleetError(f"The image cannot be unpacked. {_complaint(engine, 'export', said.read())}")
    finally:
        with contextlib.suppress(GpuFleetError):
            _ask(engine, "rm", "--volumes", container)
    return UnpackedImage(scratch / "root", variables, [*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())])


def unpack(stream: IO[bytes], folder: Path) -> None:
    """Only folders, files and links, with plain modes. Links come last, so that nothing is written through one."""
    links = {}
    folder.mkdir()
    try:
        for member, path, content in _members(stream, folder):
            (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
            if member.issym():
                links[path] = member.linkname
            elif member.islnk():
                with contextlib.suppress(FileNotFoundError):  # it is a second name of a device or of a link
                    os.link(_inside(folder, member.linkname), path)
            elif content:
                _write(path, member, content)
        for path, target in links.items():
            with contextlib.suppress(FileExistsError):
                path.symlink_to(target)
    except OSError as error:
        raise GpuFleetError(
            f"The image cannot be unpacked in {folder}: {error.strerror}. Set TMPDIR to a folder with room."
        ) from error


def _members(stream: IO[bytes], folder: Path) -> Iterator[tuple[tarfile.TarInfo, Path, IO[bytes] | None]]:
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            yield member, _inside(folder, member.name), archive.extractfile(member) if member.isreg() else None


def _inside(folder: Path, name: str) -> Path:
    return folder / os.path.normpath(f"/{name}").lstrip("/")


def _write(path: Path, member: tarfile.TarInfo, content: IO[bytes]) -> None:
    start = content.read(4)
    with path.open("wb") as file:
        if start == b"\x7fELF" or member.size <= _LARGEST_DATA:
            file.write(start)
            shutil.copyfileobj(content, file, 1 << 20)
    path.chmod(0o755 if member.mode & 0o111 else 0o644)
