"""`offpolicy`, on small simulated logs."""

import numpy as np
import polars as pl
import pytest
from helpers import bounds, found
from pytest import approx

import truegauge as tg

COLUMNS = {"reward": "r", "propensity": "p", "target_probability": "t"}
WHOLE = {"reward": "r", "propensity": "p", "action": "item"}


def log(write, propensities="0.5,0.5,0.25,0.8"):
    return write("r,p,t\n" + "".join(map("{},{},{}\n".format, "1010", propensities.split(","), (0.9, 0.1, 0.5, 0.4))))


def test_trap_39(either, write):
    result = either("offpolicy", log(write), **COLUMNS)
    values = [result.estimate(name).value for name in ("ips", "snips", "effective_sample_size")]
    assert values == approx([0.95, 0.8444, 2.689], abs=5e-4)
    assert result.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("propensities", "words"),
    [
        ("-.693,-.693,-1.386,-.223", "row 1.*column 'p'.*logs"),
        (".5,0,.5,.5", "row 2.*impossible"),
        (".5,.5,1.2,.5", "row 3.*above 1"),
    ],
)
def test_trap_39_impossible_propensities(either, write, propensities, words):
    with pytest.raises(tg.InputError, match=words):
        either("offpolicy", log(write, propensities), **COLUMNS)


@pytest.mark.parametrize("interval", ["auto", "normal", "bootstrap"])
def test_trap_40(either, write, interval):
    path = write("r,p,t\n" + "1,0.2,0.04\n" * 8 + "1,0.2,0.8\n1,0.2,0.88\n")
    result = either("offpolicy", path, **COLUMNS, interval=interval, resamples=100)
    snips = result.estimate("snips")
    assert (snips.value, snips.high) == (approx(1), approx(1))
    assert 0.25 < snips.low < 0.9
    assert "only 2.80" in found(result, "poor-overlap")[0].message


def bandit(n=6000, items="abc"):
    """Uniform logging. Each kind of user likes one item, and the policy mostly shows it: its value is 0.66."""
    rng = np.random.default_rng(0)
    kind, item = rng.choice(list("abc"), n), rng.choice(list(items), n)
    rate = np.where(kind == item, 0.8, 0.1)
    columns = {"kind": kind, "item": item, "r": (rng.random(n) < rate) * 1, "t": np.where(kind == item, 0.8, 0.1)}
    return pl.DataFrame(columns).with_columns(p=1 / len(items), q=rate, v=0.66, user=np.arange(n) // 4)


POLICY = pl.DataFrame([{"kind": k, "item": i, "probability": 0.8 if k == i else 0.1} for k in "abc" for i in "abc"])


def test_a_better_policy_passes_and_the_estimators_follow_their_formulas():
    data = bandit()
    result = tg.offpolicy(data, **COLUMNS, q_logged="q", q_target="v", clip=2)
    w, r, q = (data["t"] * 3).to_numpy(), data["r"].to_numpy(), data["q"].to_numpy()
    expected = {"ips": (w * r).mean(), "clipped_ips": (np.minimum(w, 2) * r).mean(), "dr": 0.66 + (w * (r - q)).mean()}
    for name, value in expected.items():
        assert result.estimate(name).value == approx(value)
        assert result.estimate(name, versus="logging").value == approx(value - r.mean())
        assert result.estimate(name).low < 0.66 < result.estimate(name).high
    assert result.verdict == "pass"
    assert tg.offpolicy(data, **COLUMNS, minimize="r").verdict == "fail"
    assert "too small" in tg.offpolicy(data, **COLUMNS, margin=0.5).summary
    assert "<svg" in result.render("html")


def test_a_whole_policy_and_our_own_reward_model():
    data = bandit()
    result = tg.offpolicy(data, **WHOLE, policy=POLICY, feature="kind", cluster="user")
    assert result.estimate("ips").value == approx(tg.offpolicy(data, **COLUMNS).estimate("ips").value)
    assert result.estimate("dr").low < 0.66 < result.estimate("dr").high
    assert result.estimate("dr").std_error < 0.7 * result.estimate("ips").std_error
    assert result.tables["overlap"][0]["direct_method"] == approx(0.66, abs=0.04)


def test_repeated_rows_add_no_certainty_with_cluster():
    data = bandit(1000).with_row_index("row")
    once = tg.offpolicy(data, **COLUMNS, interval="normal").estimate("ips")
    repeated = tg.offpolicy(pl.concat([data] * 3), **COLUMNS, interval="normal", cluster="row").estimate("ips")
    assert bounds(repeated) == approx(bounds(once))


@pytest.mark.parametrize("options", [{**WHOLE, "policy": POLICY}, COLUMNS])
def test_actions_never_logged_give_bounds(options):
    result = tg.offpolicy(bandit(items="ab"), **options)
    lower, upper = result.estimate("lower_bound"), result.estimate("upper_bound")
    assert upper.value - lower.value == approx(1 / 3, abs=0.03)
    assert lower.low < 0.66 < upper.high
    assert (result.verdict, len(found(result, "poor-overlap"))) == ("inconclusive", 1)


def test_censored_outcomes_give_bounds():
    loans = {"repaid": [1] * 450 + [0] * 50 + [None] * 500}
    options = {"reward": "repaid", "propensity": 1, "target_probability": 1}
    with pytest.raises(tg.InputError, match="--censored"):
        tg.offpolicy(loans, **options)
    result = tg.offpolicy(loans, **options, censored=True)
    assert [result.estimate(name).value for name in ("lower_bound", "upper_bound")] == approx([0.45, 0.95])
    assert (result.verdict, result.estimate("ips").value) == ("inconclusive", None)
    wider = tg.offpolicy(loans, **options, censored=True, reward_range=(-1, 1))
    assert wider.estimate("lower_bound").value == approx(-0.05)


def test_a_few_outcomes_that_are_all_good_leave_the_upper_bound_in_doubt():
    loans = {"repaid": [1] * 20 + [None] * 20}
    upper = tg.offpolicy(loans, reward="repaid", propensity=1, target_probability=1, censored=True).estimate(
        "upper_bound"
    )
    # Of 20 loans none failed, which fits a failure rate of 16.8% (Clopper-Pearson) in the half that is seen.
    assert (upper.value, upper.low) == (1, approx(1 - 0.168 / 2, abs=0.01))


def test_no_overlap_at_all_and_identical_policies():
    nothing = tg.offpolicy(bandit(), reward="r", propensity="p", target_probability=0)
    assert (nothing.verdict, nothing.estimate("snips").value) == ("inconclusive", None)
    same = tg.offpolicy(bandit(), reward="r", propensity="p", target_probability="1/3")
    assert (same.verdict, same.estimate("snips", versus="logging").value) == ("inconclusive", approx(0))


def test_wrong_propensities_are_noticed():
    result = tg.offpolicy(bandit(), reward="r", propensity=0.25, target_probability="t")
    assert (result.verdict, "mean weight" in result.summary) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"policy": POLICY.head(8)}, "add up to 0.2"),
        ({"policy": POLICY.head(6)}, "no probabilities for this row's 'kind'"),
        ({"policy": pl.concat([POLICY, POLICY])}, "listed twice"),
        ({"policy": POLICY.with_columns(note=1)}, "only such other columns"),
        ({"policy": POLICY, "feature": "r"}, "known before"),
        ({"target_probability": 2}, "is a probability"),
        ({"target_probability": "t", "feature": "kind"}, "needs --policy"),
        ({"target_probability": "t", "q_logged": "q"}, "both"),
        ({}, "in one way"),
    ],
)
def test_bad_input(options, words):
    with pytest.raises(tg.InputError, match=words):
        tg.offpolicy(bandit(100), **WHOLE, **options)


def test_the_policy_is_read_as_the_log_is_but_without_its_query(write):
    data = bandit().with_columns(day=pl.col("kind").replace({"a": "2025-02-01", "b": "2025-02-02", "c": "2025-02-03"}))
    rows = [f"0{'abc'.index(k) + 1}/02/2025;{i};{p:.3f}\n".replace(".", ",") for k, i, p in POLICY.rows()]
    policy = write("day;item;probability\n" + "".join(rows))
    reading = {"date_order": "dmy", "decimal": ",", "sql": "SELECT r, p, item, day FROM data"}
    result = tg.offpolicy(data, **WHOLE, policy=policy, **reading)
    assert result.estimate("ips").value == approx(tg.offpolicy(data, **COLUMNS).estimate("ips").value)


def test_a_yes_or_no_action_matches_in_any_spelling():
    log = {"item": [True, False] * 100, "r": [1, 0] * 100}
    result = tg.offpolicy(log, reward="r", propensity=0.5, action="item", policy={"item": [0, 1], "p": [0.2, 0.8]})
    assert result.estimate("ips").value == approx(0.8)


def test_one_heavy_row_with_the_usual_reward_is_poor_overlap():
    row = np.arange(2000)
    log = {"r": row % 10 == 1, "p": np.where(row, 0.9995, 0.0005), "t": np.where(row, 0.95, 0.05)}
    result = tg.offpolicy(log, **COLUMNS)
    assert "one row, of weight 100" in found(result, "poor-overlap")[0].message
    assert result.verdict == "inconclusive"
