// Unpacks the data, and keeps the parts of the page in step with the chosen bound and variant.
"use strict";

const page = { data: null, result: null, selected: null };

function fillDetail(children, reveal) {
  const detail = byId("detail");
  detail.replaceChildren(...children.flat().filter(Boolean));
  detail.scrollTop = 0;
  if (reveal && getComputedStyle(detail).position !== "sticky") detail.scrollIntoView();
}

// Starting one player stops the other and takes over its position, so that two sounds can be compared as they play.
function takeOver({ target }) {
  for (const other of document.querySelectorAll("audio")) {
    if (other === target || other.paused) continue;
    other.pause();
    target.currentTime = other.currentTime;
  }
}

function drawPreviews(id) {
  if (!page.data.previews[id]) return null;
  const { caption, files } = page.data.previews[id], sources = files.map((file) => page.data.media[file]);
  const titles = ["original", "variant", "difference, amplified 4×", "original, worst region", "variant, worst region"];
  const isSound = sources[0].startsWith("data:audio");
  const figures = sources.map((src, place) => el("figure", {},
    isSound ? el("audio", { src, controls: true, onplay: takeOver }) : el("img", { src, alt: titles[place] }),
    el("figcaption", {}, titles[place])));
  const onclick = (event) => event.currentTarget.classList.toggle("large");
  return [
    el("h3", {}, [page.result.pictured ? `Output on ${page.result.pictured}` : "Output", caption].filter(Boolean).join(", ")),
    el("div", isSound ? { className: "sounds" } : { className: "pictures", onclick }, figures),
  ];
}

function showVariant(id, reveal = true) {
  const { result, data } = page, variant = result.byId.get(id);
  page.selected = id;
  fillDetail([
    el("h2", {}, `Variant ${id} `, el("span", { className: `chip ${variant.verdict}` }, standing(result, variant))),
    variant.findings.map(drawBlock),
    drawPreviews(id),
    el("h3", {}, "Diff"),
    !variant.edits ? el("p", {}, "No patch: it is the original program, with other options.") :
    data.plainDiffs[id] ? el("div", {}, drawDiff(data.plainDiffs[id]), el("details", {},
      el("summary", {}, "With macros, to try other rates and to undo it"), drawDiff(data.diffs[id]))) :
    data.diffs[id] ? drawDiff(data.diffs[id]) :
      el("p", { className: "faint" }, "No diff was stored for this variant. The first command below prints it."),
    el("h3", {}, "To generate it and run it"),
    el("pre", {}, variant.commands),
    variant.particulars.map(drawBlock),
  ], reveal);
  ringPoint(variant);
  drawInputs(result, variant);
  drawRanking(result);
}

function showLoop(loop, reveal = true) {
  fillDetail(drawCard(loop.blocks), reveal);
}

function showResult(result) {
  page.result = result;
  const { results, verdicts } = page.data;
  const tab = (each) => el("button", { ariaPressed: `${each === result}`, onclick: () => showResult(each) },
    `bound ${each.boundText}`);
  byId("bounds").replaceChildren(...(results.length > 1 ? results.map(tab) : []));
  byId("headline").textContent = result.headline;
  byId("effort").textContent = result.effort;
  byId("notes").replaceChildren(...result.notes.map(drawBlock));
  const options = Object.keys(verdicts)
    .map((name) => [name, result.variants.filter((v) => v.verdict === name).length]).filter(([, count]) => count)
    .map(([name, count]) => new Option(`${name} (${count})`, name));
  byId("verdict").replaceChildren(new Option("every verdict", ""), ...options);
  byId("verdict").onchange = byId("filter").oninput = () => drawRanking(result, { start: 0 });
  byId("search").replaceChildren(...drawCard(result.search));
  drawPlot(result);
  drawRanking(result, { start: 0 });
  drawGrid(result);
  byId("by-input").hidden = true;
  if (result.best) showVariant(result.best, false);
  else if (result.loops.length) showLoop(result.loops[0], false);
  else fillDetail([], false);
}

async function start() {
  const packed = Uint8Array.from(atob(byId("data").textContent), (letter) => letter.charCodeAt(0));
  page.data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const verdicts = Object.keys(page.data.verdicts);
  for (const result of page.data.results) {
    result.variants.forEach((v, place) =>
      Object.assign(v, { rank: place + 1, severity: verdicts.indexOf(v.verdict), specs: v.perforations.join("\n") }));
    result.byId = new Map(result.variants.map((v) => [v.id, v]));
  }
  showResult(page.data.results[0]);
  matchMedia("(prefers-color-scheme: dark)").onchange = () => drawPlot(page.result);
  document.body.dataset.ready = "";
}

start();
