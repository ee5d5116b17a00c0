"""Synthetic comments, and the compressions of real dumps."""

import bz2
import gzip
import json
import lzma

import zstandard

MAY_1 = 1_556_668_800


def make_comment(comment_id, parent="t3_z", body="Hello", **fields):
    defaults = {"subreddit": "news", "created_utc": MAY_1, "link_id": "t3_z"}
    return {"id": comment_id, "parent_id": parent, "body": body} | defaults | fields


def encode_lines(comments):
    return "".join(json.dumps(comment, ensure_ascii=False) + "\n" for comment in comments).encode()


def compress_long_zstd(text):
    """One frame that declares the real dumps' window of 2 GiB."""
    parameters = zstandard.ZstdCompressionParameters(window_log=31, write_checksum=True)
    compressor = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    return compressor.compress(text) + compressor.flush()


COMPRESSORS = {"zst": compress_long_zstd, "bz2": bz2.compress, "xz": lzma.compress, "gz": gzip.compress}
