"""The commands and their options."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer
from sklearn.utils import Bunch
from typer import Argument, Option

import skdeep
from skdeep._persistence import read_model, write_model
from skdeep._persistence.atomic import check_destination, write_files
from skdeep.datasets import load_srbct
from skdeep.expression import read_expression
from skdeep.expression._read.names import listing, match
from skdeep.expression._study import evaluation
from skdeep.expression._study.cohort import Cohort, assemble_cohort
from skdeep.expression._study.evaluation import Protocol

from . import tables, terminal, wording

app = typer.Typer(
    help="Classify gene-expression samples with a pretrained deep network.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _reading(text: str, **options: Any) -> Any:
    return Option(help=text, rich_help_panel="Reading", show_default=False, **options)


Matrix = Annotated[
    Path, Argument(metavar="MATRIX", help="An expression file, or a 10x folder.")
]
Labels = Annotated[
    str, Option(help="A sample sheet, a CLS file, or an annotation in MATRIX.")
]
LabelColumn = Annotated[str | None, Option(help="The sheet's column of labels.")]
Groups = Annotated[
    str | None,
    Option(help="An annotation, such as the patient, whose samples stay in one fold."),
]
Batch = Annotated[
    str | None, Option(help="An annotation of batches, to leave each one out in turn.")
]
Tune = Annotated[
    bool, Option("--tune", help="Choose settings by an inner cross-validation.")
]
Folds = Annotated[int, Option(min=2, help="The folds of the cross-validation.")]
Seed = Annotated[int, Option(min=0, max=2**31, help="Seeds the folds and the network.")]
Folder = Annotated[Path, Option(help="The folder for the report and the tables.")]
Orientation = Annotated[
    Literal["auto", "genes_in_rows", "samples_in_rows"],
    _reading("genes_in_rows or samples_in_rows, for a plain table.", metavar="WAY"),
]
Annotations = Annotated[
    list[str] | None,
    _reading("A column or row of numbers that is not expression. May be repeated."),
]
Worksheet = Annotated[str | None, _reading("The worksheet with the values.")]
Decimal = Annotated[Literal[".", ","] | None, _reading("The decimal mark.")]
Encoding = Annotated[str, _reading("The encoding of text files, if not UTF-8.")]


def _show_version(is_asked: bool) -> None:
    if is_asked:
        terminal.say(f"skdeep {skdeep.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


@app.command()
def evaluate(
    context: typer.Context,
    matrix: Matrix,
    labels: Labels,
    out: Folder,
    label_column: LabelColumn = None,
    groups: Groups = None,
    batch: Batch = None,
    tune: Tune = False,
    folds: Folds = 5,
    seed: Seed = 0,
    orientation: Orientation = "auto",
    annotations: Annotations = None,
    worksheet: Worksheet = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Cross-validate beside logistic regression, and write a report."""
    with terminal.plain_errors():
        _check_folder(out, [matrix, Path(labels)])
        study = _read(matrix, context, labels=labels, label_column=label_column)
        inputs = {
            "matrix": matrix.absolute().name,
            "labels": Path(labels).name if os.path.isfile(labels) else None,
            "label_column": study.target.name,
            "groups": groups,
            "batch": batch,
        }
        _report(assemble_cohort(study, groups, batch), inputs, out, folds, tune, seed)


@app.command()
def fit(
    context: typer.Context,
    matrix: Matrix,
    labels: Labels,
    out: Annotated[Path, Option(help="The model file to write.")],
    label_column: LabelColumn = None,
    groups: Groups = None,
    tune: Tune = False,
    folds: Folds = 5,
    seed: Seed = 0,
    orientation: Orientation = "auto",
    annotations: Annotations = None,
    worksheet: Worksheet = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Train on all samples, and save the model."""
    with terminal.plain_errors():
        _check_file(out, [matrix, Path(labels)])
        study = _read(matrix, context, labels=labels, label_column=label_column)
        cohort = assemble_cohort(study, groups, None)
        with terminal.progress_bars() as track:
            parts = evaluation.fit(cohort, Protocol(folds, tune, seed, track))
        write_model(out, parts)
        terminal.warn(cohort.cautions)
        terminal.say(
            f"Trained on {len(cohort.labelled()):,} samples of "
            f"{listing(cohort.classes, 10)}. Wrote {out}"
        )


@app.command()
def predict(
    context: typer.Context,
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from skdeep fit.")],
    matrix: Matrix,
    out: Annotated[Path, Option(help="The CSV file to write.")],
    orientation: Orientation = "auto",
    annotations: Annotations = None,
    worksheet: Worksheet = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Label new samples, and flag those unlike the training data."""
    with terminal.plain_errors():
        _check_file(out, [model, matrix])
        parts = read_model(model, trusted=[])
        genes = getattr(parts["model"], "feature_names_in_", None)
        if genes is None or not hasattr(parts["model"], "predict_proba"):
            raise ValueError(f"{model} holds no classifier fitted on named genes.")
        data = _read(matrix, context, known_genes=genes).data
        positions = match(list(genes), data.columns)
        spellings = {name: genes[i] for name, i in positions.items()}
        present = set(data.columns)
        data.columns = [
            name if spellings.get(name) in present else spellings.get(name, name)
            for name in data.columns
        ]
        samples = data.index.to_numpy(object)
        found, flags = evaluation.predict(parts, data, samples)
        write_files(
            {out: tables.to_csv(tables.prediction_columns(samples, found, flags))}
        )

        terminal.warn(evaluation.describe_refusals(found, "They have no prediction."))
        if flags is None:
            terminal.warn(["Only a model from skdeep fit can flag atypical samples."])
        elif flags.any():
            terminal.warn(
                [
                    f"Doubt the predictions of samples unlike the training data "
                    f"({flags.sum():,} of {len(flags):,}): {listing(samples[flags])}."
                ]
            )
        terminal.say(f"Wrote {out}")


@app.command()
def demo(out: Folder = Path("skdeep-demo"), seed: Seed = 0) -> None:
    """Evaluate the bundled data on four childhood tumours, and write a report."""
    with terminal.plain_errors():
        _check_folder(out, [])
        X, y = load_srbct(return_X_y=True)
        samples, genes = (
            np.array([f"{kind}{number + 1}" for number in range(count)], object)
            for kind, count in zip(["tumour", "gene"], X.shape, strict=True)
        )
        credit = (
            "The data are small round blue cell tumours from Khan et al. (2001, Nature "
            "Medicine 7:673). This copy numbers its samples and genes, and names none."
        )
        cohort = Cohort(X, y.astype(object), samples, genes, notes=[credit])
        inputs = {"matrix": "SRBCT", "label_column": "tumour type"}
        inputs |= dict.fromkeys(["labels", "groups", "batch"], "")
        _report(cohort, inputs, out, 5, False, seed)


def _read(matrix: Path, context: typer.Context, **options: Any) -> Bunch:
    """Read with the "Reading" options, which all commands share."""
    given = context.params
    for name in ("orientation", "worksheet", "decimal", "encoding"):
        options[name] = given[name]
    try:
        "".encode(given["encoding"])
    except LookupError:
        raise ValueError(f"There is no encoding {given['encoding']!r}.") from None
    named = [*(given["annotations"] or ()), given.get("groups"), given.get("batch")]
    study = read_expression(matrix, annotations=filter(None, named), **options)
    n_samples, n_genes = study.matrix.shape
    study.notes = [terminal.with_flags(note) for note in study.notes]
    terminal.note([f"Read {n_samples:,} samples and {n_genes:,} genes.", *study.notes])
    return study


def _report(
    cohort: Cohort, inputs: dict[str, Any], out: Path, folds: int, tune: bool, seed: int
) -> None:
    with terminal.progress_bars() as track:
        result = evaluation.evaluate(cohort, Protocol(folds, tune, seed, track))
    files = _reporter().render(result, inputs)
    out.mkdir(parents=True, exist_ok=True)
    write_files({out / name: content for name, content in files.items()})
    terminal.show_scores(result.metrics["scores"])
    terminal.say(
        f"{wording.verdict(result.metrics)} {wording.caveat(result.metrics)}".strip()
    )
    terminal.warn(cohort.cautions)
    terminal.say(f"Wrote {out / 'report.html'}")


def _reporter() -> Any:
    """Loaded on use, so that the other commands do not wait for matplotlib."""
    try:
        from . import report
    except ModuleNotFoundError as error:
        raise ImportError(
            f"The report needs {error.name}, which comes with skdeep's 'cli' extra."
        ) from error
    return report


def _check_folder(out: Path, inputs: list[Path]) -> None:
    """Fail before the work, and not after it."""
    names = _reporter().FILES
    if out.is_dir():
        for name in names:
            _check_file(out / name, inputs)
        return
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"--out must be a folder, but {nearest} is a file.")
    if not os.access(nearest, os.W_OK):
        raise PermissionError(f"Cannot create {out}: {nearest} is read-only.")


def _check_file(out: Path, inputs: Iterable[Path]) -> None:
    check_destination(out)
    for path in filter(os.path.exists, map(os.path.expanduser, inputs)):
        given = Path(path)
        parts = [given]
        if given.is_dir() or ".mtx" in given.suffixes:  # 10x data is several files
            folder = given if given.is_dir() else given.parent
            parts += [*folder.glob("*.tsv*"), *folder.glob("*.mtx*")]
        if out.exists() and any(map(out.samefile, parts)):
            raise ValueError(f"Writing {out} would overwrite an input. Change --out.")
