"""The ``nplearn`` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from nplearn.course.folder import Folder
from nplearn.course.handouts import MATERIAL, PACKAGED, handouts
from nplearn.course.record import course_folder
from nplearn.course.update import NOTICE, leave_notice, news, update

WELCOME = "lectures/00-welcome.ipynb"
DEFAULT_FOLDER = "nplearn-course"  # git ignores it in a clone


def _deliver(path: Path, solutions: bool) -> Folder:
    folder = update(path, handouts(solutions))
    print(f"The course is in {path}. Notebooks added: {len(folder.report.added)}.")
    for sentence, files in news(folder.report).items():
        print(f"\n{sentence}", *(f"  {' -> '.join(names)}" for names in files), sep="\n")
    sys.stdout.flush()
    return folder


def default_folder() -> Path:
    """The course folder that the terminal is in, or else one in the clone or in this folder."""
    parent = Path.cwd() if MATERIAL == PACKAGED else MATERIAL
    return course_folder(Path.cwd()) or parent / DEFAULT_FOLDER


def _first_page(path: Path, workspaces: Path) -> str:
    """A notice that has not been seen yet, or else the welcome page."""
    # JupyterLab saves its layout whenever it is used.
    last_visit = max((file.stat().st_mtime for file in workspaces.glob("*")), default=0)
    notices = path.glob(NOTICE.replace(".ipynb", "*.ipynb"))
    unseen = [notice.name for notice in notices if notice.stat().st_mtime > last_visit]
    return unseen[0] if unseen else WELCOME


def lab(path: Path, jupyter_options: Sequence[str]) -> None:
    """Open the course in JupyterLab, with settings of its own."""
    from jupyterlab.labapp import LabApp

    path = path.resolve()
    folder = _deliver(path, solutions=True)
    if news(folder.report):
        leave_notice(folder)
    workspaces = path / ".jupyterlab" / "workspaces"
    config = [str(Path(__file__).parent / "jupyter"), os.environ.get("JUPYTER_CONFIG_PATH")]
    os.environ.update(
        JUPYTER_CONFIG_PATH=os.pathsep.join(filter(None, config)),
        JUPYTER_PREFER_ENV_PATH="1",  # the kernel must be the Python that has nplearn
    )
    sys.argv = [
        "jupyter-lab",
        f"--ServerApp.root_dir={path}",
        f"--LabApp.default_url=/lab/tree/{_first_page(path, workspaces)}",
        f"--LabApp.user_settings_dir={path / '.jupyterlab' / 'settings'}",
        f"--LabApp.workspaces_dir={workspaces}",
        *jupyter_options,
    ]
    LabApp.launch_instance()


def _join_values(arguments: Sequence[str]) -> list[str]:
    """Write ``--port 9000`` as ``--port=9000``, so that 9000 is not taken for the folder."""
    from jupyterlab.labapp import LabApp

    flags = {"h", "help", "help-all", *LabApp.flags}  # these take no value
    joined: list[str] = []
    for argument in arguments:
        last = joined[-1] if joined else ""
        awaits_value = last.startswith("-") and "=" not in last and last.lstrip("-") not in flags
        if awaits_value and not argument.startswith("-"):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nplearn", description="Open the nplearn course, or hand it out."
    )
    parser.add_argument("--version", action="version", version=f"nplearn {version('nplearn')}")
    commands = parser.add_subparsers(dest="command", required=True)
    opening = commands.add_parser(
        "lab",
        help="open the course in JupyterLab",
        description="Put the course in DIR, or bring it up to date there, and open it. "
        "A notebook that you have edited is never overwritten.",
        epilog="Other options, such as --port 9000 or --no-browser, go to JupyterLab.",
    )
    opening.add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="DIR",
        help=f"default: the course folder that you are in, or else {DEFAULT_FOLDER}",
    )
    exporting = commands.add_parser("export", help="write the lectures and sheets as .ipynb files")
    exporting.add_argument("folder", type=Path, metavar="DIR")
    exporting.add_argument("--solutions", action="store_true", help="include the worked solutions")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    parser = _parser()
    options, others = parser.parse_known_args(
        _join_values(arguments) if arguments[:1] == ["lab"] else arguments
    )
    try:
        if options.command == "lab":
            lab(options.folder or default_folder(), others)
        elif others:
            parser.error(f"unrecognised arguments: {' '.join(others)}")
        else:
            _deliver(options.folder, options.solutions)
    except (OSError, ValueError) as error:
        parser.exit(1, f"nplearn: {error}\n")
