"""
Gene sequences as k-mer counts
==============================

A network needs rows of one length, and sequences differ in length. Counting each word
of k bases gives such rows. :class:`~sklearn.feature_extraction.text.CountVectorizer`
does that, and its sparse counts feed a stack of autoencoders as they are.
"""

# %%
# The sequences are simulated. Each of four gene families descends from one ancestor.
# A read is a fragment of it, with a quarter of its bases drawn anew.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from skdeep import AutoencoderTransformer, DeepMLPClassifier

rng = np.random.default_rng(0)
bases = list("ACGT")
ancestors = {family: rng.choice(bases, 400) for family in ("A", "B", "C", "D")}


def read(ancestor):
    start = rng.integers(100)
    fragment = ancestor[start : start + rng.integers(200, 300)]
    is_changed = rng.random(len(fragment)) < 0.25
    return "".join(np.where(is_changed, rng.choice(bases, len(fragment)), fragment))


families = rng.choice(list(ancestors), 600)
sequences = [read(ancestors[family]) for family in families]
train, test, y_train, y_test = train_test_split(sequences, families, random_state=0)
print(train[0][:60], y_train[0])

# %%
# The classifier fine-tunes both autoencoders. The vocabulary of 5-mers stays fixed.
model = make_pipeline(
    CountVectorizer(analyzer="char", ngram_range=(5, 5)),
    AutoencoderTransformer(64, random_state=0),
    AutoencoderTransformer(16, random_state=0),
    DeepMLPClassifier(random_state=0),
).fit(train, y_train)
print("Weights:", [weights.shape for weights in model[-1].coefs_])
print(f"Test accuracy: {model.score(test, y_test):.0%}")

# %%
# The test reads in the last hidden layer, before and after it has seen any label.
pretrained = model[:-1].transform(test)
panels = {"Pretrained": pretrained, "Fine-tuned": model[-1].hidden_features(pretrained)}
_, axes = plt.subplots(1, 2, figsize=(8, 4), layout="constrained")
for ax, (title, features) in zip(axes, panels.items(), strict=True):
    points = PCA(2).fit_transform(features)
    for family in ancestors:
        ax.scatter(*points[y_test == family].T, s=12, label=f"Family {family}")
    ax.set(title=title, xlabel="Component 1", ylabel="Component 2")
axes[0].legend()
plt.show()
