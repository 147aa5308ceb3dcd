// The plots: speedup against error, and each input's error against the bound.
// Plotly reads its labels as markup, so they are escaped here.
"use strict";

const MOST_INTERVALS = 300;
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const axisStyle = () => ({ gridcolor: colour("rule"), zeroline: false, automargin: true });
const errorTicks = (result) => ({ ratio: { tickformat: ".3~p" }, absolute: {} })[result.unit] ??
  { tickvals: result.ticks[0], ticktext: result.ticks[1].map(escaped) };
const layoutStyle = () => ({
  margin: { l: 10, r: 10, t: 10, b: 10 }, paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
  font: { color: colour("ink"), family: "system-ui, sans-serif", size: 12 },
  hovermode: "closest", hoverlabel: { align: "left" }, showlegend: true,
});

function trace(name, variants, marker, { x = "error", y = (v) => v.speedup, intervals = true, ...more } = {}) {
  const label = (v) => [`${v.id} ${v.verdict}`, `${v.text.speedup}, ${v.text.error}; test ${v.text.test}`, ...v.perforations];
  return {
    name, marker, type: "scatter", mode: "markers", hoverinfo: "text", cliponaxis: false,
    x: variants.map((v) => v[x]),
    y: variants.map(y),
    customdata: variants.map((v) => v.id),
    hovertext: variants.map((v) => label(v).map(escaped).join("<br>")),
    error_y: {
      visible: intervals && variants.length <= MOST_INTERVALS, color: marker.color, thickness: 1, width: 2,
      array: variants.map((v) => v.speedup_high - v.speedup),
      arrayminus: variants.map((v) => v.speedup - v.speedup_low),
    },
    ...more,
  };
}

function drawPlot(result) {
  const placed = result.variants.filter((v) => v.error !== null), timed = placed.filter((v) => v.speedup !== null);
  const front = result.front.map((id) => result.byId.get(id)).sort((a, b) => a.error - b.error);
  const rest = timed.filter((v) => !front.includes(v) && v.id !== result.best);
  const having = (...verdicts) => rest.filter((v) => verdicts.includes(v.verdict));
  const tested = timed.filter((v) => v.test_error !== null && v.test_speedup !== null);
  const traces = [
    trace("untimed", placed.filter((v) => v.speedup === null && v.work),
      { color: colour("faint"), size: 5, symbol: "circle-open" },
      { y: (v) => 1 / v.work, intervals: false, visible: "legendonly" }),
    trace("not faster", having("not-faster"), { color: colour("faint"), size: 6 }, { opacity: 0.6 }),
    trace("rejected", rest.filter((v) => !["ok", "unconfirmed", "not-faster"].includes(v.verdict)),
      { color: colour("bad"), size: 8, symbol: "x" }),
    trace("unconfirmed", having("unconfirmed"), { color: colour("link"), size: 7 }, { opacity: 0.6 }),
    trace("ok", having("ok"), { color: colour("good"), size: 7 }),
    trace("test", tested, { color: colour("warn"), size: 9, symbol: "diamond-open" },
      { x: "test_error", y: (v) => v.test_speedup, intervals: false }),
    trace("front", front, { color: colour("good"), size: 10 },
      { mode: "lines+markers", line: { shape: "hv", width: 1.5, color: colour("good") } }),
    trace("best", timed.filter((v) => v.id === result.best), { color: colour("good"), size: 18, symbol: "star" }),
  ].filter((each) => each.x.length);

  const rule = { type: "line", line: { color: colour("faint"), width: 1, dash: "dash" } };
  const axis = axisStyle(), ticks = errorTicks(result);
  const widest = tested.reduce((most, v) => Math.max(most, v.test_error), result.bound);
  const isSteep = timed.some((v) => v.speedup > 8);
  const doublings = { type: "log", tickvals: Array.from({ length: 16 }, (_, power) => 2 ** (power - 3)) };
  const layout = {
    ...layoutStyle(),
    legend: { orientation: "h", y: 1.02, yanchor: "bottom", traceorder: "reversed", font: { size: 11 } },
    xaxis: { ...axis, ...ticks, title: { text: `mean ${result.word}` }, range: [-0.03 * widest, 1.06 * widest] },
    yaxis: { ...axis, ...(isSteep && doublings), title: { text: "speedup" }, ticksuffix: "×" },
    shapes: [
      ...tested.slice(0, MOST_INTERVALS).map((v) => ({
        type: "line", layer: "below", x0: v.error, y0: v.speedup, x1: v.test_error, y1: v.test_speedup,
        line: { color: colour("warn"), width: 1, dash: "dot" },
      })),
      { ...rule, xref: "paper", x0: 0, x1: 1, y0: 1, y1: 1 },
      { ...rule, yref: "paper", y0: 0, y1: 1, x0: result.bound, x1: result.bound,
        line: { ...rule.line, color: colour("bad") } },
    ],
    annotations: [{
      text: escaped(`bound ${result.boundText}`), x: result.bound, y: 0.08, yref: "paper", xanchor: "right",
      showarrow: false, font: { color: colour("bad") },
    }],
  };
  const plot = byId("plot"), untimed = result.variants.length - timed.length;
  plot.hidden = !timed.length;
  byId("plot-note").textContent = !timed.length ? "No variant came far enough to be timed." :
    "Click a point for its diff. Drag to zoom, and double-click to zoom out. Bars are confidence intervals." +
    (tested.length ? " Diamonds are the figures on the test inputs." : "") +
    (untimed ? ` Never timed: ${untimed}.` : "") +
    (traces[0]?.name === "untimed" ? " A click on “untimed” adds those whose work was counted, by that count." : "");
  if (!timed.length) return;
  const ring = trace("selected", [], { color: colour("ink"), size: 24, symbol: "circle-open" },
    { hoverinfo: "skip", showlegend: false });
  Plotly.newPlot(plot, [...traces, ring], layout, { displayModeBar: false, responsive: true });
  plot.on("plotly_click", ({ points }) => showVariant(points[0].customdata));
}

function ringPoint(variant) {
  const plot = byId("plot");
  if (!plot.hidden) Plotly.restyle(plot, { x: [[variant.error]], y: [[variant.speedup]] }, plot.data.length - 1);
}

function drawInputs(result, variant) {
  byId("by-input").hidden = !variant.inputs.length;
  if (!variant.inputs.length) return;
  byId("by-input-title").textContent = `Each input's ${result.word}, with variant ${variant.id}`;
  const traces = Object.entries({ training: "link", derived: "faint", test: "warn" }).map(([name, tone]) => {
    const inputs = variant.inputs.filter((each) => each.set === name);
    return {
      name, type: "scatter", mode: "markers", hoverinfo: "text", cliponaxis: false,
      x: inputs.map((each) => variant.inputs.indexOf(each) + 1),
      y: inputs.map((each) => each.error),
      hovertext: inputs.map((each) => escaped(`${each.name}: ${each.text}`)),
      marker: { color: colour(tone), size: 8, symbol: inputs.map((each) => each.error < result.bound ? "circle" : "x") },
    };
  }).filter((each) => each.x.length);
  const highest = variant.inputs.reduce((most, each) => Math.max(most, each.error), result.bound);
  Plotly.react(byId("inputs"), traces, {
    ...layoutStyle(), height: 240,
    legend: { orientation: "h", y: 1.02, yanchor: "bottom", font: { size: 11 } },
    xaxis: { ...axisStyle(), showgrid: false, showticklabels: false, title: { text: "inputs, each set from its best to its worst" } },
    yaxis: { ...axisStyle(), ...errorTicks(result), title: { text: result.word }, range: [-0.04 * highest, 1.12 * highest] },
    shapes: [{
      type: "line", xref: "paper", x0: 0, x1: 1, y0: result.bound, y1: result.bound,
      line: { color: colour("bad"), width: 1, dash: "dash" },
    }],
    annotations: [{
      text: escaped(`bound ${result.boundText}`), x: 0, xref: "paper", y: result.bound, yanchor: "bottom",
      showarrow: false, font: { color: colour("bad") },
    }],
  }, { displayModeBar: false, responsive: true });
}
