"""Tells whether embeddings still tell clips apart."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

MIN_SPREAD = 0.1
MIN_RANK = 2.0
MIN_ROWS = 8  # fewer say too little


def feature_spread(embeddings: Tensor) -> float:
    """How far unit-length embeddings (N, D) lie from their mean: 0 if all are equal, and at most 1."""
    return float(normalize(embeddings.float(), dim=-1).var(0, correction=0).sum().sqrt())


def effective_rank(embeddings: Tensor) -> float:
    """How many directions embeddings (N, D) vary in: the exponential of their singular values' entropy."""
    if not embeddings.isfinite().all():
        return float("nan")
    singular_values = torch.linalg.svdvals((embeddings - embeddings.mean(0)).float())
    return float(torch.special.entr(normalize(singular_values, p=1, dim=0)).sum().exp())


def collapse_measures(embeddings: Tensor) -> dict[str, float]:
    return {"feature_spread": feature_spread(embeddings), "effective_rank": effective_rank(embeddings)}


def has_collapsed(embeddings: Tensor) -> bool:
    return len(embeddings) >= MIN_ROWS and (
        feature_spread(embeddings) < MIN_SPREAD or effective_rank(embeddings) < MIN_RANK
    )
