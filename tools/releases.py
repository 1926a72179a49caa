"""NVIDIA's releases, from a mirror's manifests and from the metadata of its wheel cuda-toolkit."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement

from plugins.module_utils import _versions
from plugins.plugin_utils._catalog.mirror import MANIFEST_NAME, Mirror
from plugins.plugin_utils._knowledge.tables import Component, ReleaseTables, components
from plugins.plugin_utils._run_cache import RunCache

from .index import Index, TablesError

_MANIFEST = "manifest"


class Manifest(NamedTuple):
    label: str
    content: Mapping[str, Any]


def read_manifests(mirror: str, products: Sequence[str]) -> list[Manifest]:
    """From a URL in NVIDIA's layout that lists its folders, or from a folder in any layout."""
    manifests = list(_served(mirror, products) if "://" in mirror else _stored(Path(mirror).expanduser()))
    if not manifests:
        raise TablesError(f"No redistrib_*.json was found in {mirror}. Give a folder of them, or a mirror's URL.")
    return manifests


def _served(url: str, products: Sequence[str]) -> Iterator[Manifest]:
    with tempfile.TemporaryDirectory() as folder:
        mirror = Mirror(url.rstrip("/"), RunCache(Path(folder)))
        for product in products:
            for label in mirror.listed_labels(product):
                yield Manifest(label, mirror.manifest(product, label) or {})


def _stored(folder: Path) -> Iterator[Manifest]:
    for file in sorted(folder.rglob("redistrib_*.json")):
        named = MANIFEST_NAME.fullmatch(file.name)
        try:
            yield from [Manifest(named[1], json.loads(file.read_bytes()))] if named else []
        except ValueError as error:
            raise TablesError(f"{file} is not valid JSON ({error}). Replace it with NVIDIA's.") from error


def updated(old: ReleaseTables, index: Index, manifests: Sequence[Manifest]) -> ReleaseTables:
    """Rows are added and corrected, never dropped: no mirror has every release. A manifest beats a wheel."""
    labels = {product: dict(rows) for product, rows in old["labels"].items()}
    cuda, wheels = dict(old["cuda"]), dict(old["wheels"])
    in_toolkit = [component for component in components().values() if component.in_toolkit]
    for release in index.releases("cuda-toolkit"):
        label, source = _versions.shorten(str(release.version), 3), f"cuda-toolkit {release.version}"
        required = [Requirement(text) for text in index.requirements(release)]
        by_stem = {re.sub(r"-cu\d+$", "", it.name): it for it in required}
        pins = {it.name: by_stem[it.wheel] for it in in_toolkit if it.wheel in by_stem and it.exists_in(label)}
        projects = _pairs({name: pin.name for name, pin in pins.items()})
        wheels[_versions.major(label)] = {"source": source, "date": release.date, "components": projects}
        if label not in cuda or cuda[label]["source"] != _MANIFEST:
            versions = _pairs({name: _lowest(pin) for name, pin in pins.items()})
            cuda[label] = {"source": source, "date": release.date, "components": versions}
    for label, content in manifests:
        held = [it for it in components().values() if _version_in(content, it)]
        date = content.get("release_date")
        if any(it.name == "cudart" for it in held):
            versions = _pairs({it.name: _version_in(content, it) for it in held if it.in_toolkit})
            cuda[label] = {"source": _MANIFEST, "date": date, "components": versions}
        for product in {it.product for it in held} & labels.keys():
            labels[product][label] = {"source": _MANIFEST, "date": date}
    return {"labels": labels, "cuda": cuda, "wheels": wheels}


def _version_in(manifest: Mapping[str, Any], component: Component) -> str:
    return next((str(manifest[key]["version"]) for key in component.archive if key in manifest), "")


def _lowest(requirement: Requirement) -> str:
    bounds = [clause.version for clause in requirement.specifier if clause.operator in ("==", ">=")]
    return _versions.dotted(_versions.parse(bounds[0]))


def _pairs(values: Mapping[str, str]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())
