"""How a result shows itself at the end of a cell."""


class Displayed:
    def _repr_html_(self) -> str:
        # Imported late, so that scripts and workers never load the views.
        from profwidgets.views.summaries import summary_of

        return summary_of(self)
