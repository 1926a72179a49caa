"""The frameworks in an environment, and what they were built with. The controller's rules say where to look."""

from __future__ import annotations

import re
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from .. import _versions
from .._loader.late import is_in_span
from .._loader.recipes import Installation, matches
from .._model.framework import CPU, CUDA, OTHER, BuiltWith, FrameworkFacts, FrameworkTrace
from .clues import Clues
from .distributions import Distribution, Site

Rules = Mapping[str, Any]

_ARCHITECTURE = r"(?:sm|compute)_[0-9]{2,3}[af]?\b"


class Framework(NamedTuple):
    name: str
    distribution: Distribution
    rule: Mapping[str, Any]
    built_with: BuiltWith
    sonames: Mapping[str, Sequence[str]]  # of each component
    clues: Clues
    companions: dict[str, str]

    def installation(self, sites: Sequence[str], rules: Rules) -> Installation:
        versions = {"release": self.distribution.version, **self.built_with}
        return Installation(self.distribution.site, sites, self.sonames, versions)


def find_frameworks(sites: Sequence[Site], rules: Rules) -> Iterator[Framework]:
    """Of several copies, the first on sys.path; within a folder, the first of the rule's distributions."""
    for name, rule in rules["frameworks"].items():
        is_wanted = re.compile("|".join(rule["distributions"])).fullmatch
        candidates = (
            distribution
            for copies in ([it for it in site.distributions if is_wanted(it.name)] for site in sites)
            for pattern in rule["distributions"]
            for distribution in copies
            if re.fullmatch(pattern, distribution.name)
        )
        distribution = next(candidates, None)
        if distribution:
            clues = Clues(distribution)
            built_with = _built_with(rule, clues, distribution.version)
            companions = {
                it.name: it.version.partition("+")[0]
                for site in reversed(sites)
                for it in site.distributions
                if it.name in rule.get("companions", ())
            }
            sonames = _sonames(rule, clues, built_with, rules)
            yield Framework(name, distribution, rule, built_with, sonames, clues, companions)


def _built_with(rule: Mapping[str, Any], clues: Clues, release: str) -> BuiltWith:
    # Builds for the CPU keep the metadata and the headers that name a CUDA and a cuDNN.
    cuda = None if clues.answer(rule.get("cpu", ())) else clues.answer(rule.get("cuda", ()))
    if cuda is None:
        return {"cuda": None, "cudnn": None}
    own = clues.answer(rule.get("cudnn", ()))
    listed = (
        cudnn
        for row in rule.get("releases", ())
        if is_in_span(release, row)
        for its_cuda, cudnn in row["builds"].items()
        if cudnn and _versions.agree(its_cuda, cuda) and (own is None or own == _versions.major(cudnn))
    )
    return {"cuda": cuda, "cudnn": next(listed, own)}


def _sonames(rule: Mapping[str, Any], clues: Clues, built_with: BuiltWith, rules: Rules) -> dict[str, Sequence[str]]:
    """The usual ones of its CUDA, but for those that it names itself."""
    sonames = dict(rules["sonames"].get(_versions.major(built_with["cuda"]), {}))
    if built_with["cudnn"]:
        sonames["cudnn"] = [f"libcudnn.so.{_versions.major(built_with['cudnn'])}"]
    if built_with["cuda"]:
        for clue in rule.get("sonames", ()):
            for name, suffix in re.findall(clue["pattern"], clues.text(clue)):
                usual = sonames.get(name.lower(), [f"lib{name.lower()}"])
                sonames[name.lower()] = [f"{soname.partition('.')[0]}.so.{suffix}" for soname in usual]
    return sonames


def describe_framework(framework: Framework, trace: FrameworkTrace | None) -> FrameworkFacts:
    traced: FrameworkTrace = trace or {"loads": {}, "faults": [], "after": {}}
    clues, rule = framework.clues, framework.rule
    listed = clues.answer(rule.get("architectures", ())) if framework.built_with["cuda"] else None
    return {
        "name": framework.name,
        "version": framework.distribution.version.partition("+")[0],
        "package": framework.distribution.name,
        "origin": "conda" if _is_condas(framework) else "pip",
        "built_for": _built_for(framework),
        "built_with": framework.built_with,
        "architectures": re.findall(_ARCHITECTURE, listed or ""),
        "unread": _unread(framework, traced),
        "requires": framework.distribution.nvidia_requirements(),
        "companions": framework.companions,
        **traced,
    }


def _built_for(framework: Framework) -> str | None:
    """A build counts as one for the CPU only where its files say so."""
    if framework.built_with["cuda"]:
        return CUDA
    kinds = {"other_gpus": OTHER, "cpu": CPU, "gpu": CUDA, "else_cpu": CPU}
    return next((kind for key, kind in kinds.items() if framework.clues.answer(framework.rule.get(key, ()))), None)


def _unread(framework: Framework, trace: FrameworkTrace) -> list[str]:
    if "import" not in framework.rule or _built_for(framework) in (CPU, OTHER):
        return []
    if not framework.built_with["cuda"]:
        return ["cuda"]
    opened = {component for step in framework.rule["use"] for component in step.get("opens", ())}
    lacking = ["cudnn"] if "cudnn" in opened and "cudnn" not in framework.sonames else []
    has_trace = trace["faults"] or trace["loads"].keys() - {"libcuda.so.1"}
    return lacking if has_trace and opened - {"cudnn", "cupti"} <= framework.sonames.keys() else [*lacking, "libraries"]


def _is_condas(framework: Framework) -> bool:
    """pip leaves conda's record in place when it writes over conda's package."""
    package, site = framework.rule.get("conda", {}).get("package"), framework.distribution.site
    if not package or not matches(site, f"../../../conda-meta/{package}-[0-9]*.json"):
        return False
    folder = f"{framework.distribution.name.replace('-', '_')}-{framework.distribution.version}.dist-info"
    return framework.clues.text({"read": "text", "path": f"{folder}/INSTALLER"}).strip() not in ("pip", "uv")
