"""Write the Omicron corpus, and the published estimates that the report compares with."""

from pathlib import Path

from interplay.io.results import write_result
from interplay.sources.omicron import load_omicron_corpus, load_published_coefficients


def read_omicron(corpus: Path, published_estimates: Path) -> None:
    load_omicron_corpus().save(corpus)
    write_result(published_estimates, load_published_coefficients())
