"""The facts of a host with nothing on it: for mirror.yml, which has no host to ask, and for tests."""

from __future__ import annotations

from .facts import Facts, Os
from .records import blank_records


def blank_facts(system: Os) -> Facts:
    return {
        **blank_records(),
        "os": system,
        "tools": {"gcc": None, "pythons": []},
        "package_manager": None,
        "machine": None,
        "driver": None,
        "gpus": [],
        "toolkits": [],
        "xla_roots": [],
        "libraries": [],
        "environments": [],
        "binaries": [],
        "system": {"library_path": [], "loads": {}, "faults": []},
        "headers": [],
        "file_faults": [],
        "search": None,
        "uninspected": [],
        "notes": [],
    }
