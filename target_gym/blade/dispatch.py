"""From the text of an order to its method, and from the engine's reply to a reason."""

import abc
import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from pydantic import ValidationError, validate_call

from target_gym.blade import json_text, order_text
from target_gym.blade.catalogue import Catalogue
from target_gym.blade.decoding import Snapshot
from target_gym.blade.json_text import ScenarioError, brief
from target_gym.blade.order_text import OrderError
from target_gym.blade.scenario import Scenario
from target_gym.blade.simulation import Simulation
from target_gym.errors import unknown_name
from target_gym.scenario.blank import blank_order
from target_gym.scenario.orders import Order, Reply, Verb
from target_gym.scenario.state import Capacities

Action = str | Sequence[str] | None
Lookup = Callable[[Scenario], Any] | None  # finds what an order made or changed
Arguments = ParamSpec("Arguments")
Receiver = TypeVar("Receiver", bound="Dispatcher")

_WHY_NOT = {
    Reply.NO_UNIT: "the unit is lost or in a hangar",
    Reply.NO_AIRCRAFT: "the hangar holds no such aircraft",
    Reply.NO_TARGET: "the target is gone or in a hangar",
    Reply.OWN_SIDE: "the target is on the shooter's side",
    Reply.NO_ROUNDS: "the shooter has too few rounds left, or the quantity is 0",
    Reply.NO_BASE: "the aircraft has no base",
    Reply.NO_MISSION: "the mission has ended",
}
_SPELLINGS = {"land_aicraft": "land_aircraft"}  # BLADE's own
_ORDERS: dict[str, Callable[..., Lookup]] = {}


def order(
    method: Callable[Concatenate[Receiver, Arguments], Lookup],
) -> Callable[Concatenate[Receiver, Arguments], Any]:
    """Make a method an order: its arguments are checked, and a failure is reported, not raised."""
    signature, checked = inspect.signature(method), validate_call(method)

    def attempt(self: Receiver, /, *args: Any, **kwargs: Any) -> Lookup:
        try:
            _, *arguments = signature.bind(self, *args, **kwargs).arguments.items()
        except TypeError as error:
            raise OrderError(error) from None
        try:
            return checked(self, **dict(arguments))  # type: ignore[call-arg]
        except ValidationError as error:
            raise OrderError(str(json_text.explain(error)).lstrip("$.: ")) from None
        except ScenarioError as error:
            raise OrderError(error) from None

    @wraps(method)
    def report(self: Receiver, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        try:
            lookup = attempt(self, *args, **kwargs)
        except OrderError as error:
            subject = brief(next(iter([*args, *kwargs.values()]), ""))
            self._report_failure(f"{method.__name__}({subject}", method.__name__, error)
            return None
        return lookup and lookup(self.current_scenario)

    _ORDERS[method.__name__] = attempt
    return report


class Dispatcher(abc.ABC):
    """A simulation that takes orders. In a batch, every run is given each one."""

    def __init__(self, catalogue: Catalogue, simulation: Simulation, side_id: str) -> None:
        self._catalogue, self._simulation, self.current_side_id = catalogue, simulation, side_id

    @property
    def current_scenario(self) -> Scenario:
        simulation = self._simulation
        return Scenario._viewing(
            Snapshot(self._catalogue, simulation.ticks, lambda: simulation.state)
        )

    def _apply(self, action: Action) -> list[tuple[str, OrderError]]:
        """Carry out each order in turn. Gives those that failed."""
        orders = [action or ""] if isinstance(action, str | None) else action
        if not isinstance(orders, list | tuple):
            raise TypeError(f"An action is a string or a list of strings, got {brief(action)}.")
        if len(orders) > order_text.MOST_ORDERS:
            raise ValueError(
                f"An action holds at most {order_text.MOST_ORDERS:,} orders, got {len(orders):,}."
            )
        failures = []
        for text in orders:
            if text is None or (isinstance(text, str) and not text.strip()):
                continue
            try:
                name, args, kwargs = order_text.parse(text)
                name = _SPELLINGS.get(name, name)
                if name not in _ORDERS:
                    raise OrderError(unknown_name("order", name[:80], _ORDERS))
                _ORDERS[name](self, *args, **kwargs)
            except OrderError as error:
                failures.append((brief(text, 200), error))
        return failures

    def _give(self, verb: Verb, fill: Callable[[Any], Any] | None = None, **numbers: int) -> None:
        def make(sizes: Capacities) -> Order:
            arrays = blank_order(sizes, verb, **numbers)
            if fill:
                fill(arrays)
            return arrays

        simulation, replies = self._simulation.ordered(make)
        self._update_simulation(simulation)
        if replies.any():
            self._declined([_WHY_NOT.get(reply, "") for reply in replies.ravel().tolist()])

    @abc.abstractmethod
    def _update_simulation(self, simulation: Simulation) -> None:
        """Replace the simulation with a later one, and report the missions that ended."""

    def _report_failure(self, subject: str, text: str, error: OrderError) -> None:
        """Report an order that failed as a method. Its repeats have the same `subject`."""
        raise error

    def _declined(self, reasons: list[str]) -> None:
        """The engine declined an order, for one reason in each run."""
        raise OrderError(reasons[0])
