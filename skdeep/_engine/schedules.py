"""Schedules: the share of the learning rate that applies at each step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Clock(NamedTuple):
    """Where training stands. Times are in epochs."""

    now: np.ndarray
    end: int
    decay_epochs: float
    stalls: int  # how often the loss has stopped falling


def constant(clock: Clock) -> np.ndarray:
    return np.ones_like(clock.now)


def inverse(clock: Clock) -> np.ndarray:
    """The rate is a / (b + t), where b is `decay_epochs`."""
    return clock.decay_epochs / (clock.decay_epochs + clock.now)


def plateau(clock: Clock) -> np.ndarray:
    return constant(clock) / 2**clock.stalls


def cosine(clock: Clock) -> np.ndarray:
    return np.cos(clock.now * (np.pi / 2 / clock.end)) ** 2


SCHEDULES: dict[str, Callable[[Clock], np.ndarray]] = {
    schedule.__name__: schedule for schedule in (constant, inverse, plateau, cosine)
}
