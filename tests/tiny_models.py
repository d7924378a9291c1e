"""A regression with more weights than examples, so that it overfits within a few epochs."""

import numpy as np

COI = "coi:k=12,alpha=0.3,members=gl+og+p,gl.alpha=3,og.alpha=0.2,p.k=2,p.alpha=2"
RULES = ["patience:n=3", "pq:k=3,alpha=0.5", COI]


def examples():
    """Training inputs and targets, then validation inputs and targets."""
    random = np.random.default_rng(0)
    x = random.normal(size=(96, 8)).astype(np.float32)
    y = (x[:, :1] + random.normal(0, 0.7, (96, 1))).astype(np.float32)
    return x[:32], y[:32], x[32:], y[32:]


def network():
    import torch

    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
