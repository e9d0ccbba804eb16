"""How a pipeline's heaviest stage differs from the others."""

from dataclasses import dataclass

from profwidgets.analysis.ranks import why_late
from profwidgets.analysis.ranks.layout import Layout
from profwidgets.analysis.ranks.work import StepWork
from profwidgets.model.prose import rank_words
from profwidgets.model.units import format_time

_SLOW_AS_A_WHOLE = 1.15  # stages keep other data in their caches, so they differ by more than peers do


@dataclass(frozen=True)
class Imbalance:
    """`heavy` is the work of a middle rank of `stage`, and `usual` that of one of the median other stage."""

    layout: Layout
    stage: int
    heavy: StepWork
    usual_stage: int
    usual: StepWork

    @property
    def excess_ns(self) -> float:
        return float(self.heavy.compute.sum() - self.usual.compute.sum())

    @property
    def ranks(self) -> list[int]:
        return self.layout.ranks_of(self.stage)

    @property
    def is_slow(self) -> bool:
        """Whether its excess is mostly the same calls on the same shapes, and not more work."""
        pace = self.heavy.pace_against(self.usual) or 0
        return pace > _SLOW_AS_A_WHOLE and self.heavy.compute.sum() * (1 - 1 / pace) > self.excess_ns / 2

    def slowness(self) -> str:
        pace, excess = self.heavy.pace_against(self.usual), format_time(self.excess_ns, signed=True)
        usual = self.layout.name_of(self.usual_stage)
        return f"the same calls on the same shapes take {pace:.2f}× as long as on {usual} ({excess} a step)"

    def sentence(self) -> str:
        who = f"{self.layout.name_of(self.stage).capitalize()} ({rank_words(self.ranks)})"
        if self.is_slow:
            return f"{who} is slow as a whole: {self.slowness()}."
        excess, usual = format_time(self.excess_ns), self.layout.name_of(self.usual_stage)
        if self.heavy.is_a_sum or self.usual.is_a_sum:
            doubt = "The profiler's tables do not tell more work from a slower device."
            return f"{who} computes for {excess} longer a step than {usual}. {doubt}"
        what = why_late.extra_compute(self.heavy, self.usual)
        if self.heavy.more_work_ns(self.usual) > 0:
            return f"{who} has {excess} more work a step than {usual}: {what}."
        doubt = "Too few of their calls have the same recorded shapes to tell more work from a slower device."
        if (pace := self.heavy.pace_against(self.usual)) is not None:
            doubt = f"The calls that both make take {pace:.2f}× as long there."
        return f"{who} computes for {excess} longer a step than {usual}: {what}. {doubt}"
