"""Made-up manifests in NVIDIA's shapes, for every release in our tables. Their entries lead to no archive."""

import hashlib
import json
from pathlib import Path

from ansible_collections.gpufleet.cuda.plugins.module_utils._versions import parse
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._knowledge.tables import (
    components,
    known_labels,
    toolkit_versions,
)

_PLATFORMS = ("linux-x86_64", "linux-sbsa")
_CUDNN_FOR = {11: ((8,), (9, 11)), 12: ((8, 8), (99,)), 13: ((9, 12), (99,))}
_FULL_VERSIONS = {"8.7.0": "8.7.0.84", "8.9.7": "8.9.7.29", "9.3.0": "9.3.0.75"}


def _item(key, version, cudas=()):
    """With `cudas`, a platform has a build for each. Without, it has one, as in the toolkit's manifests."""

    def entry(platform, variant=""):
        path = f"{key}/{platform}/{key}-{platform}-{version}{variant}-archive.tar.xz"
        return {"relative_path": path, "sha256": hashlib.sha256(path.encode()).hexdigest(), "size": "1"}

    def builds(platform):
        return {f"cuda{major}": entry(platform, f"_cuda{major}") for major in cudas} or entry(platform)

    return {key: {"version": version, **{platform: builds(platform) for platform in _PLATFORMS}}}


def write_manifests(root):
    manifests = {
        ("nccl", "2.28.3"): _item("libnccl", "2.28.3", (11, 12, 13)),
        ("cutensor", "2.0.2"): _item("libcutensor", "2.0.2.5"),
        ("cutensor", "2.2.0"): _item("libcutensor", "2.2.0.0"),
    }
    for label in known_labels("cudnn"):
        cudas = [cuda for cuda, (first, end) in _CUDNN_FOR.items() if first <= parse(label) < end]
        manifests["cudnn", label] = _item("cudnn", _FULL_VERSIONS.get(label, f"{label}.1"), cudas)
    for name, component in components().items():
        for label, version in toolkit_versions(name).items():
            manifests.setdefault(("cuda", label), {}).update(_item(component.archive[0], version))
    for (product, label), manifest in manifests.items():
        file = Path(root, product, f"redist/redistrib_{label}.json")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(manifest))
    return root
