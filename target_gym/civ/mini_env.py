"""The mini-games, as tasks."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from target_gym.civ.arrays import Flags, read
from target_gym.civ.env import SKILLS, Civ, CivParams, CivState
from target_gym.civ.minigames import MINI_GAMES
from target_gym.civ.missions import FIFTHS, verdict
from target_gym.civ.start import Start
from target_gym.core.env import Info


@dataclasses.dataclass(frozen=True)
class MiniCiv(Civ):
    """Seat 0's reward is the change in its `mini_score`, and seat 1's the opposite."""

    game: str = ""

    counted_names = ("success", "illegal")

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.game

    def pool(self, rng: np.random.Generator) -> tuple[Start, Any]:
        level = list(SKILLS).index(self.level)
        return MINI_GAMES[self.game].starts(rng, self.sizes.grid, self.pool_size, level)

    def briefing(self, state: CivState, params: CivParams, seat: int) -> dict[str, Array]:
        goal = read(params.missions.goal, state.start) / FIFTHS
        told = {"mini_score": state.scores[seat], "mini_goal": goal}
        return super().briefing(state, params, seat) | told

    def standing(self, state: CivState, params: CivParams) -> tuple[Array, Flags, Info]:
        world, mission = self.from_seat_0(state.world), read(params.missions, state.start)
        score, is_won, is_lost = verdict(world, mission, world.turn > params.last_turn)
        score, is_over = score.astype(float) / FIFTHS, is_won | is_lost
        minitask = {
            "status": jnp.int32(is_over),
            "success": jnp.where(is_over, jnp.int32(is_won), -1),
            "mini_score": score,
            "mini_goal": mission.goal.astype(float) / FIFTHS,
            "max_turn": jnp.asarray(params.last_turn, jnp.int32),
        }
        return jnp.stack([score, -score]), is_over, {"minitask": minitask, "success": is_won}


def __getattr__(name: str) -> Any:
    """The registry finds the maker of each mini-game here, by the game's name."""
    if name not in MINI_GAMES:
        raise AttributeError(name)
    return _MAKERS[name]


def _maker(game: str) -> Any:
    turns = dict(zip(SKILLS, MINI_GAMES[game].turns, strict=True))
    usual_rounds = 8 if MINI_GAMES[game].is_battle else 3

    def make(
        level: str = "normal",
        form: str = "turn",
        self_play: bool = False,
        max_turns: int | None = None,
        rounds: int = usual_rounds,
        pool_size: int = 1024,
        pool_seed: int = 0,
        restrict_actions: bool = False,
    ) -> MiniCiv:
        limit = turns.get(str(level), 1) if max_turns is None else max_turns
        settings = form, self_play, level, limit, rounds, pool_size, pool_seed, restrict_actions
        return MiniCiv("mini", *settings, game=game)

    return make


_MAKERS = {game: _maker(game) for game in MINI_GAMES}
