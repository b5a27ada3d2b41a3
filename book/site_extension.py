"""What the site needs beyond Jupyter Book's own settings."""

import os
from pathlib import Path

import nbformat

from nplearn.course.handouts import lecture_or_sheet, sheet_name
from nplearn.course.slider import STATIC

HERE = Path(__file__).parent
SOLUTION_CELL = """\
---
tags: [hide-cell]
mystnb: {code_prompt_show: Solution in code, code_prompt_hide: Hide the solution}
---
"""


def adjust_page(app, page, template, context, doctree):
    # Thebe is not used, and its scripts throw an error on every page.
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename}{script.attributes.get('body')}".lower()
    ]


def title_the_solutions(app, page, source):
    source[0] = source[0].replace(":tags: [solution, hide-cell]\n", SOLUTION_CELL)


def number_within_pages(app, env):
    """Start each page's equations and theorems at one, so that they match its notebook's."""
    for kinds in env.toc_fignumbers.values():
        for numbers in kinds.values():
            for count, label in enumerate(numbers, 1):
                numbers[label] = (count,)
    return []


def offer_download(app, page, template, context, doctree):
    """The notebook that a student would get from the nplearn command."""
    if page.startswith(("lectures/", "exercises/")):
        name = sheet_name(f"{page}.md")
        download = Path(app.outdir, "_sources", name)
        download.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(lecture_or_sheet(Path(app.srcdir, f"{page}.md")), download)
        context["ipynb_source"] = name


def add_static_files(app, config):
    config.html_static_path.append(str(HERE / "_static"))


def setup(app):
    # The kernels that run the notebooks inherit these.
    os.environ[STATIC] = os.environ["TQDM_DISABLE"] = "1"
    app.add_css_file("course.css")
    app.add_js_file("print.js")
    app.connect("config-inited", add_static_files)
    app.connect("source-read", title_the_solutions)
    app.connect("env-get-updated", number_within_pages, priority=900)
    app.connect("html-page-context", adjust_page, priority=900)
    app.connect("html-page-context", offer_download, priority=400)
    return {"parallel_read_safe": True}
