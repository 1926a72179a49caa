"""Everything that the facts ask of an ELF file, for the tests that damage one."""

import contextlib

from ansible_collections.gpufleet.cuda.plugins.module_utils._loader.elf import Elf, ElfError


def read_elf(path):
    with contextlib.suppress(ElfError), Elf(str(path)) as elf:
        elf.version_needs()
        elf.versions()
        for symbol in elf.imports()[:20]:
            elf.defines(symbol.name, symbol.version)
        elf.defines("cudnnGetVersion", None)
        elf.data("cudnn_graph_version", 4)
