"""Open any saved model."""

from typing import Any

from interplay.io.files import PathLike
from interplay.io.storage import read_tag
from interplay.runtime.errors import InputError


def load(path: PathLike) -> Any:
    """Read the model that `save` wrote, in this release or an earlier one. No code in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Blend, IMMSBM, MMSBM or SPIN
    """
    tag = read_tag(path)
    if tag == "Blend":
        from interplay.prediction.blend import Blend

        return Blend.load(path)
    if tag in ("IMMSBM", "MMSBM"):
        from interplay.blockmodel.estimator import load_estimator

        return load_estimator(path)
    if tag == "SPIN":
        from interplay.networks.estimator import load_spin

        return load_spin(path)
    raise InputError(f"{path}: expected a model; got a {tag} file")
