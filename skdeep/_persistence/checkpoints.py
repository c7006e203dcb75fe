"""Checkpoints: the state of each epoch loop, in a file named after how it started."""

import io
import json
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.utils import check_random_state

from skdeep._engine.loop import History, Passes
from skdeep._estimators.base import Checkpoints, active_checkpoints

from .atomic import write_files

_SUFFIX = ".checkpoint"


@contextmanager
def checkpoints(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Save every fit in this block after each epoch, and go on from what is saved.

    Run the same code again after it was killed, and it ends with the same model as if
    nothing had happened. Only a fit with the same data, settings and starting weights
    takes up a checkpoint; any other starts afresh, and leaves it alone. A block that
    ends without an error removes its own.

    Parameters
    ----------
    folder : str or path-like
        Where to keep the checkpoints. It is made if need be.

    Notes
    -----
    Left out are `partial_fit`, the line searches of :class:`DeepAutoencoder`, and fits
    that joblib runs in other threads or processes. skdeep's estimators may have
    ``random_state=None``. Any other step that draws random numbers needs a seed.
    Another version of skdeep may start the fit afresh.

    Examples
    --------
    >>> import tempfile
    >>> import skdeep
    >>> X, y = [[0.0, 1.0], [1.0, 0.0]], ["a", "b"]
    >>> with tempfile.TemporaryDirectory() as folder, skdeep.checkpoints(folder):
    ...     model = skdeep.DeepMLPClassifier(max_iter=3).fit(X, y)
    """
    folder, used = Path(folder).expanduser().absolute(), set[Path]()
    folder.mkdir(parents=True, exist_ok=True)
    seed = folder / "checkpoints.seed"
    if not seed.exists():
        write_files({seed: check_random_state(None).bytes(16)})
    random_state = np.random.RandomState(list(seed.read_bytes()))
    resume = partial(_resume, folder, used)
    token = active_checkpoints.set(Checkpoints(resume, random_state))
    try:
        yield
    finally:
        active_checkpoints.reset(token)
    for path in used:
        path.unlink(missing_ok=True)
    if not any(folder.glob(f"*{_SUFFIX}")):
        seed.unlink(missing_ok=True)


def _resume(
    folder: Path,
    used: set[Path],
    passes: Passes,
    history: History,
    rng: np.random.Generator,
) -> Callable[[], None]:
    start = passes.identity(), rng.bit_generator.state
    path = folder / (joblib.hash(start, "sha1", coerce_mmap=True) + _SUFFIX)
    used.add(path)
    if path.exists():
        try:
            _read(path, passes, history, rng)
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(
                f"The checkpoint {path} is damaged. Delete it to start that fit again."
            ) from error
    return partial(_write, path, passes, history, rng)


def _write(
    path: Path, passes: Passes, history: History, rng: np.random.Generator
) -> None:
    progress = {
        "history": {**vars(history), "best": len(history.best)},
        "n_steps": passes.trainer.n_steps,
        "rng": rng.bit_generator.state,
    }
    arrays: dict[str, Any] = {"progress": json.dumps(progress, default=np.generic.item)}
    arrays |= {f"best{index}": weights for index, weights in enumerate(history.best)}
    arrays |= passes.trainer.state()
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    write_files({path: buffer.getvalue()})


def _read(
    path: Path, passes: Passes, history: History, rng: np.random.Generator
) -> None:
    with path.open("rb") as file, np.load(file) as arrays:
        progress = json.loads(arrays["progress"].item())
        best = [arrays[f"best{index}"] for index in range(progress["history"]["best"])]
        vars(history).update(progress["history"], best=best)
        passes.trainer.load_state(arrays)
    passes.trainer.n_steps = progress["n_steps"]
    rng.bit_generator.state = progress["rng"]
