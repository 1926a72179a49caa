"""The parsers that `make fuzz` runs, each with sound samples to start from.

A target takes bytes. It may return, or raise GpuFleetError; anything else is a fault.
"""

import contextlib
import functools
import importlib
import io
import json
import shutil
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

from lab import doubles, venvs
from lab.cache import CHECKOUT
from lab.readers import read_elf

TARGETS = {}
_SCRATCH = tempfile.TemporaryDirectory(prefix="gpufleet-fuzz-")
FOLDER = Path(_SCRATCH.name)


def host(name):
    return importlib.import_module(f"ansible_collections.gpufleet.cuda.plugins.module_utils.{name}")


def controller(name):
    return importlib.import_module(f"ansible_collections.gpufleet.cuda.plugins.plugin_utils.{name}")


def target(*samples):
    """A sample is bytes, text, data to be written as JSON, or a function that makes the bytes."""

    def as_bytes(sample):
        made = sample() if callable(sample) else sample
        return made if isinstance(made, bytes) else (made if isinstance(made, str) else json.dumps(made)).encode()

    def register(function):
        TARGETS[function.__name__] = function, lambda: [as_bytes(sample) for sample in samples]
        return function

    return register


def attempt(function, data):
    with contextlib.suppress(host("_errors").GpuFleetError):
        function(data)


def file(name, data):
    path = FOLDER / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(path)


def text(data):
    return data.decode("utf-8", "replace")


@contextlib.contextmanager
def every_file_holds(data, module):
    """For a module that reads fixed paths of the system."""
    readers = {"read_bytes": lambda *_: data, "read_text": lambda *_: text(data), "list_folder": lambda _: ["a.json"]}
    with mock.patch.multiple(module, **{name: it for name, it in readers.items() if hasattr(module, name)}):
        yield module


def sample_file(name):
    return (CHECKOUT / "tests/unit" / name).read_bytes


# Binary files


@functools.cache
def _provider():
    return venvs.versioned("libnvJitLink.so.12", "V1", "symbol")


@target(
    _provider,
    lambda: venvs.using("libcusparse.so.12", "symbol", _provider()),
    lambda: doubles.shared_object("libold.so.1", "int cudnn_graph_version;", "-Wl,--hash-style=sysv"),
    lambda: doubles.cudnn("9.3.0.75")["lib/libcudnn_graph.so.9.3.0"],
)
def elf(data):
    read_elf(file("library", data))


@target(Path("/etc/ld.so.cache").read_bytes)
def loader_cache(data):
    return host("_loader.cache").parse_cache(data, "x86_64")


@target(lambda: venvs.with_gpu_code("libcode.so", [(2, 80, 0), (1, 90, 0)], [(2, 90, 1 << 20)]))
def gpu_code(data):
    host("_loader.embedded").strings_in(file("library", data), rb"sm_[0-9]+")
    return host("_loader.embedded").architectures_in(file("library", data))


def _wheel():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("a-1.dist-info/METADATA", "Name: a\nRequires-Dist: torch>=2\n")
    return packed.getvalue()


@target(_wheel)
def wheel_requirements(data):
    module = controller("_catalog.python_index")
    with tempfile.TemporaryDirectory() as folder:
        cache = controller("_run_cache").RunCache(Path(folder))
        index = module.PythonIndex(module.Target("3.11", "x86_64", "2.36"), module.IndexSettings(), cache)
        return index.release_at(file("a-1-py3-none-any.whl", data))


# What package managers, Python and the kernel write


@target(
    """<metadata xmlns="c"><package><name>libcublas-12-6</name><arch>x86_64</arch><size package="1"/>
    <version epoch="3" ver="12.6.4.1" rel="1"/><checksum type="sha256">00</checksum><location href="a.rpm"/><format>
    <provides><entry name="libcublas.so.12()(64bit)"/></provides>
    <requires><entry name="cuda-cudart(x86-64)" flags="GE" ver="12"/></requires></format></package></metadata>""",
)
def rpm_index(data):
    index = controller("_catalog.dnf_index")
    with index._reading("mirror"):
        return controller("_catalog.package_index").index_of(index.parse(data))


@target(
    "Package: a\nVersion: 1:1-1+cuda12\nArchitecture: amd64\nProvides: e (= 1)\nDepends: b (>= 1) | c,\n d\n"
    "Filename: ./a\nSize: 1\nSHA256: 0\n\n"
)
def apt_index(data):
    mirror = mock.Mock(small_file=lambda url: data if url.endswith("/Packages") else None)
    return controller("_catalog.apt_index")._packages(mirror, "mirror")


@target("# by hand\n0:kernel-5.14.0-570.el9.*\n# gpufleet.cuda locks libnccl\nlibnccl-0:2.22.3-1+cuda12.6.*\n")
def version_locks(data):
    with every_file_holds(data, host("_packages.dnf.versionlock")) as locks:
        theirs = locks.others_locks()
        [locks.allows(lock, "kernel", "5.14.0-1") for lock in theirs if locks.is_of("kernel", lock)]
        rewritten = locks.with_ours({"libcudnn8": "8.9.7.29-1"})
    assert b"libcudnn8-0:8.9.7.29-1.*" in rewritten
    return theirs


@target("[cuda]\nbaseurl=http://mirror/cuda/repos\nenabled = 1\n# [old]\n[b]\nenabled=0\n")
def dnf_entries(data):
    with (
        every_file_holds(data, host("_packages.dnf.versionlock")) as entries,
        mock.patch("glob.glob", return_value=["a.repo"]),
    ):
        return entries.enabled_for_cuda()


@target("# one\ndeb [signed-by=/k.gpg] http://me:pw@a/b/ /\n", "Types: deb\n# a\nURIs: http://a\nSuites: /\n\n# b\n")
def apt_sources(data):
    sources = host("_packages.apt.sources")
    for name in ("a.list", "a.sources"):
        turned_off = sources.without(text(data), sources.entries({name: text(data)}))
        assert sources.turned_on_again(name, turned_off) == text(data) or "gpufleet" in text(data)
    return True


@target(
    'Name: a\nRequires-Dist: torch (>=2.5,<2.6+cu12) ; python_version < "3.13"\nRequires-Dist: b[c]~=1.2.3\n',
    {"url": "file:///src/a%20b", "dir_info": {"editable": True}},
)
def python_packages(data):
    for name in ("METADATA", "RECORD", "direct_url.json"):
        file(f"site/a-1.dist-info/{name}", data)
    (package,) = host("_discovery.distributions").Site(f"{FOLDER}/site").distributions
    pins = [{**it._asdict(), "installed": "2.5.1+cu124"} for it in package.requires()]
    judge = controller("_fixes.requirements")
    for pin in judge.pins_in_force({"pins": pins, "python_version": ""}, {"os": {"architecture": "x86_64"}}):
        judge.is_unmet(pin), judge.is_for_another_minor(pin), judge.wants_newer(pin)
        judge.is_over(pin)
    return package.libraries(), package.source(), pins


@target("[console_scripts]\ntrtexec = tensorrt.tools:main.run\n[other]\na = b:c\n")
def entry_points(data):
    return list(host("_repair.wheels").entry_point_scripts(text(data), "/srv/venv/bin/python"))


@target("deactivate () {\n    unset A\n}\n")
def activation_scripts(data):
    activation = host("_repair.activation")
    with every_file_holds(data, activation):
        (script,) = activation.scripts_with("/venv/bin/activate", ["/a b"]).values()
    assert activation.without_ours(script) == data or b"gpufleet" in data
    return script


@target('envs_dirs:\n  - ~/envs\n  - "/data/envs"\n', {"argv": ["/srv/venv/bin/python3", "-m", "ipykernel"]})
def lists_of_environments(data):
    with every_file_holds(data, host("_discovery.search")) as search:
        return [*search._listed_in("/home/a"), *search._conda_folders("/home/a"), *search._used_by("/no/process")]


@target(
    "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.95.05  Release Build\nCUDA Version: 13.0\n",
    "    Fabric\n        State    : Completed\n        Status    : Success\n",
    "Linux version 6.1.0 (a@b) (gcc-12 (Debian 12.2.0-14) 12.2.0, GNU ld 2.40)\n",
    "[Service]\nExecStart=/usr/bin/nvidia-persistenced --no-persistence-mode\n",
    "3:580.178.04-1.el9",
)
def driver_texts(data):
    driver = host("_discovery.driver")
    parsers = [
        *(driver.parse_kernel_module, driver.parse_max_cuda, driver.parse_gpu_rows),
        host("_discovery.fabric").parse_fabric_states,
        host("_driver.kernels").kernel_gcc,
        host("_driver.services").persistence_drop_in,
        host("_driver.one_version").driver_version_of,
    ]
    return [found for found in (parse(text(data)) for parse in parsers) if found]


@target(
    " 7:\tfile=liba.so [0];  needed by /b [0]\n 7:\t  trying file=/bin/sh\n",
    " 7:\t/b: error: undefined symbol: c (fatal)\n",
    "GPU 00000000:01:00.0\n    Remapped Rows\n        Pending : Yes\n",
    "libcudnn.so.8: cannot open shared object file",
)
def logs(data):
    host("_loader.log").LoaderLog([text(data)]).not_found()
    host("_discovery.gpu_health").parse_gpu_faults(text(data))
    controller("_diagnosis.error_texts").findings_named_by(text(data))


@target("blacklist nouveau # off\ninstall nvidia /bin/false\n", "quiet module_blacklist=a,nvidia")
def modprobe_settings(data):
    with every_file_holds(data, host("_discovery.kernel")) as kernel:
        return kernel._blocking("nvidia", kernel.config_lines(["a.conf"]))


@target({"runtimes": {"nvidia": {"path": "/bin/sh"}}}, "kind: nvidia.com/gpu\nhostPath: /usr/lib/libcuda.so.580.1\n")
def container_settings(data):
    with every_file_holds(data, host("_discovery.containers")) as containers:
        return containers.describe_containers()


@target("a:/x /mnt/a\\040b nfs4 rw 0 0\n", "/export\t*(rw)\n")
def mount_tables(data):
    with every_file_holds(data, host("_system.mounts")) as table:
        return [*table.mounted(), *table.exported()]


@target("GRUB_DEFAULT=saved\nsaved_entry=Advanced>6.1.0-9-amd64\n", 'GRUB_DEFAULT="6.1.0-9-amd64"\n')
def boot_settings(data):
    kernels = host("_driver.kernels")
    return kernels.to_boot(["6.1.0-9-amd64", "6.1.0-10-amd64"], kernels.grubs_entry(text(data), text(data)))


@target("version:  580.178.04\nlicense:  Dual MIT/GPL\n", "nv.c:1:2: error: made to fail\n")
def module_builds(data):
    """What modinfo says, and DKMS's log."""
    kernels = host("_driver.kernels")
    doubles_of = {
        "run": lambda *_: mock.Mock(stdout=text(data)),
        "module_files": lambda _: ["nvidia.ko"],
        "describe_kernel": lambda: {"dkms": [{"version": "580.178.04", "failed_log": file("make.log", data)}]},
    }
    with mock.patch.multiple(kernels, **doubles_of):
        return kernels.built_modules("6.1.0") or list(kernels.build_failure({"version": "580.178.04"}))


# Our own records


@target(lambda: host("_store.profile")._script("/opt/it's"), "/opt/a/generations/1/lib64\n")
def system_wide_files(data):
    """The profile and the loader's file."""
    with every_file_holds(data, host("_store.store")) as store:
        return [found for found in (store.profiles_toolkit(), store.loader_folder()) if found]


_OS = {"id": "debian", "version": "12", "architecture": "x86_64", "glibc": "2.36"}
_PACKAGES = [{"name": "libnccl2", "version": "2.22.3-1", "sha256": None, "pinned": True}]
_SET = {"component": "nccl", "version": "2.22.3", "cuda": "12", "dev": True, "static": False, "packages": _PACKAGES}
_DRIVER = {"version": "580.178.04", "source": "nvidia", "packages": _PACKAGES}


@contextlib.contextmanager
def record(data, module):
    with mock.patch.object(module, "PATH", file("record.json", data)):
        yield module


@target({"format": 1, "changes": [{"run": "a", "time": 1e9, "kind": "store", "path": "/opt/a", "state": "done"}]})
def runs(data):
    return host("_records.journal").read_journal(file("record.json", data))


@target(sample_file("host/state-format-1.json"))
def store_state(data):
    return host("_store.state").State.read(file("record.json", data))


@target({"format": 1, "host": "a-1f", "store": "1f", "generations": [1, 2e0], "seen": 1.5, "time": 1e9})
def linked_host(data):
    store = host("_store.store").Store(f"{FOLDER}/store")
    file(host("_store.linked_hosts").file_of(store, "a"), data)
    return host("_store.linked_hosts").read_link(store, "a")


@target([{"host": "a-1f", "store": "1f", "generations": [1], "seen": 1.5, "time": 1e9}])
def read_only_hosts(data):
    shutil.rmtree(FOLDER / "readers", ignore_errors=True)
    file("readers.json", data)
    return controller("_machine.read_only_hosts").waiting_links(str(FOLDER))


_TAKEN = {"toolkits": {"a": None}, "displaced": [{"component": "cudnn", "path": "/a", "saved": "displaced/1/a"}]}
_LINKAGE = {"token": "1f", "on_the_network": False, "generations": {"1": _TAKEN}, "outside": ["/a"], "displaced": []}


@target({"format": 1, "stores": {"/opt/a": _LINKAGE}})
def linked_stores(data):
    with record(data, host("_store.host_record")) as linkage:
        return linkage.read_linkages()


@target({"format": 1, "name": "a", "os": _OS, "driver": "535.1", "capabilities": ["8.0"]})
def mounter(data):
    return host("_sharing.mounters").read_mounter(file("record.json", data))


@target({"format": 1, "sets": [_SET], "before": {"libnccl2": None}, "extras": ["a"], "last_run": "a"})
def package_record(data):
    with record(data, host("_packages.ledger")) as ledger:
        return ledger.Ledger.load()


@target({"format": 1, "current": _DRIVER, "moved": {"a": None}, "added": ["a"], "last_run": "a"})
def driver_record(data):
    with record(data, host("_driver.record")) as module:
        return module.DriverLedger.load()


@target({"format": 1, "time": 1e9, "going": ["a"], "coming": {"b": [1, 2]}})
def repair_record(data):
    file("venv/.gpufleet-repair/run/journal.json", data)
    return host("_repair.records").repairs_in(f"{FOLDER}/venv")


@target({"format": 1, "files": {"/a": {"uid": 1e3, "is_new": True, "ours": {"A": "A=1"}, "theirs": {}}}})
def deepspeed_record(data):
    return host("_records.deepspeed")._load(file("record.json", data))


@target({"format": 1, "files": {"/etc/a": ["1f"]}})
def written_files(data):
    with mock.patch.object(host("_records.ownership"), "WRITTEN", file("record.json", data)):
        return host("_records.ownership").written_files()


@target(
    b"Failed to fetch https://a:b@host:1/token/cuda/repos/debian12/x86_64/InRelease?key=1, with url: /token/simple/"
)
def text_with_urls(data):
    return host("_secrets").without_secrets(data.decode("utf-8", "replace"))


@target(
    {
        "format": 1,
        "targets": {"debian-12-x86_64": {"os": _OS, "builds": [{**_SET, "source": "apt"}]}},
        "drivers": {"debian-12-x86_64": {"os": _OS, "versions": [_DRIVER]}},
    }
)
def lock_file(data):
    return controller("_planning.lock").LockFile(file("gpu.lock", data), None)._read()


@target(sample_file("controller/report-0.1.json"))
def report_history(data):
    for name in ("report.json", "seen.json"):
        file(f"report/{name}", data)
    history = controller("_report.history").History
    return history(FOLDER / "report", 5, (), lambda _: None).memory.runs


@target("bytes 10-19/20", "120", "Wed, 21 Oct 2026 07:28:00 GMT")
def response_headers(data):
    http, value = host("_transfer.over_http"), text(data)
    headers = {"Content-Range": value, "Content-Length": value}
    return http.extent(200, headers), http.extent(206, headers), http.retry_after(value)


# What users type


def _values(data):
    """As -e gives it, and as YAML would."""
    with contextlib.suppress(ValueError, RecursionError):
        return [text(data), json.loads(data)]
    return [text(data)]


@target("cudnn>=9.3,<9.11,toolkit==12.6", "jax[cuda12]", "12.6", "R580", {"compute_capability": [8.0], "driver": 535})
def variables(data):
    settings, driver, accepted = controller("_settings.settings"), controller("_settings.driver"), []
    for parse, names in [
        (settings.parse_settings, settings.VARIABLES),
        (driver.parse_driver_settings, driver.DRIVER_VARIABLES),
    ]:
        for given in ({name: value} for name in names for value in _values(data)):
            with contextlib.suppress(host("_errors").GpuFleetError):
                accepted.append(parse(given))
    return accepted


@target({"dnn": {"components": ["cudnn==9.1", "toolkit==12.6"], "cuda": 12}, "old": {"state": "absent"}})
def stacks(data):
    given = controller("_settings.stacks").parse_stacks_settings({"gpu_stacks": _values(data)[-1]})
    return [stack.settings(controller("_settings.settings").Settings()) for stack in given.stacks]


# What `gpufleet check` is given


def _as_wanted(name, data):
    """What a host would get. The index is a double that knows every wheel."""
    catalog = controller("_catalog.python_index")
    wanted = controller("_check.check").wanted_in(Path(file(f"for-{name}/{name}", data)), ())
    index = mock.Mock(target=catalog.Target("3.11", "x86_64", "2.28"), links=lambda *_: [])
    index.release_of = lambda wheel: catalog.Release(wheel.name, "1")
    return wanted.settings(index.target), wanted.locked(index) if wanted.locked else wanted.requirements


@target("# a\n-i http://a\n--pre\nb[x]>=2;os_name=='posix' \\\n --hash=sha256:0\n./a-1-py3-none-any.whl\n")
def requirements_file(data):
    return _as_wanted("requirements.txt", data)


@target(
    "[project]\nname = 'a'\ndependencies = ['torch']\n[dependency-groups]\ndev = [{include-group = 'b'}]\nb = ['c']\n"
    "[tool.uv]\noverride-dependencies = ['c==1']\nsources.torch = {path = 'x'}\n"
)
def project_file(data):
    return _as_wanted("pyproject.toml", data)


@target(
    "version = 1\nrequires-python = '>=3.9'\n[[package]]\nname = 'a'\nsource = {virtual = '.'}\n"
    "dependencies = [{name = 'b', marker = \"os_name == 'posix'\"}]\n[[package]]\nname = 'b'\nversion = '1'\n"
    "source = {registry = 'http://a'}\nwheels = [{url = 'http://a/b-1-py3-none-any.whl', size = 1}]\n",
    "lock-version = '1.0'\n[[packages]]\nname = 'b'\nmarker = \"'x' not in extras\"\n"
    "wheels = [{path = 'b-1-py3-none-any.whl'}]\n",
    "[[package]]\nname = 'b'\nversion = '1'\nfiles = [{file = 'b-1.tar.gz'}]\n[metadata]\nlock-version = '2.0'\n",
)
def project_lock(data):
    return _as_wanted("any.lock", data)


@target(
    '{"files": [{"filename": "a-1-py3-none-any.whl", "url": "a", "requires-python": ">=3", "hashes": {}}]}',
    '<base href="/x"><a href="a-1-cp311-abi3-linux_x86_64.whl#sha256=0" data-requires-python="&gt;=3">a</a>',
)
def index_page(data):
    page = controller("_catalog.index_client").Page("http://a/", "json" if data[:1] == b"{" else "html", data)
    catalog = controller("_catalog.python_index")
    links = controller("_catalog.index_pages").links_on(page)
    return catalog.best_files("a", links, catalog.Target("3.11", "x86_64", "2.28"))
