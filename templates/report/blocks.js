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

// A hunk that only adds looppunch's settings or directives is folded away, so that the loops come first.
function foldedAs(lines) {
  const added = lines.filter((line) => line.mark === "+").map((line) => line.source.trim()).filter(Boolean);
  if (!added.length || lines.some((line) => line.mark === "-") || added.some((line) => line.includes("/* looppunch "))) {
    return "";
  }
  if (added[0].includes("Loop perforation by looppunch")) return `${added.length} added lines of settings`;
  return added.every((line) => line.startsWith("#")) ? `${added.length} added directives` : "";
}

// The indentation that all of a hunk's lines share is left out.
function drawHunk(lines) {
  const sources = lines.map((line) => line.source).filter((source) => source.trim() && !source.startsWith("#"));
  const indent = sources.map((source) => /^\s*/.exec(source)[0]).sort((a, b) => a.length - b.length)[0] ?? "";
  const summary = foldedAs(lines);
  return el(summary ? "details" : "div", { className: "hunk" }, summary && el("summary", {}, summary),
    lines.map(({ mark, number, source }) =>
      el("div", { className: `line ${{ "+": "added", "-": "removed" }[mark] ?? ""}` },
        el("span", {}, mark === "+" ? "" : `${number}`), el("span", {}, mark),
        highlighted(source.startsWith(indent) ? source.slice(indent.length) : source))));
}

const drawDiff = (patch) => el("div", { className: "diff" },
  readDiff(patch).map(({ file, lines }) => (lines ? drawHunk(lines) : el("div", { className: "file" }, file))));
