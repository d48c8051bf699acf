"""Train a displacement expert: from an image patch, predict how far it is off its target.

The data are synthetic: the image is smoothed random noise, and each patch has noise of its own.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

import fastbspline as fb
from fastbspline.regression import BayesianRegression, RelevanceVectorRegression

rng = np.random.default_rng(0)
texture = gaussian_filter(rng.normal(size=(64, 64)), 2.0)
texture /= texture.std()
pixels = np.arange(64.0)
TARGET, WINDOW = 32.0, np.arange(-6.0, 7.0, 2.0)


def patch(down, across):
    """The 7 x 7 samples round a point off the target, by spline interpolation along each axis."""
    rows = fb.interpolate(pixels, texture)(TARGET + down + WINDOW)
    return fb.interpolate(pixels, rows, axis=1)(TARGET + across + WINDOW).ravel()


offsets = rng.uniform(-8, 8, (900, 2))
X = np.array([patch(*offset) for offset in offsets]) + 0.1 * rng.normal(size=(900, 49))
train, test = slice(600), slice(600, None)

linear = BayesianRegression().fit(X[train], offsets[train])
expert = RelevanceVectorRegression().fit(X[train], offsets[train])
print(f"Synthetic data. {len(expert.support_)} of 600 patches are kept, for both directions.")

figure, panels = plt.subplots(1, 2, figsize=(8, 5), sharex=True, sharey=True, layout="constrained")
models = {"linear": linear, "relevance vectors": expert}
for panel, (name, model) in zip(panels, models.items(), strict=True):
    left_over = offsets[test] - model.predict(X[test])
    print(f"RMS error on unseen patches, {name}: {np.sqrt(np.mean(left_over**2)):.2f} pixels")
    panel.plot(*offsets[test].T[::-1], ".", color="0.75", label="before")
    panel.plot(*left_over.T[::-1], ".", label="after one correction")
    panel.set(title=name, xlabel="pixels across", aspect="equal")
panels[0].set(ylabel="pixels down")
figure.legend(handles=list(panels[0].lines), loc="outside lower center", ncols=2)
figure.suptitle("Offsets of unseen synthetic patches from their target")
figure.savefig("displacement_expert.png", dpi=130, bbox_inches="tight")
print("Saved displacement_expert.png")
