"""Builds the package as one file that needs only Python 3.10: python -m tools.pyz WHEEL FILE"""

import compileall
import marshal
import py_compile
import shutil
import subprocess
import sys
import tempfile
import zipapp
from pathlib import Path

import yaml

OLDEST_PYTHON = "3.10"
MARSHAL_VERSION = 4  # the newest that it reads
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
        subprocess.run([sys.executable, "-m", "pip", "install", *options, "--target", top, wheel], check=True)
        # Native code does not load from a zip, and PyYAML does without. direct_url.json has the builder's path.
        for path in [*top.rglob("*.so"), *top.rglob("*.exe"), *top.glob("*.dist-info/direct_url.json")]:
            path.unlink()
        shutil.rmtree(top / "bin")
        # Without libyaml, parsing the tables would take a fifth of a run.
        for table in top.glob("gpufleet/plugin_utils/_knowledge/data/**/*.yml"):
            table.with_suffix(".marshal").write_bytes(
                marshal.dumps(yaml.safe_load(table.read_bytes()), MARSHAL_VERSION)
            )
        # In a zip, only a regular package can read its resources.
        for package in {path.parent for path in top.glob("gpufleet/**/*.py")} | set(top.glob("gpufleet/*_utils")):
            (package / "__init__.py").touch()
        # A zip caches no bytecode. This serves Pythons of the builder's version, and others read the source.
        for name in ("gpufleet", "packaging", "yaml"):
            unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
            compileall.compile_dir(top / name, ddir=name, quiet=1, legacy=True, invalidation_mode=unchecked)
        (top / "__main__.py").write_text(MAIN)
        zipapp.create_archive(top, file, interpreter="/usr/bin/env python3", compressed=True)
    file.chmod(0o755)


if __name__ == "__main__":
    build(*map(Path, sys.argv[1:]))
