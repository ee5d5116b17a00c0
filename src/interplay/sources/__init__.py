"""Everything that yields a Corpus."""
