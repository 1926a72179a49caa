"""A build's list of files is itself checked."""

import hashlib
import json

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._store.generation import integrity_check
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.request import StoreRequest, archive_from
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.store import Store
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.transaction import converge
from lab import doubles

DAMAGE = {
    "empty": lambda _: "",
    "no entries": lambda _: "{}",
    "a list": lambda _: "[1]",
    "null": lambda _: "null",
    "cut": lambda files: json.dumps(files)[:-9],
    "an entry lost": lambda files: json.dumps(dict(list(files.items())[1:])),
    "a field lost": lambda files: json.dumps(files).replace('"size"', '"sise"'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_list_of_files_fails_until_an_install_mends_it(tmp_path, damage):
    archive, store = tmp_path / "cudnn.tar.xz", Store(f"{tmp_path}/store")
    archive.write_bytes(doubles.tarball(doubles.cudnn("9.3.0.75")))
    item = {"component": "cudnn", "version": "9.3.0.75", "cuda": "12", "url": archive.as_uri()}
    item["sha256"] = hashlib.sha256(archive.read_bytes()).hexdigest()
    converge(store, StoreRequest([archive_from(item)], system_wide=False), check_mode=False)
    state = store.load()
    assert integrity_check(store, state, state.active, thorough=False).status == "passed"

    (listing,) = tmp_path.glob("store/builds/*/.files.json")
    listing.write_text(DAMAGE[damage](json.loads(listing.read_text())))
    check = integrity_check(store, state, state.active, thorough=False)
    assert check.status == "failed"
    assert str(listing) in check.detail

    converge(store, StoreRequest([archive_from(item)], system_wide=False), check_mode=False)
    state = store.load()
    assert integrity_check(store, state, state.active, thorough=True).status == "passed"
