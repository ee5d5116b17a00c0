"""PubMed XML: reading it, applying revisions, matching terms, and fetching the files."""

import csv
import gzip
import io
import itertools
import os
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from Bio import Entrez, Medline
from fake_servers import (
    MESH,
    FileServer,
    Reply,
    build_baseline_files,
    build_pubmed_xml,
    generate_articles,
    set_keys,
    write_terms,
    write_tree,
)
from hypothesis import given
from hypothesis import strategies as st

from interplay.io import retries
from interplay.io.storage import FileFormat
from interplay.runtime.errors import InputError
from interplay.settings.pubmed import PubMedSearch, PubMedSource
from interplay.sources.acquisition import acquire_corpus
from interplay.sources.pubmed import citations, pipeline
from interplay.sources.pubmed.citations import Citations, read_citations
from interplay.sources.pubmed.terms import load_term_lists, read_terms

FEVER_CANCER = [("Fever", "descriptor"), ("Neoplasms", "qualifier")]
PAIN_INJURY = [("Pain", "descriptor"), ("Wounds and Injuries", "descriptor")]


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path):
    set_keys(monkeypatch, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(retries, "INITIAL_BACKOFF_S", 0)


def acquire_files(directory, files, **settings):
    for name, content in files.items():
        (directory / name).write_bytes(content)
    paths = [str(directory / name) for name in files]
    return acquire_corpus(PubMedSource(files=paths, **write_terms(directory), **settings))


@pytest.mark.parametrize(
    ("name", "read", "with_mesh", "usable", "major"),
    [
        ("pubmedsample19n0001.xml.gz", 176, 156, 6, 4),
        ("medsamp2014.xml.gz", 161, 140, 5, 3),
        ("pubmed_result-pubMR.xml.gz", 93, 93, 0, 0),
        ("efetch-single-citations.zip", 163, 112, 2, 0),
    ],
)
def test_real_samples_give_known_counts(data, name, read, with_mesh, usable, major):
    files = [str(data / "pubmed/xml" / name)]
    corpus = acquire_corpus(PubMedSource(files=files))
    assert (corpus.tally["citations read"], corpus.tally["citations with MeSH headings"]) == (read, with_mesh)
    assert (len(acquire_corpus(PubMedSource(files=files, major_only="neither"))), len(corpus)) == (
        usable,
        major,
    )


@pytest.mark.parametrize(
    ("name", "major"), [("pubmedsample19n0001.xml.gz", 599), ("pubmed_result-pubMR.xml.gz", 473)]
)
def test_starred_qualifiers_make_major_topics(data, name, major):
    assert read_citations(data / "pubmed/xml" / name).is_major.sum() == major


def test_real_headings_match_by_name(data, tmp_path, monkeypatch):
    with gzip.open(data / "pubmed/cohen2006-mesh.tsv.gz", "rt") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    heading = "<MeshHeading><DescriptorName><![CDATA[{}]]></DescriptorName></MeshHeading>".format
    body = "".join(
        f"<MedlineCitation><PMID>{row['pmid']}</PMID><MeshHeadingList>"
        f"{''.join(map(heading, row['mesh'].split('; ')))}</MeshHeadingList></MedlineCitation>"
        for row in rows
    )
    (tmp_path / "old.xml").write_text(f"<MedlineCitationSet>{body}</MedlineCitationSet>")
    settings = PubMedSource(files=[str(tmp_path)], major_only="neither")
    corpus = acquire_corpus(settings)
    assert (len(corpus), "Anoxia" in corpus.inputs.labels) == (1720, True)  # The file says Hypoxia.
    # The reference counts below are by the listed names alone.
    monkeypatch.setattr("interplay.sources.pubmed.terms.load_renamed_headings", dict)
    corpus = acquire_corpus(settings)
    assert (len(corpus), len(corpus.inputs.labels), len(corpus.outputs.labels)) == (1690, 122, 521)
    assert (corpus.inputs.lengths > 1).sum() == 295
    assert corpus.inputs.lengths**2 @ corpus.outputs.lengths == 6184
    assert corpus.tally["citations dropped: replaced by a revision"] == 10_410 - 9_792


def test_pinned_lists_have_known_sizes(data):
    (symptoms, diseases), tally = load_term_lists(PubMedSearch())
    assert tally == {
        "symptoms listed": 322,
        "diseases listed": 4442,
        "diseases merged: same name or ID": 1,
        "diseases dropped: on both lists": 248,
    }
    assert sum("," in name for name in symptoms.labels) == 55
    assert {term.name for term in diseases.terms if not term.mesh_id} == {
        "Poisoning",
        "Overdose",
        "Pontine Glioma",
    }
    assert [sum(term.names[0] != term.name for term in side.terms) for side in (symptoms, diseases)] == [
        7,
        41,
    ]
    for index, (side, expected) in enumerate({"symptom": 279, "disease": 3618}.items()):
        term_lists, _ = load_term_lists(PubMedSearch(cut_at_comma=True, on_both_lists=side))
        assert len(term_lists[index].terms) == expected


def test_pinned_tree_explodes_terms(data, tmp_path):
    (tmp_path / "a.xml").write_bytes(
        build_pubmed_xml({1: [("Headache", "descriptor"), ("Lung Neoplasms", "qualifier")]})
    )
    corpus = acquire_corpus(PubMedSource(files=[str(tmp_path)], explode="symptoms"))
    assert (corpus.messages, corpus.answers) == (
        [["Headache", "Neurologic Manifestations", "Pain"]],
        [["Lung Neoplasms"]],
    )


def test_descriptors_outside_tree_are_counted(tmp_path):
    article = (
        build_pubmed_xml({1: [*FEVER_CANCER, ("Humans", "")]})
        .replace(b"D006801", b"D9")
        .replace(b"Humans", b"New")
    )
    corpus = acquire_files(tmp_path, {"a.xml": article}, explode="both", tree=write_tree(tmp_path))
    assert corpus.tally["descriptors not exploded: not in the tree"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "Hearing Loss, Sudden\nInfluenza, Human\n",
        "\ufeffSymptoms\r\n\r\nHearing Loss, Sudden \r\nInfluenza, Human",
        '"Hearing Loss, Sudden"\n"Influenza, Human"\n',
        "Name\nHearing\xa0Loss,  Sudden\nInfluenza, Human\n",
        'ID,Name\nD003639,"Hearing Loss, Sudden"\n,"Influenza, Human"\n',
        "term;count\nHearing Loss, Sudden;3\nInfluenza, Human;4\n",
        "Heading\tDescriptor UI\nHearing Loss, Sudden\tD003639\nInfluenza, Human\tD007251\n",
        "Hearing Loss, Sudden\t\nInfluenza, Human\tD007251\n",
        "D003639\tHearing Loss, Sudden\nD007251\tInfluenza, Human\n",
    ],
)
def test_read_terms_accepts_common_layouts(tmp_path, text):
    (tmp_path / "own.txt").write_text(text)
    names = [term.name for term in read_terms(str(tmp_path / "own.txt"), "")]
    assert names == ["Hearing Loss, Sudden", "Influenza, Human"]


@pytest.mark.parametrize("line", ['Fever"[mh] OR "Pain', "Fever,D005334"])
def test_read_terms_rejects_query_syntax(tmp_path, line):
    (tmp_path / "own.txt").write_text(f"Pain\n{line}\n")
    with pytest.raises(InputError, match=r"own.txt, line 2: .* not a MeSH name"):
        read_terms(str(tmp_path / "own.txt"), "")


def test_id_matches_before_name(tmp_path):
    (tmp_path / "own.tsv").write_text(f"name\tid\nPyrexia\t{MESH['Fever'][0]}\nFever\tD999999\n")
    (tmp_path / "a.xml").write_bytes(build_pubmed_xml({1: FEVER_CANCER}))
    lists = write_terms(tmp_path) | {"symptoms": str(tmp_path / "own.tsv")}
    assert acquire_corpus(PubMedSource(files=[str(tmp_path)], **lists)).messages == [["Pyrexia"]]


PMIDS = st.tuples(st.integers(1, 4), st.integers(1, 2))


@given(
    st.lists(
        st.tuples(
            st.dictionaries(PMIDS, st.sampled_from([FEVER_CANCER, PAIN_INJURY, []])),
            st.lists(PMIDS, max_size=3),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_revisions_and_deletions_apply_in_file_order(tmp_path_factory, files):
    current = {}
    for articles, deleted in files:
        current = {pmid: headings for pmid, headings in (current | articles).items() if pmid not in deleted}
    newest = {pmid: current[pmid, version] for pmid, version in sorted(current)}
    named = {f"pubmed26n{number:04}.xml": build_pubmed_xml(*file) for number, file in enumerate(files, 1)}
    corpus = acquire_files(tmp_path_factory.mktemp("xml"), dict(reversed(named.items())))
    actual = dict(zip(corpus.ids.tolist(), corpus.messages, strict=True))
    assert actual == {pmid: [headings[0][0]] for pmid, headings in newest.items() if headings}
    dropped = sum(count for key, count in corpus.tally.items() if key.startswith("citations dropped"))
    assert corpus.tally["citations read"] - dropped == len(newest)


def test_gaps_are_reported_and_mixed_years_rejected(tmp_path, caplog):
    content = build_pubmed_xml({1: FEVER_CANCER})
    corpus = acquire_files(tmp_path, {"pubmed26n0001.xml": content, "pubmed26n0004.xml": content})
    assert corpus.tally["files missing from the numbering"] == 2
    assert "part of PubMed" in caplog.text
    with pytest.raises(InputError, match="different baseline years"):
        acquire_files(tmp_path, {"pubmed26n0001.xml": content, "pubmed25n0002.xml": content})


def test_books_are_counted_and_rare_symptoms_dropped(tmp_path):
    book = b"<PubmedBookArticle><BookDocument><PMID>9</PMID></BookDocument></PubmedBookArticle>"
    content = build_pubmed_xml({1: FEVER_CANCER, 2: FEVER_CANCER[:1], 3: PAIN_INJURY}).replace(
        b"<PubmedArticle>", book + b"<PubmedArticle>", 1
    )
    corpus = acquire_files(tmp_path, {"a.xml": content}, min_symptom_articles=2)
    assert corpus.ids.tolist() == [1]
    assert corpus.tally["book records skipped"] == 1
    assert corpus.tally["symptoms dropped: in fewer than 2 articles"] == 1


VALID_XML = build_pubmed_xml(generate_articles(200))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VALID_XML[:-20], "truncated"),
        (VALID_XML[:100_000], "truncated"),
        (gzip.compress(VALID_XML)[:-4], "truncated"),
        (VALID_XML + VALID_XML, "corrupt"),
        (b"", "not PubMed XML"),
        (b"Some text", "not XML or MEDLINE text"),
        (b"PMID- 1\nTI  - A title\n1. A summary", "line 3: expected a MEDLINE field"),
        (b"PMID- 1\n\nPMID- x\n", "line 3: a PMID must be"),
        (b"<eFetchResult><ERROR>Empty id list</ERROR></eFetchResult>", "not PubMed XML"),
        (build_pubmed_xml({"x": FEVER_CANCER}), "line 4: a PMID"),
        (b"<PubmedArticleSet><MedlineCitation/></PubmedArticleSet>", "line 1: a citation has no PMID"),
        (b"<PubmedArticleSet><PubmedArticle>" + b"<a/>" * 300_000, "a record is longer than 1 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_file_error_names_file(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(citations, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(InputError, match=f"broken.xml.gz.*{message}"):
        acquire_files(tmp_path, {"broken.xml.gz": content})


def test_external_entities_are_not_resolved(tmp_path):
    (tmp_path / "private").write_text("Fever")
    entity = f'[<!ENTITY name SYSTEM "{(tmp_path / "private").as_uri()}">]'.encode()
    content = build_pubmed_xml({1: FEVER_CANCER}).replace(b'SYSTEM "pubmed_250101.dtd"', entity)
    (tmp_path / "a.xml").write_bytes(content.replace(b"Fever", b"&name;"))
    assert read_citations(tmp_path / "a.xml").descriptors[0] == ("D005334", "")


def test_corrupt_archive_never_yields_wrong_citations(tmp_path):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.xml", build_pubmed_xml({1: FEVER_CANCER, 2: PAIN_INJURY}))
    rng = random.Random(0)
    for original in [
        packed.getvalue(),
        gzip.compress(build_pubmed_xml({1: FEVER_CANCER, 2: PAIN_INJURY})),
    ] * 200:
        content = bytearray(original)
        content[rng.randrange(len(content))] = rng.randrange(256)
        (tmp_path / "a").write_bytes(content)
        try:
            actual = read_citations(tmp_path / "a")
        except InputError:
            continue
        assert (actual.pmids.tolist(), actual.is_major.tolist()) == ([1, 2], [True] * 4)


@pytest.mark.slow
def test_parallel_parsing_gives_same_corpus_and_errors(tmp_path, monkeypatch):
    files = {
        name.split("/")[1]: content for name, content in build_baseline_files(generate_articles(50)).items()
    }
    serial = acquire_files(tmp_path, files)
    monkeypatch.setattr(pipeline, "MIN_PARALLEL_BYTES", 0)
    parallel = acquire_files(tmp_path, files)
    assert (parallel.messages, parallel.answers, parallel.tally) == (
        serial.messages,
        serial.answers,
        serial.tally,
    )
    with pytest.raises(InputError, match=r"broken.xml: .*truncated"):
        acquire_files(tmp_path, files | {"broken.xml": VALID_XML[:-20]})


def test_citations_file_round_trips(tmp_path):
    (tmp_path / "a.xml").write_bytes(build_pubmed_xml({5: [*FEVER_CANCER, ("Humans", "")]}, deleted=[6]))
    read_citations(tmp_path / "a.xml").save(tmp_path / "a.npz")
    stored = Citations.load(tmp_path / "a.npz")
    assert (stored.pmids.tolist(), stored.is_deletion.tolist()) == ([5, 6], [False, True])
    assert [stored.descriptors[code][1] for code in stored.headings[stored.is_major]] == [
        "Fever",
        "Neoplasms",
    ]


@pytest.fixture(name="nlm")
def start_nlm_server():
    with FileServer(build_baseline_files({1: FEVER_CANCER, 2: PAIN_INJURY, 3: PAIN_INJURY, 4: []})) as server:
        yield server


@pytest.fixture
def acquire_baseline(nlm, tmp_path):
    settings = write_terms(tmp_path) | {"route": "baseline", "baseline_url": nlm.url}
    return lambda **changes: acquire_corpus(PubMedSource(**settings | changes), tmp_path / "downloads")


def test_baseline_download_resumes_without_repeats(acquire_baseline, nlm):
    nlm.queue_replies(*[Reply(503)] * retries.MAX_ATTEMPTS, path="0003.xml.gz.md5")
    with pytest.raises(InputError, match="run again to resume"):
        acquire_baseline()
    assert acquire_baseline().ids.tolist() == acquire_baseline().ids.tolist() == [1, 2, 3]
    assert len(nlm.served) == len(set(nlm.served))
    assert len(acquire_baseline(updates=False)) == 14


def test_file_with_wrong_md5_is_discarded(acquire_baseline, nlm, tmp_path):
    nlm.queue_replies(*[Reply(200, f"MD5(x)= {'0' * 32}")] * 3, path=".md5")
    with pytest.raises(InputError, match="did not match the MD5"):
        acquire_baseline()
    assert not list(tmp_path.rglob("*.xml.gz"))
    assert acquire_baseline().ids.tolist() == [1, 2, 3]


def test_truncated_cached_listing_is_rejected(acquire_baseline, tmp_path):
    acquire_baseline()
    [listing_path] = tmp_path.rglob("listing.json")
    listing_path.write_text(listing_path.read_text()[:-9])
    with pytest.raises(InputError, match=r"listing\.json: truncated or corrupt .* delete it"):
        acquire_baseline()


def test_listing_with_gap_is_rejected(acquire_baseline, nlm):
    del nlm.files["baseline/pubmed26n0002.xml.gz"]
    with pytest.raises(InputError, match="lacks 1 of them"):
        acquire_baseline()


MEDLINE_TEXT = """
PMID- 11
DP  - 2022 Jan 3
TI  - A title that
      MH  - continues
AU  - M\xfcller A
DEP - 20211201
MH  - *Hypoxia/etiology
MH  - Wounds and Injuries/complications/diagnostic imaging/epidemiology/prevention &
      control/*therapy
MH  - Influenza, Human/complications
MHDA- 2022/01/05 06:00
OT  - *Pain

PMID- 12
TI  - Not indexed.

PMID- 13
BTI - A book

PMID- 14
DP  - 1999
MH  - *Hearing Loss,
      Sudden
MH  - *Sjogren's Syndrome"""


@pytest.mark.parametrize(
    "content",
    [
        MEDLINE_TEXT.encode(),
        MEDLINE_TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        MEDLINE_TEXT.encode("cp1252"),
        gzip.compress(MEDLINE_TEXT.encode()),
    ],
    ids=["plain", "windows", "cp1252", "gzip"],
)
def test_medline_text_is_read_and_matches_renamed_headings(tmp_path, caplog, content):
    (tmp_path / "export.nbib").write_bytes(content)
    (tmp_path / "own.txt").write_text("Anoxia\nHearing Loss, Sudden\nPain\n")
    settings = write_terms(tmp_path) | {"files": [str(tmp_path)], "symptoms": str(tmp_path / "own.txt")}
    corpus = acquire_corpus(PubMedSource(**settings))
    assert corpus.messages == [["Anoxia"], ["Hearing Loss, Sudden"]]
    assert corpus.answers == [["Wounds and Injuries"], ["Sjogren's Syndrome"]]
    assert (corpus.tally["citations read"], corpus.tally["book records skipped"]) == (3, 1)
    assert corpus.tally["symptoms that match no heading in the files"] == 1
    assert "1 symptoms match no heading in the files: Pain" in caplog.messages
    assert acquire_corpus(PubMedSource(**settings, first_year=2021, last_year=2021)).ids.tolist() == [11]


def list_headings(citations):
    """The (ID, name, is major) triples of each row."""
    pairs = zip(citations.headings.tolist(), citations.is_major.tolist(), strict=True)
    triples = ((*citations.descriptors[index], is_major) for index, is_major in pairs)
    return [list(itertools.islice(triples, count)) for count in citations.heading_counts]


def test_medline_reader_agrees_with_biopython(tmp_path):
    (tmp_path / "export.txt").write_text(MEDLINE_TEXT, encoding="utf-8")
    expected = [
        [("", heading.split("/")[0].lstrip("*"), "*" in heading) for heading in record.get("MH", [])]
        for record in Medline.parse(io.StringIO(MEDLINE_TEXT))
        if "BTI" not in record
    ]
    assert list_headings(read_citations(tmp_path / "export.txt")) == expected


def read_biopython_rows(path):
    """The PMID, version, years and headings of each citation, and then of each deletion."""
    # Biopython reads its bundled copy of the DTD, but accepts only an https URL as its name.
    text = gzip.decompress(path.read_bytes()).replace(b'"http://dtd.nlm', b'"https://dtd.nlm', 1)
    start, end = text.index(b"<PubmedArticle>"), text.rindex(b"</PubmedArticle>") + len(b"</PubmedArticle>")
    articles = text[start:end].split(b"<PubmedArticle>")[1:]
    rows, deletions = [], []
    for first in range(0, len(articles), 1000):  # Biopython holds whole records, so it reads batches.
        batch = b"".join(b"<PubmedArticle>" + article for article in articles[first : first + 1000])
        document = Entrez.read(io.BytesIO(text[:start] + batch + text[end:]), validate=False)
        deletions = document.get("DeleteCitation", [])
        for citation in (article["MedlineCitation"] for article in document["PubmedArticle"]):
            date = citation["Article"]["Journal"]["JournalIssue"]["PubDate"]
            print_year = re.search(r"\d{4}", date.get("Year") or date["MedlineDate"])[0]
            electronic_years = [date["Year"] for date in citation["Article"]["ArticleDate"]] or [0]
            headings = []
            for heading in citation.get("MeshHeadingList", []):
                descriptor = heading["DescriptorName"]
                flags = [part.attributes["MajorTopicYN"] for part in [descriptor, *heading["QualifierName"]]]
                headings.append((descriptor.attributes["UI"], str(descriptor), "Y" in flags))
            pmid, years = citation["PMID"], [int(print_year), int(electronic_years[-1])]
            rows.append((int(pmid), int(pmid.attributes["Version"]), False, years, headings))
    return rows + [(int(pmid), int(pmid.attributes["Version"]), True, [0, 0], []) for pmid in deletions]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pubmed20n0014.xml.gz", "pubmed21n1298.xml.gz"])
def test_whole_baseline_and_update_files_agree_with_biopython(missing, name):
    directory = os.environ.get("INTERPLAY_PUBMED_FILES")
    if not directory:
        missing("INTERPLAY_PUBMED_FILES does not name the data directory of pubmed-parser 0.5.1's source")
    citations = read_citations(Path(directory, name))
    columns = citations.pmids, citations.versions, citations.is_deletion, citations.years
    actual = list(zip(*(column.tolist() for column in columns), list_headings(citations), strict=True))
    assert len(actual) > 20_000
    assert actual == read_biopython_rows(Path(directory, name))


def test_parsed_citations_are_cached_until_file_changes(tmp_path, monkeypatch):
    acquire_files(tmp_path, {"a.xml": build_pubmed_xml({1: FEVER_CANCER})})
    settings = PubMedSource(files=["a.xml"], major_only="neither", **write_terms(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "read_citations", None)
        assert acquire_corpus(settings).ids.tolist() == [1]
    status = (tmp_path / "a.xml").stat()
    (tmp_path / "a.xml").write_bytes(build_pubmed_xml({2: FEVER_CANCER}))
    os.utime(tmp_path / "a.xml", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert acquire_corpus(settings).ids.tolist() == [2]


def test_format_1_citations_load_with_unknown_years(tmp_path):
    arrays = {
        "pmids": [5],
        "versions": [1],
        "deleted": [False],
        "lengths": [1],
        "headings": [0],
        "major": [True],
    }
    state = {key: np.array(values) for key, values in arrays.items()}
    FileFormat("pubmed citations").save(
        tmp_path / "a.npz", state | {"descriptors": [["D1", "A"]], "books": 0}
    )
    citations = Citations.load(tmp_path / "a.npz")
    assert (list_headings(citations), citations.years.tolist()) == ([[("D1", "A", True)]], [[0, 0]])
