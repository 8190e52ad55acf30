"""A picture of a flight: from above, from behind, and the ground track so far."""

import numpy as np

from target_gym.viewer.canvas import CIRCLE, MUTED, Box, Canvas, Panel, Points, round_below
from target_gym.viewer.fleet import Fleet
from target_gym.viewer.scene import TRAIL_FRAMES, colour_of

_ABOVE = Box(left=12, bottom=12, width=540, height=488)
_BEHIND = Box(left=562, bottom=234, width=386, height=266)
_TRACK = Box(left=562, bottom=12, width=386, height=212)
_LEAST_SPAN_PIXELS = 36

# An airliner's plan in wingspans, as forward + i left.
_HALF = [0.52, 0.42 + 0.055j, 0.14 + 0.055j, -0.1 + 0.5j, -0.16 + 0.5j, -0.06 + 0.055j]
_HALF += [-0.36 + 0.045j, -0.47 + 0.18j, -0.52 + 0.18j, -0.49]
_PLAN = np.array([*_HALF, *np.conj(_HALF[-2:0:-1])])
# And from behind, in wingspans, as right + i up.
_WING = np.array(
    [0.012 + 0.24j, 0.02 + 0.06j, 0.06 + 0.02j, 0.5 + 0.06j, 0.5 + 0.03j, 0.05 - 0.06j]
)
_REAR = np.concatenate([_WING, -np.conj(_WING[::-1])])


def draw_flight(canvas: Canvas, past: Fleet, names: list[str], span: float) -> None:
    """`past` is a stack that ends at the frame to draw. `span` is of the wings, in metres."""
    now = Fleet(*(field[-1] for field in past))
    # Each frame in its own lead's axes, as right + i forward.
    upright = 1j * np.exp(-1j * past.heading[:, :1])
    drift = ((past.ground - past.ground[:, :1]) * upright)[-TRAIL_FRAMES:]
    slots = (now.slot_ground - now.ground[0]) * upright[-1]
    turns = np.exp(1j * now.heading) * upright[-1]

    above = _framing(canvas, _ABOVE, drift[-1], slots, span)
    for index, wake in enumerate(((past.ground - now.ground[0]) * upright[-1]).T):
        above.lines([wake], colour_of(index), width=5, alpha=0.12)
    course = np.exp(1j * now.target_heading[0]) * upright[-1, 0]
    above.lines([np.array([0, 2.2 * span * course])], MUTED, dash="--")
    _draw_fleet(above, drift, slots, np.outer(turns, span * _PLAN), span)
    above.note(
        "From above: dashes show the target heading" + ", rings the slots" * (len(names) > 1)
    )
    for index, name in enumerate(names):
        gap = 6 + max(span / above.units_per_pixel, _LEAST_SPAN_PIXELS) * 0.7
        above.label(drift[-1, index], name, colour_of(index), gap, size=12)
        off = f"{now.off_slot[index]:,.1f} m off {'slot' if index else 'altitude'}"
        above.note(f"{name}: {off}, {now.speed[index]:,.0f} m/s", index + 1, colour_of(index))

    rise = 1j * (past.altitude - past.altitude[:, :1])[-TRAIL_FRAMES:]
    slots = slots.real + 1j * (now.slot_altitude - now.altitude[0])
    # A team stays large enough to read, even if that leaves its target altitude out of view.
    wanted = np.append(drift[-1].real + rise[-1], slots[1:] if len(names) > 1 else slots)
    behind = _framing(canvas, _BEHIND, wanted, slots, span)
    behind.lines([behind.corners[:2].real + 1j * slots[0].imag], MUTED, dash="--")
    rears = np.outer(np.exp(1j * now.bank), span * _REAR)
    _draw_fleet(behind, drift.real + rise, slots, rears, span)
    behind.note(f"From behind: at {now.altitude[0]:,.0f} m, target {now.slot_altitude[0]:,.0f} m")

    track = Panel(canvas, _TRACK, np.append(past.ground, now.ground[0] + 1000 * CIRCLE))
    for index in reversed(range(len(names))):
        track.lines([past.ground[:, index]], colour_of(index), 1.5)
    track.symbols(now.ground[:1], 20 * _PLAN, colour_of(0), np.exp(1j * now.heading[0]))
    track.note("Ground track")
    track.scale_bar("km", 1000)


def _framing(canvas: Canvas, box: Box, places: Points, slots: Points, span: float) -> Panel:
    """About the slots, and wider in steps to keep strays in view, so that a video holds still."""
    places, slots = (np.nan_to_num(points, posinf=0, neginf=0) for points in (places, slots))
    steady = np.append(0, slots[1:]).round()
    middle = complex(*((part.min() + part.max()) / 2 for part in (steady.real, steady.imag)))
    reach = complex(np.ptp(steady.real), np.ptp(steady.imag)) / 2 + 2.5 * span * (1 + 1j)
    offsets = places - middle
    need = max(np.max(abs(offsets.real)) / reach.real, np.max(abs(offsets.imag)) / reach.imag, 1)
    panel = Panel(canvas, box, middle + reach / round_below(1 / need) * np.array([-1, 1]))
    panel.scale_bar("m")
    return panel


def _draw_fleet(panel: Panel, drift: Points, slots: Points, outlines: Points, span: float) -> None:
    enlarged = max(1, _LEAST_SPAN_PIXELS * panel.units_per_pixel / span)
    for index, (place, outline) in enumerate(zip(drift[-1], outlines, strict=True)):
        colour = colour_of(index)
        if index:
            panel.lines([slots[index] + 0.7 * span * enlarged * CIRCLE], colour, 1.2)
            panel.lines([drift[:, index]], colour, 1.5, alpha=0.55)
            panel.lines([np.array([slots[index], place])], colour, dash=":")
        panel.shapes([place + enlarged * outline], colour, edge=colour)
