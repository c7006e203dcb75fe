"""
Drawing digits with a belief network
====================================

A :class:`~skdeep.DBNClassifier` models images and labels together. It classifies an
image by the label that suits it best, and run backwards it draws images for a label.
"""

# %%
# Two RBMs are pretrained. The second then learns the labels too, and wake-sleep
# fine-tunes the whole. A sparse top layer gives each unit a few kinds of image.
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from skdeep import DBNClassifier, RBMTransformer

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, random_state=0)
layers = make_pipeline(RBMTransformer(128), RBMTransformer(256, sparsity=0.1))
model = DBNClassifier(pretrain=layers, random_state=0).fit(X_train, y_train)
print(f"Test accuracy: {model.score(X_test, y_test):.0%}")

# %%
# Each column holds five draws of one class.
images = model.sample(np.tile(model.classes_, 5), random_state=0).reshape(-1, 8, 8)
_, axes = plt.subplots(5, 10, figsize=(8, 4.4), layout="constrained")
for ax, image in zip(axes.flat, images, strict=True):
    ax.imshow(image, cmap="gray_r", vmin=0, vmax=1)
    ax.set_axis_off()
for ax, label in zip(axes[0], model.classes_, strict=True):
    ax.set_title(label)
plt.show()
