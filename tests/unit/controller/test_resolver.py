"""The package index and the resolver, against an index on loopback whose wheels are doubles."""

import hashlib
import os
import socket

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._transfer.access import basic
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.python_index import (
    IndexSettings,
    IndexUnreachable,
    PythonIndex,
    Release,
    Target,
    pip_settings,
    uv_settings,
)
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.resolver import Unresolvable, resolve
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._run_cache import RunCache
from lab.index import Index

TARGET = Target("3.11", "x86_64", "2.28")


@pytest.fixture
def server(tmp_path):
    with Index(tmp_path / "wheels").served() as index:
        yield index


@pytest.fixture
def client(server, tmp_path):
    def client(target=TARGET, **settings):
        return PythonIndex(target, IndexSettings(**{"index": server.url, **settings}), RunCache(tmp_path / "run"), 1)

    return client


@pytest.fixture
def pins(server, client):
    for version, cudnn in (("2.4", "9.0"), ("2.5", "9.1"), ("2.6", "9.5")):
        server.add("torch", version, [f"cudnn=={cudnn}; platform_machine == 'x86_64'", "colorama; os_name == 'nt'"])
        server.add("vision", f"0.{version[-1]}", [f"torch=={version}"])
    for version in ("9.0", "9.1", "9.3", "9.5"):
        server.add("cudnn", version)
    server.add("flow", "2.18", ["cudnn==9.3; extra == 'and_cuda'"])
    return lambda *texts, **options: {it.project: it.version for it in resolve(texts, client(), **options).values()}


@pytest.mark.parametrize("serves_json", [True, False])
def test_versions_are_those_that_the_target_can_install(server, client, serves_json):
    server.serves_json = serves_json
    server.add("my-lib", "1.9", tag="cp311-cp311-manylinux2014_x86_64")
    server.add("my-lib", "1.10+cu124", tag="cp38-abi3-linux_x86_64")
    server.add("my-lib", "2", tag="cp311-cp311-manylinux_2_34_x86_64")
    server.add("my-lib", "3", tag="cp313-cp313t-manylinux2014_aarch64")
    server.add("my-lib", "4", requires_python=">=3.14")
    server.add("my-lib", "5", yanked="broken")
    server.add("my-lib", "6rc1")
    server.add_source("my-lib", "7")

    assert client().versions("My_Lib") == ["1.10+cu124", "1.9"]
    assert client(Target("3.13t", "aarch64", "2.35")).versions("my-lib") == ["3"]
    assert client().versions("unknown") == []
    assert client().release("my-lib", "1.10").version == "1.10+cu124"


@pytest.mark.parametrize(("serves_json", "serves_metadata"), [(True, True), (True, False), (False, False)])
def test_a_big_wheel_is_read_in_parts(server, client, serves_json, serves_metadata):
    server.serves_json, server.serves_metadata = serves_json, serves_metadata
    wheel = server.add("big", "1", ["a>=1"], {"big/version.py": "cuda = 12", "big/lib.so": os.urandom(9 << 20)})
    index = client()
    release = index.release("big", "1")

    assert (release.requires, release.wheel.sha256) == (("a>=1",), hashlib.sha256(wheel.read_bytes()).hexdigest())
    assert "big/lib.so" in index.files(release)
    assert index.read(release, "big/version.py") == b"cuda = 12"
    assert server.bytes_sent < 300_000


def test_without_ranges_only_a_small_wheel_is_read(server, client):
    server.serves_ranges = False
    server.add("small", "1", ["a"])
    server.add("big", "1", files={"lib.so": os.urandom(9 << 20)})

    assert client().release("small", "1").requires == ("a",)
    with pytest.raises(GpuFleetError, match="sends only whole files"):
        client().release("big", "1")


def test_folders_serve_as_find_links_and_as_an_index(server, client, tmp_path):
    server.add("a", "1", ["b"])
    Index(tmp_path / "simple/a").add("a", "2")
    index = client(no_index=True, find_links=(str(server.folder),))

    assert index.release("a", "1").requires == ("b",)
    assert index.versions("a", (tmp_path / "simple").as_uri()) == ["2", "1"]
    assert server.requests == []


def test_pip_merges_indexes_and_uv_takes_the_first(server, client, tmp_path):
    server.add("a", "2")
    Index(tmp_path / "simple/a").add("a", "1")
    extra = (str(tmp_path / "simple"),)

    assert client(extra_indexes=extra).versions("a") == ["2", "1"]
    assert client(extra_indexes=extra, first_index=True).versions("a") == ["1"]
    assert client(by_project={"a": extra[0]}).versions("a") == ["1"]


def test_a_login_reaches_its_server_and_no_result(server, client):
    server.authorization = basic("ann", "s3cret")
    server.add("a", "1")

    assert "s3cret" not in repr(client(index=server.url.replace("//", "//ann:s3cret@")).release("a", "1"))
    with pytest.raises(IndexUnreachable, match="401") as raised:
        client(index=server.url.replace("//", "//ann:wr0ng@")).versions("a")
    assert "wr0ng" not in str(raised.value)


def test_a_silent_index_is_asked_once(client):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for project in ("a", "a", "b"):
            with pytest.raises(IndexUnreachable, match="timed out"):
                client(index=f"http://127.0.0.1:{silent.getsockname()[1]}").versions(project)
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_damaged_wheel_is_named(server, client):
    server.add("a", "1").write_text("cut")
    with pytest.raises(GpuFleetError, match=r"a-1-py3-none-any\.whl cannot be read"):
        client().release("a", "1")


def test_the_newest_that_go_together_are_chosen(pins):
    assert pins("vision") == {"vision": "0.6", "torch": "2.6", "cudnn": "9.5"}
    assert pins("vision", "cudnn<9.5") == {"vision": "0.5", "torch": "2.5", "cudnn": "9.1"}
    assert pins("vision", constraints=["torch<2.5", "flow<1"]) == {"vision": "0.4", "torch": "2.4", "cudnn": "9.0"}
    assert pins("flow", "torch; sys_platform == 'darwin'") == {"flow": "2.18"}
    assert pins("Flow[and-cuda]") == {"flow": "2.18", "cudnn": "9.3"}


def test_a_clash_names_who_requires_what_and_an_override_ends_it(pins):
    with pytest.raises(Unresolvable) as raised:
        pins("flow[and-cuda]", "torch==2.5")
    assert "flow 2.18 requires cudnn==9.3" in str(raised.value)
    assert "torch 2.5 requires cudnn==9.1" in str(raised.value)
    assert pins("flow[and-cuda]", "torch==2.5", overrides={"cudnn": "==9.3"})["cudnn"] == "9.3"
    with pytest.raises(Unresolvable, match=r"you ask for torch==3, but .* from 2\.4 to 2\.6"):
        pins("torch==3")


def test_a_constraint_is_blamed_only_if_it_rules_something_out(pins):
    with pytest.raises(Unresolvable, match=r"torch==2\.5\+cu124, but the index has only other versions"):
        pins("torch==2.5+cu124", constraints=["torch<2.6"])
    with pytest.raises(Unresolvable, match=r"torch==2\.6, and a constraint says torch<2\.6"):
        pins("torch==2.6", constraints=["torch<2.6"])


def test_what_is_installed_stays_and_needs_no_index(pins, server):
    installed = {"torch": Release("torch", "2.5+cu124", ("cudnn==9.1",)), "cudnn": Release("cudnn", "9.1")}

    assert pins("torch", installed=installed) == {"torch": "2.5+cu124", "cudnn": "9.1"}
    assert pins("torch @ git+https://example.org/torch", installed=installed)["torch"] == "2.5+cu124"
    assert server.requests == []
    assert pins("vision", installed=installed)["torch"] == "2.6"
    assert pins("vision", installed=installed, constraints=["torch==2.5"])["torch"] == "2.5+cu124"
    assert pins("torch", installed=installed, upgrade=["torch"]) == {"torch": "2.6", "cudnn": "9.5"}
    assert pins("torch<2.6", installed=installed, upgrade=["torch"])["torch"] == "2.5+cu124"


def test_sources_yanked_releases_and_urls_are_taken_only_when_asked_for(pins, server):
    server.add("a", "1")
    server.add("a", "2", yanked=True)
    server.add_source("a", "3")

    assert [pins("a"), pins("a==2"), pins("a", sources=True)] == [{"a": "1"}, {"a": "2"}, {"a": "3"}]
    assert pins("vision", f"torch @ {(server.folder / 'torch-2.4-py3-none-any.whl').as_uri()}")["vision"] == "0.4"


@pytest.mark.parametrize(("until", "versions"), [("2024-01-02", ["1"]), ("2025-03-04T23:00:00Z", ["2", "1"])])
def test_uvs_exclude_newer_hides_later_uploads(server, client, until, versions):
    server.add("a", "1")
    server.add("a", "2", upload_time="2025-03-04T05:06:07Z")
    settings = uv_settings(f"tool.uv.exclude-newer = '{until}'", variables={"UV_NO_CONFIG": "1"})

    assert client(last_day=settings.last_day).versions("a") == versions


def test_pips_variables_override_its_files(tmp_path):
    (tmp_path / "pip.conf").write_text(
        "[global]\nindex_url = http://a\nextra-index-url =\n  http://b\n  http://c\ncert = /a\n[install]\ncert = /own\n"
    )
    settings = pip_settings({"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "PIP_INDEX_URL": "http://d"})

    assert (settings.index, settings.extra_indexes) == ("http://d", ("http://b", "http://c"))
    assert settings.certificate == "/own"


def test_uvs_project_names_an_index_for_a_package_and_only_a_local_one_gets_a_login(tmp_path):
    text = """
        [tool.uv.sources]
        Torch = [{index = "cpu", marker = "os_name == 'nt'"}, {index = "cu", marker = "sys_platform == 'linux'"}]
        [[tool.uv.index]]
        name = "cpu"
        url = "http://cpu"
        explicit = true
        [[tool.uv.index]]
        name = "cu"
        url = "http://cu"
    """
    variables = {"UV_NO_CONFIG": "1", "UV_DEFAULT_INDEX": "http://main", "UV_INDEX_CU_PASSWORD": "p"}
    settings = uv_settings(text, markers=TARGET.markers(), variables=variables)

    assert (settings.index, settings.extra_indexes) == ("http://main", ("http://cu",))
    assert settings.by_project == {"torch": "http://cu"}
    assert uv_settings(text, folder=tmp_path, variables=variables).extra_indexes == ("http://:p@cu",)
