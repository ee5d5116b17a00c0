"""The file format of a fitted SPIN."""

from numbers import Integral
from typing import Any

import pandas as pd

from interplay.io.files import PathLike
from interplay.io.storage import FileFormat, State
from interplay.networks.encoding import FeatureEncoder
from interplay.networks.graph import index_edges
from interplay.networks.input_checks import check_edges
from interplay.runtime.errors import InputError

# Stored key: the fitted attribute that it holds unchanged.
_ATTRIBUTES = {
    "settings": "settings_",
    "primal": "primal_",
    "dual": "dual_",
    "n_iter": "n_iter_",
    "weights": "weights_",
    "seed": "seed_",
    "separates_order": "separates_order_",
    "n_dropped_edges": "n_dropped_edges_",
}
_ENCODER_KEYS = ("tokenizer", "names", "offsets", "scales")


def _migrate_version_1(state: State) -> State:
    encoder = state["encoder"]
    return {
        **{key: state[key] for key in ("parameters", "nodes", "trials")},
        **{key.removesuffix("_"): value for key, value in state["fitted"].items()},
        "separates_order": False,
        "encoder": {
            "tokenizer": "sklearn" if encoder["is_text"] else None,
            "names": encoder["names"],
            "offsets": encoder["centre"],
            "scales": encoder["spread"],
        },
    }


SPIN_FORMAT = FileFormat("SPIN", (_migrate_version_1,))


def save_spin(path: PathLike, model: Any) -> None:
    """Write a fitted model atomically as an .npz file."""
    seed = model.random_state if isinstance(model.random_state, Integral) else None
    has_numeric_nodes = pd.api.types.is_numeric_dtype(model.nodes_)
    state = {
        "parameters": model.get_params() | {"edges": model.graph_.edges, "random_state": seed},
        "nodes": model.nodes_.tolist() if has_numeric_nodes else list(map(str, model.nodes_)),
        "encoder": {key: getattr(model.encoder_, key) for key in _ENCODER_KEYS},
        "trials": model.trials_.to_dict("list"),
    }
    SPIN_FORMAT.save(path, state | {key: getattr(model, name) for key, name in _ATTRIBUTES.items()})


def restore_spin(path: PathLike, model_class: type) -> Any:
    """Read what `save_spin` wrote, in this release or an earlier one, as an instance of `model_class`."""
    state = SPIN_FORMAT.load(path)
    try:
        return _restore_model(state, model_class)
    except (KeyError, TypeError, InputError) as error:
        raise InputError(f"{path}: a corrupt SPIN model ({error})") from error


def _restore_model(state: State, model_class: type) -> Any:
    model = model_class(**state["parameters"])
    for key, name in _ATTRIBUTES.items():
        setattr(model, name, state[key])
    model.nodes_ = pd.Index(state["nodes"])
    model.encoder_ = FeatureEncoder(**state["encoder"])
    model.trials_ = pd.DataFrame(state["trials"])

    # The weights follow the stored order of the edges. The kernels check no index, so check them here.
    n_nodes = len(model.nodes_)
    model.graph_ = index_edges(check_edges(model.edges, pd.RangeIndex(n_nodes)), n_nodes, model.directed)
    expected_shape = (model.n_features_in_ + 1, model.graph_.n_scores)
    if model.weights_.shape != expected_shape:
        raise InputError(
            f"the stored weights must have the shape {expected_shape}; got {model.weights_.shape}"
        )
    model.edges = model.nodes_.to_numpy()[model.graph_.edges]
    return model
