import json
import subprocess
import sys

import krippendorff
import numpy as np
import polars as pl
import pytest
from helpers import bounds, found
from pytest import approx
from scipy import stats
from simulated import generator
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

import truegauge as tg
from truegauge._stats.uncertainty import critical

ALPHA = "krippendorff_alpha"


def ratings(n=80, raters=4, noise=0.6, gaps=0.0):
    rng = generator("ratings", n, raters)
    values = np.clip(np.round(2 + rng.standard_normal(n) + noise * rng.standard_normal((raters, n))), 0, 4)
    return {f"r{at}": row for at, row in enumerate(np.where(rng.random(values.shape) < gaps, np.nan, values))}


@pytest.mark.parametrize("blank", ["", "-", "NA"])
def test_trap_26_a_blank_is_no_category(either, write, blank):
    path = write("a,b,c\n1,1,_\n2,2,2\n1,2,1\n2,_,2\n_,_,1\n".replace("_", blank))
    result = either("agreement", path, rater=["a", "b", "c"], scale="nominal")
    assert (result.estimate(ALPHA).value, result.estimate(ALPHA).n) == (approx(0.625), 4)
    assert "1 item " in found(result, "rows-left-out")[0].message


def test_trap_27_many_distinct_values(either, write):
    path = write("a,b\n" + "".join(f"{i},{i + 2000}\n" for i in range(20_000)))
    result = either("agreement", path, rater=["a", "b"], scale="interval")
    assert result.estimate(ALPHA).value == approx(0.94175, abs=5e-6)


@pytest.mark.parametrize("scale", ["nominal", "ordinal", "interval", "ratio"])
def test_alpha_matches_the_krippendorff_package(scale):
    table = ratings(gaps=0.35)
    theirs = krippendorff.alpha(list(table.values()), level_of_measurement=scale)
    assert tg.agreement(table, rater="r*", scale=scale).estimate(ALPHA).value == approx(theirs, abs=1e-9)


@pytest.mark.parametrize("weighting", [None, "linear", "quadratic"])
def test_kappas_match_scikit_learn_and_statsmodels(weighting):
    table = ratings()
    result = tg.agreement(table, rater="r*", weighting=weighting)
    theirs = cohen_kappa_score(table["r0"], table["r2"], weights=weighting)
    assert result.estimate("cohen_kappa", "r0 and r2").value == approx(theirs)
    counts, _ = inter_rater.aggregate_raters(np.array(list(table.values())).T)
    assert result.estimate("fleiss_kappa").value == approx(inter_rater.fleiss_kappa(counts))


@pytest.mark.parametrize(("metric", "gaps"), [(ALPHA, 0.2), ("fleiss_kappa", 0.2), ("icc", 0), ("cohen_kappa", 0)])
def test_the_standard_error_is_that_of_a_literal_jackknife(metric, gaps):
    table = np.array(list(ratings(20, 2 if metric == "cohen_kappa" else 5, gaps=gaps).values()))

    def measure(rows):
        return tg.agreement(rater=list(rows), scale="interval", weighting="linear", metric=metric).estimate(metric)

    left = np.array([measure(np.delete(table, at, axis=1)).value for at in range(20)])
    assert measure(table).std_error == approx(19**0.5 * left.std())


def test_long_and_wide_agree_and_words_take_their_declared_order():
    table, words = ratings(gaps=0.3), ["awful", "poor", "fair", "good", "best"]
    rows = [
        {"item": at, "who": who, "said": words[int(value)].upper() if at % 2 else words[int(value)]}
        for who, values in table.items()
        for at, value in enumerate(values)
        if value == value
    ]
    long = tg.agreement(rows, id="item", rater="who", rating="said", scale="ordinal", categories=",".join(words))
    wide = tg.agreement(table, rater="r*", scale="ordinal")
    assert [x.value for x in long.estimates] == approx([x.value for x in wide.estimates])


def test_a_repeat_is_not_a_second_rater():
    rows = {"item": [1, 1, 1, 2, 2, 2], "who": list("aabaab"), "said": list("xyxyyy")}
    result = tg.agreement(rows, id="item", rater="who", rating="said")
    assert (result.estimate("raw_agreement").value, result.estimate("self_agreement").value) == (1, 0.5)
    assert found(result, "repeated-ratings")


@pytest.mark.parametrize(("by", "scope"), [({}, "(8 items, "), ({"cluster": "site"}, "(8 items in 4 clusters, ")])
def test_repeats_are_not_counted_as_items(by, scope):
    rows = [{"item": item, "site": item // 2, "who": who, "said": item % 2} for item in range(8) for who in "aabb"]
    result = tg.agreement(pl.DataFrame(rows), id="item", rater="who", rating="said", **by)
    assert result.estimate("self_agreement").n == 16
    assert scope in result.render("text")


@pytest.mark.parametrize("by", [{}, {"cluster": "site"}])
def test_repeats_that_only_echo_each_other_do_not_narrow_self_agreement(by):
    def measured(raters):
        rows = [
            {"item": item, "site": item // 2, "who": who, "said": int(again and item < 2)}
            for item in range(8)
            for who in range(raters)
            for again in (False, True)
        ]
        result = tg.agreement(pl.DataFrame(rows), id="item", rater="who", rating="said", **by)
        assert bool(found(result, "few-clusters")) == bool(by)
        return result.estimate("self_agreement")

    one, many = measured(1), measured(10)
    assert one.value == approx(0.75) and many.value == approx(0.75)
    assert many.high - many.low > 0.95 * (one.high - one.low)


@pytest.mark.parametrize(("copies", "code"), [(1, "underpowered"), (40, "low-agreement")])
def test_agreement_is_called_low_only_when_that_is_shown(copies, code):
    result = tg.agreement({"a": list("xxxxxyyyyyxy") * copies, "b": list("xxxxxyyyyxyx") * copies}, rater=["a", "b"])
    assert result.estimate("krippendorff_alpha").value < 0.667
    assert [each for each in ("underpowered", "low-agreement") if found(result, each)] == [code]


def test_low_agreement_is_explained():
    rng = generator("explained")
    truth = rng.integers(0, 4, 300)
    names = np.array(["cat", "dog", "wolf", "bird"])
    table = {f"r{at}": names[np.where(np.isin(truth, (1, 2)), rng.integers(1, 3, 300), truth)] for at in range(4)}
    result = tg.agreement(table | {"r4": names[rng.integers(0, 4, 300)]}, rater="r*")
    assert "instructions" in found(result, "low-agreement")[0].advice
    assert [each.subject for each in found(result, "rater-apart")] == ["r4"]
    assert "'dog' against 'wolf'" in found(result, "confused-categories")[0].message
    assert len(result.tables["contested_items"]) == 20 and result.quoting_tables == ["contested_items"]
    assert "<svg" in result.render("html")
    assert not found(tg.agreement(table, rater="r*"), "rater-apart")


def test_skewed_prevalence_is_named():
    result = tg.agreement(rater=[[0] * 94 + [1, 1, 1, 0, 0, 0], [0] * 94 + [1, 0, 0, 1, 1, 0]])
    assert result.estimate("raw_agreement").value == 0.96 and found(result, "skewed-prevalence")


def test_perfect_agreement_keeps_an_open_interval_and_no_variation_is_undefined():
    same = [1, 2, 3] * 4
    for each in tg.agreement(rater=[same, same], scale="ordinal").estimates[:2]:
        assert each.value == 1 and each.low < 0.9
    assert "same" in tg.agreement(rater=[[1] * 5, [1] * 5]).estimate(ALPHA).undefined
    assert "two raters" in tg.agreement(rater=[[1, None], [None, 2]]).estimate(ALPHA).undefined


def test_clusters_widen_the_interval():
    table = {name: np.repeat(values, 10) for name, values in ratings(30).items()}
    plain, grouped = (tg.agreement(table, rater="r*", cluster=x).estimate(ALPHA) for x in (None, np.arange(300) // 10))
    assert np.ptp(bounds(grouped)) > 2.5 * np.ptp(bounds(plain)) and grouped.n_clusters == 30


@pytest.mark.parametrize(("level", "verdict"), [(0.3, "pass"), (0.7, "inconclusive"), (0.95, "fail")])
def test_a_requirement_gives_a_verdict(level, verdict):
    assert tg.agreement(ratings(), rater="r*", scale="interval", require=f"{ALPHA}>={level}").verdict == verdict


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,b\n1,2\n", {"rater": "a"}, "two raters"),
        ("a,b\n1,2\n3,four\n", {"scale": "interval"}, "row 2.*'b'.*'four' is not a number"),
        ("a,b\nlow,high\n", {"scale": "ordinal"}, "--categories"),
        ("a,b\n1,2\n3,9\n", {"categories": "1,2,3"}, "row 2.*'9' is not among"),
        ("a,b\n1,-2\n", {"scale": "ratio"}, "negative"),
        ("a,b\n1,2\n", {"scale": "nominal", "weighting": "linear"}, "order"),
        ("a,b\n1,2\n", {"rater": "a", "rating": "b"}, "--id"),
        ("a,b\n1,2\n", {"where": "a > 5"}, "No rows"),
        ("task,rating\nt1,2\n", {"rater": []}, "--key"),
    ],
)
def test_bad_input(either, write, content, options, message):
    with pytest.raises(tg.InputError, match=message):
        either("agreement", write(content), **{"rater": ["a", "b"]} | options)


def test_a_label_studio_export(either, write):
    def annotation(who, choice, **more):
        answer = {"from_name": "mood", "type": "choices", "value": {"choices": [choice]}}
        span = {"from_name": "names", "type": "labels", "value": {"start": 0, "end": 1, "labels": ["x"]}}
        return {"completed_by": who, "result": [answer, span], **more}

    tasks = [
        {"id": at, "data": {"id": "own"}, "annotations": [annotation(1, a), annotation({"id": 2}, b)]}
        for at, (a, b) in enumerate(["xx", "yy", "xy", "yy"])
    ]
    tasks[0]["annotations"].append(annotation(3, "y", was_cancelled=True))
    tasks[1]["drafts"] = [annotation(3, "x")]
    result = either("agreement", write(json.dumps(tasks), "export.json"))
    assert result.estimate("cohen_kappa", "1 and 2").value == approx(0.5)
    assert result.estimate("raw_agreement").value == 0.75 and "skipped" in found(result, "rows-left-out")[0].message
    tasks[2]["annotations"] = [5]
    with pytest.raises(tg.InputError, match="task 3"):
        either("agreement", write(json.dumps(tasks), "export.json"))


def test_alpha_on_many_items_does_not_wait_for_scipy():
    script = (
        "import sys, numpy as np, truegauge as tg; a = np.arange(20_000);"
        "tg.agreement(rater=[a % 5, a % 10 % 6], metric='krippendorff_alpha'); assert 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    for df in (1e4, 1e6):
        tails = [2e-9, 1e-4, 0.025, 0.8]
        assert [critical(tail, df) for tail in tails] == approx(stats.t.isf(tails, df), rel=1e-11)


def test_every_intraclass_form_allows_for_the_few_items_that_carry_it():
    ratings = np.random.default_rng(0).standard_normal((2, 40))
    ratings[:, 0] += 15  # without this item the raters agree only by chance
    result = tg.agreement(dict(zip("ab", ratings, strict=True)), rater=["a", "b"], scale="interval")
    for form in ("icc1", "icc2", "icc3"):
        one, mean = result.estimate(form), result.estimate(f"{form}k")
        assert one.value > 0.75 and one.low < 0.2
        assert mean.high == pytest.approx(2 * one.high / (1 + one.high))


def test_a_rare_class_that_was_never_agreed_on_does_not_show_a_kappa_below_zero():
    """With four uses of the class in 100 items, a true kappa of 0.3 often leaves no item with two of them."""
    table = {"a": [1, 1] + [0] * 98, "b": [0] * 98 + [1, 1]}
    for each in tg.agreement(table, rater=["a", "b"], metric=["fleiss_kappa", "cohen_kappa"]).estimates:
        assert each.value < 0 and each.high > 0.3
