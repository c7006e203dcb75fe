"""Fit each step of a model: set it up on a sample, and let the shards train it."""

from collections import Counter
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import StandardScaler

from skdeep._engine.loop import Passes, Plan, Trainer
from skdeep._estimators.base import BaseNetwork
from skdeep._estimators.fine_tuner import BaseFineTuner
from skdeep._estimators.labels import class_weights
from skdeep._handoff.explicit import seed

from ._arrays import by_rows, chunked_like
from ._cluster import Cluster, open_client
from ._model import own_pretraining, steps_of
from ._rounds import LONGEST_INTERVAL, Rounds, auto_interval
from ._shards import Rows, Sampling, Shard, Stripe, deal
from ._survey import Survey, moments, pool_moments, transform
from ._worker import Feed

# Averaging divides each shard's steps. More than twice the usual rate is not stable.
_MOST_RATE_GAIN = 2.0
_POOL_SIZE = 4  # the most shards that read one chunk


class ShardedData:
    """The rows on the cluster, and a sample of them here."""

    def __init__(
        self,
        X: Any,
        y: Any,
        last: BaseNetwork,
        n_shards: int | None,
        sample_size: int | str,
    ) -> None:
        X = by_rows(X)
        y = None if y is None else chunked_like(X, y)
        client = open_client()
        if not (n_shards := n_shards or len(client.nthreads())):
            raise RuntimeError("The cluster has no workers. Wait, or set n_shards.")
        held_share = 0.0
        if isinstance(last, BaseFineTuner) and last.early_stopping:
            held_share = last.validation_fraction
        sampling = Sampling(len(X), sample_size, held_share, is_classifier(last))
        hands = enumerate(deal(X.chunks[0], n_shards))
        self._shards = [Shard(index, X, y, own, sampling) for index, own in hands]
        self.cluster = Cluster(client, self._shards)
        self.surveys: list[Survey] = self.cluster.map_shards(Survey)
        self.held_out = Rows.stack([survey.held_out for survey in self.surveys])
        if held_share and not self.held_out.X.shape[0]:
            raise ValueError(
                "There are too few samples to hold any out for early stopping."
            )

    @property
    def sample(self) -> Rows:
        return Rows.stack([survey.sample for survey in self.surveys])

    def arrange(self, feed: Feed) -> tuple[Cluster, int]:
        """The shards to train on, and the batches between their averages.

        Shards that differ need short rounds. It is cheaper for a few to pool their
        chunks, each reading all of them and keeping a stripe.
        """
        samples = [survey.sample for survey in self.surveys]
        interval = auto_interval(feed, samples)
        if 2 * interval > LONGEST_INTERVAL:
            return self.cluster, interval
        step = self._n_pools
        pooled = [Rows.stack(samples[first::step]) for first in range(step)]
        return self._stripes, auto_interval(feed, pooled)

    @property
    def _n_pools(self) -> int:
        return -(-len(self._shards) // _POOL_SIZE)

    @cached_property
    def _stripes(self) -> Cluster:
        shards, step = self._shards, self._n_pools
        stripes = [Stripe(i, shards[i % step :: step]) for i in range(len(shards))]
        return Cluster(self.cluster.client, stripes)

    def fit(self, model: Any, ahead: list[Any], sync_every: int | str) -> list[Any]:
        """Fit `model` in place, behind the steps `ahead`. Returns them and its own."""
        for step, is_frozen in steps_of(model):
            if is_frozen:
                pass
            elif isinstance(step, BaseNetwork):
                self._fit_network(step, ahead, sync_every)
            elif isinstance(step, StandardScaler):
                pool_moments(step, self.cluster.map_shards(moments, ahead))
            else:
                X, y = self.sample
                step.fit(transform(ahead, X), y)
            ahead = [*ahead, step]
        return ahead

    def _fit_network(self, network: Any, ahead: list[Any], every: int | str) -> None:
        given, steps = own_pretraining(network), ahead
        if given is not None:
            pretrained = clone(given)
            seed(steps_of(pretrained), np.random.default_rng(network._draw_seed()))
            steps = self.fit(pretrained, ahead, every)
            network.pretrain = FrozenEstimator(pretrained)
        options: dict[str, Any] = {"sample_weight": None}
        if getattr(network, "early_stopping", False):
            X_val, y_val = self.held_out
            options.update(X_val=transform(ahead, X_val), y_val=y_val)
        X, y = self.sample
        X = transform(ahead, X)
        with _Remote(self, network, steps, every) as remote:
            network._run(X, y, False, remote, **options)
        if given is not None:
            network.pretrain, network.pretrain_ = given, pretrained


class _Remote(ExitStack):
    """The shards, as one network's `fit` sees them. `steps` lead up to its input."""

    def __init__(
        self, data: ShardedData, network: Any, steps: list[Any], every: int | str
    ) -> None:
        super().__init__()
        self._data, self._network = data, network
        self._steps, self._every = steps, every
        lengths = [survey.n_rows for survey in data.surveys]
        self.n_samples, self.n_rows = max(lengths), sum(lengths)
        self.rate_gain = min(_MOST_RATE_GAIN, sum(lengths) / max(lengths))
        counts = sum((survey.class_counts for survey in data.surveys), Counter[Any]())
        self.class_totals = np.array([counts[label] for label in sorted(counts)], float)

    def passes(self, trainer: Trainer, plan: Plan, run: Any) -> Passes:
        self.close()  # the phase or the attempt before this one
        feed = self._feed(trainer.parameters[0].dtype)
        cluster, interval = self._data.arrange(feed)
        every = interval if isinstance(self._every, str) else self._every
        rounds = Rounds(trainer, plan, run, cluster, self._data.surveys, feed, every)
        self.callback(rounds.close)
        return rounds

    def _feed(self, dtype: np.dtype) -> Feed:
        network, steps, totals = self._network, self._steps, self.class_totals
        if not isinstance(network, BaseFineTuner):
            return Feed(steps, dtype)
        fixed = steps[: len(steps) - network.n_pretrained_layers_]
        encoder: Any = type(network)()  # without the callbacks, which need not pickle
        learned = vars(network).items()
        vars(encoder).update({k: v for k, v in learned if isinstance(v, np.ndarray)})
        if not is_classifier(network):
            return Feed(fixed, dtype, encoder, np.ones(1))
        weights = class_weights(self._network.class_weight, encoder.classes_, totals)
        return Feed(fixed, dtype, encoder, weights, weights @ totals / totals.sum())
