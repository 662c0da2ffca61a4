"""Logistic regression by Newton's method, on dense or sparse columns, with a quadratic penalty."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from truegauge._stats.arrays import Floats, dot

if TYPE_CHECKING:
    from scipy import sparse

_MOST_STEPS = 200


def information(x: Floats | sparse.csr_array, curvature: Floats) -> Floats:
    """The Hessian of the loss, where a row's `curvature` is its weight times p (1 - p)."""
    if isinstance(x, np.ndarray):
        return (x.T * curvature) @ x
    return (x.T @ x.multiply(curvature[:, None]).tocsr()).toarray()


def fit(
    x: Floats | sparse.csr_array,
    target: Floats,
    weight: Floats,
    penalty: Floats,
    start: Floats | None = None,
    negligible: float = 0.0,
    hopeless: Callable[[Floats, Floats], bool] | None = None,
) -> tuple[Floats, Floats, bool]:
    """The coefficients, the inverse of the penalised information, and whether Newton's method settled.

    `target` lies from 0 to 1, and the loss gains half the quadratic form `penalty` of the coefficients. The method
    settles when a step is under 1e-9, or promises a fall in the loss that is `negligible`. It gives up early if
    `hopeless` says so of the penalised information and its inverse.
    """

    def loss(beta: Floats) -> float:
        logits = x @ beta
        return dot(weight, np.logaddexp(0, logits) - target * logits) + float(beta @ penalty @ beta) / 2

    beta = np.zeros(x.shape[1]) if start is None else start
    for _ in range(_MOST_STEPS):
        fitted = special.expit(x @ beta)
        hessian = information(x, weight * fitted * (1 - fitted)) + penalty
        try:
            inverse = np.linalg.inv(hessian)
        except np.linalg.LinAlgError:
            return beta, np.full_like(penalty, np.nan), False
        if hopeless and hopeless(hessian, inverse):
            break
        slope = x.T @ (weight * (target - fitted)) - penalty @ beta
        step = inverse @ slope
        if not np.isfinite(step).all():
            break
        if np.abs(step).max() < 1e-9 or 0 <= slope @ step / 2 < negligible:
            return beta + step, inverse, True
        if (reach := float(np.abs(x @ step).max())) > 1:  # a step that moves no logit by 1 always lowers the loss
            before = loss(beta)
            while reach > 1 and loss(beta + step) > before:
                step, reach = step / 2, reach / 2
        beta = beta + step
    return beta, inverse, False
