"""Holds the loader's model against the real loader, on random layouts. LAYOUTS=5000 makes it a long search."""

import os
import random
from collections import Counter
from functools import lru_cache

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._loader.model import Process
from ansible_collections.gpufleet.cuda.plugins.module_utils._loader.view import View
from lab.cache import run, tool
from lab.doubles import Link, compile_c
from lab.jail import Jail

LAYOUTS = int(os.environ.get("LAYOUTS", "60"))
NUMBERS = range(5)
FOLDERS = ["/a", "/b", "/c/lib", "/c/other"]
ENTRIES = [*FOLDERS, "/nowhere", "/linked", "$ORIGIN", "${ORIGIN}/../other", "$ORIGIN/../a", "/usr/$LIB"]

# Each step is three arguments: the step whose library makes the call (or -1), the name, and dlopen's flags.
PROGRAM = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
static int show(struct dl_phdr_info *it, size_t size, void *none) { return printf("%s\n", it->dlpi_name), 0; }
int main(int count, char **word) {
    void *handles[16];
    for (int step = 0; 3 * step + 1 < count; step++) {
        int by = atoi(word[3 * step + 1]);
        void *(*open)(const char *, int) = by >= 0 && handles[by] ? dlsym(handles[by], "opener") : dlopen;
        handles[step] = open(word[3 * step + 2], atoi(word[3 * step + 3]));
        puts(handles[step] ? "opened" : "failed");
    }
    return dl_iterate_phdr(show, 0);
}"""
OPENER = "#include <dlfcn.h>\nvoid *opener(const char *name, int flags) { return dlopen(name, flags); }"


def soname(number):
    return f"libp{number}.so.1"


class Linker:
    """Objects are compiled once, so a library costs one run of ld."""

    def __init__(self, folder):
        self.folder = folder
        self.libc = run(tool("gcc"), "-print-file-name=libc.so.6").strip()
        self.file = lru_cache(maxsize=None)(self._file)

    def _file(self, content):
        path = self.folder / str(len(os.listdir(self.folder)))
        path.write_bytes(content)
        return path

    def object(self, source):
        return self.file(compile_c(source, "-c", "-fPIC", "-O0"))

    def library(self, number, generations, versioned, *more):
        """It defines p{number}_0 and, in a second generation, p{number}_1."""
        symbols = [f"p{number}_{generation}" for generation in range(generations)]
        script = "".join(f"V{index} {{ global: {symbol}; }};" for index, symbol in enumerate(symbols))
        options = [f"--version-script={self.file(script.encode())}"] if versioned else []
        objects = [self.object(source) for source in (OPENER, *(f"int {symbol};" for symbol in symbols))]
        output = self.folder / "output"
        run(tool("ld"), "-shared", "-soname", soname(number), "-o", output, *objects, *more, self.libc, *options)
        return output.read_bytes()

    @lru_cache(maxsize=None)  # noqa: B019 - there is one linker
    def newest(self, number, versioned):
        return self.file(self.library(number, 2, versioned))


def search_path(dice):
    entries = ":".join(dice.sample(ENTRIES, dice.randint(1, 4)))
    return dice.choice([[], *([tag, f"-rpath={entries}"] for tag in ("--enable-new-dtags", "--disable-new-dtags"))])


def random_library(dice, linker, number):
    options = [*search_path(dice), f"--hash-style={dice.choice(['gnu', 'sysv'])}"]
    options += ["-z", "nodefaultlib"] if dice.random() < 0.1 else []
    for other in dice.sample([other for other in NUMBERS if other != number], dice.choice([0, 0, 1, 1, 2])):
        symbol = f"p{other}_{int(dice.random() < 0.3)}"
        options += [linker.object(f"extern int {symbol}; int *use_{symbol} = &{symbol};")]
        options += [linker.newest(other, dice.random() < 0.5)] if dice.random() < 0.9 else []  # else underlinked
    content = linker.library(number, dice.choice([1, 2, 2]), dice.random() < 0.6, *options)
    other_machine, thirty_two_bits = content[:18] + b"\x2b\0" + content[20:], content[:4] + b"\x01" + content[5:]
    return dice.choices([content, other_machine, thirty_two_bits, b"not a library" * 99], [90, 4, 4, 2])[0]


def lay_out(dice, linker, jail):
    places = [*FOLDERS, "/cached", "/cached-too", jail.libraries]
    files = {"/linked": Link("c/lib"), **{f"{folder}/keep": "" for folder in places}}
    for number in NUMBERS:
        paths = [f"{folder}/{soname(number)}" for folder in dice.sample(places, dice.randint(3, 5))]
        files.update({path: random_library(dice, linker, number) for path in paths[1:]})
        files[paths[0]] = Link(dice.choice([*paths[1:], "/dangling"]))
    unlisted = {path: files.pop(path) for path in list(files) if dice.random() < 0.3}  # these come after ldconfig
    jail.write(files)
    jail.ldconfig("/cached", "/cached-too")
    jail.write(unlisted)

    needed = [linker.newest(number, False) for number in dice.sample(NUMBERS, dice.choice([0, 0, 1, 2]))]
    flags = [f"-Wl,{option}" for option in ("--no-as-needed", *search_path(dice))]
    program = jail.path("/c/bin/program")
    program.parent.mkdir(exist_ok=True)
    run(tool("gcc"), linker.object(PROGRAM), "-o", program, *flags, *needed, "-ldl")

    variables = {"LD_LIBRARY_PATH": dice.choice(":;").join(dice.sample(ENTRIES, dice.choice([0, 1, 3])))}
    variables["LD_PRELOAD"] = soname(dice.choice(NUMBERS)) if dice.random() < 0.1 else ""
    names = [dice.choice(["", "", f"{dice.choice(places)}/"]) + soname(dice.choice(NUMBERS)) for _ in range(5)]
    return variables, [(dice.randrange(-1, step), name, dice.random() < 0.3) for step, name in enumerate(names)]


def really(jail, variables, steps):
    flags = {False: os.RTLD_NOW, True: os.RTLD_NOW | os.RTLD_GLOBAL}
    words = [str(word) for by, name, is_global in steps for word in (by, name, flags[is_global])]
    finished = jail.execute(["/c/bin/program", *words], variables)
    if finished.returncode:
        assert finished.returncode in (1, 127), finished.stderr
        return None
    return [line for line in finished.stdout.splitlines() if line in ("opened", "failed") or "libp" in line]


def predicted(variables, steps):
    process = Process(View(), "/c/bin/program", variables, lambda _: ("p",))
    if process.faults:
        return None, [fault.kind for fault in process.faults]
    handles = []
    for by, name, is_global in steps:
        handles.append(process.try_open(name, handles[by] if by >= 0 else None, is_global=is_global))
    ours = [item for item in process.loaded if "libp" in item.path]
    lines = ["opened" if handle else "failed" for handle in handles] + [item.path for item in ours]
    return lines, [item.via for item in ours]


@pytest.fixture
def linker(tmp_path):
    (tmp_path / "objects").mkdir()
    return Linker(tmp_path / "objects")


def test_the_model_agrees_with_the_real_loader(linker, tmp_path):
    seen = Counter()
    for seed in range(LAYOUTS):
        jail = Jail(tmp_path / str(seed))
        variables, steps = lay_out(random.Random(seed), linker, jail)
        prediction, reasons = jail.call(predicted, variables, steps)
        assert prediction == really(jail, variables, steps), f"in {jail.root}, with {variables} and {steps}"
        seen.update(reasons)
        run("rm", "-r", jail.root)
    ways = {"rpath", "ld_library_path", "runpath", "cache", "default", "preload"}
    assert set(seen) == ways | {"not-found", "unloadable", "no-version", "no-symbol"}, "the layouts are too tame"
