// Enough Markdown to read a document by. HTML stays text, a link leads nowhere, and an image is
// its description, so nothing in a document can run or load.
import { element } from "./elements.js";

export const FENCE = /^\s*(`{3,}(?!.*`)|~{3,})/;
const HEADING = /^ {0,3}(#{1,6})\s+(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})([-*+]|\d{1,9}[.)])( {1,4}|\t|$)/;
const INDENTED = /^(?: {4}|\t)/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;
const UNDERLINE = /^ {0,3}(?:=+|-+) *$/;
const DEEPEST = 12; // quotes and lists within each other; what is deeper stays as it was typed

// Each span has a longest length, so that no text can make the search slow.
const INLINE = new RegExp(
  [
    /(?<hardBreak>\\\n| {2}\n)/,
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,999}?)\k<ticks>/,
    /(?<image>!?)\[(?<label>(?:[^[\]]|\[[^[\]]{0,300}\]){0,500})\](?:\((?<address>(?:[^()]|\([^()]{0,99}\)){0,999})\)|\[[^[\]]{0,99}\])/,
    /\*\*\*(?<both>[^\s*].{0,999}?)\*\*\*/,
    /(?<stars>\*\*|(?<!\w)__)(?<strong>\S.{0,999}?)(?<!\s)\k<stars>/,
    /(?<star>\*|(?<!\w)_)(?<em>[^\s*_].{0,999}?)(?<![\s*])\k<star>(?!\*|(?<=_)\w)/,
    /~~(?<struck>\S.{0,999}?)~~/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "gs",
);

function inline(text) {
  const nodes = new DocumentFragment();
  let at = 0;
  for (const match of text.matchAll(INLINE)) {
    nodes.append(text.slice(at, match.index), spanFor(match.groups));
    at = match.index + match[0].length;
  }
  nodes.append(text.slice(at));
  return nodes;
}

function spanFor({ hardBreak, escaped, code, image, label, address, both, strong, em, struck }) {
  if (hardBreak) return element("br");
  if (escaped) return escaped;
  if (code) return element("code", code);
  if (both) return element("strong", element("em", inline(both)));
  if (strong) return element("strong", inline(strong));
  if (em) return element("em", inline(em));
  if (struck) return element("s", inline(struck));
  const link = image ? element("span.image", `Image: ${label}`) : element("u", inline(label));
  link.title = address ?? "";
  return link;
}

/** Remove the lines from the front for which a test holds, and return them. */
function take(lines, test) {
  const end = lines.findIndex((line, n) => !test(line, n));
  return lines.splice(0, end < 0 ? lines.length : end);
}

function opensBlock(line) {
  return [FENCE, HEADING, RULE, QUOTE, ITEM].some((pattern) => pattern.test(line));
}

function list(lines, depth) {
  const number = Number.parseInt(lines[0].match(ITEM)[2], 10);
  const made = element(Number.isNaN(number) ? "ul" : "ol");
  if (made.tagName === "OL") made.start = number;
  const belongs = (line) => ITEM.test(line) && /^ *\d/.test(line) === (made.tagName === "OL");
  while (belongs(lines[0] ?? "")) {
    const marker = lines[0].match(ITEM)[0];
    const indent = new RegExp(`^(?: {2,${Math.max(2, marker.length)}}|\t)`);
    const continues = (line, n) => lines[n - 1].trim() && !opensBlock(line);
    const own = take(lines, (line, n) => !n || !line || indent.test(line) || continues(line, n));
    const inner = own.map((line, n) => (n ? line.replace(indent, "") : line.slice(marker.length)));
    made.append(element("li", blocks(inner, depth + 1)));
  }
  return made;
}

function table(lines) {
  const [head, , ...body] = take(lines, (line) => line.includes("|"));
  const row = (line, tag) => {
    const cells = line
      .trim()
      .replace(/^\||(?<!\\)\|$/g, "")
      .split(/(?<!\\)\|/);
    return element("tr", ...cells.map((cell) => element(tag, inline(cell.trim()))));
  };
  return element("table", row(head, "th"), ...body.map((line) => row(line, "td")));
}

function heading(level, text) {
  return element(`h${Math.min(6, level + 1)}`, inline(text)); // the page has its own first level
}

function block(lines, depth) {
  const [line, next = ""] = lines;
  if (FENCE.test(line)) {
    const fence = lines.shift().match(FENCE)[1];
    const code = take(lines, (each) => !each.trim().startsWith(fence));
    lines.shift();
    return element("pre", code.join("\n"));
  }
  if (INDENTED.test(line)) {
    const code = take(lines, (each) => !each.trim() || INDENTED.test(each));
    return element(
      "pre",
      code
        .map((each) => each.replace(INDENTED, ""))
        .join("\n")
        .trimEnd(),
    );
  }
  if (HEADING.test(line)) {
    const [, marks, text] = lines.shift().match(HEADING);
    return heading(marks.length, text.replace(/ #+$/, ""));
  }
  if (RULE.test(line)) return lines.shift() && element("hr");
  if (QUOTE.test(line) && depth < DEEPEST) {
    const quoted = take(lines, (each) => QUOTE.test(each)).map((each) => each.replace(QUOTE, ""));
    return element("blockquote", blocks(quoted, depth + 1));
  }
  if (ITEM.test(line) && depth < DEEPEST) return list(lines, depth);
  if (line.includes("|") && TABLE_RULE.test(next)) return table(lines);
  if (UNDERLINE.test(next)) return heading(next.includes("=") ? 1 : 2, lines.splice(0, 2)[0]);
  const paragraph = take(lines, (each, n) => !n || (each.trim() && !opensBlock(each)));
  return element("p", inline(paragraph.join("\n")));
}

function blocks(lines, depth) {
  const nodes = new DocumentFragment();
  while (lines.length) {
    if (lines[0].trim()) nodes.append(block(lines, depth));
    else lines.shift();
  }
  return nodes;
}

export function renderMarkdown(source) {
  const text = source.replace(/\r\n?/g, "\n");
  const frontMatter = text.match(/^---\n(?=[\w-]+:).*?\n---\n/s)?.[0] ?? "";
  const body = blocks(text.slice(frontMatter.length).split("\n"), 0);
  return element("div.rendered", frontMatter && element("pre", frontMatter), body);
}
