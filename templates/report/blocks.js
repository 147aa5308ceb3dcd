// Text into elements. Strings only ever become text nodes, so nothing in a result can be taken for markup.
"use strict";

const byId = (id) => document.getElementById(id);

function el(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

const link = (text, onclick) => el("button", { className: "link", onclick }, text);

function drawBlock(block) {
  if (block.kind !== "table") {
    return el({ heading: "h3", paragraph: "p", code: "pre" }[block.kind], { className: block.tone }, block.text);
  }
  const side = (column) => (block.right[column] ? "right" : "");
  const cell = ([text, tone, id], column) =>
    el("td", { className: `${side(column)} ${tone}` }, id ? link(text, () => showVariant(id)) : text);
  const head = el("tr", {}, block.headings.map((text, column) => el("th", { className: side(column) }, text)));
  const rows = block.rows.map((row) => el("tr", {}, row.map(cell)));
  return el("div", { className: "scroll" }, el("table", { className: "words" }, head, rows));
}

// The first block is the title of its card.
const drawCard = (blocks) => blocks.map((block, place) => (place ? drawBlock(block) : el("h2", {}, block.text)));

const KEYWORDS = "break|case|char|const|continue|default|do|double|else|enum|extern|float|for|goto|if|inline|int|" +
  "long|return|short|signed|sizeof|static|struct|switch|typedef|union|unsigned|void|volatile|while";
const TOKEN = new RegExp(
  String.raw`(?<comment>/\*.*?(?:\*/|$)|//.*|^\s*\*(?:\s(?!.*;\s*$)|/|$).*?(?:\*/|$))` +
  String.raw`|(?<literal>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\b\d[\w.]*)|(?<keyword>^\s*#\s*\w+|\b(?:${KEYWORDS})\b)`, "g");

function highlighted(source) {
  const code = el("code");
  let end = 0;
  for (const token of source.matchAll(TOKEN)) {
    const className = Object.keys(token.groups).find((name) => token.groups[name]);
    code.append(source.slice(end, token.index), el("span", { className }, token[0]));
    end = token.index + token[0].length;
  }
  code.append(source.slice(end));
  return code;
}

// A hunk's header says how many lines follow, so source that starts with "++" is never taken for a file's name.
function readDiff(patch) {
  const parts = [];
  let before = 0, after = 0, left = 0;
  for (const line of patch.split("\n")) {
    const mark = line[0], header = /^@@ -(\d+),(\d+) \+(\d+),(\d+)/.exec(line);
    if (left > 0 && mark !== "\\") {
      parts.at(-1).lines.push({ mark, number: mark === "+" ? after : before, source: line.slice(1) });
      before += mark !== "+";
      after += mark !== "-";
      left -= mark === " " ? 2 : 1;
    } else if (header) {
      [before, after, left] = [+header[1], +header[3], +header[2] + +header[4]];
      parts.push({ lines: [] });
    } else if (line.startsWith("+++ ")) {
      parts.push({ file: line.slice(4).replace("b/", "").trim() });
    }
  }
  return parts;
}

// The settings that looppunch puts at the top of a file are folded away, so that the loops come first.
function drawDiff(patch) {
  const drawLine = ({ mark, number, source }) =>
    el("div", { className: `line ${{ "+": "added", "-": "removed" }[mark] ?? ""}` },
      el("span", {}, mark === "+" ? "" : `${number}`), el("span", {}, mark), highlighted(source));
  return el("div", { className: "diff" }, readDiff(patch).map(({ file, lines }) => {
    if (!lines) return el("div", { className: "file" }, file);
    const added = lines.filter((line) => line.mark === "+");
    const isSettings = added[0]?.source.includes("Loop perforation by looppunch") &&
      added.at(-1).number - added[0].number < added.length && !lines.some((line) => line.mark === "-");
    const summary = isSettings && el("summary", {}, `${added.length} added lines of settings`);
    return el(summary ? "details" : "div", { className: "hunk" }, summary, lines.map(drawLine));
  }));
}
