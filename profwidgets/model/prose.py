"""Names, numbers and lists as they stand in a sentence."""

from collections.abc import Sequence

from profwidgets.meaning.host_names import BACKWARD_WRAPPING

_LONGEST_NAME = 90  # a line of a notebook holds about so much beside a number


def plain_name(name: str) -> str:
    """Drop what all backward nodes share, which would fill a label."""
    return BACKWARD_WRAPPING.sub(r"\1", name)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Return the names of runs, with their places added where two are the same."""
    return [
        name if name and names.count(name) == 1 else f"{name or 'run'} ({place + 1})"
        for place, name in enumerate(names)
    ]


def shorten(text: str, length: int = _LONGEST_NAME) -> str:
    """Cut a long name in the middle: kernels of one family differ at their ends."""
    text = plain_name(text)
    return text if len(text) <= length else f"{text[: length * 2 // 3]}…{text[-(length // 3 - 1) :]}"


def cut(text: str, length: int = 26) -> str:
    """Cut off the end of a text whose start says the most."""
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def brief_list(numbers: list[int], most: int | None = 6) -> str:
    """Return sorted numbers with their runs folded: `0–3, 7`."""
    known = set(numbers)
    firsts = [number for number in numbers if number - 1 not in known]
    lasts = [number for number in numbers if number + 1 not in known]
    runs = [str(first) if first == last else f"{first}–{last}" for first, last in zip(firsts, lasts, strict=True)]
    return first_few(runs, most) or "none"


def rank_words(ranks: list[int]) -> str:
    """Return `rank 7` or `ranks 0–3, 7`."""
    return f"{plural(len(ranks), 'rank')} {brief_list(ranks)}"


def plural(count: float, word: str, several: str = "") -> str:
    """Return `word` as it follows `count`. `several` is its plural, where that is not made with an s."""
    return word if count == 1 else several or f"{word}s"


def first_few(items: Sequence[object], most: int | None = 3) -> str:
    """Return `a, b, c, …`."""
    listed = ", ".join(map(str, items[:most]))
    return f"{listed}, …" if most is not None and len(items) > most else listed


def step_words(steps: list[int]) -> str:
    """Return `step 7` or `steps 0–3, 7`."""
    return f"{plural(len(steps), 'step')} {brief_list(steps)}"
