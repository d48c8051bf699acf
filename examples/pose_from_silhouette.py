"""Read the joint angles of a stick figure from its silhouette, with relevance vectors.

The data are synthetic: each picture is drawn here from random angles.
"""

import matplotlib.pyplot as plt
import numpy as np

from fastbspline.regression import RBF, BayesianRegression, RelevanceVectorRegression

JOINTS = ["left shoulder", "left elbow", "right shoulder", "right elbow", "left hip", "right hip"]
LOWEST, HIGHEST = [30, -60, 30, -60, 5, 5], [140, 60, 140, 60, 45, 45]
SIDE = 32


def bones(degrees):
    """The ends of each bone, as complex numbers. Angles are measured from straight down."""
    shoulder, hip, pairs = 0.35j, -0.25j, [(-0.25j, 0.6j)]
    for side, (arm, elbow), leg in [(-1, degrees[0:2], degrees[4]), (1, degrees[2:4], degrees[5])]:
        upper, lower, thigh = -1j * np.exp(1j * side * np.radians([arm, arm + elbow, leg]))
        bend = shoulder + 0.45 * upper
        pairs += [(shoulder, bend), (bend, bend + 0.45 * lower), (hip, hip + 0.7 * thigh)]
    return np.array(pairs).T


def silhouette(degrees):
    """Whether each pixel lies near a bone."""
    axis = np.linspace(-1, 1, SIDE)
    pixels = (axis + 1j * axis[::-1, None])[..., None]
    start, end = bones(degrees)
    share = ((pixels - start) / (end - start)).real.clip(0, 1)
    return np.abs(pixels - start - share * (end - start)).min(axis=-1) < 0.09


def describe(pictures):
    """The share of each 4 x 4 block of pixels that is filled."""
    return pictures.reshape(-1, SIDE // 4, 4, SIDE // 4, 4).mean(axis=(2, 4)).reshape(-1, 64)


angles = np.random.default_rng(0).uniform(LOWEST, HIGHEST, (900, len(JOINTS)))
pictures = np.array([silhouette(pose) for pose in angles])
X, train, test = describe(pictures), slice(600), slice(600, None)

linear = BayesianRegression().fit(X[train], angles[train])
sparse = RelevanceVectorRegression(RBF(3.0)).fit(X[train], angles[train])
print(f"Synthetic data. {len(sparse.support_)} of 600 pictures are kept, for all six angles.")
for name, model in [("linear", linear), ("relevance vectors", sparse)]:
    error = np.sqrt(np.mean((model.predict(X[test]) - angles[test]) ** 2))
    print(f"RMS error on unseen poses, {name}: {error:.2f} degrees")

figure, panels = plt.subplots(1, 5, figsize=(10, 2.3), layout="constrained")
for panel, picture, pose in zip(panels, pictures[test], sparse.predict(X[test]), strict=False):
    panel.imshow(picture, cmap="Greys", vmax=3, extent=np.array([-1, 1, -1, 1]) * SIDE / (SIDE - 1))
    panel.plot(bones(pose).real, bones(pose).imag, "o-", color="C3", markersize=3)
    panel.set(xticks=[], yticks=[])
figure.suptitle("Unseen synthetic silhouettes, and the poses read from them")
figure.savefig("pose_from_silhouette.png", dpi=130, bbox_inches="tight")
print("Saved pose_from_silhouette.png")
