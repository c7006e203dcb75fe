"""The one backpropagation, for autoencoders, classifiers and regressors.

A thread keeps to its own units of each level, and to the rows of weights that leave
them. It adds their share of the sums above into a buffer of its own. A batch starts
at row 1 of a buffer; row 0 serves the inputs' offset, as in `add_partials`.
"""

from typing import Any, NamedTuple

import numpy as np

from skdeep._kernels.blocks import add_column_sums, add_partials, centre, fill_rows
from skdeep._kernels.draws import Key, add_noise, drop
from skdeep._kernels.jit import Span, inlined, kernel, span
from skdeep._kernels.losses import output_deltas, sparsity_deltas
from skdeep._kernels.memory import block
from skdeep._kernels.products import (
    add_product,
    add_transposed_product,
    descend,
    descend_bias,
    panel,
)
from skdeep._kernels.rows import Batches, Rows, gather
from skdeep._kernels.steps import Step
from skdeep._kernels.team import (
    Team,
    add_loss,
    own_part,
    share,
    swap_float_mode,
    take_part,
)
from skdeep._kernels.units import activate, slope

# A network is one flat array and a table, so that any depth shares compiled code.
# Level 0 is the input; level l holds the units and the incoming weights of layer l.
LEVEL = np.dtype(
    [
        ("width", np.int64),
        ("kind", np.int64),
        ("weights", np.int64, 4),  # where a 3-D block starts, and its shape
        ("bias", np.int64, 4),
        ("own", np.int64, 4),  # buffers, of which each part may have a copy
        ("stride", np.int64),  # in planes, from one part's copy to the next, or 0
        ("shared", np.int64, 4),
        ("gain", np.float64),  # the level's output is (F(sums) - offset) * gain
        ("dropout", np.float64),
        ("rate", np.float64),  # relative to the step's
        ("max_norm", np.float64),  # 0 for none
    ]
)
# The planes of a level's own buffers. Row 0 of OUTPUTS is the offset. The last level
# keeps its targets in SLOPES. ERRORS is a hidden level's gradient in OUTPUTS, or a
# decoder's deltas. Other levels lack it.
OUTPUTS, SLOPES, ERRORS = range(3)
END_PLANES, HIDDEN_PLANES = 2, 3
# And of the shared ones. PARTIALS is the first of one plane for each part.
DELTAS, PARTIALS = range(2)

type Level = Any  # a row of the table


class Network(NamedTuple):
    levels: np.ndarray
    parameters: np.ndarray
    buffers: np.ndarray
    zeros: np.ndarray
    ones: np.ndarray
    skips: bool  # the zeros of the input
    decodes: bool  # the last weights are stored transposed, and go with their outputs
    is_tied: bool  # and they are the first weights


class Objective(NamedTuple):
    targets: Rows
    sample_weight: np.ndarray
    is_squared: bool  # or else cross-entropy
    noise: float
    sparsity: float
    sparsity_weight: float
    lowest: int  # the lowest level that learns; past the last, only the loss is taken


@inlined
def _own(team: Team, buffers: np.ndarray, level: Level) -> np.ndarray:
    return block(buffers, level.own)[level.stride * own_part(team) :]


@inlined
def _deltas(team: Team, net: Network, level: int) -> np.ndarray:
    """Those of a decoder are not shared, since no other part reads them."""
    if net.decodes and level + 1 == len(net.levels):
        return _own(team, net.buffers, net.levels[level])[ERRORS]
    return block(net.buffers, net.levels[level].shared)[DELTAS]


@inlined
def _codes(net: Network) -> np.ndarray:
    """The decoder's input, for all parts. `_backward` overwrites it a phase later."""
    return block(net.buffers, net.levels[-2].shared)[DELTAS]


@inlined
def _forward(
    team: Team, net: Network, goal: Objective, level: int, m: int, units: Span, key: Key
) -> None:
    """A hidden level's outputs, and their slopes for the way back."""
    here = net.levels[level]
    own = _own(team, net.buffers, here)
    H, slopes = own[OUTPUTS, 1 : m + 1], own[SLOPES, 1 : m + 1]
    errors, offset = own[ERRORS, 1 : m + 1], own[OUTPUTS, 0]
    kind, gain = here.kind, H.dtype.type(here.gain)
    fill_rows(H, block(net.parameters, here.bias)[0, 0], units)
    add_partials(H, block(net.buffers, here.shared)[PARTIALS:], 1, units)
    activate(kind, H, units)
    fill_rows(errors, net.zeros, units)
    if goal.sparsity_weight:
        weight = goal.sparsity_weight / here.gain
        sparsity_deltas(kind, H, errors, goal.sparsity, weight, units)
    for i in range(m):
        for j in span(units):
            slopes[i, j] = slope(kind, H[i, j]) * gain
            H[i, j] = (H[i, j] - offset[j]) * gain
    if here.dropout and goal.lowest < len(net.levels):
        drop(H, slopes, here.dropout, units, key)
    if net.decodes and level + 2 == len(net.levels):
        centre(_codes(net)[1 : m + 1], H, net.zeros, 1.0, units)


@inlined
def _contribute(
    team: Team,
    net: Network,
    A: np.ndarray,
    source: int,
    target: int,
    units: Span,
    skips: bool,
) -> None:
    """This part's share of ``A @ W`` at level `target`, for the W of level `source`."""
    level = net.levels[target]
    W = block(net.parameters, net.levels[source].weights)[0]
    partial = block(net.buffers, level.shared)[PARTIALS + own_part(team), : len(A)]
    fill_rows(partial, net.zeros, (0, level.width))
    first = 1 - skips
    add_product(A[first:], W, partial[first:], units, (0, level.width), skips)


@inlined
def _output(team: Team, net: Network, goal: Objective, picks: np.ndarray) -> float:
    """The last level's deltas, and the weighted loss."""
    top, m = net.levels[-1], len(picks)
    own, shared = _own(team, net.buffers, top), block(net.buffers, top.shared)
    below = net.levels[-2]
    (first, last), columns = share(team, m, 1), (0, top.width)
    if net.decodes:
        (first, last), columns = (0, m), share(team, top.width, panel(own))
    sums = own[OUTPUTS, 1 + first : 1 + last]
    fill_rows(sums, block(net.parameters, top.bias)[0, 0], columns)
    if net.decodes:
        W = block(net.parameters, top.weights)[0]
        add_transposed_product(_codes(net)[1:], W, sums, below.width, columns)
    else:
        add_partials(sums, shared[PARTIALS:], 1 + first, columns)
    targets = own[SLOPES, 1 + first :]
    deltas = _deltas(team, net, len(net.levels) - 1)[1 + first :]
    gather(goal.targets, picks[first:last], targets, columns, 0)
    loss = 0.0
    for i in range(last - first):
        weight = goal.sample_weight[picks[first + i]]
        loss += weight * output_deltas(
            top.kind,
            sums[i : i + 1],
            targets[i:],
            deltas[i:],
            weight / m,
            goal.is_squared,
            columns,
        )
    return loss


@inlined
def _backward(team: Team, net: Network, level: int, m: int, units: Span) -> None:
    """A hidden level's deltas, from those above."""
    here, above = net.levels[level], net.levels[level + 1]
    own, shared = _own(team, net.buffers, here), block(net.buffers, here.shared)
    errors, slopes = own[ERRORS, 1 : m + 1], own[SLOPES, 1:]
    if net.decodes and level + 2 == len(net.levels):
        add_partials(errors, shared[PARTIALS:], 1, units)
    else:
        deltas = block(net.buffers, above.shared)[DELTAS, 1:]
        W = block(net.parameters, above.weights)[0]
        add_transposed_product(deltas, W, errors, above.width, units)
    deltas = shared[DELTAS, 1 : m + 1]
    for i in range(m):
        for j in span(units):
            deltas[i, j] = errors[i, j] * slopes[i, j]
    if level == 1 and net.skips:
        fill_rows(shared[DELTAS, :1], net.zeros, units)
        add_column_sums(shared[DELTAS, 0], deltas, -1.0, units)


@inlined
def _update(team: Team, net: Network, level: int, m: int, step: Step) -> None:
    here, below = net.levels[level], net.levels[level - 1]
    inputs = _own(team, net.buffers, below)[OUTPUTS, : m + 1]
    deltas = _deltas(team, net, level)[: m + 1]
    rate, momentum, decay = step.rate * here.rate, step.momentum, step.decay
    units, bias = (
        share(team, here.width, panel(inputs)),
        block(net.parameters, here.bias),
    )
    descend_bias(
        net.ones, deltas[1:], bias, units, Step(step.method, rate, momentum, 0.0)
    )

    skips, width = net.skips and level == 1, here.width
    if net.decodes and level + 1 == len(net.levels):
        inputs, deltas, width = deltas, _codes(net)[: m + 1], below.width
        # The decoder's gradient waits in the velocity for the encoder's.
        if net.is_tied:
            rate, decay = 0.0, 0.0
    else:
        units = share(team, below.width, panel(inputs))
        momentum = 1.0 if net.is_tied else momentum
    P, now = (
        block(net.parameters, here.weights),
        Step(step.method, rate, momentum, decay),
    )
    descend(inputs[1 - skips :], deltas[1 - skips :], P, units, (0, width), now, skips)


@inlined
def _limit_norms(team: Team, net: Network, level: int) -> None:
    """Scale down the incoming weights of each unit whose norm is over the limit."""
    here, n_inputs = net.levels[level], net.levels[level - 1].width
    W = block(net.parameters, here.weights)[0]
    buffers = block(net.buffers, here.shared)
    columns, grain = (0, here.width), panel(W)
    while take_part(team):
        squares = buffers[PARTIALS + own_part(team), :2]
        fill_rows(squares, net.zeros, columns)
        for i in span(share(team, n_inputs, grain)):
            for j in span(columns):
                squares[1, j] += W[i, j] * W[i, j]
    factors = buffers[DELTAS, :1]
    while take_part(team):
        units = share(team, here.width, grain)
        fill_rows(factors, net.zeros, units)
        add_partials(factors, buffers[PARTIALS:], 1, units)
        for j in span(units):
            factors[0, j] = min(1.0, here.max_norm / np.sqrt(factors[0, j]))
    while take_part(team):
        for i in span(share(team, n_inputs, grain)):
            for j in span(columns):
                W[i, j] *= factors[0, j]


@kernel
def train_network(
    team: Team, batches: Batches, step: Step, rows: Rows, net: Network, goal: Objective
) -> None:
    """Train on `batches`."""
    float_mode = swap_float_mode(-1)
    top, grain = len(net.levels) - 1, panel(net.buffers)
    learns = goal.lowest <= top
    for batch in range(len(batches.rates)):
        start = batches.bounds[batch]
        picks = batches.order[start : batches.bounds[batch + 1]]
        m = len(picks)
        for level in range(top):
            here, key = net.levels[level], Key(batches.seed, level, start)
            while take_part(team):
                own = _own(team, net.buffers, here)
                outputs = own[OUTPUTS, : m + 1]
                units = share(team, here.width, grain)
                if level:
                    _forward(team, net, goal, level, m, units, key)
                else:
                    gather(rows, picks, outputs[1:], units, 0)
                    if learns and here.dropout:
                        drop(outputs[1:], own[SLOPES], here.dropout, units, key)
                    elif goal.noise:
                        add_noise(outputs[1:], goal.noise, units, key)
                if not (net.decodes and level + 1 == top):
                    skips = net.skips and level == 0
                    _contribute(team, net, outputs, level + 1, level + 1, units, skips)

        now = Step(step.method, batches.rates[batch], step.momentum, step.decay)
        while take_part(team):
            add_loss(team, _output(team, net, goal, picks))
            if net.decodes and learns:
                deltas = _deltas(team, net, top)[: m + 1]
                units = share(team, net.levels[top].width, grain)
                _contribute(team, net, deltas, top, top - 1, units, False)
                _update(team, net, top, m, now)
        for level in range(top, goal.lowest - 1, -1):
            while take_part(team):
                if level > goal.lowest:
                    units = share(team, net.levels[level - 1].width, grain)
                    _backward(team, net, level - 1, m, units)
                if not (net.decodes and level == top):
                    _update(team, net, level, m, now)
        for level in range(goal.lowest, top + 1 - net.decodes):
            if net.levels[level].max_norm:
                _limit_norms(team, net, level)
    swap_float_mode(float_mode)
