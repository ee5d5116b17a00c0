"""Cross-validate some models on a network."""

from pathlib import Path
from typing import Any

from interplay.networks.cross_validation import cross_validate_model, save_scores
from interplay.networks.data import NetworkData


def cross_validate_network(
    network: Path, models: list[str], spin: dict[str, Any], folds: int, seed: int, threads: int, out: Path
) -> None:
    data = NetworkData.load(network)
    save_scores(out, [cross_validate_model(data, model, spin, folds, seed, threads) for model in models])
