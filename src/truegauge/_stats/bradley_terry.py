"""The Bradley-Terry model of pairwise votes, with a tie as half a win for each side."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from truegauge._stats import logistic
from truegauge._stats.arrays import Floats, Ints, dot
from truegauge._stats.scaling import FitError
from truegauge._stats.spread import jackknife_df

_HEAVY = 0.05  # a cluster with this much of what is known of some model is left out exactly


@dataclass(frozen=True)
class Fitted:
    """Each model's log strength, about their mean, and then the covariate's coefficient if there is one."""

    values: Floats
    covariance: Floats
    plain: Floats  # the covariance if votes were independent and equally noisy
    df: Floats  # 0 for a model that stands in one cluster alone
    separated: bool  # some models never lose to, or never beat, the rest


def groups(first: Ints, second: Ints, size: int, connection: str = "weak") -> Ints:
    """The component of each model, in the graph with an edge from each of `first` to its `second`."""
    graph = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return csgraph.connected_components(graph, connection=connection)[1]


def fit(
    left: Ints, right: Ints, won: Floats, size: int, cluster: Ints | None = None, covariate: Floats | None = None
) -> Fitted:
    """`won` is the left model's part of each vote. The comparisons must join all the models."""
    votes = len(won)
    extra_left, extra_right, extra_weight = _anchors(left, right, won, size)
    design = _design(np.r_[left, extra_left], np.r_[right, extra_right], size, covariate)
    weight, outcome = np.r_[np.ones(votes), extra_weight], np.r_[won, np.full(len(extra_weight), 0.5)]
    values, inverse = _maximise(design, outcome, weight, size)

    design = design[:votes]
    chance = special.expit(design @ values)
    residual, curvature = won - chance, chance * (1 - chance)
    member = sparse.csr_array((np.ones(votes), (np.arange(votes) if cluster is None else cluster, np.arange(votes))))
    shares = sparse.csc_array(member @ design.power(2).multiply(curvature[:, None]))
    df = np.zeros(len(values))
    for at in range(len(values)):
        part = shares.data[shares.indptr[at] : shares.indptr[at + 1]]
        part /= part.sum()
        df[at] = jackknife_df(part)
    steps = _left_out(design, residual, curvature, member, sparse.csr_array(shares), inverse)
    covariance = inverse @ (steps.T @ steps).toarray() @ inverse * (1 - 1 / member.shape[0])
    # Ties make votes less noisy than coin flips. Two unseen decisive votes keep a run of ties from looking exact.
    dispersion = min((dot(residual, residual) + 0.5) / float(curvature.sum()) * votes / max(votes - size, 1), 1.0)
    separated = len(extra_weight) > 0
    return Fitted(values, covariance, inverse * (1.0 if separated else dispersion), df, separated)


def _left_out(
    design: sparse.csr_array,
    residual: Floats,
    curvature: Floats,
    member: sparse.csr_array,
    shares: sparse.csr_array,
    inverse: Floats,
) -> sparse.csr_array:
    """For each cluster, the vector that `inverse` turns into one Newton step of the fit without that cluster.

    Leaving a cluster out takes its information away too; without that, few clusters give too narrow an interval.
    Each row still adds up to 0 over the models, so that one rarely seen model does not unsettle the others.
    """
    scores = sparse.csr_array(member @ design.multiply(residual[:, None]))
    heavy = shares.max(axis=1).toarray().ravel() > _HEAVY
    usual = shares.sum(axis=1) / np.maximum(np.diff(shares.indptr), 1)
    light = sparse.coo_array(scores.multiply((~heavy / (1 - np.minimum(usual, _HEAVY)))[:, None]))
    rows, columns, entries = [light.row], [light.col], [light.data]
    places, values = (each.reshape(len(residual), -1) for each in (design.indices, design.data))
    for at in np.flatnonzero(heavy).tolist():
        votes = member.indices[member.indptr[at] : member.indptr[at + 1]]
        seen, local = np.unique(places[votes].ravel(), return_inverse=True)
        local, x, size = local.reshape(len(votes), -1), values[votes], len(seen)
        products = curvature[votes, None, None] * x[:, :, None] * x[:, None]
        own = np.bincount((local[:, :, None] * size + local[:, None]).ravel(), products.ravel(), size * size)
        # What this cluster alone fixes has a score of 0, and the small excess keeps it from being 0 / 0.
        rest = (1 + 1e-6) * np.eye(size) - own.reshape(size, size) @ inverse[np.ix_(seen, seen)]
        entries.append(np.linalg.solve(rest, np.bincount(local.ravel(), (x * residual[votes, None]).ravel(), size)))
        rows.append(np.full(size, at))
        columns.append(seen)
    return sparse.csr_array((np.concatenate(entries), (np.concatenate(rows), np.concatenate(columns))), scores.shape)


def _anchors(left: Ints, right: Ints, won: Floats, size: int) -> tuple[Ints, Ints, Floats]:
    """Where wins run only one way, strengths have no finite estimate. Ties, at most one a model, then hold them."""
    part = groups(np.r_[left[won > 0], right[won < 1]], np.r_[right[won > 0], left[won < 1]], size, "strong")
    across = part[left] != part[right]
    first, second = np.divmod(np.unique((np.minimum(left, right) * size + np.maximum(left, right))[across]), size)
    met = np.bincount(np.r_[first, second], minlength=size)
    return first, second, 1 / np.maximum(met[first], met[second])


def _design(left: Ints, right: Ints, size: int, covariate: Floats | None) -> sparse.csr_array:
    columns, entries = [left, right], [np.ones(len(left)), -np.ones(len(left))]
    if covariate is not None:
        columns.append(np.full(len(left), size))
        entries.append(np.r_[covariate, np.zeros(len(left) - len(covariate))])
    starts = np.arange(len(left) + 1) * len(columns)
    shape = len(left), size + (covariate is not None)
    return sparse.csr_array((np.column_stack(entries).ravel(), np.column_stack(columns).ravel(), starts), shape=shape)


def _maximise(design: sparse.csr_array, won: Floats, weight: Floats, size: int) -> tuple[Floats, Floats]:
    """The coefficients, and the inverse information."""
    # Only differences of log strengths are determined, so a penalty holds their mean at 0 and moves nothing else.
    level = np.zeros((design.shape[1],) * 2)
    level[:size, :size] = 1 / size

    def hopeless(information: Floats, inverse: Floats) -> bool:
        """A covariate may separate the votes, or only repeat who played."""
        return len(inverse) > size and not 0 < inverse[size, size] * max(information[size, size], 1.0) < 1e8

    values, inverse, settled = logistic.fit(design, won, weight, level, hopeless=hopeless)
    if not settled:
        raise FitError("the votes fix no finite strengths")
    return values, inverse - level
