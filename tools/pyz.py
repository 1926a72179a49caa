"""Builds the package as one file that needs only Python 3.10: python -m tools.pyz WHEEL FILE"""

import compileall
import json
import py_compile
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import yaml

OLDEST_PYTHON = "3.10"
# Any Python can read this, so that an old one gets a message and no SyntaxError.
MAIN = f"""\
import sys

if sys.version_info < ({OLDEST_PYTHON.replace(".", ", ")}):
    sys.stderr.write(
        "gpufleet needs Python {OLDEST_PYTHON} or later, and this is %d.%d. Start it with a newer one: "
        "it inspects environments of any Python.\\n" % sys.version_info[:2]
    )
    sys.exit(2)

import gpufleet.__main__
"""


def build(wheel: Path, file: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        options = ["--quiet", "--no-compile", "--only-binary=:all:", f"--python-version={OLDEST_PYTHON}"]
        # pip evaluates markers for the Python that runs it, and so would leave out tomli.
        subprocess.run([sys.executable, "-m", "pip", "install", *options, "--target", top, wheel, "tomli"], check=True)
        # Native code does not load from a zip, and PyYAML does without. direct_url.json has the builder's path.
        for path in [*top.rglob("*.so"), *top.rglob("*.exe"), *top.glob("*.dist-info/direct_url.json")]:
            path.unlink()
        shutil.rmtree(top / "bin")
        _parse_tables(top / "gpufleet/plugin_utils/_knowledge/data")
        # In a zip, only a regular package can read its resources.
        for package in {path.parent for path in top.glob("gpufleet/**/*.py")} | set(top.glob("gpufleet/*_utils")):
            (package / "__init__.py").touch()
        # A zip caches no bytecode. This serves Pythons of the builder's version, and others read the source.
        for name in ("gpufleet", "packaging", "yaml"):
            unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
            compileall.compile_dir(top / name, ddir=name, quiet=1, legacy=True, invalidation_mode=unchecked)
        (top / "__main__.py").write_text(MAIN)
        _pack(top, file)


def _parse_tables(data: Path) -> None:
    """Without libyaml, parsing them would take a fifth of a run."""
    tables = {str(path.relative_to(data).with_suffix("")): path.read_bytes() for path in data.rglob("*.yml")}
    data.with_suffix(".json").write_text(json.dumps({name: yaml.safe_load(text) for name, text in tables.items()}))
    shutil.rmtree(data)


def _pack(top: Path, file: Path) -> None:
    """What each start reads is stored as it is, since inflating it would take a twentieth of a run."""
    file.write_text("#!/usr/bin/env python3\n")
    with zipfile.ZipFile(file, "a") as archive:
        for path in sorted(top.rglob("*")):
            method = zipfile.ZIP_STORED if path.suffix in (".pyc", ".json") else zipfile.ZIP_DEFLATED
            archive.write(path, path.relative_to(top), method)
    file.chmod(0o755)


if __name__ == "__main__":
    build(*map(Path, sys.argv[1:]))
