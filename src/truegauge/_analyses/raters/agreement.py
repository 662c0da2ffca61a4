"""How well do the raters agree?"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

import numpy as np

from truegauge._analyses.raters import reasons
from truegauge._analyses.raters.breakdown import by_option, by_slice
from truegauge._analyses.raters.reading import Rated, read
from truegauge._analyses.raters.reporting import by_severity, estimate_of, few_clusters, forest_row, shown
from truegauge._data.ratings import apart
from truegauge._errors import InputError, listing, quote
from truegauge._options.raters import Agreement
from truegauge._result import Finding, Record, Result
from truegauge._result.words import count
from truegauge._stats import agreement as coefficients
from truegauge._stats.arrays import compact
from truegauge._stats.intraclass import intraclass
from truegauge._stats.linearised import Measure
from truegauge._verdict.checks import Check, all_of
from truegauge._verdict.comparison import hold_requirement, rule_finding
from truegauge._verdict.rules import Requirement

Measures = dict[tuple[str, str], Measure | str]  # by metric and subject; a text says why there is no value

_ALL = "all raters"
_ALPHA = "krippendorff_alpha"
_TENTATIVE, _RELIABLE = 0.667, 0.8  # Krippendorff's levels
_MOST_PAIRED_RATERS = 8
_SAME = "every rating is the same, so agreement can't be told from chance"
_UNPAIRED = "no item was rated by two raters"


def agreement(options: Agreement) -> Result:
    rules = [Requirement.parse(text) for text in options.require]
    if options.slice and options.metric and options.metric[0] != _ALPHA:
        raise InputError(f"--slice breaks down {_ALPHA}. Make that the first --metric.")
    rated, level = read(options), options.level
    if rated.scale == "nominal" and rated.named and not (options.categories or rated.options):
        _refuse_own_words(rated)
    measures = _measure(rated, options)
    (metric, _), lead = next(iter(measures.items()))
    alpha = measures.get((_ALPHA, _ALL))
    low = isinstance(alpha, Measure) and alpha.value < _TENTATIVE
    explained = isinstance(alpha, Measure) and not options.metric
    why = reasons.explain(rated, level, low) if explained else reasons.Reasons()
    checks = [check for rule in rules for check in _checks(rule, measures, level)]
    estimates = [estimate_of(*key, measure, level, better="higher") for key, measure in measures.items()]
    estimates += by_slice(rated, _ALL, level)

    findings = [*filter(None, map(rule_finding, checks))]
    if isinstance(lead, str):
        summary = f"Agreement is undefined: {lead}."
        advice = "Have several people rate the same items, and include items of different kinds."
        findings.append(Finding(code="undefined-metric", severity="warn", message=summary, advice=advice))
    elif isinstance(alpha, Measure):
        singly, span = by_option(rated, _ALL, level)
        summary, estimates = f"{_summary(rated, alpha, level)} {span}".strip(), estimates + singly
    else:
        summary = f"On {count(lead.n, 'item')}, {metric} is {shown(lead, level)}."
    if low and isinstance(alpha, Measure) and alpha.uncertainty.interval(level)[1] >= _TENTATIVE:
        advice = "Rate more items to settle it. Meanwhile, read the contested items for gaps in the instructions."
        findings.append(Finding(code="underpowered", severity="warn", message=summary, advice=advice, metric=_ALPHA))
    elif low:
        advice = (
            "Mend the instructions first, with the contested items as examples, then rate a fresh batch. Averaging "
            "more raters steadies the mean, but not what it means."
        )
        findings.append(Finding(code="low-agreement", severity="warn", message=summary, advice=advice, metric=_ALPHA))
    verdict = all_of(check.verdict for check in checks)
    forest = [
        forest_row("agreement", each.metric + ("" if each.subject == _ALL else f", {each.subject}"), each)
        for each in estimates[:16]
        if each.value is not None and not each.slice
    ]
    tables: dict[str, list[Record]] = {"checks": [each.record() for each in checks], **why.tables, "forest": forest}
    heatmap = {"kind": "heatmap", "table": "coincidences", "title": "What others said of the same item"}
    charts = [
        {"kind": "forest", "table": "forest", "title": "Agreement"},
        heatmap | {"x": "another", "y": "one rater", "value": "ratings"},
    ]
    if rated.options:  # the commonest few of many combinations show nothing
        charts = charts[:1]
    provenance: Record = {"inputs": rated.inputs, "scale": rated.scale, "unit": "item", "subjects": "raters"}
    if rated.again[1].n and rated.items.n:  # self_agreement counts repeats, which may outnumber the items
        clusters = None if rated.items.cluster is None else int(np.count_nonzero(rated.items.unit_shares))
        provenance["analysed"] = {"rows": rated.items.n, "clusters": clusters}
    return Result(
        command="agreement",
        verdict=verdict,
        summary=" ".join([*[each.message for each in checks if each.verdict == verdict][:1], summary]),
        estimates=estimates,
        findings=by_severity([*findings, *why.findings, *few_clusters(estimates), *rated.findings]),
        tables={name: table for name, table in tables.items() if table},
        quoting_tables=["contested_items"] if tables.get("contested_items") else [],
        charts=[chart for chart in charts if tables.get(chart["table"])],
        provenance=provenance,
    )


def _refuse_own_words(rated: Rated) -> None:
    """A column of remarks, or 'pass' beside 'good', would be reported as a rater who never agrees."""
    raters = len(rated.raters)
    code, rater = np.divmod(compact(rated.code.astype(np.int64) * raters + rated.rater)[0], raters)
    for at in np.setdiff1d(rater, rater[np.bincount(code)[code] > 1]).tolist():
        own, others = rated.code[rated.rater == at], rated.code[rated.rater != at]
        if np.ptp(own) > 0 and apart(own, others):
            mine, theirs = (listing(map(rated.labels.name, np.unique(x).tolist()), 4) for x in (own, others))
            raise InputError(
                f"{quote(rated.raters[at])} says {mine}, and shares no class with the others, who say {theirs}. "
                "Spell the ratings alike, or leave that rater out. If they do all differ, list them in --categories."
            )


def _summary(rated: Rated, alpha: Measure, level: float) -> str:
    low, high = alpha.uncertainty.interval(level)
    if alpha.value < _TENTATIVE:
        words = (
            "Agreement is low" if high < _TENTATIVE else "Agreement looks low, though more items might show otherwise"
        )
    elif low < _TENTATIVE:
        words = "Agreement looks usable, though more items might show otherwise"
    else:
        words = "Agreement is good" if low >= _RELIABLE else "Agreement is usable"
    raters = f" and {count(int(np.count_nonzero(np.bincount(rated.rater))), 'rater')}" if rated.named else ""
    return (
        f"{words}: Krippendorff's alpha ({rated.scale}) is {shown(alpha, level)} on {count(alpha.n, 'item')}{raters}. "
        f"The usual floor is {_TENTATIVE}, and {_RELIABLE} is good."
    )


def _measure(rated: Rated, options: Agreement) -> Measures:
    classes = rated.scale in ("nominal", "ordinal")
    fits = {
        _ALPHA: True,
        "icc": rated.scale != "nominal",
        "fleiss_kappa": classes,
        "raw_agreement": classes,
        "cohen_kappa": classes or options.weighting is not None,
    }
    if "icc" in options.metric and not fits["icc"]:
        raise InputError("icc needs ratings with an order. Pass --scale interval.")
    measures: Measures = {}
    fitting = [name for name, fit in fits.items() if fit]
    for metric in dict.fromkeys(options.metric or fitting):
        if not rated.items.n:
            measures[metric, _ALL] = _UNPAIRED
        elif metric == _ALPHA:
            alpha = coefficients.krippendorff_alpha(rated.tally, rated.distance, rated.points, rated.items)
            measures[metric, _ALL] = alpha or _SAME
        elif metric == "fleiss_kappa":
            measures[metric, _ALL] = coefficients.fleiss_kappa(rated.tally, rated.items) or _SAME
        elif metric == "raw_agreement":
            measures[metric, _ALL] = coefficients.raw_agreement(rated.tally, rated.items)
        elif metric == "icc":
            measures |= _intraclass(rated)
        else:
            measures |= _cohen(rated, options)
    alike, repeats = rated.again
    if repeats.n:
        own = repeats.share(alike * 1.0)
        measures["self_agreement", _ALL] = replace(own, n_clusters=None) if rated.items.cluster is None else own
    return measures


def _intraclass(rated: Rated) -> Measures:
    values = (rated.positions if rated.labels.numbers is None else rated.labels.numbers)[rated.code]
    who = rated.rater if rated.named else np.arange(len(values))
    forms = intraclass(rated.item, who, values, rated.items, rated.tally.totals / len(values))
    undefined: Measures = {("icc", _ALL): "it needs three items, and ratings that differ"}
    return {(name, _ALL): measure for name, measure in forms.items()} or undefined


def _cohen(rated: Rated, options: Agreement) -> Measures:
    """For each pair of raters, on the items that both rated."""
    active = np.flatnonzero(np.bincount(rated.rater)).tolist()
    if not rated.named or len(active) > _MOST_PAIRED_RATERS:
        reason = f"it is given for the pairs of up to {_MOST_PAIRED_RATERS} named raters; choose some with --where"
        return {("cohen_kappa", _ALL): reason} if options.metric or options.weighting else {}
    grid = np.full((len(active), rated.items.n), -1)
    grid[np.searchsorted(active, rated.rater), rated.item] = rated.code
    measures: Measures = {}
    kinds: dict[str, coefficients.Distance] = {"cohen_kappa": options.weighting or "nominal"}
    if options.weighting:
        kinds["cohen_kappa_unweighted"] = "nominal"
    for metric, distance in kinds.items():
        for (i, a), (j, b) in combinations(enumerate(active), 2):
            if (both := np.flatnonzero((grid[i] >= 0) & (grid[j] >= 0))).size:
                items = rated.items.take(both)
                kappa = coefficients.cohen_kappa(grid[i, both], grid[j, both], distance, rated.positions, items)
                measures[metric, f"{rated.raters[a]} and {rated.raters[b]}"] = kappa or _SAME
    return measures


def _checks(rule: Requirement, measures: Measures, level: float) -> list[Check]:
    checks = [
        hold_requirement(subject, metric, None, each, rule, level)
        if isinstance(each, str)
        else hold_requirement(subject, metric, each.uncertainty, None, rule, level)
        for (metric, subject), each in measures.items()
        if metric == rule.metric
    ]
    if not checks:
        metrics = listing(dict.fromkeys(metric for metric, _ in measures))
        raise InputError(f"--require names {quote(rule.metric)}, but the metrics here are {metrics}.")
    return checks
