"""The Memetracker and DBLP sets that SPIN's authors released."""

import io

import numpy as np
import pandas as pd
from scipy import sparse

from interplay.io.registry import load_registry, read_public_file
from interplay.networks.data import NetworkData, Origin
from interplay.networks.graph import build_graph, mark_arcs

FILE_PREFIXES = {
    **{f"meme{size}": f"mt_meme{size}" for size in "SML"},
    **{f"L{size}": f"dblp.inp.2000.15.{size}" for size in (100, 300, 500)},
}


def read_released_network(name: str, realigned: bool = False) -> NetworkData:
    """Read a set by its name in the paper. `realigned` undoes the one-row offset of the meme features."""
    checksums = {}

    def read_file(suffix: str, separator: str = r"\s+", quote: str = '"') -> pd.DataFrame:
        file_name = f"{FILE_PREFIXES[name]}.{suffix}"
        checksums[file_name] = load_registry()[file_name]["sha256"]
        content = io.BytesIO(read_public_file(file_name))
        return pd.read_csv(content, sep=separator, header=None, quotechar=quote, encoding_errors="replace")

    node_table = read_file("v", "\t", "\0").map(lambda quoted: quoted[1:-1])
    nodes = node_table[0].iloc[node_table[1].astype(int).argsort()].tolist()
    graph = build_graph(read_file("e").to_numpy()[:, :2] - 1, len(nodes))
    is_meme = name.startswith("meme")
    focal_ids = read_file("Yv" if is_meme else "lda.Yv").to_numpy()
    cascade_rows = np.flatnonzero(focal_ids.any(axis=1))
    true_arcs = None
    if is_meme:
        times = _parse_cascades(read_file("out", "\t"), len(nodes))
        features = read_file("phix").to_numpy(bool)
        true_arcs = mark_arcs(graph, read_file("de").to_numpy()[:, :2] - 1)
    else:
        times = read_file("lda.Y").to_numpy(float)
        if name == "L100":
            features = read_file("lda.phix").to_numpy(bool)
        else:
            features = _encode_ids(read_file("lda.x").to_numpy())

    is_paired = np.ones(len(times), bool)
    if realigned:
        features = np.roll(features, 1, axis=0)
        is_paired = np.r_[False, np.diff(cascade_rows) == 1]
    has_features = is_paired & features.any(axis=1)
    drop_counts = {
        "actions whose features were not released": int((~is_paired).sum()),
        "actions without features": int((is_paired & ~has_features).sum()),
    }
    dropped = {reason: count for reason, count in drop_counts.items() if count}
    return NetworkData(
        graph,
        nodes,
        [str(action + 1) for action in range(len(times))],
        times,
        sparse.csr_array(features).astype(np.float32),
        has_features,
        _encode_ids(focal_ids[cascade_rows], len(nodes)),
        true_arcs,
        Origin(paper=name, realigned=realigned, dropped=dropped, checksums=checksums),
    )


def _encode_ids(ids: np.ndarray, n_columns: int | None = None) -> np.ndarray:
    """Convert rows of ids from 1, padded with 0, to a boolean matrix."""
    indicators = np.zeros((len(ids), (n_columns or ids.max()) + 1), bool)
    np.put_along_axis(indicators, ids, True, axis=1)
    return indicators[:, 1:].copy()


def _parse_cascades(lines: pd.DataFrame, n_nodes: int) -> np.ndarray:
    """A line with an empty first field starts a cascade; every other line is (filler, node, time)."""
    is_start = lines[0].isna().to_numpy()
    events, cascades = lines[~is_start], is_start.cumsum()[~is_start] - 1
    times = np.zeros((is_start.sum(), n_nodes))
    times[cascades, events[1].astype(int) - 1] = events[2]
    return times
