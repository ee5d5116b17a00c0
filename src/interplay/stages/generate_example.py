"""Write the synthetic example corpus."""

from pathlib import Path

from interplay.sources.example import example_corpus


def generate_example(records: int, seed: int, corpus: Path) -> None:
    example_corpus(records, seed).save(corpus)
