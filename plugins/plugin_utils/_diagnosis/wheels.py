"""NVIDIA's wheels in an environment."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils import _versions
from ...module_utils._model.environment import Clobbered, EnvironmentFacts
from ...module_utils._model.facts import Facts
from . import fixes
from .consumers import frameworks_in, title_of
from .evidence import line, listed
from .finding import ERROR, INFO, WARNING, Finding
from .rules import Rules


def wheel_clobbered(facts: Facts) -> Iterator[Finding]:
    for environment in facts["environments"]:
        for row in environment["clobbered"]:
            packages, survivor = row["packages"], survivor_of(environment, row)
            names = listed(f"{name} {version}" for name, version in packages.items())
            # Uninstalling one wheel deletes the files that it shares, so the other must be put back.
            others = [name for name in packages if name != survivor]
            fix = fixes.pip_uninstall(environment, *others)
            fix += fixes.pip_install(environment, f"{survivor}=={packages[survivor]}", reinstall=True)
            if row["gone"]:
                message, state = f"files of {names} in {environment['path']} are gone", "is gone"
            else:
                message = f"{names} in {environment['path']} overwrite each other's files"
                state = f"has the bytes of {row['on_disk']}" if row["on_disk"] else "may have the bytes of either"
            yield Finding(
                "wheel-clobbered",
                WARNING if row["on_disk"] == survivor else ERROR,
                environment["path"],
                message,
                [line("file", f"{row['path']} {state}")],
                fix,
                about=" ".join(packages),
            )


def survivor_of(environment: EnvironmentFacts, row: Clobbered) -> str:
    """The wheel that the frameworks there ask for, else the one for their CUDA, else the one on disk."""
    frameworks = environment["frameworks"]
    required = {item["name"] for framework in frameworks for item in framework["requires"]}
    required |= {framework["package"] for framework in frameworks}
    suffixes = tuple(f"-cu{_versions.major(framework['built_with']['cuda'])}" for framework in frameworks)
    return str(
        max(row["packages"], key=lambda name: (name in required, name.endswith(suffixes), name == row["on_disk"]))
    )


def bundled_libraries(facts: Facts) -> Iterator[Finding]:
    on_system = {
        "CUDA": [toolkit["version"] for toolkit in facts["toolkits"] if toolkit["default"]],
        "cuDNN": [
            _versions.shorten(row["version"], 3)
            for row in facts["libraries"]
            if row["component"] == "cudnn" and row["on_loader_path"]
        ],
    }
    for environment in facts["environments"]:
        own: dict[str, str] = {}
        evidence: dict[str, str] = {}
        users = []
        for consumer, framework in zip(frameworks_in(environment), environment["frameworks"], strict=True):
            for name, component, parts in (("CUDA", "cudart", 2), ("cuDNN", "cudnn", 3)):
                load = next(iter(consumer.found(component).values()), None)
                if load and load["origin"] in ("pip", "conda"):
                    own.setdefault(name, _versions.shorten(load["version"], parts))
                    users.append(title_of(framework))
                    evidence.setdefault(load["path"], consumer.show(load)[0])
        if own:
            theirs = [f"{name} {version}" for name in own for version in on_system[name]]
            yield Finding(
                "bundled-libraries",
                INFO,
                environment["path"],
                f"{environment['path']} has its own {listed(f'{name} {version}' for name, version in own.items())} "
                f"for {listed(users)}" + (f", and does not use the system's {listed(theirs)}" if theirs else ""),
                list(evidence.values()),
            )


RULES = Rules(of_the_host=[wheel_clobbered, bundled_libraries])
