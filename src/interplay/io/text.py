"""Strict decoding of text, and the key under which two spellings are one label."""

import codecs
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager

from interplay.runtime.errors import InputError

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8-sig",
}


# Nothing is guessed: on a small file, a detector such as charset-normalizer garbles letters silently.
def get_encoding(content: bytes, encoding: str | None = None) -> str:
    """Return the encoding that a byte-order mark names, else `encoding`, else UTF-8."""
    marked = (name for marks, name in _BYTE_ORDER_MARKS.items() if content.startswith(marks))
    return next(marked, encoding or "utf-8")


def decode_text(content: bytes, name: str, encoding: str | None = None) -> str:
    """Decode `content` strictly, in the encoding that `get_encoding` returns."""
    encoding = get_encoding(content, encoding)
    with report_decoding_errors(name, encoding):
        return content.decode(encoding)


@contextmanager
def report_decoding_errors(name: str, encoding: str, first_line: int = 1) -> Iterator[None]:
    """Turn a codec's error into an `InputError` that names the line and the option `encoding`."""
    try:
        yield
    except LookupError:
        raise InputError(f"encoding must name a text codec, such as cp1252; got {encoding!r}") from None
    except UnicodeError as error:
        preceding = getattr(error, "object", b"")[: getattr(error, "start", 0)]
        line = first_line + preceding.count(b"\n")
        raise InputError(
            f"{name}, line {line:,}: not valid {encoding} text; save the file as UTF-8, or name its "
            "encoding with --encoding (cp1252 for Western European Windows, cp1250, cp1251, gbk, ...)"
        ) from None


def normalize_newlines(text: str) -> str:
    """Replace CRLF and CR with LF."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def normalize_label(label: str) -> str:
    """Return the key shared by labels that differ only in case, surrounding spaces or Unicode form."""
    if label.isascii():
        return label.lower().strip()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", label).casefold()).strip()


def quote_value(text: str) -> str:
    """Quote a user's text for a message, truncated to 60 characters."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
