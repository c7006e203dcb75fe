"""Everything that touches scikit-learn's callbacks, whose API is experimental."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils.metadata_routing import MetadataRouter, process_routing

from skdeep._engine.loop import History

# scikit-learn 1.9, which imbalanced-learn requires, routes no metadata to callbacks.
_ROUTES_TO_CALLBACKS = hasattr(CallbackSupportMixin, "get_metadata_routing")
_AUTO_REQUESTED = {"sample_weight", "X_val", "y_val"}
_BAR_WIDTH = 30

type Attributes = Callable[[History], dict[str, Any]]


class CallbackMetadata(NamedTuple):
    """The metadata for each of a callback's two hooks."""

    begin: dict[str, Any]
    end: dict[str, Any]


def route_metadata(
    estimator: Any, is_partial: bool, options: dict[str, Any], params: dict[str, Any]
) -> CallbackMetadata:
    """Select the callbacks' metadata from a fit's named `options` and ``**params``."""
    method = "partial_fit" if is_partial else "fit"
    metadata = {name: value for name, value in options.items() if value is not None}
    if _ROUTES_TO_CALLBACKS and get_config()["enable_metadata_routing"]:
        hooks = process_routing(estimator, method, **metadata, **params)["callback"]
        return CallbackMetadata(hooks["on_fit_task_begin"], hooks["on_fit_task_end"])
    if params:
        raise TypeError(
            f"{type(estimator).__name__}.{method} got unexpected arguments "
            f"{sorted(params)}. Metadata for callbacks needs scikit-learn 1.10 and "
            "enable_metadata_routing=True."
        )
    weights = {name: metadata[name] for name in metadata.keys() & {"sample_weight"}}
    return CallbackMetadata(weights, weights)


class Monitor:
    """Reports one fit to the estimator's callbacks: a task, with one for each epoch."""

    def __init__(
        self, estimator: Any, X: Any, y: Any, metadata: CallbackMetadata
    ) -> None:
        self._estimator = estimator
        self._context = estimator._init_callback_context(max_subtasks=None)
        task = {"estimator": estimator, "X": X, "y": y}
        self._begin = {**task, "metadata": metadata.begin}
        self._end = {**task, "metadata": metadata.end}
        self._has_begun = self._is_stopped = False

    def begin(self, n_epochs: int | None) -> None:
        if not self._has_begun:
            self._context.max_subtasks, self._has_begun = n_epochs, True
            self._context.call_on_fit_task_begin(**self._begin)

    def restart(self) -> None:
        """Make room for the epochs of another attempt."""
        self._context.max_subtasks = None

    def end(self) -> None:
        self._context.call_on_fit_task_end(**self._end, reconstruction_attributes={})

    def epochs(
        self, n_epochs: int, attributes: Attributes, history: History
    ) -> Iterator[None]:
        """Yield before each epoch, until a callback or early stopping ends them."""
        model = {"reconstruction_attributes": lambda: attributes(history)}
        if self._is_stopped or history.is_over:  # in an earlier phase, or process
            return
        for done in range(len(history.losses) + 1, n_epochs + 1):
            context = self._context.subcontext(task_name="epoch")
            context.call_on_fit_task_begin(**self._begin, **model)
            yield
            self._is_stopped = context.call_on_fit_task_end(**self._end, **model)
            is_over = self._is_stopped or history.is_over
            if self._estimator.verbose:
                self._draw(done, n_epochs, history, is_over or done == n_epochs)
            if is_over:
                return

    def _draw(self, done: int, total: int, history: History, is_last: bool) -> None:
        bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, ".")
        name, loss = type(self._estimator).__name__, history.losses[-1]
        line = f"\r{name} [{bar}] epoch {done}/{total}, loss {loss:<10.4g}"
        print(line, end="\n" if is_last else "", file=sys.stderr, flush=True)

    @contextmanager
    def pretraining(self, layer: Any) -> Iterator[None]:
        """Report the fit of a layer as a task of this one."""
        self.begin(None)
        context = self._context.subcontext(task_name="pretrain")
        with context.propagate_callback_context(layer):
            context.call_on_fit_task_begin(**self._begin)
            yield
            context.call_on_fit_task_end(**self._end)


class MonitoredMixin(CallbackSupportMixin):
    def get_metadata_routing(self) -> MetadataRouter:
        """Get the metadata routing of this estimator and its callbacks.

        As in scikit-learn's own estimators, `sample_weight`, `X_val` and `y_val` are
        requested automatically.

        Returns
        -------
        routing : MetadataRouter
            The routing information.
        """
        routing = super().get_metadata_routing()
        if _ROUTES_TO_CALLBACKS:
            request = BaseEstimator.get_metadata_routing(self)
            for method in (request.fit, request.partial_fit, request.score):
                method.add_auto_request(*_AUTO_REQUESTED & method.requests.keys())
            routing.add_self_request(request)
        return routing

    @with_callbacks
    def _monitored(
        self, X: Any, y: Any, metadata: CallbackMetadata, fit: Callable[[Monitor], None]
    ) -> None:
        monitor = Monitor(self, X, y, metadata)
        fit(monitor)
        monitor.end()
