"""The settings of a training run, and their defaults for each algorithm."""

from target_gym.core.params import Checked, number


class Settings(Checked):
    """One iteration flies `envs` fresh episodes for `horizon` steps, then updates the weights."""

    reports = 40  # how often a run checks its policy

    steps: float = number(20e6, "env steps", at_least=1, at_most=1e12)
    envs: int = number(64, at_least=1, at_most=2**20)
    horizon: int = number(100, "steps", at_least=1, at_most=10**5)
    width: int = number(64, "units", at_least=1, at_most=2048)
    learning_rate: float = number(3e-3, above=0)
    discount: float = number(0.97, at_least=0, at_most=1)
    knee: float = number(30.0, above=0)
    trip_penalty: float = number(100.0, at_least=0)

    @property
    def samples(self) -> int:
        """The env steps of one iteration."""
        return self.envs * self.horizon

    @property
    def iterations(self) -> int:
        return max(round(self.steps / self.samples), 1)


class ClippedSettings(Settings):
    """What PPO needs for either kind of action."""

    epochs: int = number(2, at_least=1, at_most=100)
    minibatches: int = number(8, at_least=1)
    gae_lambda: float = number(0.85, at_least=0, at_most=1)
    clip: float = number(0.2, above=0)
    team_share: float = number(0.2, at_least=0, at_most=1)


class PpoSettings(ClippedSettings):
    saturation_penalty: float = number(0.01, at_least=0)
    first_noise: float = number(0.3, above=0)

    @property
    def reward_scale(self) -> float:
        """Makes values per step, and of about unit size at any discount."""
        return max(1 - self.discount, 1 / self.horizon)


class ChoiceSettings(ClippedSettings):
    """For discrete actions. Their rewards come late, so the horizon is set to a whole episode."""

    steps: float = number(3e6, "env steps", at_least=1, at_most=1e12)
    width: int = number(32, "units", at_least=1, at_most=2048)
    discount: float = number(0.99, at_least=0, at_most=1)
    entropy_bonus: float = number(0.01, at_least=0)

    @property
    def reward_scale(self) -> float:
        """Undoes the compression of small rewards, so that a value is a return."""
        return self.knee


class MiniGameSettings(ChoiceSettings):
    """A step is a whole turn, so runs are short, and a check costs several iterations."""

    reports = 8

    steps: float = number(3e5, "env steps", at_least=1, at_most=1e12)
    entropy_bonus: float = number(0.003, at_least=0)


class GradientSettings(Settings):
    envs: int = number(32, at_least=1, at_most=2**20)
    learning_rate: float = number(5e-3, above=0)
    discount: float = number(0.93, at_least=0, at_most=1)
    knee: float = number(100.0, above=0)
    saturation_penalty: float = number(0.01, at_least=0)
    max_action_gradient: float = number(10.0, above=0)
