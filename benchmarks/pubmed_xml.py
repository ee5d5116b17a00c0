"""Reading the MeSH headings of PubMed XML, against Biopython's Entrez reader on the same gzipped file.

    python benchmarks/pubmed_xml.py [FILE]

Give a baseline file. Without one, the articles of NLM's 2019 sample, found below INTERPLAY_DATA, are
repeated under new PMIDs. Both readers must find the same headings.
"""

import gzip
import itertools
import os
import re
import sys
import tempfile
import time
from pathlib import Path

from Bio import Entrez

from interplay.sources.pubmed.citations import read_citations

SAMPLE, ARTICLES, ROUNDS = "pubmedsample19n0001.xml.gz", 5_000, 3


def repeat_sample(path, article_count=ARTICLES):
    data_directory = os.environ.get("INTERPLAY_DATA")
    sample_path = data_directory and next(Path(data_directory).rglob(SAMPLE), None)
    if not sample_path:
        sys.exit(f"Give a PubMed XML file, or put {SAMPLE} below INTERPLAY_DATA")
    content = sample_path.read_bytes()
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    articles = itertools.cycle(re.findall(rb"(?s)<PubmedArticle>.*?</PubmedArticle>\s*", content))
    with gzip.open(path, "wb", 6) as file:
        file.write(content[: content.index(b"<PubmedArticle>")])
        for pmid in range(1, article_count + 1):
            file.write(re.sub(rb"\d+</PMID>", b"%d</PMID>" % pmid, next(articles), count=1))
        file.write(b"</PubmedArticleSet>")
    return path


def count_interplay_headings(path):
    citations = read_citations(path)
    return int((~citations.is_deletion).sum()), len(citations.is_major), int(citations.is_major.sum())


def count_biopython_headings(path):
    with gzip.open(path) as file:
        articles = Entrez.read(file, validate=False)["PubmedArticle"]
    major = [
        any(
            part.attributes.get("MajorTopicYN") == "Y"
            for part in [heading["DescriptorName"], *heading["QualifierName"]]
        )
        for article in articles
        for heading in article["MedlineCitation"].get("MeshHeadingList", [])
    ]
    return len(articles), len(major), sum(major)


def count_decompressed_bytes(path):
    with gzip.open(path) as file:
        return sum(map(len, iter(lambda: file.read(1 << 20), b"")))


def time_best_round(read, path):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        result = read(path)
        times.append(time.perf_counter() - start)
    return min(times), result


def main():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(sys.argv[1]) if sys.argv[1:] else repeat_sample(Path(directory, "repeated.xml.gz"))
        (gzip_s, size), (interplay_s, counts), (biopython_s, expected) = (
            time_best_round(read, path)
            for read in (count_decompressed_bytes, count_interplay_headings, count_biopython_headings)
        )
    if counts != expected:
        sys.exit(f"The readers disagree on articles, headings and major topics: {counts} and {expected}")
    print(f"{counts[0]:,} articles, {counts[1]:,} headings, {size / 1e6:.0f} MB of XML; best of {ROUNDS}")
    print("\n| Reader | Seconds | Articles a second | Speed relative to Biopython |\n|---|---|---|---|")
    for name, seconds in {"gzip alone": gzip_s, "Interplay": interplay_s, "Biopython": biopython_s}.items():
        print(f"| {name} | {seconds:.2f} | {counts[0] / seconds:,.0f} | {biopython_s / seconds:.1f} |")


if __name__ == "__main__":
    main()
