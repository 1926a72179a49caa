"""NVIDIA's wheels in an environment."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils import _versions
from . import fixes
from .consumers import Row, frameworks_in, title_of
from .finding import ERROR, INFO, WARNING, Finding, line, listed
from .fixes import Target


def wheel_clobbered(facts: Row, target: Target) -> Iterator[Finding]:
    for environment in facts["environments"]:
        for row in environment["clobbered"]:
            packages, survivor = row["packages"], survivor_of(environment, row)
            names = listed(f"{name} {version}" for name, version in packages.items())
            # Uninstalling one wheel deletes the files that it shares, so the other must be put back.
            others = [name for name in packages if name != survivor]
            commands = [fixes.pip(environment, "uninstall", *others)] if others else []
            requirement = f"{survivor}=={packages[survivor]}"
            commands.append(fixes.pip(environment, "install", "--no-deps", "--force-reinstall", requirement))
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
                " && ".join(commands),
            )


def survivor_of(environment: Row, row: Row) -> str:
    """The wheel that the frameworks there ask for, else the one for their CUDA, else the one on disk."""
    frameworks = environment["frameworks"]
    required = {item["name"] for framework in frameworks for item in framework["requires"]}
    required |= {framework["package"] for framework in frameworks}
    suffixes = tuple(f"-cu{_versions.major(framework['built_with']['cuda'])}" for framework in frameworks)
    return str(
        max(row["packages"], key=lambda name: (name in required, name.endswith(suffixes), name == row["on_disk"]))
    )


def bundled_libraries(facts: Row, target: Target) -> Iterator[Finding]:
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
                None,
            )
