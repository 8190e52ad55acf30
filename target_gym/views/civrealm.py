"""The empire game behind CivRealm's interfaces, dicts and tensors, one action at a time."""

import abc
from functools import partial
from numbers import Integral
from typing import Any

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from target_gym import registry
from target_gym.civ import economy, fields, tensors, transport
from target_gym.civ.arrays import read
from target_gym.civ.env import Civ, CivParams, CivState
from target_gym.civ.grid import HERE, WAYS
from target_gym.civ.legality import NOTHING, ByActor, masks, options
from target_gym.civ.minigames import MINI_GAMES
from target_gym.core.camera import Camera, checked_render_mode
from target_gym.core.choices import Choice
from target_gym.core.env import Info
from target_gym.core.packing import Packed
from target_gym.core.random import child
from target_gym.core.rollout import reset_key_of, step_keys_of
from target_gym.errors import unknown_name
from target_gym.forking import validate_process
from target_gym.views import civ_dicts
from target_gym.views.driver import fetched, key_from, seed_data
from target_gym.views.gym import GymnasiumView

_ILLEGAL = -1
_SUCCESS_BONUS = 100


def make_civrealm(
    name: str = "civ", *, view: str = "dict", render_mode: str | None = None, **overrides: Any
) -> "CivRealmView":
    """`civ` or a mini-game, for an agent written for CivRealm. `overrides` are as for `tg.make`.

    `view` is "dict", for its `FreecivBase-v0`, or "tensor", for its `FreecivTensor-v0`.
    """
    if name not in (games := ["civ", *MINI_GAMES]):
        raise unknown_name("empire game", name, games)
    if view not in (views := ["dict", "tensor"]):
        raise unknown_name("view", view, views)
    for fixed in overrides.keys() & {"form", "self_play"}:
        raise ValueError(f"CivRealm's interface is one action of one seat: leave out {fixed}.")
    settings: dict[str, Any] = {"form": "action", "restrict_actions": view == "tensor"} | overrides
    kind = TensorView if view == "tensor" else DictView
    return kind(*registry.make(name, **settings), render_mode)


class CivRealmView(gymnasium.Env, abc.ABC):
    metadata = GymnasiumView.metadata

    def __init__(self, env: Civ, params: CivParams, render_mode: str | None = None) -> None:
        self.env, self.params, self.render_mode = env, params, checked_render_mode(render_mode)
        self._arrays = jax.device_put(params)
        self._run: Packed | None = None

    def reset(
        self,
        *,
        seed: int | None = None,
        options: Info | None = None,
        client_port: int | None = None,
    ) -> tuple[Info, Info]:
        """There is no server, so `client_port` is ignored."""
        validate_process()
        if options:
            raise ValueError(
                f"reset takes no options, got {list(options)}. Use tg.make_civrealm's."
            )
        super().reset(seed=seed)
        self._run, info = _reset(self.env, seed_data(seed, self.np_random), self._arrays)
        self._camera: Camera | None = None
        self._is_over = False
        return self._observed(fetched(info))

    def step(self, action: Any) -> tuple[Info, float, bool, bool, Info]:
        if self._run is None or self._is_over:
            raise gymnasium.error.ResetNeeded("Call reset() before step(), and after a game ends.")
        choice = np.int32(self._choice(action))
        self._run, result = _step(self.env, self._run, choice, self._arrays)
        info, reward, terminated, truncated = fetched(result)
        obs, info = self._observed(info)
        self._is_over = bool(terminated | truncated)
        return obs, float(reward), bool(terminated), bool(truncated), info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        state = self.state
        self._camera = self._camera or Camera(self.env.scene(self.params))
        return self._camera.picture(state, state.time)

    @property
    def state(self) -> CivState:
        """The game's own state, as NumPy arrays."""
        if self._run is None:
            raise gymnasium.error.ResetNeeded("There is no state before reset().")
        return fetched(self._run)[1]

    def _observed(self, info: Info) -> tuple[Info, Info]:
        return self._told(jax.tree.map(np.ndarray.item, info))

    @abc.abstractmethod
    def _told(self, info: Info) -> tuple[Info, Info]:
        """The observation of the game as it stands, and `info` with what this view adds."""

    @abc.abstractmethod
    def _choice(self, action: Any) -> int:
        """Among those of the form "action"."""


class DictView(CivRealmView):
    """An action is `(actor_type, actor_id, key)`, or None to end the turn.

    Observations are keyed by ids, which come and go, so the two spaces describe nothing.
    """

    observation_space = action_space = gymnasium.spaces.Space()

    def _told(self, info: Info) -> tuple[Info, Info]:
        self._tables, legal = fetched(_tables(self.env, self._run))
        obs, self._slots = civ_dicts.observation(self._tables, info["turn"])
        self._available = civ_dicts.available_actions(obs, self._slots, self._tables, legal)
        return obs, info | {"available_actions": self._available}

    def _choice(self, action: Any) -> int:
        if action is None:
            return self.env.actions.end_turn
        is_triple = isinstance(action, tuple | list) and len(action) == 3
        if not (is_triple and all(isinstance(part, str | Integral) for part in action)):
            raise TypeError(f"Expected (actor_type, actor_id, key) or None, got {action!r}.")
        kind, actor, key = action
        if kind not in ByActor._fields:
            raise unknown_name("actor type", kind, ByActor._fields)
        if not self._available.get(kind, {}).get(actor, {}).get(key):
            return _ILLEGAL
        first = getattr(self.env.actions.firsts, kind)[self._slots.get(kind, {}).get(actor, ())]
        return first + civ_dicts.key_index(self._tables, kind, actor, key)


class TensorView(CivRealmView):
    """An action is a dict of `actor_type`, and of that kind's `X_id` and `X_action_type`."""

    def __init__(self, env: Civ, params: CivParams, render_mode: str | None = None) -> None:
        super().__init__(env, params, render_mode)
        obs = jax.ShapeDtypeStruct((len(env.observation_columns),), np.float32)
        shapes, whole = jax.eval_shape(env.tensors, obs), np.iinfo(np.int32)
        self.observation_space = gymnasium.spaces.Dict(
            {
                name: gymnasium.spaces.Box(whole.min, whole.max, x.shape, np.int32)
                for name, x in shapes.items()
            }
        )
        counts = {"actor_type": len(NOTHING) + 1}
        counts |= {f"{x}_id": shapes[x].shape[0] for x in ("city", "unit", "dipl")}
        counts |= {f"{x}_action_type": count for x, count in NOTHING._asdict().items()}
        self.action_space = gymnasium.spaces.Dict(
            {name: gymnasium.spaces.Discrete(count) for name, count in counts.items()}
        )

    def step(self, action: Any) -> tuple[Info, float, bool, bool, Info]:
        obs, reward, terminated, truncated, info = super().step(action)
        return obs, reward + _SUCCESS_BONUS * info.get("success", 0), terminated, truncated, info

    def _told(self, info: Info) -> tuple[Info, Info]:
        large, small = _tensors(self.env, self._run)
        obs, self._slots = fetched(small)
        return obs | {"map": np.asarray(large)}, info

    def _choice(self, action: Any) -> int:
        if not isinstance(action, dict) or "actor_type" not in action:
            raise TypeError(f"Expected a dict with actor_type and its parts, got {action!r}.")
        return int(self.env.actions.action(**tensors.slotted(self._slots, action))[0])


@partial(jax.jit, static_argnums=0)
def _reset(env: Civ, seed: Any, params: CivParams) -> tuple[Packed, Packed]:
    key = child(key_from(seed), 0)
    state = env.start(reset_key_of(key), params)
    info = env.standing(state, params)[2] | {"turn": state.world.turn}
    info |= dict.fromkeys(("illegal", "overflow"), jnp.asarray(False))
    return Packed.of((jax.random.key_data(key), state)), Packed.of(info)


@partial(jax.jit, static_argnums=0)
def _step(env: Civ, run: Packed, choice: Choice, params: CivParams) -> tuple[Packed, Packed]:
    key_data, state = run.unpacked()
    key = child(step_keys_of(key_from(key_data), state.time)[0], 0)
    state, reward, terminated, _, info = env.transition(key, state, choice[None], params)
    result = info, reward, terminated, env.is_truncated(state, params)
    return Packed.of((key_data, state)), Packed.of(result)


@partial(jax.jit, static_argnums=0)
def _tables(env: Civ, run: Packed) -> Packed:
    knowledge = env.knowledge(run.unpacked()[1])
    books = economy.reports(knowledge)
    tables, legal = (
        civ_dicts.tabled(fields.fields(knowledge, books)),
        masks(options(knowledge, books)),
    )
    ships = read(transport.fleet(knowledge)["id"], transport.berths(knowledge, WAYS[:HERE]))
    tables |= {"berths": ships, "is_ready": legal.unit[:, :-1].any(-1)}
    return Packed.of(jax.tree.map(jnp.asarray, (tables, legal)))


@partial(jax.jit, static_argnums=0)
def _tensors(env: Civ, run: Packed) -> tuple[Any, Packed]:
    """The map goes apart, since packing it would copy it."""
    knowledge = env.knowledge(run.unpacked()[1])
    obs = tensors.tensors(knowledge, is_scripted=True)
    return obs.pop("map"), Packed.of((obs, tensors.slots_of(knowledge)))
