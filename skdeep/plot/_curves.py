"""Training curves."""

from typing import Any, Self

import numpy as np

from skdeep.expression._unrolled import fitted_steps

from ._drawing import COLORS, axes_or_new


class TrainingCurveDisplay:
    """The loss of each layer, and of fine-tuning, by epoch.

    Parameters
    ----------
    curves : dict of str to dict of str to list of float
        For each panel's title, the named curves to draw in it.

    Attributes
    ----------
    ax_ : ndarray of Axes
        One for each panel.
    figure_ : Figure
        The figure that holds them.

    Examples
    --------
    >>> from skdeep.datasets import load_srbct
    >>> from skdeep.expression import make_classifier
    >>> from skdeep.plot import TrainingCurveDisplay
    >>> model = make_classifier().fit(*load_srbct(return_X_y=True))
    >>> list(TrainingCurveDisplay.from_estimator(model).curves)
    ['1. RBMTransformer', '2. DeepMLPClassifier']
    """

    def __init__(self, curves: dict[str, dict[str, list[float]]]) -> None:
        self.curves = curves

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the curves of every network in a model.

        Parameters
        ----------
        estimator : estimator
            The fitted model.
        ax : sequence of Axes, default=None
            One for each network. By default, a new figure.

        Returns
        -------
        display : TrainingCurveDisplay
            The drawn display.
        """
        networks = [s for s in fitted_steps(estimator) if hasattr(s, "loss_curve_")]
        if not networks:
            raise ValueError("No step of the model has a loss_curve_.")
        curves = {
            f"{number}. {type(network).__name__}": {
                "output layer alone": getattr(network, "head_loss_curve_", []),
                "training": network.loss_curve_,
                "validation": getattr(network, "validation_loss_curve_", []),
            }
            for number, network in enumerate(networks, 1)
        }
        return cls(curves).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : sequence of Axes, default=None
            One for each panel. By default, a new figure.

        Returns
        -------
        display : TrainingCurveDisplay
            Itself.
        """
        n_panels = len(self.curves)
        self.ax_ = np.ravel(axes_or_new(ax, (4 * n_panels, 2.8), n_panels))
        if len(self.ax_) != n_panels:
            raise ValueError(f"ax must hold {n_panels} axes, not {len(self.ax_)}.")
        for panel, (title, curves) in zip(self.ax_, self.curves.items(), strict=True):
            for color, name in zip(COLORS, filter(curves.get, curves), strict=False):
                losses = curves[name]
                panel.plot(range(1, len(losses) + 1), losses, color=color, label=name)
            panel.set(title=title, xlabel="Epoch", ylabel="Loss")
            panel.xaxis.get_major_locator().set_params(integer=True)
            panel.spines[["top", "right"]].set_visible(False)
            if len(panel.lines) > 1:
                panel.legend(frameon=False)
        self.figure_ = self.ax_[0].figure
        return self
