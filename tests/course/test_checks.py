"""Each check accepts the worked solution, and rejects the stub and typical slips."""

import ast

import numpy as np
import pytest

from nplearn import course
from nplearn.course.checking import TOLERANCE, problems
from nplearn.course.handouts import MATERIAL, read_notebook, student_sheet
from tests.course.other_solutions import SOLUTIONS

PROBLEMS = problems()


def checked_functions(notebook):
    """The functions that a sheet passes to ``course.check``, by problem number.

    Only its imports and definitions are run.
    """
    cells = notebook.cells
    code = ast.parse("\n".join(c.source for c in cells if c.cell_type == "code"))
    names, found = {}, {}
    for node in code.body:
        if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef):
            exec(ast.unparse(node), names)
        elif ast.unparse(node).startswith("course.check("):
            number, function = node.value.args
            found[number.value] = names[function.id]
    return found


def worked(number):
    (path,) = MATERIAL.glob(f"exercises/solutions/{int(number.split('.')[0]):02}-*.md")
    return read_notebook(path.read_bytes())


@pytest.mark.parametrize("number", PROBLEMS)
def test_a_solution_in_another_style_is_accepted(number):
    assert PROBLEMS[number].fault(SOLUTIONS[number]) is None


@pytest.mark.parametrize("number", PROBLEMS)
def test_a_column_a_row_and_single_precision_are_accepted(number):
    problem = PROBLEMS[number]
    for form in np.atleast_2d, np.float32, lambda value: np.expand_dims(value, -1):
        assert problem.fault(lambda *a, form=form: form(problem.answer(*a))) is None


@pytest.mark.parametrize("number", PROBLEMS)
def test_one_per_cent_off_is_rejected_with_two_different_numbers(number):
    problem = PROBLEMS[number]
    words = problem.fault(lambda *a: 1.01 * problem.answer(*a)).split()
    assert float(words[words.index("return") + 1]) != float(words[words.index("where") + 1])


@pytest.mark.parametrize("number", PROBLEMS)
def test_the_solution_is_accepted(number):
    assert PROBLEMS[number].fault(checked_functions(worked(number))[number]) is None


@pytest.mark.parametrize("number", PROBLEMS)
def test_the_stub_is_left_to_do(number):
    stub = checked_functions(student_sheet(worked(number)))[number]
    assert PROBLEMS[number].fault(stub) == "still to do."


@pytest.mark.parametrize("number", PROBLEMS)
def test_each_slip_is_named(number):
    problem = PROBLEMS[number]
    assert len(problem.slips) >= 2
    for advice, slip in problem.slips.items():
        assert problem.fault(slip) == advice
        got = [np.squeeze(result) for result in problem.results(slip)]
        assert problem.misses(got, problem.answer).max() > 10 * TOLERANCE


@pytest.mark.parametrize("number", PROBLEMS)
def test_a_constant_is_rejected(number):
    assert "expected" in PROBLEMS[number].fault(lambda *arguments: 0.123)


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (np.ravel, "you return 36 numbers; expected an array of shape (3, 12)."),
        (np.transpose, "Is it transposed?"),
        (lambda m: m * np.nan, "you return nan at [0, 0]"),
        (lambda m: m + 1j, "you return nan"),
        (lambda m: {"m": m}, "returns a dict that is not a number"),
        (lambda m: (m, "done"), "returns a tuple that is not a number"),
    ],
)
def test_a_result_of_the_wrong_kind_is_explained(spoil, advice):
    problem = PROBLEMS["7.2"]
    assert advice in problem.fault(lambda *a: spoil(problem.answer(*a)))


def test_an_error_shows_the_lines_of_the_students_own_code(capsys):
    def solve(K):
        return np.linalg.inv(K)

    def nw_weights(x, X, h):
        K = x[:, None] - X
        return solve(K)

    course.check("1.2", nw_weights)
    first, *where = capsys.readouterr().out.splitlines()
    assert "LinAlgError" in first
    assert [line.split(",")[0].strip() for line in where] == [
        "in nw_weights",
        "return solve(K)",
        "in solve",
        "return np.linalg.inv(K)",
    ]


def test_an_unknown_problem_is_refused():
    with pytest.raises(ValueError, match="no coding problem"):
        course.check(1.2, abs)
