"""The one place where the user's variables are checked and converted. Tasks read only its result.

A role's argument_specs checks types but converts nothing: `-e gpu_verify=false` arrives as a string.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..module_utils._errors import GpuFleetError
from ..module_utils._named_paths import named_paths
from ._catalog.access import split_url
from ._requests import parse_cuda, parse_framework, parse_request, split_list

Converter = Callable[[str, Any], Any]


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _boolean(name: str, value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "y", "t", "1", "false", "no", "off", "n", "f", "0"):
        raise GpuFleetError(f"{name} is {value!r}. Give true or false.")
    return word in ("true", "yes", "on", "y", "t", "1")


def _count(name: str, value: Any) -> int:
    if not str(value).strip().isdecimal() or int(value) < 1:
        raise GpuFleetError(f"{name} is {value!r}. Give a whole number of 1 or more.")
    return int(value)


def _text(name: str, value: Any) -> str:
    if _is_blank(value) or isinstance(value, (Mapping, list)):
        raise GpuFleetError(f"{name} is {value!r}. Give it some text, or leave it unset.")
    return str(value).strip()


def _optional(convert: Converter) -> Converter:
    return lambda name, value: None if _is_blank(value) else convert(name, value)


def _choice(*choices: str) -> Converter:
    def convert(name: str, value: Any) -> str:
        if str(value).strip().lower() not in choices:
            raise GpuFleetError(f"{name} is {value!r}. Give one of {', '.join(choices)}.")
        return str(value).strip().lower()

    return convert


def _strings(name: str, value: Any) -> list[str]:
    entries = [entry for entry in (value if isinstance(value, (list, tuple)) else [value]) if not _is_blank(entry)]
    if not all(isinstance(entry, str) for entry in entries):
        raise GpuFleetError(f"{name} is {value!r}. Give a list of strings such as cudnn==8.9.7, or one with commas.")
    # `-e name=[a,b]` is a string too.
    return split_list(_without_brackets(entry.strip()) for entry in entries)


def _without_brackets(text: str) -> str:
    return text[1:-1].replace('"', "").replace("'", "") if text.startswith("[") and text.endswith("]") else text


def _requests(parse: Callable[[str], object]) -> Converter:
    def convert(name: str, value: Any) -> list[str]:
        entries = _strings(name, value)
        for entry in entries:
            parse(entry)
        return entries

    return convert


def _paths(name: str, value: Any) -> list[dict[str, Any]]:
    entries: list[Any] = []
    for entry in value if isinstance(value, (list, tuple)) else [value]:
        # In a list, a comma may be part of a path.
        is_one = isinstance(entry, Mapping) or (entry is not value and not _is_blank(entry))
        entries += [entry] if is_one else _strings(name, entry)
    return named_paths(name, entries)


def _mirror_url(name: str, value: Any) -> str:
    return split_url(name, str(value or "").strip().rstrip("/"))[0]


def _withheld(name: str, value: Any) -> None:
    """For what no log may show. _catalog/access.py reads and checks it where it is needed."""


def _gpus(name: str, value: Any) -> list[str]:
    entries = _strings(name, [str(entry) for entry in value] if isinstance(value, list) else str(value or ""))
    entries = ["0"] if value == 0 else entries
    for entry in entries:
        if not re.fullmatch(r"[0-9]+|GPU-[0-9a-f-]+", entry):
            raise GpuFleetError(f"{name} has {entry!r}. Give numbers or UUIDs, as nvidia-smi -L lists them.")
    return entries


def _commands(name: str, value: Any) -> list[dict[str, Any]]:
    """The module checks each entry's fields."""
    entries = value if isinstance(value, (list, tuple)) else [value]
    return [dict(entry) if isinstance(entry, Mapping) else {"cmd": entry} for entry in entries if not _is_blank(entry)]


def _assumptions(name: str, value: Any) -> dict[str, Any]:
    given = {} if _is_blank(value) else value
    if not isinstance(given, Mapping) or set(given) - {"compute_capability", "driver"}:
        raise GpuFleetError(
            f'{name} is {value!r}. Give a dictionary like {{"compute_capability": 8.0, "driver": 535}}.'
        )
    listed = given.get("compute_capability") or []
    capabilities = split_list(map(str, listed if isinstance(listed, list) else [listed]))
    driver = str(given.get("driver") or "").strip()
    if not re.fullmatch(r"([0-9]{3}(\.[0-9]+){0,2})?", driver):
        raise GpuFleetError(f"{name} has the driver {driver!r}. Write it as 535 or 535.104.05.")
    return {"compute_capability": [_capability(name, text) for text in capabilities], "driver": driver or None}


def _capability(name: str, text: str) -> str:
    found = re.fullmatch(r"(?:sm_?)?(1[0-9]|[2-9])(?:\.?([0-9]))?", text.lower())
    if not found:
        raise GpuFleetError(f"{name} has the compute capability {text!r}. Write it as 8.0 or sm_80.")
    return f"{found[1]}.{found[2] or 0}"


CONVERTERS: dict[str, Converter] = {
    "gpu_components": _requests(parse_request),
    "gpu_frameworks": _requests(parse_framework),
    "gpu_assume": _assumptions,
    "gpu_lock_file": _optional(_text),
    "gpu_allow_breakage": _boolean,
    "gpu_repo_key": _optional(_text),
    "gpu_cuda": _optional(lambda _, value: parse_cuda(value)),
    "gpu_source": _choice("auto", "apt", "tarball", "wheel"),
    "gpu_state": _choice("present", "absent"),
    "gpu_dependencies": _boolean,
    "gpu_dev": _boolean,
    "gpu_static": _boolean,
    "gpu_prefix": _text,
    "gpu_system_wide": _boolean,
    "gpu_replace_unmanaged": _boolean,
    "gpu_when_busy": _choice("refuse", "proceed"),
    "gpu_keep_generations": _count,
    "gpu_rollback_run": _optional(_text),
    "gpu_mirror_url": _mirror_url,
    "gpu_mirror_username": _withheld,
    "gpu_mirror_password": _withheld,
    "gpu_mirror_ca_file": _withheld,
    "gpu_mirror_proxy": _withheld,
    "gpu_mirror_dir": _text,
    "gpu_mirror_targets": _strings,
    "gpu_download_on": _choice("host", "controller"),
    "gpu_cache_dir": _text,
    "gpu_environments": _paths,
    "gpu_binaries": _paths,
    "gpu_discover": _boolean,
    "gpu_verify": _boolean,
    "gpu_verify_timeout": _count,
    "gpu_verify_require_gpu": _boolean,
    "gpu_verify_gpus": _gpus,
    "gpu_verify_busy_gpus": _boolean,
    "gpu_verify_frameworks": _boolean,
    "gpu_verify_mnist": _boolean,
    "gpu_verify_commands": _commands,
}
_OTHER_VARIABLES = (
    "gpu_hosts",
    "gpu_serial",
    "gpu_drain_tasks",
    "gpu_resume_tasks",
    "gpu_deepspeed_user",
    "gpu_deepspeed_environment",
    "gpu_deepspeed_env",
    "gpu_deepspeed_tools",
    "gpu_report_dir",
    "gpu_report_fail_on",
    "gpu_report_groups",
    "gpu_report_query",
    "gpu_report_labels",
    "gpu_result",
)


def normalise(variables: Mapping[str, Any]) -> dict[str, Any]:
    """From `gpu_dev: "no"` to `dev: False`."""
    return {name.removeprefix("gpu_"): convert(name, variables.get(name)) for name, convert in CONVERTERS.items()}


def near_misses(names: Iterable[str]) -> list[str]:
    """Warnings for what looks like a slip of one of our variables. Users' own, such as gpu_count, get none."""
    ours = [name.removeprefix("gpu_") for name in (*CONVERTERS, *_OTHER_VARIABLES)]
    return [
        f"{name} is not a variable of gpufleet.cuda, so it has no effect there. Did you mean gpu_{close}?"
        for name in sorted(names)
        if name.startswith("gpu_") and name.removeprefix("gpu_") not in ours
        for close in difflib.get_close_matches(name.removeprefix("gpu_"), ours, n=1, cutoff=0.84)
    ]
