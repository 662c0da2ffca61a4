"""Features that give the label away."""

from __future__ import annotations

import re

import numpy as np

from truegauge._analyses.validity.predicting import (
    TOO_FEW,
    encoded,
    figure,
    label_of,
    target_of,
)
from truegauge._analyses.validity.reading import Report, TestSet
from truegauge._data import kinds
from truegauge._data.column import Column
from truegauge._errors import listing, quote
from truegauge._inference.held_out import FEWEST
from truegauge._progress import track
from truegauge._result import Estimate, Finding, Record
from truegauge._result.words import count
from truegauge._stats.arrays import Array, Bools
from truegauge._stats.uncertainty import Uncertainty

_LEAK, _LEAK_AT_LEAST = 0.95, 0.8
_MODEL_OUTPUT = re.compile(
    r"(?i)(^|[\s_.-])(preds?|predicted|predictions?|probs?|proba|logits?|yhat)($|[\s_.\d-])"
    r"|^(old|new|baseline|candidate)$"
)


def leaking_features(data: TestSet, label: Column, report: Report) -> None:
    named = data.roles["feature"]
    values: dict[str, Array] = {}
    left_out = []
    for name in named or data.others("text", "part"):
        column = data.table.column(name)
        kind = kinds.kind_of([column], named=bool(named))
        if kind in ("number", "category", "time") and (named or not _MODEL_OUTPUT.search(name)):
            values[name] = encoded(column, kind)
        else:
            left_out.append(name)
    if left_out:
        message = f"Ids, texts, vectors and models' outputs were not searched for the label: {listing(left_out, 8)}."
        report.findings.append(Finding(code="columns-left-out", severity="info", message=message))
    if not values:
        return
    if (truth := label_of(data, label)) is None:
        message = "No feature was checked for giving the label away: the label is not one class or number."
        report.findings.append(Finding(code="not-checked", severity="info", message=message))
        return
    target = target_of("label", "the label", truth, data, 4)
    if target is None:
        report.skip("features", f"No feature was checked for giving the label away: {TOO_FEW} of the label.")
        return
    bins = 4 * int(np.clip(len(target.rows) ** 0.5 / 4, 1, 64))
    found: dict[str, Uncertainty] = {}
    partial: dict[str, Bools] = {}
    for name in track(list(values), "Searching features"):
        readings = [x for x in (values[name], target.as_codes(values[name], FEWEST)) if x is not None]
        found[name] = max((target.by_cell(x, bins) for x in readings), key=lambda auc: auc.value)
        if truth.dtype.kind != "f" and target.codes.max() == 1:
            # The top of an honest count is often pure too, so numbers are read as codes only if they are flags.
            flags = target.as_codes(values[name], FEWEST, 2)
            column = data.table.column(name)
            cells = column.typed if column.raw.dtype.is_numeric() else column.text  # spelling numbers out is slow
            present = np.where(cells.is_null().to_numpy(), np.nan, 0.0)
            for each in (present, values[name] if flags is None else flags):
                if (rows := target.revealed(each)) is not None:
                    partial[name] = rows
    ranked = sorted(found, key=lambda name: -found[name].value)
    tail = (1 - report.level) / len(found)
    high = [name for name in ranked if found[name].value >= _LEAK]
    leaks = [name for name in high if found[name].bounds(tail)[0] >= _LEAK_AT_LEAST]

    def add(name: str) -> Estimate:
        """Only the strongest are shown, so each interval allows for all that were tried."""
        low, top = found[name].bounds(tail / 2)
        method = found[name].method + f", corrected for {len(found):,} features" * (len(found) > 1)
        return report.add(found[name], "feature_auc", name, len(target.rows), low=low, high=top, method=method)

    estimates = {name: add(name) for name in ranked[: max(len(high), 5)]}
    said = {x: f"gives the label away: alone it predicts it with AUC {figure(estimates[x])}" for x in leaks}
    for name in [x for x in ranked if x in partial and x not in said]:
        if name not in estimates:
            add(name)
        own = int(np.count_nonzero(target.codes == target.codes[partial[name]][0]))
        said[name] = (
            f"gives part of the label away: {int(partial[name].sum()):,} of one class's {count(own, 'row')} have "
            "values, or gaps, that the other class almost never has"
        )
    for name, words in said.items():
        message = f"{quote(name)} {words}."
        advice = "Check that each such feature is known before the label is. If not, remove it and train again."
        about: Record = {"subject": name, "metric": "feature_auc"}
        report.findings.append(Finding(code="label-leak", severity="warn", message=message, advice=advice, **about))
    strongest = f"{quote(ranked[0])}, with AUC {figure(estimates[ranked[0]])}"
    if said:
        report.conclude("features", False, f"The label is given away by {listing(said, 6)}.")
    elif high:
        report.skip("features", f"The rows are too few to say whether the label is given away by {strongest}.")
    elif len(found) == 1:
        report.conclude("features", True, f"The label is not given away by the one feature, {strongest}.")
    else:
        message = f"None of {count(len(found), 'feature')} gives the label away; the strongest is {strongest}."
        report.conclude("features", True, message)
