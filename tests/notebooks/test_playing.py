"""A lecture raises no false alarm when a student changes its bandwidths, sizes and seeds."""

import pytest

from tests.notebooks.playing import play
from tests.notebooks.regenerate import ROOT

# Small windows in a small sample are nearly empty, and a doubled sample may be binned.
CHANGES = {
    "halved": {"bandwidth": 0.5, "size": 0.5, "seed": 31},
    "doubled": {"bandwidth": 2, "size": 2, "seed": 32},
}


@pytest.mark.parametrize("how", CHANGES)
@pytest.mark.parametrize("lecture", sorted(ROOT.glob("lectures/*.md")), ids=lambda path: path.stem)
def test_a_lecture_runs_with_other_settings(lecture, how):
    assert play(lecture, CHANGES[how]) > 0


def test_a_false_alarm_would_be_noticed(tmp_path):
    lecture = tmp_path / "lecture.md"
    lecture.write_text("```{code-cell}\nn, h = 100, 0.1\nassert h == 0.1\n```\n")
    assert play(lecture, {"size": 2}) == 1
    with pytest.raises(AssertionError):
        play(lecture, {"bandwidth": 2})
