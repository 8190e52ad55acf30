// The map of the empire game. A place is x * height + y, and is drawn at (x, -y).

function boardView(plot, keys, run) {
  const { size: { width, height }, terrains, players, hutColour, boards } = run.view;
  const paler = (colour) => `rgb(${[1, 3, 5].map((n) => Math.round(115 + 0.55 * parseInt(colour.slice(n, n + 2), 16)))})`;
  const colours = [...terrains.map(([, colour]) => colour), ...terrains.map(([, colour]) => paler(colour))];
  const colorscale = colours.flatMap((colour, n) => [[n / colours.length, colour], [(n + 1) / colours.length, colour]]);
  const grid = (value) => span(0, height - 1).map((y) => span(0, width - 1).map((x) => value(x * height + y)));

  function markers(things, symbol, share, label, hover) {
    const tile = Math.min(plot.clientWidth / width, plot.clientHeight / height);
    const each = (value) => things.map(([seat, place, what]) => value({ seat, place, what }));
    return {
      x: each(({ place }) => Math.floor(place / height)),
      y: each(({ place }) => -(place % height)),
      mode: "markers+text",
      marker: { symbol, size: share * tile, color: each(({ seat }) => players[seat][1]), line: { color: "white", width: 0.8 } },
      text: each(({ what }) => label(what)),
      textfont: { color: "white", size: 0.6 * share * tile },
      hoverinfo: "text",
      hovertext: each(({ seat, what }) => plain(`${players[seat][0]}: ${hover(what)}`)),
    };
  }

  async function draw(f, options) {
    const { turn, ground, lines, huts, cities, stacks, scores } = boards[f];
    const terrainAt = (place) => ground[place] % terrains.length;
    const held = (place) => stacks.find((stack) => stack[1] === place)?.[2] ?? "empty";
    const traces = [
      {
        type: "heatmap", y0: 0, dy: -1, colorscale, zmin: -0.5, zmax: colours.length - 0.5, showscale: false,
        z: grid((place) => (options.fog ? ground[place] : terrainAt(place))),
        hoverinfo: "text", text: grid((place) => `${terrains[terrainAt(place)][0]} (${Math.floor(place / height)}, ${place % height})`),
      },
      ...lines.map(({ points, colour, width }) => ({ ...points, mode: "lines", hoverinfo: "skip", line: { color: colour, width } })),
      {
        x: huts.map((place) => Math.floor(place / height)), y: huts.map((place) => -(place % height)),
        mode: "markers", marker: { symbol: "triangle-up", size: 7, color: hutColour }, hoverinfo: "text", hovertext: "a hut",
      },
      { name: "units", ...markers(stacks, "circle", 0.7, (names) => names[0], (names) => names) },
      markers(cities.map(([seat, place, size]) => [seat, place, [size, held(place)]]), "square", 0.9, ([size]) => size, ([size, units]) => `size ${size}, ${units}`),
    ];
    const layout = plot.layout ?? {
      font: FONT, margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, plot_bgcolor: PAPER, dragmode: "pan", hovermode: "closest",
      xaxis: { range: [-0.5, width - 0.5], visible: false },
      yaxis: { range: [0.5 - height, 0.5], visible: false, scaleanchor: "x" },
    };
    fillKeys(keys, [
      [`turn ${turn}`, MUTED],
      ...scores.map((score, seat) => [`${players[seat][0]}: ${score}`, players[seat][1]]),
      [`■ city\u2003● units\u2003▲ hut\u2003pale: unknown to ${players[0][0]}`, MUTED],
    ]);
    await Plotly.react(plot, traces, layout, { ...CONFIG, scrollZoom: true });
  }
  return unlessHandled(plot, draw);
}
boardView.options = () => ({ fog: true });
