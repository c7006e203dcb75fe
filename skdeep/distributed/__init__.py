"""Training on Dask arrays. It needs the ``distributed`` extra, which loads on use."""

from ._data_parallel import DataParallel

__all__ = ["DataParallel"]
