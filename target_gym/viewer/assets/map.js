// The map of a scenario, in nautical miles from its centre.

const SYMBOLS = { airbase: ["square", 11], facility: ["triangle-up", 14], ship: ["diamond-tall", 16], aircraft: ["arrow", 14] };
const MOST_TRAIL_POINTS = 4000;

function mapView(plot, keys, run, runs) {
  const { sides, units, wrecks, moments, grid, isFew } = run.view;
  const drawn = (points, style) => ({ x: points.x, y: points.y, hoverinfo: "skip", ...style });
  const line = (points, color, style = {}, opacity = 1) =>
    drawn(points, { mode: "lines", opacity, line: { color, width: 1, simplify: false, ...style } });
  const joined = (lines) => ({ x: lines.flatMap((l) => [...l.x, NaN]), y: lines.flatMap((l) => [...l.y, NaN]) });
  const picked = (at, rows) => ({ x: rows.map((row) => at.x[row]), y: rows.map((row) => at.y[row]) });
  const turns = span(0, isFew ? 72 : 36).map((n, _, all) => (2 * Math.PI * n) / (all.length - 1));
  const circles = (middles, radii) =>
    joined(Array.from(radii, (radius, n) => ({
      x: turns.map((turn) => middles.x[n] + radius * Math.cos(turn)),
      y: turns.map((turn) => middles.y[n] + radius * Math.sin(turn)),
    })));

  const extents = runs.filter((other) => other.title === run.title).map((other) => other.view.extent);
  const ranges = ["x", "y"].map((axis) => {
    const ends = extents.flatMap((extent) => [...extent[axis]]);
    const [low, high] = [Math.min(...ends), Math.max(...ends)];
    return [low - 0.06 * (high - low), high + 0.06 * (high - low)];
  });
  const inView = () => (plot.layout ? [plot.layout.xaxis.range, plot.layout.yaxis.range] : ranges);
  const gridLines = line(joined(grid.map((one) => one.line)), RULE);

  /** Each name takes the first of `places` by its point where it covers no earlier one. */
  function labels(entries, size, places) {
    const [[left, right], [bottom, top]] = inView(), taken = [];
    const scale = Math.min(plot.clientWidth / (right - left), plot.clientHeight / (top - bottom));
    for (const entry of entries.filter(({ x, y }) => x >= left && x <= right && y >= bottom && y <= top)) {
      const start = entry.x * scale, end = start + 0.6 * size * entry.text.length + 8;
      const levelAt = (place) => entry.y * scale + 0.8 * size * { top: 1, middle: 0, bottom: -1 }[place];
      const isFree = (place) => !taken.some((one) => one.start < end && start < one.end && Math.abs(one.level - levelAt(place)) < size);
      const place = places.find(isFree);
      if (place) taken.push({ ...entry, start, end, level: levelAt(place), position: `${place} right` });
    }
    const each = (field) => taken.map((entry) => entry[field]);
    const text = each("text").map((name) => `\u2002\u2002${plain(name)}`);
    return drawn({ x: each("x"), y: each("y") }, { mode: "text", text, textposition: each("position"), textfont: { size, color: each("colour") } });
  }

  /** Where each line of the grid crosses the left or the lower edge. */
  function gridLabels() {
    const [[left, right], [bottom, top]] = inView();
    const edges = { x: left + 0.001 * (right - left), y: bottom + 0.02 * (top - bottom) };
    return grid.flatMap(({ name, line: points }) => Object.entries(edges).flatMap(([axis, edge]) => {
      const n = points[axis].findIndex((value, k) => k && value > edge !== points[axis][k - 1] > edge);
      if (n < 0) return [];
      const share = (edge - points[axis][n - 1]) / (points[axis][n] - points[axis][n - 1]);
      const [x, y] = [points.x, points.y].map((values) => values[n - 1] + share * (values[n] - values[n - 1]));
      return [{ x, y, [axis]: edge, text: name, colour: "#97a2ae" }];
    }));
  }

  function scaleBar() {
    const [[left, right], [bottom, top]] = inView();
    const most = (right - left) / 5, power = 10 ** Math.floor(Math.log10(most));
    const length = power * [5, 2, 1].find((step) => step * power <= most * 1.001);
    const [x, y] = [right - 0.03 * (right - left), bottom + 0.07 * (top - bottom)];
    const text = [`${+length.toPrecision(1)} nm `, ""];
    return { ...line({ x: [x - length, x], y: [y, y] }, MUTED, { width: 2 }), mode: "lines+text", text, textposition: "middle left" };
  }

  function ofSide(side, f, shown, options) {
    const layers = moments[f].sides[side], { colour } = sides[side];
    if (!layers) return [];
    const own = shown.filter((row) => units[row].side === side), faint = isFew ? 0.7 : 0.35;
    const stride = Math.ceil((shown.length * run.view.trail) / MOST_TRAIL_POINTS) || 1;
    const past = span(Math.max(f - run.view.trail, 0), f).filter((n) => (f - n) % stride === 0).map((n) => moments[n].units.at);
    const moving = own.filter((row) => !Number.isNaN(moments[f].units.fuel[row]));
    const trails = joined(moving.map((row) => ({ x: past.map((at) => at.x[row]), y: past.map((at) => at.y[row]) })));
    const lost = wrecks.filter((wreck) => wreck.side === side && wreck.frame <= f);
    return [
      options.ranges && { ...line(circles(layers.surface_rings, layers.surface_radii), `${colour}66`), fill: "toself", fillcolor: colour + (isFew ? "10" : "08") },
      options["air ranges"] && line(circles(layers.air_rings, layers.air_radii), colour, { width: 0.7 }, 0.25),
      options.routes && line(layers.routes, colour, { dash: "5px,3px" }, faint),
      options.routes && line(layers.areas, colour, { dash: "8px,3px,2px,3px" }, faint),
      line(trails, colour, { width: 2 }, 0.35),
      line(layers.shots, colour, { dash: "2px,2px", width: 1.3 }),
      drawn({ x: lost.map((wreck) => wreck.at.x), y: lost.map((wreck) => wreck.at.y) }, {
        mode: "markers", marker: { symbol: "x", size: 10, color: colour, opacity: 0.75 },
        hoverinfo: "text", hovertext: lost.map((wreck) => plain(wreck.text)),
      }),
      drawn(layers.weapons, { mode: "markers", marker: { symbol: "arrow", size: 8, color: colour, angle: layers.weapon_courses } }),
    ].filter(Boolean);
  }

  function markers(now, shown) {
    const each = (value) => shown.map((row) => value(units[row], row));
    const fuel = (row) => (Number.isNaN(now.fuel[row]) ? "" : `<br>${Math.round(now.fuel[row])} lb of fuel`);
    return drawn(picked(now.at, shown), {
      name: "units",
      mode: "markers",
      marker: {
        symbol: each((unit) => SYMBOLS[unit.kind][0]),
        size: each((unit) => SYMBOLS[unit.kind][1] * (isFew ? 1 : 0.8)),
        color: each((unit) => sides[unit.side].colour),
        angle: each((_, row) => now.course[row]),
        opacity: 1,
        line: { color: "white", width: 0.8 },
      },
      hoverinfo: "text",
      hovertext: each((unit, row) => `<b>${plain(unit.name)}</b><br>${plain(`${sides[unit.side].name} ${unit.kind} ${unit.model}`)}${fuel(row)}`),
    });
  }

  let latest;
  async function draw(f, options) {
    const isFirst = !latest, now = moments[f].units;
    latest = [f, options];
    const shown = [...now.at.x.keys()].filter((row) => !Number.isNaN(now.at.x[row]));
    const names = shown.map((row) => ({ x: now.at.x[row], y: now.at.y[row], text: shortened(units[row].name, 28), colour: sides[units[row].side].colour }));
    const traces = [
      gridLines,
      labels(gridLabels(), 10, ["middle"]),
      scaleBar(),
      ...sides.flatMap((_, side) => ofSide(side, f, shown, options)),
      markers(now, shown),
      labels(options.names ? names.reverse() : [], 11, ["top", "bottom"]),
    ];
    const layout = plot.layout ?? {
      font: FONT, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, plot_bgcolor: PAPER, dragmode: "pan", hovermode: "closest",
      xaxis: { range: [...ranges[0]], visible: false },
      yaxis: { range: [...ranges[1]], visible: false, scaleanchor: "x" },
    };
    fillKeys(keys, [
      ...moments[f].sides.map((layers, n) => [`${shortened(sides[n].name, 24)}: ${layers.alive} left`, sides[n].colour]),
      ["➤ aircraft   ◆ ship   ▲ facility   ■ airbase   ▸ weapon   ✕ loss   ┈ shot".replaceAll("   ", "\u2003"), MUTED],
    ]);
    await Plotly.react(plot, traces, layout, { ...CONFIG, scrollZoom: true, responsive: false });
    if (isFirst) {  // labels depend on what is in view, which is only now known
      plot.on("plotly_relayout", () => draw(...latest));
      // Plotly's own resizing would only ever widen the ranges.
      new ResizeObserver(() => Plotly.relayout(plot, {
        width: plot.clientWidth, height: plot.clientHeight, "xaxis.range": [...ranges[0]], "yaxis.range": [...ranges[1]],
      })).observe(plot);
      await draw(f, options);
    }
  }
  return unlessHandled(plot, draw);
}
mapView.options = ({ isFew }) => ({ names: isFew, routes: true, ranges: true, "air ranges": isFew });
