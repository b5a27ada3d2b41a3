"""Notice when a cell above a slider is run again, which may leave the slider out of date.

A kernel cannot see the notebook. It is told the id of each cell that it runs, and we take the
order in which cells were first run as their order on the page.
"""

from collections.abc import Callable
from typing import Any


class Reruns:
    """The cells that have been run, in order, each with the alarms of its sliders."""

    def __init__(self) -> None:
        self.alarms: dict[str, list[Callable[[], None]]] = {}
        self.of_running_cell: list[Callable[[], None]] = []
        self.watching = False

    def watch(self) -> None:
        from IPython import get_ipython

        if not self.watching and (shell := get_ipython()) is not None:
            shell.events.register("post_run_cell", self.after_cell)
            self.watching = True

    def on_rerun_above(self, alarm: Callable[[], None]) -> None:
        """Call ``alarm`` when a cell before the one that is now running is run again."""
        self.watch()
        if self.watching:
            self.of_running_cell.append(alarm)

    def after_cell(self, result: Any) -> None:
        own, self.of_running_cell = self.of_running_cell, []
        cell = getattr(getattr(result, "info", None), "cell_id", None)
        if cell is None:  # not every program that runs notebooks sends ids
            return
        self.alarms[cell] = own
        order = list(self.alarms)
        for later in order[order.index(cell) + 1 :]:
            while self.alarms[later]:
                self.alarms[later].pop()()


RERUNS = Reruns()
