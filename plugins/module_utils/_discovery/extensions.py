"""Finds the packages whose native code links CUDA or a framework, and traces each as it would be imported."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
from typing import Iterator, Mapping, Sequence

from .. import _versions
from .._loader.elf import Import
from .._loader.embedded import architectures_in
from .._loader.model import NOT_FOUND, UNLOADABLE, Process
from .._loader.recipes import matches
from .._model.environment import Base, Extension, Plugin
from .._model.trace import LoadFault, Trace
from .._nvidia.families import family_of, split_name
from .._nvidia.names import is_cuda_library
from .._system.files import read_text
from .distributions import Distribution, site_folder_of
from .environments import Environment
from .frameworks import Framework
from .installed import InstalledDistributions
from .native_code import Root, alternatives, find_roots, for_cuda, for_torch, runtime_major
from .shell import ShellEnvironment
from .tracing import Tracer
from .trials import Trial, that_matter, try_root

_IN_A_HOME = (".cache/torch_extensions/*/*", ".cache/torch_extensions/*", ".cache/flashinfer/*/*/cached_ops/*")
_PRELOADS = re.compile(
    r"""(?s)\A(?=.*(?:CDLL|LoadLibrary)\()(?=.*(?:["']nvidia["'/.]|import nvidia))|load_nvidia_dynamic_lib"""
)
# c10::Error's constructor takes a std::string, whose name differs between libstdc++'s two ABIs.
_ERROR_BY_ABI = {
    True: "_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
    False: "_ZN3c105ErrorC2ENS_14SourceLocationESs",
}


def cached_ops(prefix: str, torch: Framework, python: str, variables: Mapping[str, str]) -> Iterator[str]:
    """Yields the cached ops that this torch would load without a rebuild. A user's environments share one cache."""
    folders = [folder for home in _homes(prefix) for pattern in _IN_A_HOME for folder in matches(home, pattern)]
    chosen = variables.get("TORCH_EXTENSIONS_DIR", "")
    folders += matches(chosen, "*") if chosen.startswith("/") else []
    cuda = torch.built_with["cuda"]
    tag = f"py{python}_{f'cu{cuda}' if cuda else 'cpu'}".replace(".", "")
    for folder in dict.fromkeys(folders):
        path, parent = f"{folder}/{os.path.basename(folder)}.so", os.path.dirname(folder)
        if not os.path.isfile(path) or (
            parent != chosen and os.path.basename(parent).startswith("py") and not parent.endswith(tag)
        ):
            continue
        # ninja rebuilds an op that was compiled with another environment's headers.
        recipe = read_text(f"{folder}/build.ninja", 1 << 16)
        if f"{torch.distribution.site}/torch/" in recipe or (not recipe and parent.endswith((tag, chosen or tag))):
            yield path


def _homes(prefix: str) -> list[str]:
    homes = [os.path.expanduser("~")]
    try:
        return [*homes, pwd.getpwuid(os.stat(prefix).st_uid).pw_dir]
    except KeyError:
        return homes


def python_version(environment: Environment) -> str:
    return "".join(re.findall(r"/python(3\.[0-9]+t?)\b", " ".join([*environment.sites, environment.python or ""]))[:1])


class Extensions:
    """Finds and traces the extensions of one environment."""

    def __init__(
        self,
        tracer: Tracer,
        environment: Environment,
        installed: InstalledDistributions,
        frameworks: Sequence[Framework],
        sites: Sequence[str],
        shell: ShellEnvironment,
    ) -> None:
        self._tracer, self._environment, self._installed = tracer, environment, installed
        self._frameworks = {item.name: item for item in frameworks if "import" in item.rule}
        self._sites, self._shell = sites, shell
        self._python = python_version(environment)
        self._processes: dict[str | None, Process] = {}

    def describe(self) -> Iterator[Extension]:
        for distribution in self._installed.by_name.values():
            if _has_python_code(distribution) and not self._installed.is_framework(distribution.name):
                yield from self._of_package(distribution)
        torch = self._frameworks.get("torch")
        if not torch:
            return
        for path in cached_ops(self._environment.path, torch, self._python, self._shell.variables):
            roots, folder = find_roots([path], self._tracer.view, self._python), os.path.dirname(path)
            if roots:
                yield self._trace(_blank(os.path.basename(folder), "", "cache", folder), roots, [path], [], torch)

    def plugins(self) -> Iterator[Plugin]:
        """Yields optional framework parts that cannot find a library, if the user installed a wheel of it."""
        installed = self._installed
        wheels = [item for item in installed.by_name.values() if item.is_nvidia]
        brought = {it.name for base in self._frameworks.values() for it in installed.required_by(base.distribution)}
        copies = {path: item.name for item in wheels if item.name not in brought for path in item.libraries()}
        copies = {path: name for path, name in copies.items() if family_of(os.path.basename(path))}
        if not copies:
            return
        for framework in self._frameworks.values():
            files = [path for path in framework.distribution.libraries() if os.path.basename(path).startswith("lib")]
            stems = {_stem(path) for path in copies}
            for path in (path for path in files if stems & set(map(_stem, self._tracer.view.needed(path)))):
                missing = try_root(self._process(framework), Root(path, path, frozenset()), [], {}).missing
                pairs = [(name, copy) for name in missing for copy in copies if _stem(copy) == _stem(name)]
                if pairs:
                    soname, copy = max(pairs, key=lambda pair: pair[1].endswith(f"/{pair[0]}"))
                    # Users may ask for a meta package, as they install tensorrt to get tensorrt-cu12-libs.
                    asked = [item.name for item in wheels if copies[copy].startswith(item.name)]
                    yield {
                        "framework": framework.name,
                        "path": path,
                        "soname": soname,
                        "package": copies[copy],
                        "copy": copy,
                        "wanted_by": installed.users_of(asked),
                    }

    def _of_package(self, distribution: Distribution) -> Iterator[Extension]:
        own = list(distribution.libraries()) or distribution.unlisted_libraries()
        roots = find_roots(own, self._tracer.view, self._python)
        damaged = self._damaged(distribution)
        if damaged and (roots or any(self._installed.is_framework(it.name) for it in distribution.requires())):
            yield {**_blank(distribution.name, distribution.version, "pip", None), "faults": damaged}
            return
        if not roots:
            return
        required = self._installed.required_by(distribution)
        linked = next(filter(None, (root.framework for root in roots)), None)
        bases = [base for item in required for base in self._frameworks.values() if base.distribution.name == item.name]
        base = self._frameworks.get(linked) if linked else next(iter(bases), None)
        source = distribution.source()
        origin = "editable" if source else "conda" if distribution.installer() == "conda" else "pip"
        extension = _blank(distribution.name, distribution.version, origin, source)
        extension["is_brought"] = bool(self._installed.users_of([distribution.name]))
        if linked and not base:
            if all(root.framework for root in roots) and not extension["is_brought"]:
                extension["base"] = _absent(linked)
                yield extension
                return
            roots = [root for root in roots if not root.framework]  # adapters for a framework that is not used here
        # A framework's plugin, such as JAX's, is traced with that framework.
        if not linked and not base and any(self._is_loaded_by_a_framework(root) for root in roots):
            return
        extension = self._trace(extension, roots, own, required, base)
        if extension["cured_by"] and extension["is_brought"]:
            extension.update({"loads": {}, "faults": [], "cured_by": None})  # its dependent sets the import order
        yield extension

    def _damaged(self, distribution: Distribution) -> list[LoadFault]:
        """Finds files truncated by an interrupted install or a full disk. Their dependencies cannot be read."""
        return [
            {
                "kind": UNLOADABLE,
                "soname": None,
                "path": path,
                "needed_by": None,
                "details": ["it is cut short"],
                "wheel": f"{distribution.name}=={distribution.version}",
            }
            for path, size in distribution.libraries().items()
            if size and not self._tracer.view.needed(path) and os.path.isfile(path) and os.path.getsize(path) < size
        ]

    def _trace(
        self,
        extension: Extension,
        roots: Sequence[Root],
        own: Sequence[str],
        required: Sequence[Distribution],
        base: Framework | None,
    ) -> Extension:
        start, cuda = self._process(base), base.built_with["cuda"] if base else None
        is_linked = any(root.framework for root in roots)
        preloadable = self._preloadable(own, required, base, is_linked=is_linked)
        failed: list[Trial] = []
        sound: list[Root] = []
        for group in alternatives(roots):
            choices = for_torch(group, base.distribution.version) if base and base.name == "torch" else group
            choices = for_cuda(choices, cuda) if cuda else choices
            named = sorted({root.named_for for root in group if root.named_for}, key=_versions.parse)
            if cuda and len(group) > 1 and not any(_versions.agree(it, cuda) for it in named):
                extension["shipped_for"] = extension["shipped_for"] or named
            trials = []
            for root in choices:
                trials.append(try_root(start, root, own, preloadable))
                if not trials[-1].faults:
                    sound.append(root)
                    break
            else:
                closest = sorted(trials, key=lambda trial: (trial.lacks_third_party, len(trial.missing)))
                failed += [trial for trial in closest[:1] if trial.root.uses_gpu]
        faulty, extension["partly"] = that_matter(failed, sound)
        majors = [root.cuda for root in [trial.root for trial in faulty] or sound if root.cuda]
        extension["cuda"] = _versions.major(cuda) if _versions.major(cuda) in majors else next(iter(majors), None)
        extension["base"] = self._describe_base(base, is_linked=is_linked) if base else None
        # A package installed as a dependency may target only the few GPUs on which its dependent uses it.
        if is_linked and not faulty and not extension["is_brought"]:
            extension["architectures"] = _architectures_of(own)
        if faulty:
            trace = self._describe_faults(faulty)
            extension["loads"], extension["faults"] = trace["loads"], trace["faults"]
            extension["cured_by"] = None if base else self._cure(faulty)
        return extension

    def _preloadable(
        self, own: Sequence[str], required: Sequence[Distribution], base: Framework | None, *, is_linked: bool
    ) -> dict[str, str]:
        """Many packages open their own libraries, and those of the wheels that they require, before their modules."""
        wheels = [*required, base.distribution] if base else list(required)
        if _opens_nvidias_wheels(own):
            wheels += [item for item in self._installed.by_name.values() if item.is_nvidia]
        files = {os.path.basename(path): path for item in wheels for path in item.libraries()}
        # An extension that links a framework relies on that framework to load the CUDA runtime.
        files = {name: path for name, path in files.items() if not (is_linked and runtime_major(name))}
        return {**files, **{os.path.basename(path): path for path in own}}

    def _process(self, framework: Framework | None) -> Process:
        name = framework.name if framework else None
        if name not in self._processes:
            self._processes[name] = self._tracer.process(framework, self._environment.python, self._sites, self._shell)
        return self._processes[name]

    def _is_loaded_by_a_framework(self, root: Root) -> bool:
        return any(it.path == root.path for base in self._frameworks.values() for it in self._process(base).loaded)

    def _cure(self, faulty: Sequence[Trial]) -> str | None:
        faults = [fault for trial in faulty for fault in trial.faults]
        for framework in self._frameworks.values():
            loaded = {item.image.soname for item in self._process(framework).loaded}
            if all(fault.kind == NOT_FOUND and fault.name in loaded for fault in faults):
                return framework.name
        return None

    def _describe_base(self, base: Framework, *, is_linked: bool) -> Base:
        view = self._tracer.view
        c10 = next((item.image for item in self._process(base).loaded if item.image.soname == "libc10.so"), None)
        abis = [
            it for it, name in _ERROR_BY_ABI.items() if c10 and not view.undefined_in(c10, [Import(name, None, None)])
        ]
        distribution = self._installed.by_name[base.distribution.name]
        return {
            "name": base.name,
            "package": distribution.name,
            "version": distribution.version,
            "cuda": base.built_with["cuda"],
            "cxx11_abi": abis[0] if len(abis) == 1 else None,
            "is_linked": is_linked,
        }

    def _describe_faults(self, faulty: Sequence[Trial]) -> Trace:
        merged: Trace = {"loads": {}, "faults": []}
        for trial in sorted(faulty, key=lambda trial: (trial.root.depth, not trial.root.is_module)):
            trial.process.faults = list(trial.faults)
            trace = self._tracer.describe(trial.process)
            merged["loads"] = {**trace["loads"], **merged["loads"]}
            merged["faults"] += [fault for fault in trace["faults"] if fault not in merged["faults"]]
        return merged


def _has_python_code(distribution: Distribution) -> bool:
    """NVIDIA's library-only wheels have no Python code. They are traced with the package that loads them."""
    names = map(os.path.basename, distribution.libraries())
    return not distribution.is_nvidia or any(not name.startswith("lib") and not is_cuda_library(name) for name in names)


def _opens_nvidias_wheels(libraries: Sequence[str]) -> bool:
    """Whether the package's start-up code looks for libraries in NVIDIA's wheels, also in those it does not require."""
    sites = {path: site_folder_of(path) for path in libraries}
    tops = {f"{site}/{os.path.relpath(path, site).split('/')[0]}" for path, site in sites.items() if site}
    files = (
        file for top in sorted(tops) for pattern in ("__init__.py", "*/__init__.py") for file in matches(top, pattern)
    )
    return any(_PRELOADS.search(read_text(file, 1 << 17)) for file in files)


def _architectures_of(paths: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for path in paths:
        with contextlib.suppress(OSError):
            names.update(dict.fromkeys(architectures_in(path)))
    return list(names)


def _stem(path: str) -> str:
    return split_name(os.path.basename(path))[0]


def _absent(name: str) -> Base:
    return {"name": name, "package": name, "version": None, "cuda": None, "cxx11_abi": None, "is_linked": True}


def _blank(package: str, version: str, origin: str, folder: str | None) -> Extension:
    return {
        "package": package,
        "version": version,
        "origin": origin,
        "folder": folder,
        "base": None,
        "cuda": None,
        "shipped_for": [],
        "architectures": [],
        "is_brought": False,
        "partly": False,
        "cured_by": None,
        "loads": {},
        "faults": [],
    }
