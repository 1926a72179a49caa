"""Ansible sends a module's code as a zip, and zipimport compiles each file twice: once only to tell its name."""

from __future__ import annotations

import os
import sys
import zipimport


class _Importer(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        path = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return f"{path}/__init__.py" if self.is_package(fullname) else f"{path}.py"


def compile_each_file_once() -> None:
    """For what is imported from now on."""
    sys.path_hooks.insert(0, _Importer)
    sys.path_importer_cache.clear()
