"""A consumer gets versions that load together, and are known to fail or to miscompute."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...module_utils import _versions
from ...module_utils._model.facts import Facts
from ...module_utils._model.trace import Load
from .._knowledge.pairs import Pair, pairs
from .._specifier import Specifier
from . import fixes
from .consumers import SYSTEM, Consumer
from .driver_health import gpus_for_cuda
from .evidence import line
from .finding import ERROR, WARNING, Finding
from .fixes import Fix
from .rules import Rules


def known_bad_pair(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    if consumer.kind == SYSTEM:  # nothing says that any one program uses both
        return
    name, version = (consumer.framework["name"], consumer.framework["version"]) if consumer.framework else ("", "")
    capabilities = [gpu["compute_capability"] for gpu in gpus_for_cuda(facts)]
    for pair in pairs():
        if not pair.concerns([name], capabilities) or (pair.several_gpus and len(capabilities) < 2):
            continue
        loads = {component: load for component in pair.when if (load := _main_load(consumer, component))}
        versions = {component: load["version"] or "" for component, load in loads.items()}
        if not pair.is_made_by(versions):
            continue
        is_refused = pair.is_refused_by(name, version)
        yield Finding(
            "known-bad-pair",
            ERROR if is_refused else WARNING,
            str(consumer.subject),
            f"{consumer.title} loads {pair.described(versions)}"
            + (", and so refuses to use the GPU: " if is_refused else ": ")
            + pair.effect,
            [
                *(text for load in loads.values() for text in consumer.show(load)),
                line("needs", " or ".join(f"{component}{its}" for component, its in pair.instead.items())),
            ],
            _way_out(consumer, pair, loads),
            about=pair.name,
        )


def _main_load(consumer: Consumer, component: str) -> Load | None:
    return consumer.cudnn() if component == "cudnn" else next(iter(consumer.found(component).values()), None)


def _way_out(consumer: Consumer, pair: Pair, loads: Mapping[str, Load]) -> Fix:
    """The nearest minor that ends it. Another major would have other file names."""
    for component, instead in pair.instead.items():
        load = loads[component]
        if (instead & Specifier.equal(_versions.major(load["version"]))).is_satisfiable():
            comparison, bound = instead.clauses[0]
            major, minor = bound[:2]
            wanted = (
                f">={_versions.dotted(bound)},<{major}.{minor + 1}" if comparison == ">=" else f">={major},{instead}"
            )
            return fixes.replace_copy(consumer, load, component, wanted)
    return ()


RULES = Rules(of_a_consumer=[known_bad_pair])
