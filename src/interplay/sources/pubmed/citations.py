"""Streaming readers of the MeSH headings in PubMed XML and in MEDLINE text (.nbib)."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from io import BufferedReader
from typing import Any, Self

import numpy as np
from lxml import etree
from numpy.typing import NDArray

from interplay.io.compression import iterate_members
from interplay.io.files import PathLike
from interplay.io.storage import FileFormat, State
from interplay.runtime.errors import InputError
from interplay.sources.paths import PUBMED_SUFFIXES, is_data_file

ROOT_TAGS = ("PubmedArticleSet", "MedlineCitationSet")
RECORD_TAGS = ("MedlineCitation", "PubmedBookArticle", "DeleteCitation")
CHUNK_BYTES = 1 << 16
# Real citations with thousands of authors or references reach a few megabytes.
MAX_RECORD_BYTES = 32 << 20
MAX_PMID, MAX_VERSION = 2**31 - 1, 2**15 - 1

_MEDLINE_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*PMID-")
_MEDLINE_FIELD = re.compile(r"(?=.{4}-)([A-Z]{2,4}) *-")


def _migrate_version_1(state: State) -> State:
    return state | {"years": np.zeros((len(state["pmids"]), 2), np.int16)}


FILE_FORMAT = FileFormat("pubmed citations", (_migrate_version_1,))
# In the order of the fields of `Citations`.
_STORED_KEYS = "pmids", "versions", "deleted", "years", "lengths", "headings", "major", "descriptors", "books"


@dataclass(frozen=True, eq=False)
class Citations:
    """A row for each citation and each deletion of a file, in order, with all of its headings.

    Attributes
    ----------
    pmids, versions, is_deletion : ndarray of shape (n_rows,)
    years : ndarray of shape (n_rows, 2)
        The years of the journal issue and of electronic publication; 0 is unknown.
    heading_counts : ndarray of shape (n_rows,)
    headings, is_major : ndarray of shape (heading_counts.sum(),)
        An index into `descriptors`, and whether the heading is a major topic.
    descriptors : list of (str, str)
        The MeSH ID, which is empty in old XML and in MEDLINE text, and the name.
    book_count : int
        The number of book records, which are skipped.
    """

    pmids: NDArray[np.int32]
    versions: NDArray[np.int16]
    is_deletion: NDArray[np.bool_]
    years: NDArray[np.int16]
    heading_counts: NDArray[np.int32]
    headings: NDArray[np.unsignedinteger]
    is_major: NDArray[np.bool_]
    descriptors: list[tuple[str, str]]
    book_count: int

    def save(self, path: PathLike) -> None:
        FILE_FORMAT.save(path, dict(zip(_STORED_KEYS, vars(self).values(), strict=True)))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        state = FILE_FORMAT.load(path)
        return cls(*(state[key] for key in _STORED_KEYS))


def read_citations(path: PathLike) -> Citations:
    """Read PubMed XML, old MEDLINE XML or MEDLINE text; plain, compressed or in a zip archive."""
    builder, member_count = _CitationBuilder(), 0
    for name, stream in iterate_members(path, partial(is_data_file, suffixes=(*PUBMED_SUFFIXES, ".txt"))):
        member_count += 1
        if _MEDLINE_START.match(stream.peek(64)):
            _read_medline_text(name, stream, builder)
        elif name == str(path) or not name.lower().endswith(".txt"):  # An archive may have a README.txt.
            _read_xml(name, stream, builder)
        else:
            member_count -= 1
    if not member_count:
        raise InputError(f"{path}: the archive holds no PubMed XML or MEDLINE text")
    return builder.build_citations()


class _CitationBuilder:
    def __init__(self) -> None:
        #: Six integers a row: PMID, version, is_deletion, two years, and the end of its `headings`.
        self.rows = array("i")
        #: Twice the descriptor's index, plus 1 for a major topic.
        self.headings = array("i")
        self.descriptors: dict[tuple[str, str], int] = {}
        self.book_count = 0

    def add_row(self, pmid: str, version: str, is_deletion: bool, years: list[int]) -> None:
        """End a row, which owns the headings added since the last. Raises ValueError for a bad PMID."""
        pmid_number, version_number = int(pmid), int(version)
        if not (0 < pmid_number <= MAX_PMID and 0 < version_number <= MAX_VERSION):
            raise ValueError
        self.rows.extend((pmid_number, version_number, is_deletion, *years, len(self.headings)))

    def build_citations(self) -> Citations:
        rows = np.array(self.rows, np.int32).reshape(-1, 6)
        headings = np.array(self.headings, np.int32)
        return Citations(
            pmids=rows[:, 0].copy(),
            versions=rows[:, 1].astype(np.int16),
            is_deletion=rows[:, 2].astype(bool),
            years=rows[:, 3:5].astype(np.int16),
            heading_counts=np.diff(rows[:, 5], prepend=0).astype(np.int32),
            headings=(headings >> 1).astype(np.min_scalar_type(len(self.descriptors))),
            is_major=(headings & 1).astype(bool),
            descriptors=list(self.descriptors),
            book_count=self.book_count,
        )


@lru_cache(4096)
def _parse_year(date: str | None) -> int:
    """The first year in a date such as "1998 Dec-1999 Jan" or "20200131", or 0."""
    match = re.search("[0-9]{4}", date or "")
    return int(match[0]) if match else 0


def _read_xml(name: str, stream: BufferedReader, builder: _CitationBuilder) -> None:
    for record in _iterate_xml_records(name, stream):
        years = [0, 0]
        if record.tag == "PubmedBookArticle":
            builder.book_count += 1
            continue
        # Deeper PMIDs are those of the articles that this one comments on.
        pmids, is_deletion = record.iterchildren("PMID"), record.tag == "DeleteCitation"
        if not is_deletion:
            pmids = [next(pmids, None)]
            if pmids[0] is None:
                raise InputError(f"{name}, line {record.sourceline}: a citation has no PMID")
            years = _add_xml_headings(record, builder)
        for pmid in pmids:
            try:
                builder.add_row(pmid.text or "", pmid.get("Version", "1"), is_deletion, years)
            except ValueError:
                raise InputError(
                    f"{name}, line {pmid.sourceline}: a PMID and its version must be positive integers; "
                    f"got {pmid.text!r:.40} and {pmid.get('Version')!r:.40}"
                ) from None


def _add_xml_headings(record: Any, builder: _CitationBuilder) -> list[int]:
    """Add the headings of a citation, and return its two years, in one pass over its elements."""
    descriptors, headings = builder.descriptors, builder.headings
    first_heading, years = len(headings), [0, 0]
    for element in record.iter("DescriptorName", "QualifierName", "PubDate", "ArticleDate"):
        tag = element.tag
        if tag == "DescriptorName":
            descriptor = element.get("UI", ""), element.text or ""
            headings.append(2 * descriptors.setdefault(descriptor, len(descriptors)))
        elif tag != "QualifierName":
            if len(element):  # The first child is Year or MedlineDate.
                years[tag == "ArticleDate"] = _parse_year(element[0].text)
            continue
        # A starred qualifier makes its descriptor a major topic too.
        if element.get("MajorTopicYN") == "Y" and len(headings) > first_heading:
            headings[-1] |= 1
    return years


def _iterate_xml_records(name: str, stream: BufferedReader) -> Iterator[Any]:
    parser = etree.XMLPullParser(
        ("start", "end"),
        tag=ROOT_TAGS + RECORD_TAGS,
        resolve_entities=False,
        remove_blank_text=True,
        remove_comments=True,
        remove_pis=True,
    )
    root, record_bytes = None, 0
    try:
        while chunk := stream.read(CHUNK_BYTES):
            parser.feed(chunk)
            record_bytes += len(chunk)
            for event, element in parser.read_events():
                if root is None:
                    root = element.getroottree().getroot()
                if event == "end" and element.tag in RECORD_TAGS:
                    yield element
                    element.clear()
                    record_bytes = 0
            if root is None or root.tag not in ROOT_TAGS:
                break
            del root[:-1]
            if record_bytes > MAX_RECORD_BYTES:
                raise InputError(f"{name}: a record is longer than {MAX_RECORD_BYTES >> 20} MB")
        if root is None or root.tag not in ROOT_TAGS:
            raise InputError(f"{name}: not PubMed XML, which starts with <{'> or <'.join(ROOT_TAGS)}>")
        parser.close()
    except etree.XMLSyntaxError as error:
        raise InputError(f"{name}: not XML or MEDLINE text, or truncated or corrupt ({error.msg})") from error


def _read_medline_text(name: str, stream: BufferedReader, builder: _CitationBuilder) -> None:
    for line_number, fields in _iterate_medline_records(name, stream):
        values = dict(fields)
        if "BTI" in values:
            builder.book_count += 1
            continue
        for heading in (value for tag, value in fields if tag == "MH"):
            # A heading is `Descriptor/qualifier/...`, and a star on any part makes it a major topic.
            descriptor = "", heading.split("/")[0].removeprefix("*")
            index = builder.descriptors.setdefault(descriptor, len(builder.descriptors))
            builder.headings.append(2 * index + ("*" in heading))
        years = [_parse_year(values.get("DP")), _parse_year(values.get("DEP"))]
        try:
            builder.add_row(values["PMID"], "1", False, years)
        except ValueError:
            raise InputError(
                f"{name}, line {line_number:,}: a PMID must be a positive integer; got {values['PMID']!r:.40}"
            ) from None


def _iterate_medline_records(
    name: str, stream: BufferedReader
) -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """Yield the first line number and the (tag, value) fields of each record."""
    first_line_number = 0
    fields: list[tuple[str, str]] = []
    for line_number, raw_line in enumerate(iter(partial(stream.readline, MAX_RECORD_BYTES), b""), 1):
        # The fields that are used are ASCII. Concatenated exports have a byte-order mark on any line.
        line = raw_line.decode(errors="replace").lstrip("\ufeff").rstrip()
        if match := _MEDLINE_FIELD.match(line):
            if match[1] == "PMID":
                if fields:
                    yield first_line_number, fields
                first_line_number, fields = line_number, []
            fields.append((match[1], line[match.end() :].strip()))
        elif fields and line[:1].isspace():
            tag, value = fields[-1]
            if tag == "MH":
                fields[-1] = tag, f"{value} {line.strip()}"
        elif line:
            raise InputError(
                f"{name}, line {line_number:,}: expected a MEDLINE field such as `MH  - ...` or an indented "
                f"continuation; got {line[:40]!r}"
            )
    yield first_line_number, fields
