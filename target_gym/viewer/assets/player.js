// Reads the runs, lays them side by side, and keeps them all at one time.

const VIEWS = { flight: flightView, map: mapView, board: boardView };
const SECONDS_TO_PLAY = 30;
const byId = (id) => document.getElementById(id);

async function unpacked(id) {
  const text = atob(byId(id).textContent), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

// The floats come as four planes: all their first bytes, then all their second, and so on.
const planes = new Uint8Array(await (await unpacked("numbers")).arrayBuffer());
const numbers = planes.map((_, n) => planes[(n % 4) * (planes.length / 4) + (n >> 2)]).buffer;
const runs = JSON.parse(await (await unpacked("runs")).text(), (_, value) =>
  value?.floats ? new Float32Array(numbers, ...value.floats) : value);

const times = [...new Set(runs.flatMap((run) => run.times))].sort((a, b) => a - b);
const length = times.at(-1) - times[0], inSteps = runs[0].unit === "steps", isLong = !inSteps && length > 900;
const options = Object.assign({}, ...runs.map((run) => run.view && VIEWS[run.view.kind].options(run.view)));
if (runs.length > 1) options["same scales"] = true;
const timeline = {
  ends: [times[0], times[0] + (length || 1)],
  axisUnit: isLong ? 60 : 1,
  axisSuffix: inSteps ? "" : isLong ? " min" : " s",
  seek(time) {
    pause();
    goTo(time + 1e-6 * length);
  },
};
let now = times[0], playing = false, drawing = false, isStale = false;

function clock(time) {
  if (!isLong) return inSteps ? `step ${time}` : `${+time.toFixed(2)} s`;
  const whole = Math.round(Math.abs(time)), pad = (part) => String(Math.floor(part) % 60).padStart(2, "0");
  return `${time < 0 ? "-" : ""}${Math.floor(whole / 3600)}:${pad(whole / 60)}:${pad(whole)}`;
}

const frameAt = (among, time) => Math.max(among.findLastIndex((one) => one <= time), 0);

/** Gives a function that shows the run at a time. */
function addRun(run, section) {
  const stage = element(section, "div", { className: "stage" });
  const heading = element(stage, "h2", { textContent: run.caption });
  element(heading, "small", { textContent: run.outcome.join("  ·  ") });
  const view = run.view && VIEWS[run.view.kind](
    element(stage, "div", { className: "view" }), element(stage, "div", { className: "keys" }), run, runs);

  const list = element(stage, "div", { className: "marks", hidden: !runs.some((one) => one.marks.length) });
  const buttons = run.marks.map(({ frame, text, colour }) => {
    const time = run.times[frame], onclick = () => timeline.seek(time), label = `${clock(time)} ${shortened(text, 60)}`;
    const left = `${(100 * frameAt(times, time)) / Math.max(times.length - 1, 1)}%`;
    element(byId("ticks"), "i", { title: label, onclick }, { left, background: colour });
    return element(list, "button", { textContent: label, onclick }, { color: colour });
  });

  const charts = element(section, "div");
  const cursors = run.charts.map((chart) => {
    const alike = runs.flatMap((one) => one.charts.filter(({ title }) => title === chart.title));
    return addChart(charts, run, chart, alike, timeline);
  });
  let shown;
  return (time) => {
    const frame = frameAt(run.times, time), wanted = JSON.stringify([frame, options]);
    cursors.forEach((move) => move(time, options["same scales"]));
    buttons.forEach((button, n) => button.classList.toggle("past", run.marks[n].frame <= frame));
    return view && wanted !== shown && (shown = wanted) && view(frame, options);
  };
}

/** Requests that come while it draws are merged, so a slow view skips frames and never lags. */
async function show() {
  isStale = true;
  if (drawing) return;
  for (drawing = true; isStale; ) {
    isStale = false;
    const index = frameAt(times, now);
    await Promise.all(showers.map((showAt) => showAt(times[index])));
    byId("clock").value = `${clock(times[index])} / ${clock(times.at(-1))}`;
    document.body.dataset.frame = index;
    await new Promise(requestAnimationFrame);
  }
  drawing = false;
}

function goTo(time) {
  now = Math.min(Math.max(time, times[0]), times.at(-1));
  byId("scrub").value = frameAt(times, now);
  show();
}

function pause() {
  playing = false;
  byId("play").textContent = "Play";
}

function playOrPause() {
  if (playing) return pause();
  if (now >= times.at(-1)) goTo(times[0]);
  byId("play").textContent = "Pause";
  const mine = (playing = {});
  let before;
  requestAnimationFrame(function advance(stamp) {
    if (playing !== mine) return;
    goTo(now + (byId("speed").value * Math.min(stamp - (before ?? stamp), 1000)) / 1000);
    before = stamp;
    now < times.at(-1) ? requestAnimationFrame(advance) : pause();
  });
}

function addControls() {
  const speeds = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000];
  const usual = speeds.find((speed) => length / speed <= SECONDS_TO_PLAY) ?? speeds.at(-1);
  for (const value of speeds.filter((speed) => speed <= 10 * usual)) {
    element(byId("speed"), "option", { value, textContent: `${value}${inSteps ? " steps/s" : "×"}`, selected: value === usual });
  }
  for (const [name, checked] of Object.entries(options)) {
    const label = element(byId("options"), "label");
    element(label, "input", { type: "checkbox", checked, onchange: ({ target }) => ((options[name] = target.checked), show()) });
    label.append(` ${name}`);
  }
  Object.assign(byId("scrub"), { max: times.length - 1, oninput: ({ target }) => (pause(), goTo(times[target.value])) });
  byId("play").onclick = playOrPause;
  // After a click, Space should play, and not press the same control again.
  addEventListener("click", (event) => event.detail && !event.target.matches("select, option") && setTimeout(() => document.activeElement.blur()));
  addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key === " " && !event.target.matches("button, select, [type=checkbox]")) playOrPause();
    else if (step && !event.altKey && !event.target.matches("select")) timeline.seek(times[frameAt(times, now) + step] ?? now);
    else return;
    event.preventDefault();
  });
}

// Every section is in place before any plot measures its own.
const sections = runs.map(() => element(document.querySelector("main"), "section"));
addControls();
const showers = runs.map((run, n) => addRun(run, sections[n]));
show();
