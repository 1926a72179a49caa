"""Proposes where a consumer could get one of NVIDIA's libraries from: its own environment first, and then the host."""

import re
from collections.abc import Iterator, Sequence

from ...module_utils import _versions
from ...module_utils._model.environment import EnvironmentFacts, FrameworkFacts
from ...module_utils._model.facts import Facts
from ...module_utils._model.trace import Load
from ...module_utils._nvidia.families import split_name
from ...module_utils._nvidia.names import is_nvidia_wheel
from .._findings import fixes
from .._findings.fixes import CondaInstall, Fix
from .._knowledge.tables import components, toolkit_versions
from .._model.consumers import Consumer, component_of
from .known_releases import component_in, cuda_of_wheel
from .requirements import is_exact, is_unmet, specifier_of
from .wanted import stem_of

_IN_CONDA = {"cudnn": "cudnn", "nccl": "nccl", "cudart": "cuda-cudart", "nvrtc": "cuda-nvrtc", "cupti": "cuda-cupti"}


def other_copies(consumer: Consumer, load: Load, component: str, constraint: str) -> list[Fix]:
    """Ways to get a version that meets `constraint`, such as `==9.3`, in place of the one that it loads."""
    environment, cuda = consumer.environment, consumer.built_with["cuda"]
    where_it_is = fixes.replace_copy(consumer, load, component, constraint)
    if load["origin"] not in ("pip", "conda") and load["entry"]:
        where_it_is += fixes.library_path_without(consumer, [load["entry"]])
    if environment is None:
        return [where_it_is]
    if load["origin"] == "pip":
        return [*_pinned(environment, str(load["package"]), constraint, load["version"]), where_it_is]
    if load["origin"] == "conda" or not cuda or environment["kind"] == "system":
        return [where_it_is]
    if _is_condas(consumer.framework):
        in_conda = CondaInstall(environment["path"], (_conda_name(component) + constraint.replace("==", "="),))
        return [(in_conda,), where_it_is]
    project = components()[component].wheel_project(cuda)
    if project is None:
        return [where_it_is]
    any_wheel = fixes.pip_install(environment, project + re.sub(r"^(==[0-9]+(\.[0-9]+){0,2})$", r"\1.*", constraint))
    return [*_pinned(environment, project, constraint, None), any_wheel, where_it_is]


def _pinned(environment: EnvironmentFacts, project: str, constraint: str, loaded: str | None) -> Iterator[Fix]:
    """The releases that a package was built with. They are known to work, so they come before any other."""
    pins = [pin["specifier"] for pin in environment["pins"] if pin["requires"] == project]
    pins += [it["specifier"] for each in environment["frameworks"] for it in each["requires"] if it["name"] == project]
    for pin in sorted(filter(re.compile("==[0-9.]+").fullmatch, set(pins)), key=lambda it: _versions.parse(it[2:])):
        if specifier_of(constraint).allows(pin[2:]) and not _versions.agree(pin[2:], loaded):
            yield fixes.pip_install(environment, project + pin)


def wheels_for_its_cuda(consumer: Consumer, missing: Sequence[str]) -> Iterator[Fix]:
    """Some sonames are the same for two CUDAs. A wheel for the wrong one then loads, and asks for that CUDA."""
    cuda, users = consumer.built_with["cuda"], {consumer.loads[soname]["needed_by"] for soname in missing}
    requires = {it["name"]: it["specifier"] for it in consumer.framework["requires"]} if consumer.framework else {}
    for project in {
        str(it["package"]) for it in consumer.files.values() if it["path"] in users and it["origin"] == "pip"
    }:
        component = component_in(project)
        right = components()[component].wheel_project(cuda) if component and cuda else None
        if consumer.environment and right and right != project:
            install = fixes.pip_install(consumer.environment, right + requires.get(right, ""), reinstall=True)
            yield fixes.pip_uninstall(consumer.environment, project) + install


def wheels_named_like(consumer: Consumer, missing: Sequence[str]) -> Iterator[Fix]:
    """For libraries that our tables lack, such as NVSHMEM: NVIDIA's wheels of that name which some package requires."""
    environment = consumer.environment
    if environment is None or environment["kind"] == "system" or _is_condas(consumer.framework):
        return
    for pin in sorted(environment["pins"], key=lambda it: it["package"] != consumer.package):
        name = f"lib{stem_of(pin['requires']).rpartition('-')[2]}"
        if is_nvidia_wheel(pin["requires"]) and any(re.match(f"{name}[._]", it, re.IGNORECASE) for it in missing):
            if pin["installed"] and not is_unmet(pin):  # it has lost that file
                yield fixes.pip_install(environment, f"{pin['requires']}=={pin['installed']}", reinstall=True)
            else:
                yield fixes.pip_install(environment, pin["requires"] + pin["specifier"])


def within_environment(consumer: Consumer, facts: Facts, missing: Sequence[str], cuda: str | None) -> list[Fix]:
    """Ways to install the missing libraries so that nothing else is affected."""
    environment, framework = consumer.environment, consumer.framework
    if not (environment and cuda) or environment["kind"] == "system":
        return []
    if framework and _is_condas(framework):
        return [_from_conda(environment, framework, missing)]
    lacking = {str(component_of(soname)): _versions.major(split_name(soname)[1]) for soname in missing}
    projects = {str(components()[name].wheel_project(cuda)): name for name in lacking}
    if not all(components()[name].wheel_project(cuda) for name in lacking):
        return []
    named = {it["name"]: it["specifier"] for it in framework["requires"]} if framework else {}
    installed = {it["name"] for it in environment["packages"]}
    if all(is_exact(it + named.get(it, "")) for it in projects):
        # A framework's own wheels are made to go together, and XLA's compiler is among them.
        rest = [it for it in named if it not in installed and cuda_of_wheel(it) == _versions.major(cuda)]
        wheels = dict.fromkeys([*projects, *(rest if set(lacking) != {"cudnn"} else ())])
        return [fixes.pip_install(environment, *(it + named[it] for it in wheels))]
    # The toolkit's libraries must be of one release, so one that is there sets it. The host's needs no second copy.
    present = [
        it for it in facts["libraries"] if it["component"] in ("nvjitlink", "cudart", "cublas") and consumer.can_use(it)
    ]
    present = [it for it in present if _versions.major(it["version"]) == _versions.major(cuda)]
    releases = [_versions.shorten(it["version"], 2) for it in present if it["component"] != "cublas"]
    return [
        fixes.pip_install(
            environment,
            *(
                it + _versions_for(consumer, name, lacking[name], release, named.get(it))
                for it, name in projects.items()
            ),
            with_dependencies=not any(it["on_loader_path"] for it in present),
        )
        for release in dict.fromkeys([*releases[:1], _versions.major(cuda)])
    ]


def _versions_for(consumer: Consumer, component: str, major: str, release: str, required: str | None) -> str:
    """`required` is what the framework itself asks for."""
    if components()[component].in_toolkit and ("." in release or not required):
        versions = (it for label, it in toolkit_versions(component).items() if _versions.agree(label, release))
        version = _versions.shorten(next(versions, None), 3 if "." in release else 1)
        return f"=={version}.*" if version else ""
    built = _versions.parse(consumer.built_with["cudnn"])[:2] if component == "cudnn" else ()
    return required or (f">={_versions.dotted(built)},<{built[0] + 1}" if len(built) > 1 else f"=={major}.*")


def _is_condas(framework: FrameworkFacts | None) -> bool:
    return bool(framework and framework["origin"] == "conda")


def _conda_name(component: str) -> str:
    return _IN_CONDA.get(component, f"lib{component}")


def _from_conda(environment: EnvironmentFacts, framework: FrameworkFacts, missing: Sequence[str]) -> Fix:
    cuda = str(framework["built_with"]["cuda"])
    is_split = _versions.parse(cuda) >= (12,)  # before, all of the toolkit's libraries were one package
    packages = [f"cuda-version={cuda}" if is_split else f"cudatoolkit={cuda}"]
    for soname in missing:
        component = str(component_of(soname))
        if is_split or not components()[component].in_toolkit:
            packages.append(f"{_conda_name(component)}={_versions.major(split_name(soname)[1])}")
    channels = tuple(environment["conda_channels"] or ["conda-forge"])
    return (CondaInstall(environment["path"], tuple(dict.fromkeys(packages)), channels),)
