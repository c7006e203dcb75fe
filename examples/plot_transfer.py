"""
Transfer from a large cohort to a small one
===========================================

A public cohort without labels can show which genes move together. A small study then
only has to learn which of those programmes go with its classes.
"""

# %%
# The cohorts are simulated, in a way that suits transfer: both have the same ten gene
# programmes, and the disease shifts one of them. Their labs differ in sequencing depth.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from skdeep import DeepMLPClassifier, RBMTransformer
from skdeep.expression import GeneScaler, make_classifier

rng = np.random.default_rng(0)
levels = rng.normal(4, 1.5, size=2000)
programmes = rng.normal(0, 0.15, size=(10, 2000)) * (rng.random((10, 2000)) < 0.1)


def cohort(n_samples, depth):
    is_ill = np.arange(n_samples) % 2
    activity = rng.normal(size=(n_samples, 10))
    activity[:, 0] += 3 * is_ill
    logs = levels + activity @ programmes + rng.normal(0, 0.6, (n_samples, 2000))
    return rng.poisson(depth * np.exp(logs)), is_ill


atlas, _ = cohort(1000, depth=3)
X_test, y_test = cohort(400, depth=1)

# %%
# The layers are fitted once. Each classifier fine-tunes a copy of them.
layers = make_pipeline(GeneScaler(), RBMTransformer(32, random_state=0)).fit(atlas)
models = {
    "the study alone": make_classifier(random_state=0),
    "the large cohort": DeepMLPClassifier(
        pretrain=FrozenEstimator(layers), random_state=0
    ),
}
sizes = [6, 12, 24, 48]
studies = [[cohort(size, depth=1) for _ in range(5)] for size in sizes]

_, ax = plt.subplots(layout="constrained")
for name, model in models.items():
    scores = np.array(
        [[model.fit(*study).score(X_test, y_test) for study in row] for row in studies]
    )
    mean, deviation = scores.mean(axis=1), scores.std(axis=1)
    ax.errorbar(sizes, mean, deviation, marker="o", capsize=3, label=name)
ax.set(xlabel="Samples in the study", xticks=sizes)
ax.set(ylabel="Test accuracy (mean and SD of 5 studies)")
ax.legend(title="Pretrained on")
plt.show()
