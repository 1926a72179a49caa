"""Loads one component's libraries and asks for its version.

It runs as a program in a process of its own, so that a crash is only a result, and imports nothing of ours.
The question comes as JSON in the argument, and the answer is the last line of output.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys
from typing import Any

NOBODY = 65534


def decode(number: int) -> list[int]:
    """8907 is 8.9.7, and 90300 is 9.3.0: the major moved up a digit when minors reached 10."""
    major, rest = divmod(number, 10000 if number >= 10000 else 1000)
    return [major, *divmod(rest, 100)]


def ask_version(function: Any, style: str) -> list[int] | None:
    first, second = ctypes.c_int(), ctypes.c_int()
    if style == "returned":
        return decode(function())
    if style == "runtime":
        # Some runtimes answer only where there is a driver.
        return None if function(ctypes.byref(first)) else [first.value // 1000, first.value % 1000 // 10]
    if style == "written":
        function(ctypes.byref(first))
        return decode(first.value)
    if style == "pair":
        function(ctypes.byref(first), ctypes.byref(second))
        return [first.value, second.value]
    parts = []
    for part in range(3):
        function(part, ctypes.byref(first))
        parts.append(first.value)
    return parts


def mapped_libraries() -> list[str]:
    with open("/proc/self/maps", "rb") as maps:
        return sorted({os.fsdecode(line.split(None, 5)[-1].rstrip(b"\n")) for line in maps if b".so" in line})


def answer(question: dict[str, Any]) -> dict[str, Any]:
    if question["as_nobody"] and os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    loaded, errors, version = {}, {}, None
    for name in question["libraries"]:
        try:
            loaded[name] = ctypes.CDLL(name)
        except OSError as error:
            errors[name] = str(error)
    if question["query"] and not errors:
        function = getattr(loaded[question["libraries"][0]], question["query"][0], None)
        version = ask_version(function, question["query"][1]) if function else None
    return {"errors": errors, "version": version, "mapped": mapped_libraries()}


if __name__ == "__main__":
    print("\n" + json.dumps(answer(json.loads(sys.argv[1]))))
