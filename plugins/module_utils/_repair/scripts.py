"""The commands that a wheel puts into bin/."""

from __future__ import annotations

import os
import re
import shlex
from typing import Iterator

_LONGEST_FIRST_LINE = 127  # that every kernel reads
_ENTRY_POINT = re.compile(r"(?m)^\s*(\w[\w.+-]*)\s*=\s*([\w.]+)\s*:\s*([\w.]+)")


def with_interpreter(script: bytes, python: str) -> bytes:
    """A wheel marks the scripts that are for the environment's own Python by `#!python`."""
    return _first_line(python) + script.partition(b"\n")[2] if script.startswith(b"#!python") else script


def entry_point_scripts(entry_points: str, python: str) -> Iterator[tuple[str, bytes]]:
    for section in re.findall(r"(?ms)^\[(?:console|gui)_scripts\](.*?)(?=^\[|\Z)", entry_points):
        for name, module, function in _ENTRY_POINT.findall(section):
            imports = f"import sys\nfrom {module} import {function.partition('.')[0]}\n"
            yield (
                name,
                _first_line(python) + f'{imports}\nif __name__ == "__main__":\n    sys.exit({function}())\n'.encode(),
            )


def _first_line(python: str) -> bytes:
    if len(python) < _LONGEST_FIRST_LINE and not re.search(r"\s", python):
        return os.fsencode(f"#!{python}\n")
    # To the shell the second line starts Python, and to Python it is a string.
    return os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(python)} \"$0\" \"$@\"\n' '''\n")
