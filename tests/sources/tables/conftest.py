import pytest


@pytest.fixture
def write_table(tmp_path):
    def write_file(text, name="data.txt"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return write_file
