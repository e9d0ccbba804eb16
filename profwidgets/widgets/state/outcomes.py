"""What sets of changes come to on one profile. A replay is dear, so each is made once."""

from dataclasses import dataclass

import pandas as pd

from profwidgets.analysis.breakdown import mean_step_ns, mean_times
from profwidgets.analysis.prediction import scenarios, what_if
from profwidgets.analysis.prediction.bottleneck import Gain, largest_gains
from profwidgets.analysis.prediction.predict import Change, NoMatchError
from profwidgets.analysis.prediction.replay import replay_of
from profwidgets.model.profile import Profile
from profwidgets.widgets.state.scenarios import Changes


@dataclass(frozen=True)
class Outcome:
    step_ns: float
    times: pd.DataFrame
    path: pd.DataFrame
    gains: list[Gain]


class Outcomes:
    """Only the latest prediction is held: each is as large as the profile."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._latest: tuple[Changes, Profile] = (), profile
        self._outcomes: dict[Changes, Outcome] = {}
        self._obstacles: dict[Change, str] = {}

    def prediction(self, changes: Changes) -> Profile:
        if changes != self._latest[0]:
            self._latest = changes, what_if(self.profile, *changes) if changes else self.profile
        return self._latest[1]

    def of(self, changes: Changes) -> Outcome:
        if changes not in self._outcomes:
            predicted = self.prediction(changes)
            path = scenarios.path_summary(predicted)
            times = mean_times([predicted], [""])
            self._outcomes[changes] = Outcome(mean_step_ns(predicted), times, path, largest_gains(predicted, path))
        return self._outcomes[changes]

    def obstacle(self, change: Change) -> str:
        """Say why `change` cannot be made here; empty if it can."""
        if change not in self._obstacles:
            try:
                change._apply(replay_of(self.profile), self.profile)
                self._obstacles[change] = ""
            except NoMatchError as error:
                self._obstacles[change] = str(error)
        return self._obstacles[change]

    def possible(self, changes: Changes) -> Changes:
        return tuple(change for change in changes if not self.obstacle(change))
