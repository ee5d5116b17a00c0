"""Fit SPIN on a whole network, rank its arcs, and write the study's tables."""

from pathlib import Path
from typing import Any

from interplay.networks.cross_validation import load_scores
from interplay.networks.data import NetworkData
from interplay.networks.study import build_study


def summarise_network(
    network: Path, scores: list[Path], spin: dict[str, Any], seed: int, directory: Path
) -> None:
    model_scores = [batch_scores for path in scores for batch_scores in load_scores(path)]
    build_study(NetworkData.load(network), model_scores, spin, seed).save(directory)
