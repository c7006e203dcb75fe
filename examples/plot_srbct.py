"""
Search over the pretraining rule
================================

Khan et al. (2001) classified four kinds of childhood tumour from 2,308 genes. Here a
grid search on their 63 training samples chooses how to scale and pretrain, and their 20
test samples are scored once, at the end.
"""

import time

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skdeep import AutoencoderTransformer, DeepMLPClassifier, RBMTransformer
from skdeep.datasets import load_srbct
from skdeep.expression import GeneScaler

start = time.perf_counter()
srbct = load_srbct()
X, y, is_training = srbct.data, srbct.target, srbct.split == "train"

model = Pipeline(
    [
        ("scale", StandardScaler()),
        ("rbm", RBMTransformer(128, random_state=0)),
        ("ae", AutoencoderTransformer(64, random_state=0)),
        ("clf", DeepMLPClassifier(random_state=0)),  # fine-tunes both layers
    ]
)
grid = {"scale": [StandardScaler(), GeneScaler()], "rbm__rule": ["cd", "reba"]}
search = GridSearchCV(model, grid).fit(X[is_training], y[is_training])

results = search.cv_results_
for setting, score in zip(results["params"], results["mean_test_score"], strict=True):
    print(f"{setting}: cross-validated accuracy {score:.3f}")

# %%
# The best setting, refitted on all 63, meets the test samples.
is_right = search.predict(X[~is_training]) == y[~is_training]
print(f"Chosen: {search.best_params_}")
print(f"Test samples right: {is_right.sum()} of {len(is_right)}")
print(f"Time taken, with any compilation: {time.perf_counter() - start:.1f} s")

# %%
# Each layer's training, and then the fine-tuning of all of them.
from skdeep.plot import TrainingCurveDisplay  # noqa: E402

TrainingCurveDisplay.from_estimator(search.best_estimator_)
