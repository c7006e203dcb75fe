"""Wake-sleep, below a top RBM that also sees the labels.

A level's buffer holds the wake phase's rows, the level's offset, and the sleep phase's
rows, in that order. Units act as ``states - offset``, but the offset goes through each
product as a row of its own, so that the zeros of the states can be skipped. A thread
keeps to its own units, and to the weights that lead into them; in the top RBM, to those
of its hidden units.
"""

from typing import Any, NamedTuple

import numpy as np

from skdeep._kernels.blocks import add_column_sums, add_partials, centre, fill_rows
from skdeep._kernels.draws import Key, row_key, uniform
from skdeep._kernels.jit import Span, inlined, inner, keep_apart, kernel, span
from skdeep._kernels.memory import block
from skdeep._kernels.products import (
    add_product,
    add_transposed_product,
    descend,
    descend_bias,
    panel,
)
from skdeep._kernels.rows import Batches, Rows, gather, squared_distance
from skdeep._kernels.steps import Step
from skdeep._kernels.team import (
    MOST_PARTS,
    Team,
    add_loss,
    own_part,
    share,
    swap_float_mode,
    take_part,
)
from skdeep._kernels.units import LOGISTIC, activate, activate_and_sample

# The table runs from the input to the top RBM's visible units, and then has its hidden
# units and the labels. A place is where a 3-D block starts, and its shape. Weights have
# one for each part, which starts early so that the part's columns keep their numbers.
VISIBLE, HIDDEN, LABELS = -3, -2, -1
LEVEL = np.dtype(
    [
        ("width", np.int64),
        ("kind", np.int64),
        ("skips", np.int64),  # the zeros of its states
        ("buffers", np.int64, 4),
        ("up", np.int64, (MOST_PARTS, 4)),  # the weights from here to the level above
        ("up_bias", np.int64, 4),  # its own, when the level below drives it
        ("down", np.int64, (MOST_PARTS, 4)),  # from above to here; not in the top RBM
        ("down_bias", np.int64, 4),
    ]
)
# The planes of a level's buffers. Once they are used, errors replace the sums.
# PARTIALS is the first of one plane for each part.
STATES, MEANS, SUMS, PARTIALS = range(4)

# Of the step, for the layers below the top RBM. At its pace, the recognition weights
# lose more to imperfect dreams than the rest gains.
LOWER_SHARE = 0.1

type Level = Any  # a row of the table


class Network(NamedTuple):
    levels: np.ndarray
    parameters: np.ndarray
    buffers: np.ndarray
    zeros: np.ndarray
    minus_one: np.ndarray
    k: int


@inlined
def _plane(net: Network, level: Level, plane: int, m: int) -> np.ndarray:
    """For a batch of `m` rows. Row `m` is the offset's."""
    buffers = block(net.buffers, level.buffers)
    middle = buffers.shape[1] // 2
    return buffers[plane, middle - m : middle + m + 1]


@inlined
def _weights(team: Team, net: Network, places: np.ndarray) -> np.ndarray:
    """Valid only in the columns of this part's units."""
    return block(net.parameters, places[own_part(team)])


@inner
def _drive(
    team: Team, net: Network, index: int, is_up: bool, m: int, rows: Span, units: Span
) -> None:
    """Put into MEANS the sums that a level gets from below, or from above."""
    keep_apart()
    levels, (first, last) = net.levels, rows
    here, hidden = levels[index], len(levels) + HIDDEN
    sums = _plane(net, here, SUMS, m)
    bias = block(net.parameters, here.up_bias if is_up else here.down_bias)
    fill_rows(sums[first:last], bias[0, 0], units)
    fill_rows(sums[m : m + 1], net.zeros, units)
    for nth in range(1 + (index == hidden)):
        source = levels[index - 1 if is_up and not nth else index + 1]
        W = _weights(team, net, source.up if is_up else here.down)[0]
        A = _plane(net, source, STATES, m)[first:]
        skips = source.skips and not (first and index == 1 < hidden)  # dreamt means
        add_product(A, W, sums[first:last], (0, source.width), units, bool(skips))
    centre(_plane(net, here, MEANS, m)[first:last], sums[first:], sums[m], 1.0, units)


@inner
def _contribute(team: Team, net: Network, m: int, units: Span) -> None:
    """These hidden units' share of the sums of the top RBM's other units."""
    keep_apart()
    (first, last), part = units, own_part(team)  # the views start at column `first`
    states = block(net.buffers[first:], net.levels[HIDDEN].buffers)[STATES]
    for index in (VISIBLE, LABELS):
        here = net.levels[index]
        W, columns = block(net.parameters[first:], here.up[part])[0], (0, here.width)
        partial = block(net.buffers, here.buffers)[PARTIALS + part, : m + 1]
        fill_rows(partial, net.zeros, columns)
        A = states[len(states) // 2 :]
        add_transposed_product(A, W, partial, last - first, columns)


@inlined
def _collect(net: Network, here: Level, m: int, units: Span) -> None:
    """Put into MEANS the sums that `_contribute` has left in parts."""
    sums = _plane(net, here, MEANS, m)[m + 1 :]
    fill_rows(sums, block(net.parameters, here.down_bias)[0, 0], units)
    add_partials(sums, block(net.buffers, here.buffers)[PARTIALS:], 1, units)


@inner
def _draw_labels(sums: np.ndarray, states: np.ndarray, labels: Span, key: Key) -> None:
    """With Gumbel noise on them, the largest sum is a draw from their softmax."""
    keep_apart()
    for i in range(len(sums)):
        stream, drawn, largest = row_key(key, i), np.uint64(0), -np.inf
        for j in span(labels):
            noisy = sums[i, j] - np.log(-np.log(uniform(stream, j)))
            if noisy > largest:
                drawn, largest = j, noisy
        for j in span(labels):
            states[i, j] = j == drawn


@inlined
def _dream(net: Network, index: int, m: int, units: Span, key: Key) -> None:
    """A level's states in the sleep phase. The input keeps its means if it can."""
    here = net.levels[index]
    means = _plane(net, here, MEANS, m)[m + 1 :]
    states = _plane(net, here, STATES, m)[m + 1 :]
    if index == len(net.levels) + LABELS:
        _draw_labels(means, states, units, key)
    elif here.kind == LOGISTIC and (index or len(net.levels) + VISIBLE == 0):
        activate_and_sample(LOGISTIC, means, states, units, key)
    else:
        activate(here.kind, means, units)
        centre(states, means, net.zeros, 1.0, units)


@inlined
def _move_bias(
    net: Network, errors: np.ndarray, m: int, bias: np.ndarray, units: Span, step: Step
) -> None:
    """Row `m` of `errors` is the offset's, and becomes minus the others' sum."""
    fill_rows(errors[m : m + 1], net.zeros, units)
    add_column_sums(errors[m], errors[:m], -1.0, units)
    add_column_sums(errors[m], errors[m + 1 :], -1.0, units)
    P = block(net.parameters, bias)
    descend_bias(net.minus_one, errors[m : m + 1], P, units, step)


@inner
def _delta_rule(
    team: Team, net: Network, index: int, is_up: bool, m: int, units: Span, step: Step
) -> None:
    """Teach the weights into a level to predict its states, from the sums in MEANS."""
    keep_apart()
    here, source = net.levels[index], net.levels[index - 1 if is_up else index + 1]
    first = m if is_up else 0  # recognition learns from dreams, generation from data
    states, means = _plane(net, here, STATES, m), _plane(net, here, MEANS, m)
    errors, size = _plane(net, here, SUMS, m), means.dtype.type(1 / m)
    activate(here.kind, means[first + is_up : first + is_up + m], units)
    for i in range(first, first + m + 1):
        for j in span(units):
            errors[i, j] = (means[i, j] - states[i, j]) * size
    errors = errors[first : first + m + 1]
    bias = here.up_bias if is_up else here.down_bias
    _move_bias(net, errors, m - first, bias, units, step)
    A = _plane(net, source, STATES, m)[first:]
    P = _weights(team, net, source.up if is_up else here.down)
    descend(A, errors, P, (0, source.width), units, step, source.skips != 0)


@inlined
def _contrast(team: Team, net: Network, m: int, step: Step) -> None:
    """The top RBM's step, on the statistics at the two ends of its chain."""
    hidden = net.levels[HIDDEN]
    for index in (VISIBLE, LABELS, HIDDEN):
        here, is_hidden = net.levels[index], index == HIDDEN
        units = share(team, here.width, panel(net.buffers))
        values = _plane(net, here, MEANS if is_hidden else STATES, m)
        errors, offset = _plane(net, here, SUMS, m), _plane(net, here, STATES, m)[m]
        centre(errors[:m], values, offset, -1 / m, units)
        centre(errors[m + 1 :], values[m + 1 :], offset, 1 / m, units)
        bias = here.up_bias if is_hidden else here.down_bias
        _move_bias(net, errors, m, bias, units, step)
    errors = _plane(net, hidden, SUMS, m)
    units = share(team, hidden.width, panel(net.buffers))
    for index in (VISIBLE, LABELS):
        here = net.levels[index]
        A, P = _plane(net, here, STATES, m), _weights(team, net, here.up)
        descend(A, errors, P, (0, here.width), units, step, here.skips != 0)


@kernel
def train_beliefs(
    team: Team, batches: Batches, step: Step, rows: Rows, labels: Rows, net: Network
) -> None:
    """Train on `batches`. The loss is the squared error."""
    float_mode = swap_float_mode(-1)
    levels, grain = net.levels, panel(net.buffers)
    visible, hidden = len(levels) + VISIBLE, len(levels) + HIDDEN
    for batch in range(len(batches.rates)):
        start = batches.bounds[batch]
        picks = batches.order[start : batches.bounds[batch + 1]]
        now = Step(step.method, batches.rates[batch], step.momentum, step.decay)
        m, draws = len(picks), 0
        wake, sleep, both = (0, m + 1), (m, 2 * m + 1), (0, 2 * m + 1)
        data = _plane(net, levels[0], STATES, m)
        predicted = _plane(net, levels[0], MEANS, m)
        while take_part(team):
            gather(rows, picks, data, share(team, levels[0].width, grain), 0)
            units = share(team, levels[LABELS].width, grain)
            gather(labels, picks, _plane(net, levels[LABELS], STATES, m), units, 0)

        for index in range(1, hidden + 1):
            here, key = levels[index], Key(batches.seed, draws := draws + 1, start)
            # The top RBM's hidden states start the chain, which belongs to sleep.
            states = _plane(net, here, STATES, m)[(m + 1) * (index == hidden) :]
            while take_part(team):
                units = share(team, here.width, grain)
                _drive(team, net, index, True, m, wake, units)
                means = _plane(net, here, MEANS, m)[:m]
                activate_and_sample(LOGISTIC, means, states, units, key)
                if index == hidden:
                    _contribute(team, net, m, units)

        for p in range(1, net.k + 1):
            draws += 3
            while take_part(team):
                for index in (visible, hidden + 1):
                    width = levels[index].width  # one part draws all the labels
                    units = share(team, width, grain if index == visible else width)
                    if units[0] < units[1]:
                        _collect(net, levels[index], m, units)
                        key = Key(batches.seed, draws - 1 - (index == visible), start)
                        _dream(net, index, m, units, key)
                    if index == 0 and p == 1:
                        error = squared_distance(predicted[m + 1 :], data, units)
                        add_loss(team, error)
            while take_part(team):
                units = share(team, levels[hidden].width, grain)
                _drive(team, net, hidden, True, m, sleep, units)
                if p < net.k:
                    _dream(net, hidden, m, units, Key(batches.seed, draws, start))
                    _contribute(team, net, m, units)
                else:
                    means = _plane(net, levels[hidden], MEANS, m)
                    activate(LOGISTIC, means[m + 1 :], units)
                    _contrast(team, net, m, now)

        now = Step(step.method, LOWER_SHARE * now.rate, step.momentum, step.decay)
        for index in range(visible - 1, -1, -1):
            key = Key(batches.seed, draws := draws + 1, start)
            while take_part(team):
                units = share(team, levels[index].width, grain)
                _drive(team, net, index, False, m, both, units)
                _dream(net, index, m, units, key)
                _delta_rule(team, net, index, False, m, units, now)
                if index == 0:
                    add_loss(team, squared_distance(predicted[:m], data, units))
            while take_part(team):
                units = share(team, levels[index + 1].width, grain)
                _drive(team, net, index + 1, True, m, sleep, units)
                _delta_rule(team, net, index + 1, True, m, units, now)
    swap_float_mode(float_mode)
