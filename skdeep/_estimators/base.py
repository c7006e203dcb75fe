"""What every network shares: how a fit starts, runs and is continued."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from sklearn.utils import Tags, check_random_state

from skdeep._engine.blas_limits import limit_blas_threads
from skdeep._engine.loop import (
    DivergenceError,
    History,
    Passes,
    Plan,
    Resume,
    Trainer,
    run_epochs,
)
from skdeep._engine.step_sizes import auto_batch_size, auto_epochs
from skdeep._estimators.callbacks import Monitor, MonitoredMixin, route_metadata
from skdeep._estimators.parameters import PARAMETERS, check_parameters
from skdeep._estimators.validation import apply_sample_mask, require_target
from skdeep._handoff.pipeline_context import PipelineContext, PipelineContextMixin

_RETREATS = 6  # how often an "auto" rate that diverged is quartered


class Remote(Protocol):
    """Rows that train elsewhere. The estimator is given a sample, to start from."""

    n_samples: int  # that one copy of the network passes over
    n_rows: int  # of all the copies
    class_totals: np.ndarray
    rate_gain: float  # on an "auto" rate

    def passes(self, trainer: Trainer, plan: Plan, run: Any) -> Passes: ...


class Checkpoints(NamedTuple):
    resume: Resume
    random_state: np.random.RandomState  # stands in for None


active_checkpoints: ContextVar[Checkpoints | None] = ContextVar(
    "active_checkpoints", default=None
)


class Run(NamedTuple):
    """One call of `fit` or `partial_fit`."""

    monitor: Monitor
    rng: np.random.Generator
    resumes: bool  # from the weights that the estimator has
    is_partial: bool
    context: PipelineContext
    remote: Remote | None = None

    @property
    def loop(self) -> Callable[..., History]:
        checkpoints = None if self.is_partial else active_checkpoints.get()
        return partial(
            run_epochs,
            make_passes=self.remote.passes if self.remote else Passes,
            resume=checkpoints.resume if checkpoints else None,
        )


class BaseNetwork(MonitoredMixin, PipelineContextMixin):
    _rules = PARAMETERS
    _updates = 600  # what max_iter="auto" aims at

    learning_rate: float | str
    schedule: str
    decay_epochs: float
    momentum: float
    alpha: float | str
    batch_size: int | str
    max_iter: int | str
    warm_start: bool
    random_state: Any
    loss_curve_: list[float]
    _caution = 1.0

    def _fit(self, run: Run, X: Any, y: Any, **options: Any) -> None:
        raise NotImplementedError

    def _run(
        self,
        X: Any,
        y: Any,
        is_partial: bool,
        remote: Remote | None = None,
        params: dict[str, Any] | None = None,
        **options: Any,
    ) -> Self:
        """Call `_fit`. If that fails, the estimator stays as it was."""
        check_parameters(self, self._rules)
        require_target(self, y)
        metadata = route_metadata(self, is_partial, options, params or {})
        before = dict(vars(self))
        context = self._pop_pipeline_context()
        X, y = apply_sample_mask(X, y, context.sample_mask)
        resumes = (is_partial or self.warm_start) and hasattr(self, "loss_curve_")

        def fit(monitor: Monitor) -> None:
            if not resumes:
                self.loss_curve_, self._caution = [], 1.0
                self._seed = self._draw_seed()
            if not (resumes and is_partial):
                self._optimizer: dict[str, Any] = {}
            start = dict(vars(self))
            for left in range(_RETREATS * (self.learning_rate == "auto"), -1, -1):
                rng = np.random.default_rng([self._seed, len(self.loss_curve_)])
                run = Run(monitor, rng, resumes, is_partial, context, remote)
                try:
                    return self._fit(run, X, y, **options)
                except DivergenceError as error:
                    if not left:  # plain, or a network that pretrains this would retry
                        raise ValueError(*error.args) from None
                self.__dict__ = {**start, "_caution": self._caution / 4}
                monitor.restart()

        try:
            with limit_blas_threads():
                self._monitored(X, y, metadata, fit)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _draw_seed(self) -> int:
        source = self.random_state
        if source is None and (checkpoints := active_checkpoints.get()):
            source = checkpoints.random_state
        return int(check_random_state(source).randint(2**31))

    def _batch_size(self, n_samples: int) -> int:
        size = self.batch_size
        return min(
            auto_batch_size(n_samples) if isinstance(size, str) else size, n_samples
        )

    def _epochs(self, count: int | str, n_samples: int) -> int:
        if isinstance(count, str):
            return auto_epochs(n_samples, self._batch_size(n_samples), self._updates)
        return int(count)

    def _plan(self, run: Run, n_samples: int) -> Plan:
        """The plan, with 0 for an "auto" rate or decay, to be worked out later."""
        n_samples = run.remote.n_samples if run.remote else n_samples
        return Plan(
            name=type(self).__name__,
            epochs=1 if run.is_partial else self._epochs(self.max_iter, n_samples),
            batch_size=int(self._batch_size(n_samples)),
            rate=0.0 if isinstance(self.learning_rate, str) else self.learning_rate,
            schedule="constant" if run.is_partial else self.schedule,
            decay_epochs=self.decay_epochs,
            momentum=self.momentum,
            alpha=0.0 if isinstance(self.alpha, str) else self.alpha,
            caution=self._caution * (run.remote.rate_gain if run.remote else 1),
        )

    def _train(
        self,
        run: Run,
        trainer: Trainer,
        plan: Plan,
        weights: Callable[[], dict[str, Any]],
        loop: Callable[..., History] | None = None,
    ) -> History:
        """Run the epochs, and set the attributes that `weights` gives."""

        def attributes(history: History) -> dict[str, Any]:
            curve = self.loss_curve_ + history.losses
            progress = {"loss_curve_": curve, "n_iter_": len(curve)}
            return {**weights(), **progress, "learning_rate_": float(plan.rate)}

        # One solver's moments mean nothing to another.
        if self._optimizer and self._optimizer["method"] == trainer.method:
            trainer.restore_optimizer(self._optimizer)
        run.monitor.begin(plan.epochs)
        watch = partial(run.monitor.epochs, plan.epochs, attributes)
        history = (loop or run.loop)(trainer, plan, run.rng, watch)
        self.__dict__.update(attributes(history))
        if run.is_partial:
            self._optimizer = {**trainer.optimizer_state(), "method": trainer.method}
        return history

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
