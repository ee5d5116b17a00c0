import bz2
import hashlib
import re

import pytest
from fake_servers import FileServer

from interplay.io.registry import load_registry, read_pinned_file, read_public_file
from interplay.runtime.errors import InputError

CONTENT = b"hello\n"
CHECKSUMS = {
    "sha256": hashlib.sha256(CONTENT).hexdigest(),
    "git_blob_id": "ce013625030ba8dba906f756967f9e9ca394464a",  # From `git hash-object`.
}


@pytest.fixture(name="server")
def start_server():
    with FileServer({"terms.tsv": b"wrong"}) as server:
        yield server


@pytest.fixture(name="entry", params=CHECKSUMS)
def build_entry(request, server, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setenv("INTERPLAY_DATA", str(tmp_path / "data"))
    (tmp_path / "data/nested/lists").mkdir(parents=True)
    checksums = dict.fromkeys(CHECKSUMS, "") | {request.param: CHECKSUMS[request.param]}
    return {"name": "lists/terms.tsv", "url": f"{server.url}/terms.tsv", **checksums}


def test_every_entry_has_pinned_url_and_one_checksum():
    assert load_registry()
    for entry in load_registry().values():
        assert re.match("https://.*/[0-9a-f]{40}/", entry["url"])
        assert re.fullmatch("[0-9a-f]{64},|,[0-9a-f]{40}", f"{entry['sha256']},{entry['git_blob_id']}")


def test_local_copy_is_decompressed_and_verified(entry, server, tmp_path):
    (tmp_path / "data/nested/lists/terms.tsv").write_bytes(b"wrong")
    with pytest.raises(InputError, match=r"terms.tsv: expected the .*; got .*; replace it with http"):
        read_pinned_file(entry)
    (tmp_path / "data/nested/lists/terms.tsv.bz2").write_bytes(bz2.compress(CONTENT))
    assert read_pinned_file(entry) == CONTENT
    assert not server.requests


def test_only_verified_download_is_cached(entry, server):
    with pytest.raises(InputError, match="expected the"):
        read_pinned_file(entry)
    server.files["terms.tsv"] = CONTENT
    assert read_pinned_file(entry) == read_pinned_file(entry) == CONTENT
    assert len(server.requests) == 2


@pytest.mark.parametrize(("name", "line_count"), [("Spotify", 135_101), ("Twitter", 284_837)])
def test_real_graphs_match_their_git_blob_ids(data, name, line_count):
    assert read_public_file(f"{name}/graph.txt").count(b"\n") == line_count
