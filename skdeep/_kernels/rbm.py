"""CD-k, REBA-k and PCD: one Gibbs chain, and one product for its statistics.

With x and y centred, the gradient is ``left.T @ right``, for two stacks of blocks that
are each as tall as the batch::

    CD, PCD   left = x(0), x(k)                 right = -y(0), y(k)
    REBA      left = e_x(1), x(1), e_x(2), ...  right = y(0), e_y(1), y(1), ...
    REBA-1    left = x(0), x(1)                 right = -y(0), y(0) + e_y(1)

The last is for linear visible units that are not sampled: e_x(1) is x(1) - x(0).

The blocks start at row 1. To skip the zeros of x, it is left uncentred, and row 0 of
`left` holds its offset. A thread keeps to its own visible units and their rows of W,
so only hidden values pass between cores.
"""

from typing import NamedTuple

import numpy as np

from skdeep._kernels.blocks import add_column_sums, add_partials, centre, fill_rows
from skdeep._kernels.draws import Key
from skdeep._kernels.jit import (
    Span,
    inlined,
    inner,
    keep_apart,
    kernel,
    reduction,
    span,
)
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
    own_copy,
    own_part,
    share,
    swap_float_mode,
    take_part,
)
from skdeep._kernels.units import IDENTITY, activate, activate_and_sample, slope

RULES = ("cd", "reba", "pcd")
CD, REBA, PCD = range(len(RULES))


class Gibbs(NamedTuple):
    """The settings of the chain."""

    rule: int
    k: int
    hidden_kind: int
    visible_kind: int
    sample_hidden: bool
    sample_visible: bool
    offset_rate: float
    sparsity: float
    sparsity_weight: float


class Machine(NamedTuple):
    """An RBM whose hidden units act as ``y - hidden_offset`` on the visible ones."""

    weights: np.ndarray
    hidden_bias: np.ndarray
    visible_bias: np.ndarray
    visible_offset: np.ndarray  # taken from the visible units' values
    hidden_offset: np.ndarray
    fantasy: np.ndarray  # the hidden states that persist in PCD


class Workspace(NamedTuple):
    """`left`, `visible` and `hidden` come in copies; see `count_copies`."""

    skips: bool
    left: np.ndarray
    right: np.ndarray
    partials: np.ndarray
    visible: np.ndarray
    hidden: np.ndarray  # y, then a spare block
    states: np.ndarray  # hidden states, then the move of their offset, then PCD's y(0)
    visible_gradient: np.ndarray
    hidden_gradient: np.ndarray
    zeros: np.ndarray
    one: np.ndarray


@inner
def _block(gibbs: Gibbs, m: int, p: int) -> int:
    """The row of the stacks at which the pair of blocks for step `p` starts."""
    return 1 + 2 * m * (p - 1) if gibbs.rule == REBA and p else 1


@inner
def _has_errors(gibbs: Gibbs) -> bool:
    """Whether `left` holds e_x, which has no zeros to skip."""
    is_linear = gibbs.visible_kind == IDENTITY and not gibbs.sample_visible
    return gibbs.rule == REBA and not (is_linear and gibbs.k == 1)


@reduction
def _compare(
    x: np.ndarray,
    values: np.ndarray,
    offset: np.ndarray,
    before: np.ndarray,
    changes: np.ndarray,
    weight: float,
    columns: Span,
) -> float:
    """Centre `values` into `x`, add up its weighted changes, and sum their squares."""
    keep_apart()
    distance, size = 0.0, x.dtype.type(weight)
    for i in range(len(x)):
        total = x.dtype.type(0)
        for j in span(columns):
            now = values[i, j] - offset[j]
            change = now - before[i, j]
            x[i, j] = now
            changes[0, j] += size * change
            total += change * change
        distance += total
    return distance


@inner
def _replace_by_error(
    kind: int, before: np.ndarray, now: np.ndarray, units: np.ndarray, columns: Span
) -> None:
    """REBA's error: the change in the units, times their slope."""
    keep_apart()
    for i in range(len(before)):
        for j in span(columns):
            before[i, j] = (now[i, j] - before[i, j]) * slope(kind, units[i, j])


@inlined
def _follow_means(
    gibbs: Gibbs, rbm: Machine, work: Workspace, y: np.ndarray, columns: Span
) -> None:
    """Move the hidden offsets, and start the bias's gradient from the sparsity."""
    means, move, offset = work.right[0], work.states[len(y)], rbm.hidden_offset
    real = means.dtype.type
    fill_rows(work.right[:1], work.zeros, columns)
    add_column_sums(means, y, 1 / len(y), columns)
    for j in span(columns):
        move[j] = real(gibbs.offset_rate) * (means[j] - offset[j])
        offset[j] += move[j]
        excess = means[j] - real(gibbs.sparsity)
        work.hidden_gradient[0, j] = real(gibbs.sparsity_weight) * excess
        means[j] = 0


@inlined
def _up(
    team: Team, gibbs: Gibbs, rbm: Machine, work: Workspace, m: int, p: int, key: Key
) -> None:
    """Finish y(p), its statistics, and the states that drive the next step."""
    rule, kind = gibbs.rule, gibbs.hidden_kind
    offset, zeros, right = rbm.hidden_offset, work.zeros, work.right
    columns = share(team, len(offset), panel(right))
    hidden = work.hidden[own_copy(team, len(work.hidden))]
    y, spare = hidden[:m], hidden[-m:]
    fill_rows(y, rbm.hidden_bias[0, 0], columns)
    add_partials(y, work.partials, 1, columns)

    is_fantasy = rule == PCD and p == 0
    if gibbs.sample_hidden and (p < gibbs.k or rule == PCD) and not is_fantasy:
        drive = spare
        activate_and_sample(kind, y, drive, columns, key)
    else:
        drive = rbm.fantasy if is_fantasy else y
        activate(kind, y, columns)
    if p < gibbs.k:
        centre(work.states[:m], drive, offset, 1.0, columns)
    elif rule == PCD:
        centre(rbm.fantasy[:m], drive, zeros, 1.0, columns)
    if p == 0:
        if rule == PCD:
            centre(work.states[m + 1 : 2 * m + 1], y, offset, 1.0, columns)
        _follow_means(gibbs, rbm, work, y, columns)

    row = _block(gibbs, m, p) + m * (p > 0)
    statistic = right[row : row + m]
    if rule == REBA and p < gibbs.k:
        following = _block(gibbs, m, p + 1)
        centre(right[following : following + m], drive, offset, 1 / m, columns)
    if rule == REBA and p > 0:
        centre(spare, y, offset, 1 / m, columns)
        _replace_by_error(kind, spare, right[row - m :], y, columns)  # -e_y
        centre(statistic, spare, zeros, -1.0, columns)
    elif rule != REBA and p % gibbs.k == 0:
        centre(statistic, y, offset, 1 / m if p else -1 / m, columns)
    else:
        return
    add_column_sums(right[0], statistic, -1.0, columns)
    if rule == REBA and not _has_errors(gibbs):
        for i in range(1, m + 1):
            for j in span(columns):
                right[m + i, j] += right[i, j]
                right[i, j] = -right[i, j]


@inlined
def _down(
    team: Team, gibbs: Gibbs, rbm: Machine, work: Workspace, m: int, p: int, key: Key
) -> float:
    """Compute x(p) and its statistics. Step 1 returns the reconstruction error."""
    kind, offset = gibbs.visible_kind, rbm.visible_offset
    W, bias, gradient = rbm.weights[0], rbm.visible_bias[0, :1], work.visible_gradient
    columns, copy = share(team, len(offset), panel(W)), own_copy(team, len(work.left))
    left, visible = work.left[copy, _block(gibbs, m, p) :], work.visible[copy]
    before, x = left[:m], left[m : 2 * m]
    # PCD's chain does not reconstruct the data, so its loss takes rows of its own.
    is_apart = gibbs.rule == PCD and p == 1
    sums = visible[: 2 * m + 1 if is_apart else m + (p == 1)]
    fill_rows(sums, bias[0], columns)
    add_transposed_product(work.states, W, sums, len(rbm.hidden_offset), columns)
    if p == 1:  # the bias makes up for the move of the hidden offset
        fill_rows(bias, sums[m], columns)
        fill_rows(gradient, work.zeros, columns)

    means = sums[m + 1 :] if is_apart else sums[:m]
    states = visible[-m:] if gibbs.sample_visible else sums[:m]
    if gibbs.sample_visible:
        activate_and_sample(kind, sums[:m], states, columns, key)
    activate(kind, sums[m * gibbs.sample_visible :], columns)
    has_states, has_errors = gibbs.sample_visible or is_apart, _has_errors(gibbs)
    weight = 1 / m if p == gibbs.k and not has_errors else 0.0
    loss = _compare(
        x, means, offset, before, gradient, weight * (not has_states), columns
    )
    if has_errors:
        _replace_by_error(kind, before, x, means, columns)
        add_column_sums(gradient[0], before, 1 / m, columns)
    if has_states:
        _compare(x, states, offset, before, gradient, weight, columns)
    if gibbs.rule == REBA and p < gibbs.k:
        centre(left[2 * m : 3 * m], x, work.zeros, 1.0, columns)
    return loss if p == 1 else 0.0


@kernel
def train_rbm(
    team: Team,
    batches: Batches,
    step: Step,
    rows: Rows,
    gibbs: Gibbs,
    rbm: Machine,
    work: Workspace,
) -> None:
    """Train on `batches`. The loss is the squared error."""
    float_mode = swap_float_mode(-1)
    n_visible, n_hidden = len(rbm.visible_offset), len(rbm.hidden_offset)
    right, P, grain = work.right, rbm.weights, panel(work.left)
    for batch in range(len(batches.rates)):
        start = batches.bounds[batch]
        picks = batches.order[start : batches.bounds[batch + 1]]
        m = len(picks)
        for p in range(gibbs.k + 1):
            while take_part(team):
                units = share(team, n_visible, grain)
                left = work.left[own_copy(team, len(work.left))]
                skips = work.skips and p == 0
                if p == 0:
                    gather(rows, picks, left[1:], units, 0)
                else:
                    key = Key(batches.seed, 2 * p - 1, start)
                    add_loss(team, _down(team, gibbs, rbm, work, m, p, key))
                x = left[_block(gibbs, m, p) + m * (p > 0) - skips :]
                partial = work.partials[own_part(team), 1 - skips : 1 + m]
                fill_rows(partial, work.zeros, (0, n_hidden))
                add_product(x, P[0], partial, units, (0, n_hidden), skips)
            while take_part(team):
                _up(team, gibbs, rbm, work, m, p, Key(batches.seed, 2 * p, start))

        now = Step(step.method, batches.rates[batch], step.momentum, step.decay)
        first, last = 1 - work.skips, _block(gibbs, m, gibbs.k) + 2 * m
        skips = work.skips and not _has_errors(gibbs)
        while take_part(team):
            units, columns = share(team, n_visible, grain), share(team, n_hidden, grain)
            left = work.left[own_copy(team, len(work.left)), first:]
            descend(left, right[first:last], P, units, (0, n_hidden), now, skips)
            descend_bias(work.one, work.visible_gradient, rbm.visible_bias, units, now)
            add_column_sums(work.hidden_gradient[0], right[:1], -1.0, columns)
            descend_bias(work.one, work.hidden_gradient, rbm.hidden_bias, columns, now)
    swap_float_mode(float_mode)
