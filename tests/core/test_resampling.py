"""The bootstrap, and the parallel runner under it."""

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nplearn as npl
from nplearn import course
from nplearn.course import designs

Y = np.random.default_rng(0).normal(size=400)


def mean_of(rows):
    return Y[rows].mean()


def test_pairs_and_wild_draws_find_the_standard_error():
    error = Y.std() / 20
    assert_allclose(np.std(npl.bootstrap(mean_of, 400, draws=2000)), error, rtol=0.06)
    wild = npl.bootstrap(
        lambda signs: np.mean(signs * (Y - Y.mean())), 400, scheme="wild", draws=2000
    )
    assert_allclose(np.std(wild), error, rtol=0.06)


def test_clusters_are_drawn_whole_and_share_a_sign():
    groups = np.array(list("abcde") * 4)
    for rows in npl.bootstrap(lambda rows: rows, 20, groups=groups, draws=10).values:
        times = np.bincount(rows, minlength=20).reshape(4, 5)
        assert (times == times[0]).all()
    signs = np.array(npl.bootstrap(lambda s: s, 20, scheme="wild", groups=groups, draws=10))
    assert_array_equal(signs[:, :5], signs[:, 5:10])


def test_blocks_are_consecutive():
    rows = np.array(npl.bootstrap(lambda rows: rows, 30, scheme="block", block=5, draws=10))
    assert (np.diff(rows.reshape(-1, 5)) % 30 == 1).all()


def failing(share):
    def statistic(rows):
        if rows[:40].sum() % 100 < 100 * share:
            raise ValueError("no luck")
        return 0.0

    return statistic


def test_a_few_failures_are_counted_and_reported():
    with pytest.warns(npl.ResamplingWarning, match="no luck"):
        draws = npl.bootstrap(failing(0.03), 400)
    assert len(draws.values) + draws.failures["no luck"] == 200


def test_many_failures_stop_the_run():
    with pytest.raises(RuntimeError, match=r"draws failed.*no luck"):
        npl.bootstrap(failing(0.5), 400)


@pytest.mark.parametrize("draws", [None, 40])
def test_a_level_with_one_row_keeps_every_band_and_gets_an_honest_error(draws):
    d = designs.control_function(300).data
    fit = npl.control_function(
        d.x, d.y, instruments=d.z, covariates={"rare": d.index == 0}, draws=draws
    )
    assert np.isfinite(fit.summary().to_frame()).all(axis=None)
    # The coefficient is one row's error, whose standard deviation is at least ½.
    assert 0.45 < fit.coefficients["rare"].std_error < 1.5


@pytest.mark.parametrize(
    "options",
    [{"block": 5}, {"scheme": "block", "groups": np.arange(400)}, {"scheme": "jackknife"}],
)
def test_options_that_do_not_apply_are_refused(options):
    with pytest.raises(ValueError, match=r"appl|must be one of"):
        npl.bootstrap(mean_of, 400, **options)


def band(**options):
    d = designs.two_stage(300).data
    return npl.two_stage(d.t, d.y, instruments=d.s, draws=30, **options).curve.band([0.3, 0.6])


def test_results_do_not_depend_on_the_number_of_workers():
    assert_array_equal(band(n_jobs=2), band(n_jobs=1))
    assert not np.array_equal(band(rng=1), band(rng=2))
    one, two = (course.monte_carlo(lambda rng: rng.normal(), 25, n_jobs=jobs) for jobs in (1, 2))
    assert_array_equal(one, two)


def test_a_dask_cluster_gives_the_same_result():
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
        on_cluster = band()
        workers = course.monte_carlo(lambda rng: __import__("distributed").get_worker().name, 20)
    assert set(workers) <= {0, 1}
    assert_array_equal(on_cluster, band())


def test_a_simulation_passes_each_warning_on_once():
    curve = npl.local_polynomial(Y, Y**2).curve
    with pytest.warns(npl.ExtrapolationWarning, match="in 12 of 12 replications") as caught:
        course.monte_carlo(lambda rng: curve(99), 12)
    assert len(caught) == 1
