// The ranked table, which draws one page of rows at a time, and the grid of loops against rates.
"use strict";

const PAGE_ROWS = 10;
const SIGNS = {
  "ok": "✓", "unconfirmed": "○", "memory-error": "M", "not-faster": "=", "too-inaccurate": "≠",
  "bad-output": "B", "timeout": "T", "crash": "✗", "build-failed": "C",
};
const ranking = { key: "rank", direction: 1, start: 0 };
const times = (ratio) => (ratio === null ? "-" : `${ratio.toFixed(2)}×`);

function standing(result, variant) {
  return variant.id === result.best ? "best" : result.front.includes(variant.id) ? "front" : variant.verdict;
}

// Each has a title, the key that sorts it, its first direction, whether it is a figure, and its content.
function columnsOf(result) {
  const isTested = result.variants.some((v) => v.text.test !== "-");
  return [
    ["#", "rank", 1, true, (v) => `${v.rank}`],
    ["id", "id", 1, false, (v) => link(v.id)],
    ["verdict", "severity", 1, false, (v) => el("span", { className: `chip ${v.verdict}` }, standing(result, v))],
    ["score", "score", -1, true, (v) => v.score?.toFixed(2) ?? "-"],
    ["speedup", "speedup", -1, true, (v) => el("span", { title: v.text.speedup }, times(v.speedup))],
    [result.word, "error", 1, true, (v) => v.text.error],
    ["worst", "worst_error", 1, true, (v) => v.text.worst],
    isTested && ["test", "test_error", 1, true, (v) => el("span", { className: v.fails ? "bad" : "" }, v.text.test)],
  ].filter(Boolean);
}

function drawRanking(result, change = {}) {
  const { key, direction } = Object.assign(ranking, change);
  const verdict = byId("verdict").value, words = byId("filter").value.toLowerCase().split(/\s+/);
  const rows = result.variants
    .filter((v) => !verdict || v.verdict === verdict)
    .filter((v) => words.every((word) => `${v.id} ${v.specs}`.toLowerCase().includes(word)))
    .sort((a, b) => (a[key] === null) - (b[key] === null) || direction * ((a[key] > b[key]) - (a[key] < b[key])));
  const columns = columnsOf(result), start = ranking.start, end = Math.min(rows.length, start + PAGE_ROWS);
  const head = columns.map(([title, own, first, right]) => {
    const onclick = () => drawRanking(result, { key: own, direction: own === key ? -direction : first, start: 0 });
    const ariaSort = own !== key ? "none" : direction > 0 ? "ascending" : "descending";
    return el("th", { className: right ? "right" : "", ariaSort }, el("button", { onclick }, title));
  });
  const body = rows.slice(start, end).map((v) =>
    el("tbody", { className: v.id === page.selected ? "selected" : "", onclick: () => showVariant(v.id) },
      el("tr", {}, columns.map(([, , , right, content]) => el("td", { className: right ? "right" : "" }, content(v)))),
      el("tr", { className: "specs" }, el("td"),
        el("td", { colSpan: columns.length - 1 }, v.perforations.map((spec) => el("span", {}, spec))))));
  byId("ranking").replaceChildren(el("thead", {}, el("tr", {}, head)), ...body);
  byId("range").textContent = rows.length ? `${start + 1}–${end} of ${rows.length}` : "none";
  const turn = (to) => () => drawRanking(result, { start: to });
  Object.assign(byId("previous"), { disabled: !start, onclick: turn(start - PAGE_ROWS) });
  Object.assign(byId("next"), { disabled: end === rows.length, onclick: turn(end) });
}

function drawGrid(result) {
  const cells = result.loops.flatMap((loop) => loop.cells);
  const rates = [...new Set(cells.map((cell) => cell.rate))].filter((rate) => rate !== null).sort((a, b) => a - b);
  const span = Math.max(1, rates.length);
  const chip = (cell, name = "") => {
    const v = result.byId.get(cell.variant), others = v.perforations.length - 1;
    const isRejected = !["ok", "unconfirmed", "not-faster"].includes(v.verdict);
    const figure = v.speedup !== null && !isRejected ? times(v.speedup) : v.error !== null ? v.text.error : "";
    return el("button", {
      className: `chip ${v.verdict} ${cell.chosen ? "chosen" : ""}`,
      title: `${cell.setting}${others ? `, with ${others} more` : ""}: ${v.verdict}`,
      onclick: () => showVariant(v.id),
    }, `${name} ${SIGNS[v.verdict]} ${figure}${others ? "⁺" : ""}`.trim());
  };
  const familyRow = (family, own) => el("tr", {}, el("td", { className: "family" }, family),
    own[0].rate === null ? el("td", { colSpan: span }, own.map((cell) => chip(cell, cell.setting.split("+")[0]))) :
      rates.map((rate) => el("td", {}, own.filter((cell) => cell.rate === rate).map((cell) => chip(cell)))));
  const has = (loop, wanted) => +loop.cells.some(wanted);
  const promise = (loop) => has(loop, (cell) => cell.chosen) +
    has(loop, (cell) => ["ok", "unconfirmed"].includes(result.byId.get(cell.variant).verdict));
  const bodies = [...result.loops].sort((a, b) => promise(b) - promise(a)).map((loop) => el("tbody", {},
    el("tr", {}, el("td", { colSpan: span + 1 }, link(loop.name, () => showLoop(loop)),
      el("span", { className: "faint" }, ` ${[loop.place, loop.share].filter(Boolean).join(", ")}`),
      !loop.cells.length && ` ${loop.outcome}`)),
    [...new Set(loop.cells.map((cell) => cell.family))].map((family) =>
      familyRow(family, loop.cells.filter((cell) => cell.family === family)))));
  const title = (rate) => (rate === 1 ? "once" : `${+(100 * rate).toFixed(rate > 0.99 ? 2 : 1)}%`);
  byId("grid").replaceChildren(
    el("thead", {}, el("tr", {}, el("th", {}, "loop"), rates.map((rate) => el("th", {}, title(rate))))), ...bodies);
  const seen = new Set(cells.map((cell) => result.byId.get(cell.variant).verdict));
  byId("legend").replaceChildren(...Object.entries(page.data.verdicts).filter(([name]) => seen.has(name))
    .map(([name, title]) => el("span", { className: `chip ${name}`, title }, `${SIGNS[name]} ${name}`)));
}
