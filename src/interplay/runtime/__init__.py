"""Errors, progress, resource limits and JIT compilation, which every other package uses."""
