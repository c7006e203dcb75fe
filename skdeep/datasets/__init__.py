"""Example data that comes with the package."""

from importlib.resources import files
from typing import Any

import numpy as np
from sklearn.utils import Bunch

__all__ = ["load_srbct"]


def load_srbct(*, return_X_y: bool = False) -> Any:
    """Load the expression of 2,308 genes in 83 small round blue cell tumours.

    Khan et al. (2001, Nature Medicine 7:673) produced and labelled the data. This copy
    is from the ISLP package, under its BSD licence, which is installed beside the data.
    The class names were inferred from the paper's counts; the genes have no names.

    Parameters
    ----------
    return_X_y : bool, default=False
        Whether to return ``(data, target)`` only.

    Returns
    -------
    dataset : Bunch or tuple
        ``data`` holds log ratios, as float32. ``target`` is "BL", "EWS", "NB" or
        "RMS". ``split`` is "train" for the paper's 63 training samples, and "test" for
        its 20 test samples.

    Examples
    --------
    >>> from skdeep.datasets import load_srbct
    >>> srbct = load_srbct()
    >>> srbct.data[srbct.split == "train"].shape
    (63, 2308)
    """
    with (
        (files(__name__) / "khan_srbct.npz").open("rb") as file,
        np.load(file) as arrays,
    ):
        dataset = Bunch(data=arrays["X"], target=arrays["y"], split=arrays["split"])
    return (dataset.data, dataset.target) if return_X_y else dataset
