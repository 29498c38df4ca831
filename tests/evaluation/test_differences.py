import pytest

from benchmarks.interval_coverage import coverage


@pytest.mark.slow
@pytest.mark.parametrize(("outfits", "seeds"), [(100, 1), (60, 3)])
def test_intervals_cover_the_true_difference_about_95_times_in_100(outfits, seeds):
    shares = list(coverage(outfits, seeds, trials=300).values())
    assert 0.925 < sum(shares) / len(shares) < 0.99
    assert min(shares) > 0.9
