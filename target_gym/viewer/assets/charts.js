// Time plots. They are drawn once, and a line over each follows the clock.

const MARGIN = { l: 76, r: 8, t: 4, b: 20 };
const MOST_KEYS = 12;

/** `alike` is the same chart of every run. Gives a function that shows a time. */
function addChart(parent, run, chart, alike, timeline) {
  const box = element(parent, "div", { className: "chart" });
  const heading = element(box, "div", { className: "heading" });
  element(heading, "h3", { textContent: chart.title });
  if (chart.series.length > 1 && chart.series.length <= MOST_KEYS) {
    const keys = chart.series.map((series) => [shortened(series.name, 24), series.colour]);
    fillKeys(element(heading, "div", { className: "keys" }), keys);
  }

  const axis = chart.choices.length ? choiceAxis(alike) : numberAxis(alike);
  const ownAxis = chart.choices.length ? axis : numberAxis([chart]);
  const x = run.times.slice(chart.first).map((time) => time / timeline.axisUnit);
  const traces = chart.series.map((series, index) => ({
    x,
    y: axis.place(series.values, (index + 0.5) / chart.series.length - 0.5),
    hovertext: Array.from(series.values, axis.describe).map((text) => `${plain(series.name)}: ${text}`),
    hoverinfo: "text",
    mode: chart.choices.length ? "markers" : "lines",
    marker: { color: series.colour, size: 4 },
    line: { color: series.colour, width: 1.4, shape: chart.stepped ? "hv" : "linear" },
  }));
  const marked = run.marks.map((mark) => run.times[mark.frame] / timeline.axisUnit);
  traces.unshift({
    x: marked.flatMap((time) => [time, time, null]),
    y: marked.flatMap(() => [0, 1, null]),
    yaxis: "y2",
    mode: "lines",
    line: { color: ALARM, width: 1, dash: "dot" },
    opacity: marked.length > 20 ? 0.2 : 0.7,
    hoverinfo: "skip",
  });

  const plot = element(box, "div", {}, { height: `${axis.height}px` });
  const cursor = element(box, "div", { className: "cursor" }, {
    bottom: `${MARGIN.b}px`,
    height: `${axis.height - MARGIN.t - MARGIN.b}px`,
  });
  const yaxis = ({ layout }) => ({ fixedrange: true, gridcolor: RULE, zerolinecolor: RULE, ...layout });
  const layout = {
    margin: MARGIN,
    font: FONT,
    showlegend: false,
    plot_bgcolor: PAPER,
    hovermode: "closest",
    xaxis: {
      range: timeline.ends.map((time) => time / timeline.axisUnit),
      ticksuffix: timeline.axisSuffix,
      gridcolor: "white",
      zeroline: false,
    },
    yaxis: yaxis(axis),
    yaxis2: { overlaying: "y", range: [0, 1], fixedrange: true, visible: false },
  };
  let now = timeline.ends[0], isShared = true;
  function moveCursor(time = now) {
    const [first, last] = plot.layout.xaxis.range;
    const share = ((now = time) / timeline.axisUnit - first) / (last - first);
    cursor.hidden = !(share >= 0 && share <= 1);
    cursor.style.left = `calc(${MARGIN.l}px + ${share} * (100% - ${MARGIN.l + MARGIN.r}px))`;
  }
  Plotly.newPlot(plot, traces, layout, CONFIG);
  plot.on("plotly_click", ({ points }) => timeline.seek(points[0].x * timeline.axisUnit));
  plot.on("plotly_relayout", () => moveCursor());
  return (time, share = true) => {
    if (share !== isShared) Plotly.relayout(plot, { yaxis: yaxis((isShared = share) ? axis : ownAxis) });
    moveCursor(time);
  };
}

const valuesOf = (charts) => charts.flatMap((one) => one.series.flatMap((series) => [...series.values]));

function numberAxis(alike) {
  const log = alike.every((chart) => chart.log);
  const shown = valuesOf(alike).map((value) => (log ? Math.log10(value) : value)).filter(Number.isFinite);
  const [low, high] = [Math.min, Math.max].map((end) => shown.reduce((a, b) => end(a, b), shown[0] ?? 0));
  const spare = 0.08 * (high - low) || 0.5;
  const isFewWholes = !log && high - low < 5 && shown.every(Number.isInteger);
  return {
    height: 108,
    layout: {
      type: log ? "log" : "linear",
      range: [low - spare, high + spare],
      exponentformat: "SI",
      nticks: 5,
      dtick: isFewWholes ? 1 : log && high - low > 1.5 ? Math.ceil((high - low) / 4) : undefined,
    },
    place: (own) => own,
    describe: (value) => String(+value.toPrecision(4)),
  };
}

/** A row for each choice that was made. Seats are spread within it, so that none hides another. */
function choiceAxis(alike) {
  const [chart] = alike, made = [...new Set(valuesOf(alike))].sort((a, b) => a - b);
  const name = (value) => plain(shortened(chart.choices[value] ?? "not a choice", 13));
  return {
    height: 30 + 15 * Math.max(made.length, 2),
    layout: { range: [made.length - 0.5, -0.5], tickvals: [...made.keys()], ticktext: made.map(name) },
    place: (own, offset) => own.map((value) => made.indexOf(value) + 0.7 * offset),
    describe: name,
  };
}
