"""
Pretraining on samples without a label
======================================

Labels are often dearer than samples. The layers need none, so ``X_unlabeled`` lets them
learn from the rest. Here only a few of the handwritten digits have a label.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skdeep import DeepMLPClassifier, RBMTransformer
from skdeep.plot import WeightsDisplay

X, y = load_digits(return_X_y=True)
X = (X / 16).astype(np.float32)
X, X_test, y, y_test = train_test_split(X, y, test_size=600, random_state=0)

# %%
# The same network is pretrained on the labelled images alone, and on all 1,197. The
# test images serve in neither.
sizes = [1, 2, 5, 10]
scores = {name: np.empty((len(sizes), 5)) for name in ("labelled images", "all images")}
for row, seed in np.ndindex(len(sizes), 5):
    few, rest, labels, _ = train_test_split(
        X, y, train_size=10 * sizes[row], stratify=y, random_state=seed
    )
    model = DeepMLPClassifier(pretrain=RBMTransformer(100), random_state=seed)
    for name, more in zip(scores, (None, rest), strict=True):
        model.fit(few, labels, X_unlabeled=more)
        scores[name][row, seed] = model.score(X_test, y_test)

_, ax = plt.subplots(layout="constrained")
for name, values in scores.items():
    mean, deviation = values.mean(axis=1), values.std(axis=1)
    ax.errorbar(sizes, mean, deviation, marker="o", capsize=3, label=name)
ax.set(xlabel="Labels for each digit", xticks=sizes)
ax.set(ylabel="Test accuracy (mean and SD of 5 draws)")
_ = ax.legend(title="Pretrained on")

# %%
# What the layer learned without labels.
_ = WeightsDisplay.from_estimator(model.pretrain_)
plt.show()
