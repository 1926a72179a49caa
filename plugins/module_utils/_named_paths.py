"""The two forms in which users name an environment or a program: a path, or {path, env}."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from ._errors import GpuFleetError
from ._model.environment import NamedPath


def named_paths(option: str, entries: Sequence[Any]) -> list[NamedPath]:
    """Each as {path, env}. `env` is None where the job's variables are not given, and {} where it has none."""
    return [_named_path(option, entry if isinstance(entry, Mapping) else {"path": entry}) for entry in entries]


def _named_path(option: str, entry: Mapping[str, Any]) -> NamedPath:
    path, variables = entry.get("path"), entry.get("env")
    if not isinstance(path, str) or not path.startswith(("/", "~")):
        raise GpuFleetError(f"{option} has the path {path!r}. Give an absolute path on the host, such as /srv/venv.")
    if set(entry) - {"path", "env"} or not (variables is None or isinstance(variables, Mapping)):
        raise GpuFleetError(
            f"{option} has an entry for {path} that is not understood. "
            f"Write it as {{path: {path}, env: {{LD_LIBRARY_PATH: /some/folder}}}}."
        )
    if variables is not None:
        variables = {str(name): "" if value is None else str(value) for name, value in variables.items()}
    return {"path": path, "env": variables}
