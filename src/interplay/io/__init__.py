"""Plumbing for every layer: tables, atomic and versioned files, public data, progress."""
