"""Two majors of a library can lie side by side, but only one has libX.so and the headers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils import _versions
from ...module_utils._families import FAMILIES
from ...module_utils._model.build import slot_of
from .._knowledge.tables import components
from .host import Host, is_packaged
from .plan import REMOVE, Step


def moves_of_headers(steps: Sequence[Step], host: Host) -> Iterator[str]:
    """What the next build links against changes, though no program that is built already notices."""
    leaving = {(step.component, step.version) for step in steps if step.action == REMOVE}
    for name in dict.fromkeys(step.component for step in steps if step.component in FAMILIES):
        new = _taker([step for step in steps if step.component == name and step.action != REMOVE], host)
        if new is None or (new.package_set and components()[name].in_toolkit):  # each release has its own folder
            continue
        alike = (build for build in host.own_builds(name) if is_packaged(build) == bool(new.package_set))
        old = next((build["version"] for build in alike if build["dev"]), None)
        if old and slot_of(name, old) != slot_of(name, new.version) and (name, old) not in leaving:
            yield (
                f"{FAMILIES[name].stem}.so and the headers move from {name} {old} to {new.version}, so that is what "
                f"new builds get. Asking for {name}=={_versions.major(old)} moves them back, and gpu_dev=false leaves "
                "them where they are."
            )


def _taker(steps: Sequence[Step], host: Host) -> Step | None:
    """As the store and the package manager decide it."""
    asked = [step for step in steps if step.archive and not step.archive.get("dependency")]
    for step in steps:
        if step.package_set and step.package_set["dev"]:
            return step
        if step.archive and step in asked and step.archive.get("dev"):
            majors = {_versions.major(build["version"]) for build in host.own_builds(step.component)}
            if step.archive.get("headers") or len(asked) > 1 or _versions.major(step.version) not in majors:
                return step
    return None
