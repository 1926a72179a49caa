"""Container engines and CDI. nvidia-ctk merges into an engine's files; what they were before is kept."""

from __future__ import annotations

import os
import shutil
from typing import Sequence

from .._discovery.containers import describe_containers
from .._errors import GpuFleetError
from .._files import read_text, remove_if_present, sha256_of
from .commands import has_systemd, required
from .record import DriverLedger

CDI = "cdi"
_OUR_SPEC = "/etc/cdi/nvidia.yaml"
_ORIGINALS = "/var/lib/gpufleet/engines"
# Podman goes by CDI alone.
_FILES = {
    "docker": ["/etc/docker/daemon.json"],
    "containerd": ["/etc/containerd/config.toml", "/etc/containerd/conf.d/99-nvidia.toml"],
    "crio": ["/etc/crio/crio.conf", "/etc/crio/crio.conf.d/99-nvidia.toml", "/etc/crio/conf.d/99-nvidia.toml"],
    CDI: [_OUR_SPEC],
}


def not_set_up(engines: Sequence[str]) -> list[str]:
    return [
        engine
        for engine in engines
        if engine in _FILES and not any("nvidia-container-runtime" in read_text(path) for path in _FILES[engine])
    ]


def no_longer_wanted(engines: Sequence[str], record: DriverLedger) -> list[str]:
    return [name for name, paths in _FILES.items() if name not in engines and record.edited.keys() & set(paths)]


def specs_to_generate(*, is_needed: bool) -> list[str]:
    """A specification names the driver's libraries by version, so an upgrade outdates it, whoever made it."""
    containers = describe_containers()
    if "nvidia-ctk" not in containers["toolkit"]:
        return []
    specs = containers["cdi_specs"]
    return [spec["path"] for spec in specs if spec["gone"]] if specs or not is_needed else [_OUR_SPEC]


def generate_spec(path: str, record: DriverLedger) -> None:
    is_ours = path in record.edited or not os.path.exists(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    required("nvidia-ctk", "cdi", "generate", f"--output={path}")
    if is_ours:
        record.edited[path] = sha256_of(path)
        record.save()


def set_up(engine: str, record: DriverLedger) -> None:
    before = {path: _digest(path) for path in _FILES[engine]}
    os.makedirs(_ORIGINALS, 0o700, exist_ok=True)  # an engine's settings may hold a proxy's password
    for path in filter(os.path.exists, before):
        shutil.copy2(path, _original(path))
    required("nvidia-ctk", "runtime", "configure", f"--runtime={engine}", advice=f"Check {_FILES[engine][0]}.")
    for path, digest in before.items():
        if _digest(path) == digest:
            remove_if_present(_original(path))
        else:
            record.edited[path] = _digest(path)
    record.save()
    try:
        _reread(engine)
    except GpuFleetError:
        put_back(engine, record, verb="restart")
        raise


def put_back(engine: str, record: DriverLedger, verb: str | None = None) -> list[str]:
    """Returns the files that someone has edited since, which stay as they are."""
    theirs = []
    for path in [path for path in _FILES[engine] if path in record.edited]:
        if _digest(path) not in ("", record.edited[path]) and engine != CDI:
            theirs.append(path)
        elif os.path.exists(_original(path)):
            shutil.copy2(_original(path), path)
        else:
            remove_if_present(path)
        remove_if_present(_original(path))
        del record.edited[path]
    record.save()
    if os.path.isdir(_ORIGINALS) and not os.listdir(_ORIGINALS):
        os.rmdir(_ORIGINALS)
    if engine != CDI:
        _reread(engine, verb)
    return theirs


def _reread(engine: str, verb: str | None = None) -> None:
    """Docker rereads its runtimes on a reload, which stops no container. An engine that is not running stays so."""
    if has_systemd():
        usual = "try-reload-or-restart" if engine == "docker" else "try-restart"
        required("systemctl", verb or usual, engine, advice=f"See journalctl --unit {engine}.")


def _original(path: str) -> str:
    return f"{_ORIGINALS}/{path.strip('/').replace('/', '-')}"


def _digest(path: str) -> str:
    return sha256_of(path) if os.path.isfile(path) else ""
