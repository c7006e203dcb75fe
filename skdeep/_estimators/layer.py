"""What the transformers that pretrain one layer share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from skdeep._engine.inputs import (
    Inputs,
    Matrix,
    column_means,
    measure,
    squared_distances,
)
from skdeep._engine.layer import Layer
from skdeep._engine.loop import Plan, Trainer
from skdeep._engine.space import Space, choose_space
from skdeep._engine.step_sizes import Units, curvature, layer_rate
from skdeep._engine.working import Frame
from skdeep._estimators.base import BaseNetwork, Run
from skdeep._estimators.validation import (
    FLOATS,
    ROUNDING,
    as_matrix,
    check_size,
    is_in_unit_range,
    validate,
)
from skdeep._handoff.carrier import attach, is_lineage_dropped
from skdeep._handoff.chain import intact_lineage, require_same
from skdeep._handoff.decoded import Decoded, mark_decoded
from skdeep._handoff.lineage import Lineage
from skdeep._handoff.pipeline_context import has_downstream_consumer
from skdeep._handoff.steps import LayerSource

VARIANCE_A_UNIT = 0.5  # of Gaussian input, in total; more saturates the hidden units
_FAINT_MEAN, _FAINT_SIGNAL = 0.1, 0.02
_SCORED_VALUES = 2**21
_CONSUMER_FLAG = "_has_downstream_consumer"


class _Container(TransformerMixin):
    def transform(self, X: Any, *output: np.ndarray) -> Any:
        """`output`, which scikit-learn wraps as `set_output` asks."""
        return output[0]


class BaseLayer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, LayerSource, BaseNetwork
):
    n_components: int
    activation: str
    visible: str
    components_: np.ndarray
    intercept_hidden_: np.ndarray
    intercept_visible_: np.ndarray
    visible_: str
    _activation: str
    _frame: tuple[Any, ...]  # a Frame, as plain state
    _decoder_gain: float
    _decoder: np.ndarray | None  # None where it is tied

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Learn the layer.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data.
        y : None
            Ignored.
        **params : dict
            Metadata for the callbacks, with ``enable_metadata_routing=True``.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        return self._run(X, y, is_partial=False, params=params)

    def partial_fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Train for one more epoch, at a constant rate.

        The first call fixes the scale of the input and the kind of visible unit.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training data.
        y : None
            Ignored.
        **params : dict
            Metadata for the callbacks, with ``enable_metadata_routing=True``.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        return self._run(X, y, is_partial=True, params=params)

    def transform(self, X: Any) -> Any:
        """The hidden units' values, ``F(X @ components_.T + intercept_hidden_)``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Data to encode.

        Returns
        -------
        features : ndarray of shape (n_samples, n_components)
            They also carry the layer and its input to a later step that fine-tunes it.
            ``np.asarray(features)`` releases both, and a pickle holds neither.
        """
        values, layer = self._validate_fitted(X), self._layer()
        features = layer.encoder(values)
        output = _Container.transform(self, X, features)  # type: ignore[arg-type]
        if is_lineage_dropped(X):
            return attach(output, None, is_dropped=True)
        lineage = intact_lineage(X, values) or Lineage.start(values)
        return attach(
            output, lineage.extend(layer, features, has_downstream_consumer())
        )

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Decode hidden values into the visible units' means.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Hidden values.

        Returns
        -------
        reconstruction : ndarray of shape (n_samples, n_features)
            In the units of the input.
        """
        check_is_fitted(self)
        if isinstance(X, Decoded) and self._layer().digest in X.digests[-1:]:
            return mark_decoded(X, X.digests[:-1])
        hidden = as_matrix(X, self.components_.dtype)
        if hidden.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {hidden.shape[1]} columns, but {type(self).__name__} has "
                f"{self._n_features_out} hidden units."
            )
        return self._layer().decode(hidden)

    def score_samples(self, X: Any) -> np.ndarray:
        """Minus each row's mean squared reconstruction error.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Data to reconstruct, without noise.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            In the squared units of the input. The best is 0.
        """
        values, layer = self._validate_fitted(X), self._layer()
        return -reconstruction_errors(values, lambda x: layer.decode(layer.encoder(x)))

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the mean squared reconstruction error, to compare settings by.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Data to reconstruct.
        y : None
            Ignored.

        Returns
        -------
        score : float
            The mean of :meth:`score_samples`.
        """
        return float(self.score_samples(X).mean())

    @abstractmethod
    def _keeps_to_span(self) -> bool:
        """Whether training adds only combinations of the rows to Gaussian weights."""

    @abstractmethod
    def _trainer(
        self, run: Run, space: Space, frame: Frame, plan: Plan
    ) -> tuple[Trainer, Callable[[], Layer]]:
        """The trainer, and a function that reads the layer off it."""

    def _is_centered(self) -> bool:
        return True

    def _visible_noise(self) -> float:
        """The variance that training adds to each visible unit, in working units."""
        return 0.0

    def _units(self) -> Units:
        return Units(self.n_components, self.activation, self.visible_)

    def _fit(self, run: Run, X: Any, y: Any, **options: Any) -> None:
        values = self._validate_training_data(run, X)
        plan = self._plan(run, values.shape[0])
        if run.resumes:
            offset, scale, _ = frame = Frame(*self._frame)
            space = self._space(run, Inputs(values, offset, scale), plan)
        else:
            is_gaussian = self.visible_ == "gaussian"
            offset = column_means(values) * (is_gaussian or self._is_centered())
            _, total, peak = measure(values, offset)
            gain = VARIANCE_A_UNIT * self.n_components / total if is_gaussian else 1.0
            space = self._space(run, Inputs(values, offset, gain**0.5), plan)
            found = curvature(space.train, total * gain, peak * gain, plan.batch_size)
            frame = Frame(offset, space.scale, found)
            self._frame, self._activation = tuple(frame), self.activation
            self._deviation = (total * gain / values.shape[1]) ** 0.5
        if not plan.rate:
            noise = self._visible_noise() * values.shape[1]
            variance = self._deviation**2 * values.shape[1] + noise
            found = frame.curvature + noise / plan.batch_size
            rate = layer_rate(found, variance, self._units(), plan)
            plan = replace(plan, rate=rate)
        trainer, layer = self._trainer(run, space, frame, plan)
        self._train(run, trainer, plan, lambda: self._attributes(layer()))

    def _validate_training_data(self, run: Run, X: Any) -> Matrix:
        dtype = self.components_.dtype if run.resumes else FLOATS
        values = validate(self, X, reset=not run.resumes, dtype=dtype)
        check_size([values.shape[1], self.n_components])
        lineage = intact_lineage(X, values)
        upstream = lineage.digests if lineage else []
        if not run.resumes:
            self._upstream, self.visible_ = upstream, self._choose_visible(values)
            return values
        require_same(upstream or self._upstream, self._upstream, type(self).__name__)
        fitted = (self._n_features_out, self._activation, self.visible_)
        visible = self.visible_ if self.visible == "auto" else self.visible
        if (self.n_components, self.activation, visible) != fitted:
            raise ValueError(
                "n_components, activation and visible cannot change while training "
                f"goes on. They were {fitted}."
            )
        if visible == "bernoulli":  # a scaler that saw earlier rows overshoots on these
            _require_unit_range(values, slack=1.0)
        return values

    def _choose_visible(self, X: Matrix) -> str:
        if self.visible == "bernoulli":
            _require_unit_range(X)
        if self.visible != "auto":
            return self.visible
        is_binary = is_in_unit_range(X) and not _is_faint(X)
        return "bernoulli" if is_binary else "gaussian"

    def _space(self, run: Run, inputs: Inputs, plan: Plan) -> Space:
        is_gaussian = self.visible_ == "gaussian"
        directions = []
        if run.resumes:  # the decoder reaches wherever the weights have been
            directions = [
                self.components_,
                (self.intercept_visible_ - inputs.offset)[None],
            ]
            directions += [] if self._decoder is None else [self._decoder]
        return choose_space(
            inputs,
            directions=directions,
            keeps_to_span=is_gaussian and self._keeps_to_span() and not run.is_partial,
            n_units=self.n_components,
            passes=0 if run.remote else 5 * plan.epochs,
        )

    @staticmethod
    def _attributes(layer: Layer) -> dict[str, Any]:
        is_tied = layer.decoder_components is layer.components
        return {
            "components_": layer.components,
            "intercept_hidden_": layer.hidden_bias,
            "intercept_visible_": layer.visible_bias,
            "_decoder": None if is_tied else layer.decoder_components,
            "_decoder_gain": layer.decoder_gain,
        }

    def _layer(self) -> Layer:
        return Layer(
            self.components_,
            self.intercept_hidden_,
            self.components_ if self._decoder is None else self._decoder,
            self._decoder_gain,
            self.intercept_visible_,
            self._activation,
            self.visible_,
        )

    def _validate_fitted(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return validate(self, X, reset=False, dtype=self.components_.dtype)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __getstate__(self) -> dict[str, Any]:
        # A Pipeline's cache key is the hash of this state. The cached output holds the
        # input rows only if they are needed, so that must be part of the key.
        state = super().__getstate__()
        return {**state, _CONSUMER_FLAG: True} if has_downstream_consumer() else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state.pop(_CONSUMER_FLAG, None)
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _is_faint(X: Matrix) -> bool:
    """Whether `X` is like shares of a total, which Bernoulli noise would drown."""
    sample = Inputs.plain(X).sample.X
    means = column_means(sample)
    variance = squared_distances(sample, means).mean()
    noise = means @ (1 - means)
    return bool(means.mean() < _FAINT_MEAN and 0 < variance < _FAINT_SIGNAL * noise)


def _require_unit_range(X: Matrix, slack: float = ROUNDING) -> None:
    if not is_in_unit_range(X, slack):
        raise ValueError(
            f"Bernoulli visible units need values in [0, 1], but X runs from "
            f"{X.min():.3g} to {X.max():.3g}. Fit afresh with visible='gaussian', "
            "or put a MinMaxScaler first."
        )


def reconstruction_errors(
    X: Matrix, reconstruct: Callable[[Matrix], np.ndarray]
) -> np.ndarray:
    """Each row's mean squared error, a block at a time, so sparse `X` stays sparse."""
    errors = np.empty(X.shape[0])
    for rows in gen_batches(X.shape[0], max(1, _SCORED_VALUES // X.shape[1])):
        block = X[rows]
        residual = reconstruct(block)
        residual -= block.toarray() if sparse.issparse(X) else block
        errors[rows] = np.einsum("ij,ij->i", residual, residual, dtype=np.float64)
    return errors / X.shape[1]
