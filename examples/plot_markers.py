"""
Marker genes of four childhood tumours
======================================

Train on the 63 training samples of Khan et al. (2001), ask which genes the network
relies on, and check them on the 20 test samples, which had no part in choosing them.
"""

# %%
# This copy of the data has no gene names, so the genes are numbered.

# sphinx_gallery_thumbnail_number = 2
import matplotlib.pyplot as plt
import pandas as pd

from skdeep.datasets import load_srbct
from skdeep.expression import make_classifier, rank_genes
from skdeep.plot import EmbeddingDisplay, MarkerDisplay, TrainingCurveDisplay

srbct = load_srbct()
X = pd.DataFrame(srbct.data).rename(columns=lambda column: f"gene{column + 1}")
y, is_test = srbct.target, srbct.split == "test"

model = make_classifier(random_state=0).fit(X[~is_test], y[~is_test])
print(f"Test accuracy: {model.score(X[is_test], y[is_test]):.0%}")
_ = TrainingCurveDisplay.from_estimator(model)

# %%
# A positive score means that higher expression speaks for the class.
attributions = rank_genes(model, X[~is_test])
attributions.head(8).round(2)

# %%
# Markers always separate the samples that they were chosen on. These also separate
# the test samples.
_ = MarkerDisplay.from_estimator(
    model, X[is_test], y[is_test], attributions=attributions
)

# %%
# In the hidden layer, the test samples (solid) lie near the training samples (faint)
# of their class.
_ = EmbeddingDisplay.from_estimator(model, X, y, held_out=is_test)
plt.show()
