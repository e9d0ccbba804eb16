"""The Python that reproduces a view, written from its state."""

from collections.abc import Sequence

from profwidgets.widgets.state.runs import Run, Runs


def script(runs: Sequence[Run], *lines: str) -> str:
    """Return the lines that open `runs` under the names of `variables`, and then `lines`."""
    opening = [line for name, run in zip(variables(runs), runs, strict=True) for line in _opening(name, run)]
    return "\n".join(["import profwidgets as pw", "", *opening, *lines])


def variables(runs: Sequence[Run]) -> list[str]:
    usual = {1: ["profile"], 2: ["base", "candidate"]}
    return usual.get(len(runs)) or [f"run{place}" for place in range(len(runs))]


def call(function: str, *expressions: str, **values: object) -> str:
    return f"{function}({', '.join([*expressions, *(f'{name}={value!r}' for name, value in values.items())])})"


def settings(variable: str, **values: object) -> list[str]:
    """Return a line that sets each attribute, but for those that are None, empty or off."""
    given = {name: value for name, value in values.items() if value is not False and value not in (None, "")}
    return [f"{variable}.{name} = {value!r}" for name, value in given.items()]


def comparing(runs: Runs) -> str:
    """Return the expression that compares `runs.pair`."""
    return call("pw.compare", *variables(runs.pair), **runs.matching.arguments if runs.matching else {})


def remarks(runs: Sequence[Run]) -> list[str]:
    return [f"# {remark}" for remark in dict.fromkeys(run.remark for run in runs) if remark]


def _opening(name: str, run: Run) -> list[str]:
    lines = remarks([run])
    if run.given.code:
        return [*lines, f"{name} = {run.chosen.code}"]
    lines.append(f"{name} = ...  # {run.given.name!r}")
    if run.narrowing.arguments:
        lines.append(f"{name} = {call(f'{name}.select', **run.narrowing.arguments)}")
    return lines
