import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.discrete.conditional_models import ConditionalLogit

from polyprep import display
from tests.support import cli, cli_json, read_json

urns = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.floats(0.01, 100)), min_size=1, max_size=4)


def write_log(path, searches):
    """Each search is a string such as 'Pmf': a letter for each item's type, in capitals if it was clicked."""
    rows = [f"{number},{letter},{int(letter.isupper())}" for number, page in enumerate(searches) for letter in page]
    path.write_text("\n".join(["session_id,display_type,clicked", *rows]))
    return path


@given(urns)
def test_probability_and_mean_agree_with_enumeration(urn):
    chosen, shown, weights = zip(*((min(a, b), max(a, b), weight) for a, b, weight in urn), strict=True)
    outcomes = [x for x in itertools.product(*(range(m + 1) for m in shown)) if sum(x) == sum(chosen)]
    g = np.array(
        [math.prod(math.comb(m, n) * w**n for m, n, w in zip(shown, x, weights, strict=True)) for x in outcomes]
    )
    assert display.fisher_pmf(chosen, shown, weights) == pytest.approx(g[outcomes.index(chosen)] / g.sum(), rel=1e-9)
    assert display.fisher_mean(sum(chosen), shown, weights) == pytest.approx(g @ outcomes / g.sum(), abs=1e-9)


def test_the_fit_agrees_with_statsmodels_for_four_types(tmp_path):
    rng = np.random.default_rng(0)
    kinds = rng.integers(4, size=(80, 8))
    clicks = rng.random(kinds.shape) < np.array([0.5, 0.4, 0.2, 0.3])[kinds]
    searches = [
        "".join(("PMFZ" if c else "pmfz")[k] for k, c in zip(*page, strict=True))
        for page in zip(kinds, clicks, strict=True)
    ]
    fit, mixed = display.choice(write_log(tmp_path / "log.csv", searches)), clicks.any(axis=1) & ~clicks.all(axis=1)
    groups = np.repeat(np.arange(mixed.sum()), 8)
    expected = ConditionalLogit(1 * clicks[mixed].ravel(), np.eye(4)[kinds[mixed].ravel(), 1:], groups=groups).fit(
        method="newton"
    )
    assert np.log(list(fit.weights.values())[1:]) == pytest.approx(expected.params, abs=1e-6)
    assert list(fit.standard_errors.values())[1:] == pytest.approx(expected.bse, abs=1e-5)


@pytest.mark.parametrize(("searches", "page"), [(8000, 24), (120, 1200)])
def test_the_simulators_weights_are_recovered(tmp_path, searches, page):
    log = display.simulate(tmp_path / "log.parquet", searches=searches, page=page, mannequin=0.6, flat=0.3)
    fit = cli_json("display", "choice", log)
    assert fit["weights"] == pytest.approx({"person": 1, "mannequin": 0.6, "flat": 0.3}, abs=0.03)
    assert fit["p_value"] < 1e-9
    assert "simulated" in fit["notes"][0]


@pytest.mark.parametrize(
    ("searches", "weights", "words"),
    [
        (["Pmf", "Pmf", "pMf"], [1, 0.5, 0], "flat is never chosen"),
        (["PmF", "PmF", "pMF"], [1, 0.5, None], "flat is always chosen"),
        (["pMf", "pMf", "pmF"], [0, 1, 0.5], "person is never chosen"),
        (["Pm", "Pm", "pM", "Ff"], [1, 0.5, None], "no search compares flat"),
    ],
)
def test_a_type_without_a_finite_weight_is_explained(tmp_path, searches, weights, words):
    log = write_log(tmp_path / "log.csv", searches)
    assert list(cli_json("display", "choice", log)["weights"].values()) == pytest.approx(weights)
    assert words in cli("display", "choice", log).stderr


def test_the_reference_values(real_data):
    reference = read_json(real_data / "choice/reference.json")
    for case in reference["cases"]:
        assert display.fisher_pmf(case["x"], case["m"], case["odds"]) == pytest.approx(case["pmf"], rel=1e-9)
        assert display.fisher_mean(case["n"], case["m"], case["odds"]) == pytest.approx(case["mean"], abs=1e-9)
    fit, exact = display.choice(real_data / "choice/sessions.csv"), reference["sessions"]["survival_clogit_exact"]
    assert list(fit.weights.values())[1:] == pytest.approx(exact["odds"], abs=1e-7)
    assert list(fit.standard_errors.values())[1:] == pytest.approx(exact["se_log_odds"], abs=1e-7)
    assert (fit.log_likelihood, fit.lr_statistic) == pytest.approx((exact["loglik_item_level"], exact["lr_statistic"]))
