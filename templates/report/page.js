// Unpacks the data, and keeps the parts of the page in step with the chosen bound and variant.
"use strict";

const page = { data: null, result: null, selected: null };

function fillDetail(children, reveal) {
  const detail = byId("detail");
  detail.replaceChildren(...children.flat().filter(Boolean));
  detail.scrollTop = 0;
  if (reveal && getComputedStyle(detail).position !== "sticky") detail.scrollIntoView();
}

function drawPictures(id) {
  const titles = ["original", "variant", "difference, amplified", "original, worst region", "variant, worst region"];
  const figures = page.data.pictures[id]?.map((image, place) => el("figure", {},
    el("img", { src: `data:image/png;base64,${page.data.images[image]}`, alt: titles[place] }),
    el("figcaption", {}, titles[place], !place && page.result.pictured && ` on ${page.result.pictured}`)));
  const onclick = (event) => event.currentTarget.classList.toggle("large");
  return figures && el("div", { className: "pictures", onclick }, figures);
}

function showVariant(id, reveal = true) {
  const { result, data } = page, variant = result.byId.get(id);
  page.selected = id;
  fillDetail([
    el("h2", {}, `Variant ${id} `, el("span", { className: `chip ${variant.verdict}` }, standing(result, variant))),
    variant.findings.map(drawBlock),
    drawPictures(id),
    el("h3", {}, "Diff"),
    !variant.edits ? el("p", {}, "No patch: it is the original program, with other options.") :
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
