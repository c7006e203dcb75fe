"""The files of an evaluation, with a report that needs no other file."""

import base64
import io
import json
import platform
import warnings
from importlib.metadata import version
from typing import Any

import jinja2
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import skdeep
from skdeep.expression._study.evaluation import Evaluation
from skdeep.expression._study.scores import N_RESAMPLES
from skdeep.plot import EmbeddingDisplay, MarkerDisplay, TrainingCurveDisplay

from . import tables, wording

FILES = ("report.html", "metrics.json", "predictions.csv", "genes.csv")
MARKERS_SHOWN = 10
HEAT_MAP_ROWS = 40
SAMPLES_SHOWN = 15
_LIBRARIES = ("scikit-learn", "numpy", "scipy", "numba", "pandas")
# The browser draws the text, so it stays sharp and may be in any script.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "skdeep", "font.size": 9}


def render(evaluation: Evaluation, inputs: dict[str, Any]) -> dict[str, bytes]:
    """The content of each of `FILES`. `inputs` say what was evaluated."""
    versions = {"skdeep": skdeep.__version__, "python": platform.python_version()}
    metrics = {
        **evaluation.metrics,
        "inputs": inputs,
        "warnings": evaluation.cohort.cautions,
        "notes": evaluation.cohort.notes,
        "versions": versions | {name: version(name) for name in _LIBRARIES},
    }
    held_out, genes = (
        tables.held_out_columns(evaluation),
        tables.gene_columns(evaluation),
    )
    contents = (
        _page(
            evaluation, metrics, pd.DataFrame(held_out), pd.DataFrame(genes)
        ).encode(),
        (json.dumps(metrics, indent=2) + "\n").encode(),
        tables.to_csv(held_out),
        tables.to_csv(genes),
    )
    return dict(zip(FILES, contents, strict=True))


def _page(
    evaluation: Evaluation,
    metrics: dict[str, Any],
    held_out: pd.DataFrame,
    genes: pd.DataFrame,
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    held_out["confidence"] = evaluation.predictions["network"].probabilities.max(axis=1)
    held_out["wrong"] = held_out["prediction"] != held_out["label"]
    doubtful = held_out[held_out["wrong"] | held_out["atypical"]]
    markers = genes[(genes["rank"] <= MARKERS_SHOWN) & (genes["attribution"] != 0)]
    return environment.get_template("report.html.jinja").render(
        **metrics,
        verdict=wording.verdict(metrics),
        wording=wording,
        caveat=wording.caveat(metrics),
        control=wording.control(metrics["classes"]),
        n_doubtful=len(doubtful),
        doubtful=doubtful.sort_values(["wrong", "confidence"], ascending=False)
        .head(SAMPLES_SHOWN)
        .to_dict("records"),
        markers={
            name: rows.to_dict("records") for name, rows in markers.groupby("class")
        },
        top=tables.TOP,
        n_resamples=N_RESAMPLES,
        model=evaluation.first_model,
        figures=_figures(evaluation),
        zip=zip,
    )


def _figures(evaluation: Evaluation) -> dict[str, str]:
    """Plots of the first fold's model, as addresses that hold their image."""
    cohort, model, (train, test) = (
        evaluation.cohort,
        evaluation.first_model,
        evaluation.folds[0],
    )
    refused = list(evaluation.predictions["network"].refusals)
    test = test[~np.isin(cohort.samples[test], refused)]
    rows = np.union1d(cohort.labelled(train), test)
    X, y = cohort.X[rows], cohort.y[rows]
    scores = pd.DataFrame(np.nanmean(evaluation.attributions, axis=0))
    n_genes = int(np.clip(HEAT_MAP_ROWS // len(cohort.classes), 1, MARKERS_SHOWN))
    names = cohort.genes
    if cohort.symbols is not None:
        names = np.where(cohort.symbols != "", cohort.symbols, names)

    plt.switch_backend("svg")
    with plt.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        by_position = MarkerDisplay.from_estimator(
            model, X, y, n_genes=n_genes, attributions=scores
        )
        plt.close(by_position.figure_)
        displays: dict[str, Any] = {
            "markers": MarkerDisplay(
                by_position.values, names[by_position.genes], y
            ).plot(),
            "embedding": EmbeddingDisplay.from_estimator(
                model, X, y, held_out=np.isin(rows, test)
            ),
            "curves": TrainingCurveDisplay.from_estimator(model),
        }
        return {name: _address(display.figure_) for name, display in displays.items()}


def _address(figure: Any) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    plt.close(figure)
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
