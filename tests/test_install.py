"""The wheel, installed in a clean environment, used outside the checkout, and updated."""

import re
import shlex
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import nbformat
import pytest

from nplearn.course.handouts import handouts
from tests.lab import running_lab
from tests.notebooks.regenerate import code_of

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.install


@pytest.fixture
def run(tmp_path):
    def output_of(*command):
        return subprocess.run(
            command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    return output_of


@pytest.fixture
def repository(tmp_path, run):
    """The files of this checkout, as a git repository of one commit."""
    files = run("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
    for name in files.splitlines():
        if (ROOT / name).is_file():
            (tmp_path / "repository" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "repository" / name)
    run("git", "init", "--quiet", "repository")
    commit(run)
    return tmp_path / "repository"


def commit(run):
    run("git", "-C", "repository", "add", "--all")
    author = "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"
    run("git", "-C", "repository", *author, "commit", "--quiet", "--message", "Change")


def test_a_plain_install_runs_the_course_and_an_update_keeps_edits(tmp_path, run, repository):
    programs, course = tmp_path / "environment/bin", tmp_path / "course"
    run("uv", "build", "--quiet", "--out-dir", tmp_path, repository)
    run("uv", "venv", "--quiet", "--python", sys.executable, "environment")
    (wheel,) = tmp_path.glob("*.whl")
    run("uv", "pip", "install", "--quiet", "--python", "environment", "pip", wheel)
    (package,) = tmp_path.glob("environment/lib/*/site-packages/nplearn")
    assert (package / "py.typed").exists()

    with running_lab(programs / "nplearn", tmp_path, "course") as (address, _):
        contents = address.split("/lab/")[0] + "/api/contents"
        with pytest.raises(urllib.error.HTTPError, match="403") as refusal:
            urllib.request.urlopen(contents)
        refusal.value.close()
        with urllib.request.urlopen(f"{contents}?{address.split('?')[1]}") as answer:
            assert b"lectures" in answer.read()
    assert set(course.rglob("*.ipynb")) == {course / name for name in handouts()}
    lecture = nbformat.read(course / "lectures/08-smooth-backfitting.ipynb", 4)
    (tmp_path / "lecture.py").write_text("\n".join(code_of(lecture)), "utf-8")
    assert "Smooth backfitting" in run(programs / "python", "lecture.py")

    welcome = course / "lectures/00-welcome.ipynb"
    mine = welcome.read_bytes().replace(b"# Welcome", b"# My notes")
    welcome.write_bytes(mine)
    for name in "00-welcome", "01-kernel-smoothing":
        with open(repository / f"lectures/{name}.md", "a", encoding="utf-8") as file:
            file.write("\nA newer sentence.\n")
    commit(run)
    (command,) = re.findall(r"pip install --upgrade \S+", (ROOT / "README.md").read_text("utf-8"))
    update = shlex.split(command.replace("ADDRESS", repository.as_uri()))
    run(programs / "python", "-m", *update, "--quiet")

    with running_lab(programs / "nplearn", tmp_path, "course") as (address, _):
        assert "what-changed.ipynb" in address
    assert welcome.read_bytes() == mine
    for name in "00-welcome-new", "01-kernel-smoothing":
        assert b"A newer sentence." in (course / f"lectures/{name}.ipynb").read_bytes()
        assert f"{name}.ipynb".encode() in (course / "what-changed.ipynb").read_bytes()
