"""Held-out metrics, by tuple as in the paper and by message."""
