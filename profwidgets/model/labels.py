"""Text columns are categoricals: work on a label is done once, however many events carry it."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from profwidgets.model.arrays import Ints, Mask, pick

Labels: TypeAlias = "pd.Categorical | pd.Series"


def from_codes(codes: Ints, texts: Sequence[str]) -> pd.Categorical:
    """Return `texts[codes]`. Texts may repeat, and a code of -1 gives the empty text."""
    distinct_codes, distinct = pd.factorize(np.array([*texts, ""], dtype=object))
    narrow = distinct_codes.astype(np.min_scalar_type(-len(distinct)))
    return pd.Categorical.from_codes(narrow[codes], pd.Index(distinct, dtype="str"), validate=False)


def split(labels: Labels) -> tuple[Ints, list[str]]:
    """Return the codes of `labels` and the texts that they stand for."""
    values = pd.Categorical(labels)
    return values.codes, values.categories.tolist()


def constant(text: str, size: int) -> pd.Categorical:
    return from_codes(np.zeros(size, dtype=np.int8), [text])


def relabel(labels: Labels, change: Callable[[str], str]) -> pd.Categorical:
    """Apply `change` to each distinct label in use."""
    codes, texts = split(labels)
    used = np.zeros(len(texts), dtype=bool)
    used[codes] = True
    return from_codes(codes, [change(text) if is_used else "" for text, is_used in zip(texts, used, strict=True)])


def matches(labels: Labels, test: Callable[[str], object]) -> Mask:
    codes, texts = split(labels)
    return np.array([bool(test(text)) for text in texts], dtype=bool)[codes]


def among(labels: Labels, *wanted: str) -> Mask:
    return matches(labels, frozenset(wanted).__contains__)


def at(labels: Labels, rows: Ints) -> pd.Categorical:
    """Return the labels of `rows`; the empty text where a row is -1."""
    codes, texts = split(labels)
    return from_codes(pick(codes, rows), texts)


def overlay(labels: Labels, rows: Ints | Mask, replacements: Labels) -> pd.Categorical:
    """Return `labels` with `replacements` at `rows`. An empty replacement changes nothing."""
    codes, texts = split(labels)
    new_codes, new_texts = split(replacements)
    merged = codes.astype(np.int32)
    merged[rows] = np.where(among(replacements, ""), merged[rows], new_codes.astype(np.int32) + len(texts))
    return from_codes(merged, texts + new_texts)


def first_known(*choices: Labels) -> pd.Categorical:
    """Return, for each row, the first of `choices` that is not empty."""
    result = pd.Categorical(choices[-1])
    for better in reversed(choices[:-1]):
        result = overlay(result, np.arange(len(result)), better)
    return result


def join(pieces: Sequence[Labels]) -> pd.Categorical:
    """Put label columns end to end."""
    all_codes: list[Ints] = []
    all_texts: list[str] = []
    for piece in pieces:
        codes, texts = split(piece)
        all_codes.append(codes.astype(np.int32) + len(all_texts))
        all_texts += texts
    return from_codes(np.concatenate(all_codes), all_texts)
