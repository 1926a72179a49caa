"""The rules by which a host reads its frameworks."""

from __future__ import annotations

from functools import cache
from typing import Any

from .tables import table


@cache
def framework_rules() -> dict[str, Any]:
    """The option `rules` of gpu_facts: frameworks.yml, with the rows of builds.yml for those that ask for them."""
    rules = table("frameworks")
    frameworks = {
        name: {**rule, "releases": table("builds")[name]["releases"]} if rule.get("cudnn_from_table") else rule
        for name, rule in rules["frameworks"].items()
    }
    return {**rules, "frameworks": frameworks}
