"""Using a widget as its page does, without a browser."""

import ipywidgets
import pandas as pd

from profwidgets.widgets.parts import Text
from profwidgets.widgets.progress_line import ProgressLine


def visible(widget, kind=ipywidgets.Widget):
    """Return what is on the page within `widget`."""
    if widget.layout.display == "none":
        return []
    within = [found for child in getattr(widget, "children", ()) for found in visible(child, kind)]
    return [widget, *within] if isinstance(widget, kind) else within


def texts(view, style="text"):
    return " ".join(line for text in visible(view, Text) if f"pw-{style}" in text._dom_classes for line in text.lines)


def control(view, description, nth=0):
    return [found for found in visible(view) if getattr(found, "description", None) == description][nth]


def press(view, label, nth=0):
    control(view, label, nth).click()


def act(table, action, value):
    message = {"action": action, "value": value, "generation": table._generation, "name": table._name}
    table._handle_custom_msg(message, [])


def click_row(table, **cells):
    rows = table.frame.reset_index(drop=True)
    act(table, "select", int(rows.index[(rows[list(cells)] == pd.Series(cells)).all(axis=1)][0]))


def click_point(chart, customdata=None, x=0, y=0):
    chart._handle_custom_msg({"type": "click", "point": {"customdata": customdata, "x": x, "y": y}}, [])


def narrow(view, run=0, **boxes):
    view._header._choose.value = True
    for field, text in boxes.items():
        control(view._header, field, run).value = text


def run_python(view, **names):
    """Return what the view's Python ends in."""
    *lines, last = view._python().splitlines()
    exec("\n".join(lines), names)
    return eval(last, names)


def assert_python_agrees(view):
    again = run_python(view)
    pd.testing.assert_frame_equal(again if isinstance(again, pd.DataFrame) else again.data, view.data)


def tick(view):
    """Answer as the page does, and tell whether anything asked."""
    asking = [line._ticker for line in visible(view, ProgressLine) if line._ticker.turn]
    for ticker in asking:
        ticker._handle_custom_msg("tick", [])
    return bool(asking)


def settle(view):
    while tick(view):
        pass
