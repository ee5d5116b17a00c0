import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from interplay import InputError, load
from interplay.io.files import write_atomically, write_text
from interplay.io.storage import FileFormat

TOY_FORMAT = FileFormat("Toy")


def test_failed_write_leaves_only_the_previous_file(tmp_path):
    path = tmp_path / "new directory" / "a.txt"
    write_text(path, "old")
    with pytest.raises(OSError, match="full"), write_atomically(path) as temporary:
        temporary.write_text("half")
        assert path.read_text() == "old"
        raise OSError("full")
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


@pytest.fixture(name="path")
def save_toy_file(tmp_path):
    parts = [{"p": np.arange(2000.0)}, pd.Index(["é", "007"]), sparse.csr_array(np.eye(2, 3))]
    TOY_FORMAT.save(tmp_path / "m.npz", {"size": np.int64(3), "parts": parts})
    return tmp_path / "m.npz"


def test_state_round_trips(path):
    state = TOY_FORMAT.load(path)
    arrays, labels, matrix = state["parts"]
    assert (state["size"], labels.tolist()) == (3, ["é", "007"])
    np.testing.assert_array_equal(arrays["p"], np.arange(2000.0))
    np.testing.assert_array_equal(matrix.toarray(), np.eye(2, 3))


def test_load_rejects_file_with_another_tag(path):
    with pytest.raises(InputError, match="expected a Blend file; got Toy"):
        FileFormat("Blend").load(path)
    with pytest.raises(InputError, match="Toy"):
        load(path)


def test_only_later_migrations_run_in_order(path):
    def increment_size(state):
        return state | {"size": state["size"] + 1}

    def double_size(state):
        return state | {"size": state["size"] * 2}

    version_2 = replace(TOY_FORMAT, migrations=(increment_size,))
    version_3 = replace(TOY_FORMAT, migrations=(increment_size, double_size))
    assert version_3.load(path)["size"] == 8
    version_2.save(path, {"size": 3})
    assert version_3.load(path)["size"] == 6
    with pytest.raises(InputError, match=r"format version 2.*upgrade"):
        TOY_FORMAT.load(path)


def encode_npz(**arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda content: b"",
        lambda content: content[:-30],
        lambda content: content.replace(b"(2000,)", b"(1000,)"),
        lambda content: content.replace(b"(2000,)", b"(2000,("),
        lambda content: b"inputs,outputs\n",
        lambda content: encode_npz(weights=np.ones(3)),
        lambda content: encode_npz(interplay=np.frombuffer(b"[1]", np.uint8)),
        lambda content: encode_npz(interplay=np.array([{}], object)),
    ],
)
def test_load_rejects_truncated_corrupt_or_untagged_file(path, corrupt):
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(InputError, match=r"m\.npz: not an Interplay model, or truncated or corrupt"):
        TOY_FORMAT.load(path)
