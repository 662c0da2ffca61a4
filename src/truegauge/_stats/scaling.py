"""Logistic lines, Platt scaling and temperature scaling. No fit depends on the units of the scores."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from truegauge._stats import logistic
from truegauge._stats.arrays import Array, Floats, Ints, dot
from truegauge._stats.roots import solve

_EPSILON = float(np.finfo(np.float64).eps)
_WARM_START = 20_000
_LOG_RANGE = 9.0


class FitError(Exception):
    """No fit exists, or none was found. The message says why."""


def floor_for(probabilities: Floats) -> float:
    """What to read a probability of exactly 0 as: half the least that the model otherwise gives."""
    margins = np.minimum(probabilities, 1 - probabilities) if probabilities.ndim == 1 else probabilities
    if margins.min() > 0:
        return min(_EPSILON, float(margins.min()))
    return max(float(margins.min(where=margins > 0, initial=0.02)) / 2, _EPSILON)


def log_odds(probabilities: Floats, floor: float) -> Floats:
    return np.log(np.maximum(probabilities, floor) / np.maximum(1 - probabilities, max(floor, _EPSILON / 4)))


def with_intercept(x: Floats) -> Floats:
    """The columns of a line's slope and intercept, each whole in memory."""
    return np.stack([x, np.ones(len(x))]).T


def logistic_line(x: Floats, positives: Floats, weight: Floats) -> tuple[float, float]:
    """The maximum-likelihood slope and intercept, from the weight of positives and of all rows at each `x`."""
    if x.min() == x.max():
        raise FitError("every prediction is the same")
    ones, zeros = x[positives > 0], x[positives < weight]
    if not len(ones) or not len(zeros):
        raise FitError("every row has the same outcome")
    if ones.min() >= zeros.max() or zeros.min() >= ones.max():
        raise FitError("the predictions separate the outcomes perfectly")
    centre, total = float(x.mean()), float(weight.sum())
    z = x - centre
    scale = float(np.abs(z).max())
    z /= scale
    start = np.array([0.0, special.logit(positives.sum() / total)])
    if (stride := len(z) // _WARM_START) > 2 and (rough := positives[::stride]).sum() > 100:
        try:
            start = _line(z[::stride], rough, weight[::stride], start)
            start = _line(z, positives, weight, start)
        except FitError:
            start = _line(z, positives, weight, np.zeros(2))
    else:
        start = _line(z, positives, weight, start)
    return float(start[0] / scale), float(start[1] - start[0] * centre / scale)


def _line(z: Floats, positives: Floats, weight: Floats, start: Floats) -> Floats:
    rate = np.divide(positives, weight, out=np.zeros(len(z)), where=weight > 0)
    rarer = min(float(positives.sum()), float(weight.sum() - positives.sum()))
    line, _, settled = logistic.fit(with_intercept(z), rate, weight, np.zeros((2, 2)), start, 5e-12 * rarer)
    if not settled:
        raise FitError("the fit did not converge")
    return line


def platt(x: Floats, happened: Array, weight: Floats) -> tuple[float, float]:
    """A logistic line through Platt's (1999) smoothed targets, which keep it finite on separable data."""
    ones = float(weight[happened == 1].sum())
    zeros = float(weight.sum()) - ones
    return logistic_line(x, weight * np.where(happened, (ones + 1) / (ones + 2), 1 / (zeros + 2)), weight)


def temperature(logits: Floats, label: Ints, weight: Floats) -> float:
    """The divisor of the logits that minimises log loss. One logit a row stands for two classes."""
    if logits.ndim == 1:
        wrong = np.where(label, -logits, logits)
    else:
        wrong = logits - np.take_along_axis(logits, label[:, None], axis=1)
    if not (scale := float(np.abs(wrong).mean())):
        raise FitError("the predictions favour no class")
    wrong = wrong / scale
    if wrong.max() <= 0:
        raise FitError("the predictions separate the outcomes perfectly")

    def gradient(log_sharpness: float) -> float:
        scaled = math.exp(log_sharpness) * wrong
        if wrong.ndim == 1:
            return dot(weight, wrong * special.expit(scaled))
        return dot(weight, np.einsum("ij,ij->i", wrong, special.softmax(scaled, axis=1)))

    found = solve(gradient, -_LOG_RANGE, _LOG_RANGE, 1e-9)
    if abs(found) == _LOG_RANGE:
        raise FitError("no temperature makes the predictions better than a guess" if found < 0 else "it diverged")
    return scale / math.exp(found)
