"""Censoring at either end, and variances that are measured with noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import nplearn as npl
from nplearn.core.sample import read_sample
from nplearn.course import designs
from nplearn.two_step.latent_index import Link
from nplearn.two_step.limits import Limits
from tests.benchmarks import hard

X, NOISE = np.random.default_rng(0).uniform(-2, 2, 5000), np.random.default_rng(1).normal(size=5000)


@pytest.mark.parametrize("limit", [(0, 1.5), (None, 1.5), (0, None)])
@pytest.mark.parametrize("first_stage", ["auto", "kernel"])
def test_censoring_at_either_end_or_both(limit, first_stage):
    y = np.clip(X + NOISE, *limit)
    fit = npl.censored_regression({"x": X}, y, limit=limit, first_stage=first_stage)
    assert_allclose(fit.profiles["x"].difference(0, 1.8).value, 1.8, atol=0.2)  # y gives 0.9 to 1.5


def test_the_band_of_the_share_uncensored_stays_between_0_and_1():
    q = npl.censored_regression(X[:600], np.maximum(X + NOISE / 3, 0)[:600]).uncensored
    table = q.to_frame()
    assert (table["centre"] + table["std_error"]).max() > 1  # so the limit is needed
    assert (table["lower"].min(), table["upper"].max()) == (0, 1)
    assert np.max(q.band(table.iloc[:, 0], uniform=True)) == 1
    assert q.plot(rug=False).dataLim.ymax == 1


def test_a_profile_is_not_measured_from_where_all_is_censored():
    y = np.maximum(X - 1 + NOISE / 4, 0)  # nothing is seen near the median
    profile = npl.censored_regression({"x": X}, y).profiles["x"]
    start = np.quantile(X[y > 0], 0.5)
    assert float(profile.label.split("from x = ")[1]) == pytest.approx(start, abs=0.03)
    assert_allclose(profile([1.1, 1.9]), np.array([1.1, 1.9]) - start, atol=0.07)


@pytest.mark.parametrize("first_stage", ["auto", "kernel"])
def test_the_level_is_not_given_where_all_is_censored(first_stage):
    y = np.maximum(X - 1 + NOISE / 4, 0)
    fit = npl.censored_regression({"x": X}, y, first_stage=first_stage)
    with pytest.warns(npl.IdentificationWarning, match="over 90% is censored at the medians"):
        assert np.isnan(fit.level.value)
    # Where the data do show μ, its level is still known.
    assert_allclose([fit.latent(1.7), *fit.predict({"x": [1.7]})], 0.7, atol=0.05)


@pytest.mark.parametrize(("n", "source"), [(200, "refitting"), (1_000, "influence of each row")])
def test_few_uncensored_rows_get_their_bands_from_refits(n, source):
    y = np.clip(X + NOISE, 0, 1)[:n]
    fit = npl.censored_regression(X[:n], y, limit=(0, 1))
    assert source in fit.summary().notes[-1]


def test_a_level_whose_rows_are_all_censored_has_no_estimate():
    kind = np.array(["a", "b", "c"])[np.arange(len(X)) % 3]
    y = np.maximum(X + NOISE + (kind == "b") - 9 * (kind == "c"), 0)
    estimates = npl.censored_regression({"x": X, "kind": kind}, y).estimates
    assert estimates["kind[b]"].value == pytest.approx(1, abs=0.12)
    assert np.isnan(estimates["kind[c]"].value)
    assert "every row of this level" in estimates["kind[c]"].reason


def test_a_top_code_is_the_mirror_image_of_a_floor():
    y, at = np.maximum(X + NOISE / 3, -0.5), np.array([-0.5, 0.0, 1.0])
    floor = npl.censored_regression(X, y, limit=-0.5).latent(at)
    # The errors' distribution is a step function, so the two may differ by a few rows in 5,000.
    assert_allclose(npl.censored_regression(X, -y, limit=(None, 0.5)).latent(at), -floor, atol=1e-3)
    assert_allclose(floor, at, atol=0.04)


@pytest.mark.parametrize(
    ("ends", "limit", "message"),
    [
        ((0, 1.5), 0, r"piled up at 1.5, the top.*limit=\(0.0, 1.5\)"),
        ((0, 1.5), (None, 1.5), r"piled up at 0, the bottom.*limit=\(0.0, 1.5\)"),
        ((None, 1.5), 1.5, r"\(None, high\) is a top code.*limit=\(None, 1.5\)"),
        ((0, 1.5), (1.5, 0), "limit must be"),
        ((0, 1.5), "zero", "limit must be"),
    ],
)
def test_an_undeclared_pile_is_refused_by_name(ends, limit, message):
    with pytest.raises(ValueError, match=message):
        npl.censored_regression(X, np.clip(X + NOISE, *ends), limit=limit)


@pytest.mark.parametrize("limits", [(0.0, np.inf), (-np.inf, 0.5)])
def test_the_errors_distribution_is_scipys_kaplan_meier(limits):
    x, y = X[:200], np.clip(X[:200] + NOISE[:200], *limits)
    link = Link.of(read_sample({"X": x}, y), Limits(*limits), x, 1.0)
    sign = -1 if limits[0] == 0 else 1  # scipy's takes censoring from above
    peer = stats.ecdf(stats.CensoredData.right_censored(sign * (y - x), np.isin(y, limits)))
    at = np.array([-1.0, 0.0, 1.0])
    ours = [link.masses[sign * link.errors <= t].sum() for t in at]
    assert_allclose(ours, peer.cdf.evaluate(at))


def test_intervals_under_heavy_censoring_are_usable():
    (design,) = (make for key, make in hard.DESIGNS.items() if "affairs" in key)
    trial, widths = design(False), []
    for rng in np.random.default_rng(0).spawn(5):
        found = trial(rng)
        (lower, upper), (_, least, most) = found.estimate.interval(), found.rival
        assert lower < found.estimate.value < upper
        widths.append((upper - lower) / (most - least))
    assert np.median(widths) < 2  # against the Tobit, which knows the shapes of μ and of the errors


def test_the_drift_is_not_attenuated_by_a_noisy_level():
    returns = designs.stochastic_volatility(60_000, window=10).data.y
    fit = npl.stochastic_volatility(returns, window=10, interval=0.1)
    # Half of the level is noise, so the lagged level alone finds 0.02.
    assert_allclose(fit.estimates["mean reversion"].value, 0.04, atol=0.007)
    assert_allclose(fit.drift.difference(0.6, 1.4).value / 0.8, -0.04, atol=0.007)


def test_a_mildly_heteroskedastic_series_has_a_summary():
    xi, h = np.random.default_rng(0).normal(size=1000), np.ones(1000)
    for t in range(1, 1000):
        h[t] = 0.05 + (0.04 * xi[t - 1] ** 2 + 0.91) * h[t - 1]
    summary = npl.garch_in_mean(np.sqrt(h) * xi).summary()
    table = summary.to_frame()
    assert "200 resamples of blocks" in summary.notes[-1]  # α is too weak for the expansion
    assert np.isfinite(table).all(axis=None)
    assert table.loc["alpha", "lower"] < 0.04 < table.loc["alpha", "upper"]
