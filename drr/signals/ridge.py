import numpy as np
import torch
from torch import Tensor


def fit_ridge(features: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Weight and bias such that `features @ weight + bias` predicts `targets`, with a cross-validated penalty."""
    from sklearn.linear_model import RidgeCV  # Slow to import, and only `fit` needs it.

    spread = features.std(0)
    scale = spread.clamp_min(spread.median() / 100).where(spread > 0, 1.0).cpu().double()
    ridge = RidgeCV(alphas=np.logspace(-1, 5, 13)).fit((features.cpu() / scale).numpy(), targets.cpu().numpy())
    weight = torch.as_tensor(ridge.coef_).reshape(targets.shape[1], -1).T / scale[:, None]
    return weight.to(features), torch.as_tensor(ridge.intercept_).to(features)
