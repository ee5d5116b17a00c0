import bz2
import gzip
import lzma
import zipfile

import pytest
import zstandard

from interplay.io.compression import iterate_members, open_decompressed_stream
from interplay.runtime.errors import InputError

CONTENT = b"".join(b"line %d\n" % number for number in range(40_000))


def compress_long_window_zstd(content):
    """Stream without a known size, as Pushshift did, so that the frame declares a 2 GiB window."""
    frame = bytearray(zstandard.ZstdCompressor(write_content_size=False).compress(content))
    frame[5] = (31 - 10) << 3  # The window descriptor.
    return bytes(frame)


COMPRESSORS = [
    gzip.compress,
    bz2.compress,
    lambda content: lzma.compress(content, preset=0),
    compress_long_window_zstd,
]


def decompress_content(path, content):
    path.write_bytes(content)
    with open_decompressed_stream(path) as stream:
        return stream.read()


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_concatenated_streams_are_read_completely_or_rejected(tmp_path, compress):
    stream, path = compress(CONTENT), tmp_path / "data.txt"
    assert decompress_content(path, stream + stream) == CONTENT + CONTENT
    for corrupted in (stream[:-9], stream + stream[:-9], stream + b"?" + stream[1:]):
        with pytest.raises(InputError, match=r"data\.txt: truncated or corrupt"):
            decompress_content(path, corrupted)


def test_selected_zip_members_are_decompressed_in_name_order(tmp_path):
    path = tmp_path / "data.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {
            "b.gz": gzip.compress(b"2"),
            "a": b"1",
            "c.pdf": b"",
            "__MACOSX/a": b"",
        }.items():
            archive.writestr(name, content)
    members = iterate_members(path, lambda name: not name.endswith(".pdf"))
    assert [(name, stream.read()) for name, stream in members] == [
        (f"{path}/a", b"1"),
        (f"{path}/b.gz", b"2"),
    ]
