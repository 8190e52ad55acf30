// What the views and the charts share.

const INK = "#1c2530", MUTED = "#66727f", RULE = "#d8dee6", PAPER = "#f4f7fb", ALARM = "#d23b32";
const FONT = { family: "system-ui, sans-serif", size: 11, color: MUTED };
const CONFIG = { responsive: true, displayModeBar: false, doubleClick: "reset", showTips: false };

/** Plotly reads labels as markup, so users' text must be escaped. */
function plain(text) {
  return text.replace(/\s+/g, " ").replace(/[&<>$]/g, (c) => `&#${c.charCodeAt(0)};`);
}

function shortened(text, most) {
  return text.length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;
}

function element(parent, tag, properties = {}, style = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  return parent.appendChild(made);
}

/** A row of coloured words. Each entry is [text, colour]. */
function fillKeys(row, entries) {
  row.replaceChildren();
  for (const [text, color] of entries) element(row, "span", { textContent: text }, { color });
}

function rounded(value, digits = 0) {
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

function span(first, last) {
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

/** A plot that is redrawn under the pointer would undo a drag or a scroll, so `draw` waits. */
function unlessHandled(plot, draw) {
  let isHeld = false, timer, latest;
  function hold() {
    isHeld = true;
    clearTimeout(timer);
  }
  function releaseIn(milliseconds) {
    timer = setTimeout(() => ((isHeld = false), draw(...latest)), milliseconds);
  }
  plot.addEventListener("pointerdown", hold, true);
  plot.addEventListener("wheel", () => (hold(), releaseIn(400)), { capture: true, passive: true });
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => isHeld && releaseIn(50));
  return (...given) => {
    latest = given;
    return isHeld ? undefined : draw(...given);
  };
}
