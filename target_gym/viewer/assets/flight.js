// The 3D view of a flight: close to the aircraft, or all of it at once.

// An airliner's left half as triangles, in wingspans forward, left and up.
const HALF_AIRLINER = [
  [[0.14, 0.04, 0], [-0.1, 0.5, 0.04], [-0.16, 0.5, 0.04]],
  [[0.14, 0.04, 0], [-0.16, 0.5, 0.04], [-0.06, 0.04, 0]],
  [[-0.34, 0, 0.02], [-0.48, 0.19, 0.03], [-0.5, 0, 0.02]],
  [[-0.32, 0, 0.04], [-0.5, 0, 0.25], [-0.5, 0, 0.03]],
  ...[0.06, -0.06].flatMap((up) => [
    [[0.52, 0, 0], [0.38, 0.06, 0], [0.38, 0, up]],
    [[0.38, 0.06, 0], [0.38, 0, up], [-0.28, 0, up]],
    [[0.38, 0.06, 0], [-0.28, 0, up], [-0.28, 0.06, 0]],
    [[-0.28, 0.06, 0], [-0.28, 0, up], [-0.52, 0, 0.02]],
  ]),
].flat();
const AIRLINER = [...HALF_AIRLINER, ...HALF_AIRLINER.map(([x, y, z]) => [x, -y, z])];
const SHADOW = "#aab4c0";

function flightView(plot, keys, run) {
  const { aircraft, track, restarts } = run.view;
  const [lead] = aircraft, lastFrame = run.times.length - 1;
  const at = (offsets, heights) => (f) => [track.x[f] + offsets.x[f], track.y[f] + offsets.y[f], heights[f]];
  const placeOf = (one) => at(one.ground, one.altitude);
  const slotOf = (one) => at(one.slot_ground, one.slot_altitude);
  const axes = (points) => Object.fromEntries([..."xyz"].map((name, n) => [name, points.map((p) => p[n])]));
  const drawn = (points, style) => ({ type: "scatter3d", hoverinfo: "skip", ...axes(points), ...style });
  const GAP = [null, null, null];
  // Each is [points, colour]. WebGL pays by the trace, so they share one.
  const lines = (each, width, opacity = 1) => drawn(each.flatMap(([points]) => [...points, GAP]), {
    mode: "lines", opacity, line: { width, color: each.flatMap(([points, colour]) => Array(points.length + 1).fill(colour)) },
  });
  const path = (place, first, last) =>
    span(first, last).flatMap((f) => (restarts.includes(f) ? [GAP, place(f)] : [place(f)]));
  const tripped = drawn(run.marks.map((mark) => placeOf(lead)(Math.max(mark.frame - 1, 0))), {
    mode: "markers",
    marker: { symbol: "diamond", color: ALARM, size: 5 },
  });

  function model(one, f, size) {
    const [x, y, z] = placeOf(one)(f);
    const turned = (a, b, angle) => [a * Math.cos(angle) - b * Math.sin(angle), a * Math.sin(angle) + b * Math.cos(angle)];
    const corners = AIRLINER.map(([forward, left, up]) => {
      [left, up] = turned(left, up, -one.bank[f]);
      [forward, up] = turned(forward, up, one.pitch[f]);
      [forward, left] = turned(forward, left, one.heading[f]);
      return [x + size * forward, y + size * left, z + size * up];
    });
    const [i, j, k] = [0, 1, 2].map((n) => span(0, corners.length / 3 - 1).map((face) => 3 * face + n));
    const lighting = { ambient: 0.75, diffuse: 0.5, specular: 0 };
    return { type: "mesh3d", name: one.name, ...axes(corners), i, j, k, color: one.colour, flatshading: true, lighting, hoverinfo: "skip" };
  }

  function close(f) {
    const slots = [placeOf(lead)(f), ...aircraft.slice(1).map((one) => slotOf(one)(f))];
    const middle = [0, 1, 2].map((n) => slots.reduce((sum, slot) => sum + slot[n], 0) / slots.length);
    const from = (p) => Math.hypot(p[0] - middle[0], p[1] - middle[1], 2 * (p[2] - middle[2]));
    const usual = Math.max(...slots.map(from)) + 2.5 * run.view.span;
    const reach = Math.max(usual, ...aircraft.map((one) => 1.1 * from(placeOf(one)(f))));
    const size = Math.max(run.view.span, reach / 4.5), floor = middle[2] - reach / 2;
    const wake = Math.max(f - run.view.trail, 0);
    const ahead = placeOf(lead)(f).map((v, n) => v + 3 * reach * [Math.cos, Math.sin, () => 0][n](lead.target_heading[f]));
    const guides = aircraft.flatMap((one) => {
      const place = placeOf(one)(f), slot = slotOf(one)(f);
      const ring = span(0, 24).map((n) => [
        slot[0] + 0.7 * size * Math.cos((n * Math.PI) / 12),
        slot[1] + 0.7 * size * Math.sin((n * Math.PI) / 12),
        slot[2],
      ]);
      return [[[...ring, GAP, slot, place], one.colour], [[place, [place[0], place[1], floor]], SHADOW]];
    });
    const ranges = middle.map((centre, n) => [-1, 1].map((way) => centre + (way * reach) / (n === 2 ? 2 : 1)));
    return [[
      ...aircraft.map((one) => model(one, f, size)),
      lines(aircraft.map((one) => [path(placeOf(one), wake, f), one.colour]), 5, 0.35),
      lines([...guides, [[placeOf(lead)(f), ahead], MUTED]], 2.5),
    ], ranges];
  }

  const everywhere = axes(aircraft.flatMap((one) => span(0, lastFrame).flatMap((f) => [placeOf(one)(f), slotOf(one)(f)])));
  const ends = Object.values(everywhere).map((values) => [Math.min, Math.max].map((end) => values.reduce((a, b) => end(a, b))));
  const width = Math.max(ends[0][1] - ends[0][0], ends[1][1] - ends[1][0], 1000);
  const wholeRanges = ends.map(([low, high], n) => {
    const half = 0.55 * (n === 2 ? Math.max(high - low, 200) : width);
    return [(low + high) / 2 - half, (low + high) / 2 + half];
  });

  function whole(f) {
    const paths = (last) => aircraft.map((one) => [path(placeOf(one), 0, last), one.colour]);
    const marker = { color: aircraft.map((one) => one.colour), size: 5 };
    const shadow = (frame) => [track.x[frame], track.y[frame], wholeRanges[2][0]];
    const guides = [[path(slotOf(lead), 0, lastFrame), INK], [path(shadow, 0, lastFrame), MUTED]];
    const now = drawn(aircraft.map((one) => placeOf(one)(f)), { mode: "markers", marker });
    return [[lines([...paths(lastFrame), ...guides], 2, 0.35), lines(paths(f), 4), now, tripped], wholeRanges];
  }

  const behind = lead.heading[Math.floor(lastFrame / 2)] + Math.PI + 0.55;
  const firstCamera = { eye: { x: 1.55 * Math.cos(behind), y: 1.55 * Math.sin(behind), z: 0.7 }, center: { x: 0, y: 0, z: -0.16 } };
  return unlessHandled(plot, (f, options) => {
    const [traces, ranges] = options["whole flight"] ? whole(f) : close(f);
    // The layout is told of a scroll before the camera has finished moving, so ask the scene.
    const camera = plot._fullLayout?.scene?._scene?.getCamera() ?? firstCamera;
    const scene = { aspectmode: "manual", aspectratio: { x: 1, y: 1, z: 0.5 }, camera, dragmode: "turntable", hovermode: false };
    ["x (m)", "y (m)", "altitude (m)"].forEach((text, n) => {
      const style = { showbackground: true, backgroundcolor: n === 2 ? "#e9eff6" : PAPER, gridcolor: RULE, zeroline: false, nticks: 6 };
      scene[`${"xyz"[n]}axis`] = { title: { text }, range: ranges[n], ...style };
    });
    fillKeys(keys, aircraft.map((one, n) => [
      `${one.name}: ${rounded(one.off_slot[f], 1)} m off ${n ? "slot" : "altitude"}, ${rounded(one.speed[f])} m/s`,
      one.colour,
    ]));
    const layout = { scene, font: FONT, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false };
    return Plotly.react(plot, traces, layout, CONFIG);
  });
}
flightView.options = () => ({ "whole flight": false });
