"""Conversion of Blend files from earlier format versions. The literals here describe those files."""

import numpy as np
import pandas as pd
from scipy import sparse

from interplay.blockmodel.fitted import migrate_model_state
from interplay.io.storage import State

#: Version 1 named each component by its title.
VERSION_1_KEYS = {
    "Smoothed counts": "counts",
    "Fitted mixture": "mixture",
    "Repeats": "repeats",
    "Naive Bayes": "naive_bayes",
    "Logistic regression": "logistic",
    "Low-rank logistic regression": "low_rank",
    "Pooled MMSBM": "pooled_1",
    "Pooled IMMSBM": "pooled_2",
    "Pooled IMMSBM, order 3": "pooled_3",
    "Pooled IMMSBM, order 4": "pooled_4",
    "IMMSBM": "tuples_2",
    "IMMSBM, order 3": "tuples_3",
    "IMMSBM, order 4": "tuples_4",
}


def migrate_version_1(state: State) -> State:
    """Convert the tree of Python class and field names that version 1 stored."""
    # The block model was stored once, with None in its place among the members.
    members = {title: member or state["block_model"] for title, member in state["members"].items()}
    components = {
        key: _convert_component(members[title]) for title, key in VERSION_1_KEYS.items() if title in members
    }
    counts = components["counts"]
    components["frequency"] = counts | {"table": sparse.csr_array(counts["table"].shape, dtype=np.float32)}
    inputs, order = pd.Index(state["inputs_"]["labels"], dtype="str"), len(state["mixes"])
    return {
        "model": {
            "ensemble": {"components": components, "stacks": list(map(_convert_stack, state["mixes"]))},
            "output_groups": [],
            "order": order,
            "explainer": migrate_model_state(state["block_model"]),
            "input_counts": {
                "counts": _convert_matrix(state["together"]),
                "has_pairs": np.ones(len(inputs), bool),
            },
        },
        "inputs": inputs,
        "outputs": pd.Index(state["outputs_"]["labels"], dtype="str"),
        "ordered": state["ordered"],
        "synthetic": state["synthetic"],
        "schema": {},
        "parameters": {
            "order": order,
            "n_clusters": None,
            "boosting": False,
            "by": "auto",
            "random_state": 0,
        },
    }


def _convert_component(part: State) -> State:
    if part["part"] == "BlockModel":
        return migrate_model_state(part)
    if part["part"] == "Logistic":
        encoder = {"ordered": part["ordered"], "categorical": [], "numeric": []}
        return {"encoder": encoder, "columns": part["kept"], "weights": part["weights"], "bias": part["bias"]}
    input_weights = {"by_input": part["emphasis"]["by_input"], "by_position": part["emphasis"]["by_place"]}
    if part["part"] == "Pooled":
        return {"model": migrate_model_state(part["model"]), "input_weights": input_weights}
    return {
        "table": _convert_matrix(part["table"]),
        "frequencies": part["frequencies"],
        "no_input_frequencies": part["frequencies"],
        "input_weights": input_weights,
    }


def _convert_stack(mix: State) -> State:
    return {
        "weights": {VERSION_1_KEYS[title]: weight for title, weight in mix["weights"].items()},
        "pool_exponent": 1.0,
        "exponents": {},
        "lifts": [
            {"tuples": lifts["tuples"], "log_factors": _convert_matrix(lifts["log_factors"])}
            for lifts in mix["lifts"]
        ],
    }


def _convert_matrix(part: State) -> sparse.csr_array:
    return sparse.csr_array(tuple(part["arrays"]), tuple(part["shape"]))
