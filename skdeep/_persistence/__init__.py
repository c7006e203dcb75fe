"""Model files: a skops archive of records, with the format's version as its comment."""

import io
import os
import re
import warnings
import zipfile
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring

from .atomic import write_files
from .records import from_records, get_default_scorer_type, to_records

FORMAT = 1
MAX_BYTES = 16 * 2**30
_STAMP = "skdeep model, format "
# What searches and selectors hold, besides the estimators that skops trusts.
_HELPERS = {
    "sklearn.metrics": r".+_(score|error|loss)",
    "sklearn.model_selection": r".*(Fold|Split|Out)",
    "sklearn.feature_selection": r"f_\w+|chi2|mutual_info_\w+",
}


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a model to a file that is safe to load. It needs the ``save`` extra.

    The file appears whole or not at all. It holds weights and settings, and no
    training row of any skdeep estimator. That is not anonymity: see :doc:`/saving`.

    Parameters
    ----------
    model : estimator
        A skdeep estimator, or a Pipeline or search that holds some.
    path : str or path-like
        The file, usually named ``*.skdeep``. An existing one is replaced.

    Examples
    --------
    >>> import tempfile
    >>> import skdeep
    >>> rbm = skdeep.RBMTransformer(2).fit([[0.0, 1.0, 1.0], [1.0, 0.0, 0.0]])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     skdeep.save(rbm, f"{folder}/rbm.skdeep")
    ...     skdeep.load(f"{folder}/rbm.skdeep")
    RBMTransformer(n_components=2)
    """
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save takes an estimator first, not a {type(model).__name__}.")
    write_model(Path(path).expanduser(), {"model": model})


def load(path: str | os.PathLike[str], *, trusted: Iterable[str] = ()) -> Any:
    """Read a model that :func:`save` wrote, without running code from the file.

    Parameters
    ----------
    path : str or path-like
        The file.
    trusted : iterable of str, default=()
        Full names of further classes and functions that the file may use, such as your
        own transformer. Their modules are imported, so name only what you know.

    Returns
    -------
    model : estimator
        The model, as it was saved.

    Raises
    ------
    ValueError
        If the file is damaged, is of a newer format, or uses what is not trusted.

    Examples
    --------
    >>> import tempfile
    >>> import skdeep
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     skdeep.save(skdeep.RBMTransformer(rule="reba"), f"{folder}/rbm.skdeep")
    ...     skdeep.load(f"{folder}/rbm.skdeep").rule
    'reba'
    """
    names = [trusted] if isinstance(trusted, str) else list(trusted)
    return read_model(Path(path).expanduser(), names)["model"]


def write_model(path: Path, parts: dict[str, Any]) -> None:
    """Save a "model" and whatever goes with it."""
    skops, buffer = _skops(), io.BytesIO()
    skops.dump(to_records(parts), buffer)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = f"{_STAMP}{FORMAT}".encode()
    content = buffer.getvalue()
    if unknown := _unknown(skops.get_untrusted_types(data=content), []):
        if local := [name for name in unknown if "<" in name]:
            raise TypeError(f"The model uses {local}, which could not be loaded again.")
        warnings.warn(f"Loading this model will need trusted={unknown}.", stacklevel=3)
    write_files({path: content})


def read_model(path: Path, trusted: list[str]) -> dict[str, Any]:
    skops = _skops()
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                stamp = re.fullmatch(rf"{_STAMP}(\d+)".encode(), archive.comment)
                size = sum(member.file_size for member in archive.infolist())
            if stamp is None:
                raise LookupError("it has no format version")
            if int(stamp[1]) > FORMAT:
                refusal = (
                    f"has format {int(stamp[1])}, and this version of skdeep reads up "
                    f"to format {FORMAT}. Upgrade skdeep."
                )
            elif size > MAX_BYTES:
                refusal = f"unpacks to more than the limit of {MAX_BYTES >> 30} GiB."
            elif unknown := _unknown(
                used := skops.get_untrusted_types(file=file), trusted
            ):
                refusal = (
                    f"uses {unknown}, which could run any code. If you know them, pass "
                    "them to skdeep.load as trusted=."
                )
            else:
                parts = from_records(skops.load(file, trusted=used))
                if not isinstance(parts["model"], BaseEstimator):
                    raise LookupError("it holds no estimator")
                return parts
        except Exception as error:  # damage can surface as any error of zip or JSON
            raise ValueError(
                f"{path} is damaged, or was not written by skdeep.save: {error}."
            ) from error
    raise ValueError(f"{path} {refusal}")


def _unknown(used: list[str], trusted: list[str]) -> list[str]:
    """The types that skops does not know, and neither do we nor the caller."""
    known = {"numpy.dtype", *trusted}
    scorers = [type(check_scoring(scoring=each)) for each in ("r2", ["r2"])]
    for scorer in (*scorers, get_default_scorer_type()):
        known.add(f"{scorer.__module__}.{scorer.__name__}")
    for name, pattern in _HELPERS.items() if set(used) - known else ():
        for public, member in vars(import_module(name)).items():
            if re.fullmatch(pattern, public):
                known.add(f"{member.__module__}.{member.__name__}")
    return sorted(set(used) - known)


def _skops() -> Any:
    try:
        return import_module("skops.io")
    except ModuleNotFoundError as error:
        raise ImportError(
            f"Model files need {error.name}, which comes with skdeep's 'save' extra."
        ) from error
