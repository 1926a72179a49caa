"""Rewrites builds.yml and releases.yml from pip's package index, the wheels in it, and a mirror's manifests."""

from __future__ import annotations

import argparse
import os
import re
import sys
import textwrap
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from plugins.module_utils import _versions
from plugins.module_utils._errors import GpuFleetError
from plugins.plugin_utils._knowledge.tables import DATA, CudaRow, ReleaseTables

from .frameworks import framework_rows
from .index import Index, TablesError
from .releases import read_manifests, updated

_WIDTH = 160  # ansible-lint's


def rewrite(folder: Path, index: Index, mirrors: Sequence[str]) -> list[Path]:
    """The files that changed. Nothing is written until all is read."""
    releases_file, builds_file = folder / "releases.yml", folder / "builds.yml"
    old, builds = (yaml.safe_load(file.read_text()) for file in (releases_file, builds_file))
    manifests = [manifest for mirror in mirrors for manifest in read_manifests(mirror, ["cuda", *old["labels"]])]
    releases = updated(old, index, manifests)
    majors = sorted(releases["wheels"], key=int)
    for name, entry in builds.items():
        entry["releases"] = framework_rows(name, index, majors, entry["releases"])
    changed = []
    for file, lines in ((releases_file, _releases_lines(releases)), (builds_file, _builds_lines(builds))):
        before = file.read_text()
        heading = before.partition("\n\n")[0]
        after = "\n".join([heading, *lines, ""])
        if after != before:
            file.write_text(after)
            changed.append(file)
    return changed


def _flow(value: object) -> str:
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=1000).strip().replace("'", '"')


def _in_order(labels: Mapping[str, object]) -> list[str]:
    return sorted(labels, key=lambda label: [int(number) for number in re.findall("[0-9]+", label)])


def _releases_lines(releases: ReleaseTables) -> Iterator[str]:
    yield "\nlabels:"
    for product, labels in releases["labels"].items():
        yield f"  {product}:" + ("" if labels else " {}")
        yield from (f'    "{label}": {_flow(labels[label])}' for label in _in_order(labels))
    yield "\ncuda:"
    yield from _cuda_lines(releases["cuda"])
    yield "\nwheels:"
    yield from _cuda_lines(releases["wheels"])


def _cuda_lines(rows: Mapping[str, CudaRow]) -> Iterator[str]:
    for label in sorted(rows, key=_versions.parse):
        row = rows[label]
        yield f'  "{label}":\n    source: {row["source"]}\n    date: "{row["date"]}"\n    components: >-'
        yield textwrap.indent(textwrap.fill(row["components"], 114, break_on_hyphens=False), " " * 6)


def _builds_lines(builds: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for name, entry in builds.items():
        yield f"\n{name}:"
        yield from (f"  {key}: {_flow(value)}" for key, value in entry.items() if key != "releases")
        yield "  releases:"
        for line in (f"    - {_flow(row)}" for row in entry["releases"]):
            yield line if len(line) <= _WIDTH else line.replace(", source:", ",\n       source:")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.tables", description=__doc__)
    parser.add_argument(
        "--mirror",
        action="append",
        help="a mirror's URL or a folder of manifests; may be repeated. The default is GPU_MIRROR_URL, or else none",
    )
    mirrors = parser.parse_args().mirror or list(filter(None, [os.environ.get("GPU_MIRROR_URL")]))
    if not mirrors:
        print("No mirror is given, so the lists of manifests stay as they are.")
    try:
        changed = rewrite(DATA, Index(), mirrors)
    except (TablesError, GpuFleetError) as error:
        sys.exit(f"{error} Nothing was changed.")
    except (OSError, zipfile.BadZipFile) as error:
        sys.exit(f"Reading failed: {error}. Check pip's settings and the mirror, and run it again.")
    print("\n".join(f"Rewrote {file}" for file in changed) or "The tables are up to date.")


if __name__ == "__main__":
    main()
