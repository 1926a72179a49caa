"""The frameworks in an environment, and what they were built with. The controller's rules say where to look."""

from __future__ import annotations

import os
import re
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from .. import _versions
from .._files import read_text
from .._loader.elf import Elf, ElfError
from .._loader.recipes import Installation, matches
from .._loader.strings import strings_in
from .._model.framework import BuiltWith, FrameworkFacts, FrameworkTrace
from .distributions import Distribution, Site
from .identity import library_version

Rules = Mapping[str, Any]


class Framework(NamedTuple):
    name: str
    distribution: Distribution
    rule: Mapping[str, Any]
    built_with: BuiltWith

    def installation(self, sites: Sequence[str], rules: Rules) -> Installation:
        sonames = dict(rules["sonames"].get(_versions.major(self.built_with["cuda"]), {}))
        if self.built_with["cudnn"]:
            sonames["cudnn"] = [f"libcudnn.so.{_versions.major(self.built_with['cudnn'])}"]
        return Installation(self.distribution.site, sites, sonames)


def find_frameworks(sites: Sequence[Site], rules: Rules) -> Iterator[Framework]:
    """Of several copies, the first on sys.path; within a folder, the first of the rule's distributions."""
    for name, rule in rules["frameworks"].items():
        candidates = (
            distribution
            for site in sites
            for pattern in rule["distributions"]
            for distribution in site.distributions
            if re.fullmatch(pattern, distribution.name)
        )
        distribution = next(candidates, None)
        if distribution:
            cuda, cudnn = (_first_answer(rule.get(key, ()), distribution) for key in ("cuda", "cudnn"))
            # CPU builds keep the metadata that names a cuDNN.
            yield Framework(name, distribution, rule, {"cuda": cuda, "cudnn": cuda and cudnn})


def describe_framework(framework: Framework, trace: FrameworkTrace | None) -> FrameworkFacts:
    traced: FrameworkTrace = trace or {"loads": {}, "faults": [], "after": {}}
    return {
        "name": framework.name,
        "version": framework.distribution.version.partition("+")[0],
        "package": framework.distribution.name,
        "built_with": framework.built_with,
        "requires": framework.distribution.nvidia_requirements(),
        **traced,
    }


def _first_answer(clues: Sequence[Mapping[str, str]], distribution: Distribution) -> str | None:
    for clue in clues:
        found = re.search(clue.get("pattern", "(.+)"), _text_of(clue, distribution), re.MULTILINE)
        if found:
            return ".".join(filter(None, found.groups()))
    return None


def _text_of(clue: Mapping[str, str], distribution: Distribution) -> str:
    kind = clue["read"]
    if kind == "metadata":
        return distribution.metadata()
    paths = matches(distribution.site, clue["path"])[:1]
    if not paths:
        return ""
    if kind == "text":
        return read_text(paths[0], 1 << 18)
    if kind == "name":
        return os.path.basename(paths[0])
    if kind == "version":
        return library_version(paths[0]) or ""
    try:
        if kind == "strings":
            return "\n".join(strings_in(paths[0], rb"libcu[a-zA-Z]+\.so\.[0-9]+"))
        with Elf(paths[0]) as elf:
            return "\n".join(elf.needed)
    except (OSError, ElfError):
        return ""
