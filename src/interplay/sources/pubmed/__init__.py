"""Symptoms → diseases, from the MeSH headings of PubMed articles."""
