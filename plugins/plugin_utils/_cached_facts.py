"""Facts that an earlier release left in a fact cache lack the keys that have been added since."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

from ..module_utils._model.blank import blank_facts
from ..module_utils._model.facts import Facts
from ..module_utils._model.framework import CPU, CUDA

_OF_AN_ENVIRONMENT: dict[str, Any] = {
    **{key: [] for key in ("overwritten", "extensions", "plugins", "pins", "conda_channels", "xla")},
    "python_version": "",
    "conda": None,
    "installed": {},
    "externally_managed": False,
    "build": None,
    "triton": None,
}
_OF_A_FRAMEWORK: dict[str, Any] = {"origin": "pip", "architectures": [], "unread": [], "companions": {}}


def completed(cached: Mapping[str, Any]) -> Facts:
    """With what they lack as on a host that has none of it. Today's facts stay as they are."""
    blank: dict[str, Any] = dict(blank_facts(cached["os"]))
    facts = {**blank, "package_manager": "apt" if cached.get("apt") else None, **cached}
    for key in ("store", "apt"):
        facts[key] = facts[key] and {**blank[key], **facts[key]}
    facts["toolkits"] = [{"linked": toolkit["default"], **toolkit} for toolkit in facts["toolkits"]]
    facts["environments"] = [
        {**_OF_AN_ENVIRONMENT, **environment, "frameworks": list(map(_framework, environment["frameworks"]))}
        for environment in facts["environments"]
    ]
    return cast("Facts", facts)


def _framework(cached: Mapping[str, Any]) -> dict[str, Any]:
    return {**_OF_A_FRAMEWORK, "built_for": CUDA if cached["built_with"]["cuda"] else CPU, **cached}
