"""Print the table and draw the chart of what `speed.py` measured last.

python benchmarks/speed_report.py
"""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import ScalarFormatter

HERE = Path(__file__).parent
MODELS = {
    "cd": "RBM, CD",
    "reba": "RBM, REBA",
    "autoencoder": "Autoencoder",
    "classifier": "Classifier",
}
WORK = {
    "wide": "200 × 20,000 genes",
    "cohort": "1,000 × 20,000 genes",
    "sparse": "20,000 × 15,000, sparse",
    "small": "Digits, batch 10",
    "mnist-10": "MNIST, batch 10",
    "mnist-32": "MNIST, batch 32",
    "mnist-128": "MNIST, batch 128",
}


def print_rows(results):
    for work in WORK:
        for model, label in MODELS.items():
            row = results[work][model]
            both = "skdeep", row["fastest"]
            cells = [
                work,
                f'"{label}"',
                *(f"{row['seconds'][who]:.3g}" for who in both),
                row["fastest"],
                f"**{row['ratio']:.1f}**",
                f"{row['gflops'] / row['rate']:.0%}",
                " / ".join(f"{row['megabytes'][who]:.0f}" for who in both),
                f"{row['score']:.2f} / {row['peer_score']:.2f}",
            ]
            print("   " + ", ".join(cells))


def draw(results):
    figure, axes = plt.subplots(figsize=(7.5, 4.4), layout="constrained")
    for index, (model, label) in enumerate(MODELS.items()):
        ratios = np.array([results[work][model]["ratio"] for work in WORK])
        places = np.arange(len(WORK)) + (index - 1.5) * 0.21
        bars = axes.barh(places, ratios - 1, 0.2, left=1, label=label)
        texts = [f"{ratio:.{0 if ratio >= 10 else 1}f}" for ratio in ratios]
        axes.bar_label(bars, texts, padding=2, fontsize=7)
    axes.set_yticks(range(len(WORK)), WORK.values())
    axes.set(xscale="log", xlim=(0.9, 150), xticks=[1, 2, 5, 10, 20, 50, 100])
    axes.set_xlabel("Times as fast as the fastest of PyTorch, JAX and scikit-learn")
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(HERE.parent / "doc" / "speed.png", dpi=110)


if __name__ == "__main__":
    results = json.loads((HERE / "speed.json").read_text())
    print_rows(results)
    draw(results)
