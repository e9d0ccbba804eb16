"""One part of a report."""

from dataclasses import dataclass

import pandas as pd
import plotly.graph_objects as go


@dataclass(frozen=True)
class Section:
    """`columns` are the headings of those shown on a page; other formats have all of `table`."""

    name: str
    table: pd.DataFrame
    note: str = ""
    figure: go.Figure | None = None
    columns: dict[str, str] | None = None
