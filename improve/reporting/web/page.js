// The review page: its summary, its three views, and the ways to use the chosen text.
import { ChangesView, nameOf } from "./changes.js";
import { bytesOf, Choices, textOf } from "./choices.js";
import { button, byId, counted, element, listed } from "./elements.js";
import { renderMarkdown } from "./markdown.js";

const VIEWS = ["changes", "result", "original"];
const MESSAGE_SECONDS = 6;

const run = JSON.parse(byId("run").textContent);
const choices = new Choices(run);
const changes = new ChangesView(choices, (id, accept) => decide([id], accept));
let view = "changes";
let messageTimer;

function chosenText(file) {
  return textOf(file.passages, choices.accepted);
}

function wordsIn(texts) {
  return texts.reduce((sum, text) => sum + (text.match(/\S+/g)?.length ?? 0), 0);
}

function drawSummary() {
  byId("subject").textContent = run.subject;
  byId("headline").textContent = run.headline;
  byId("verdict").textContent = run.verdict;
  for (const [text, met, note] of run.checklist) {
    const state = { true: "met", false: "unmet", null: "unchecked" }[met];
    const said = { met: "Met: ", unmet: "Not met: ", unchecked: "Not checked: " }[state];
    const words = element("span", text, note && element("span.quiet", ` (${note})`));
    byId("checklist").append(element(`li.${state}`, element("span.unseen", said), words));
  }
  if (run.scores.length > 1) drawChart(run.scores);
}

function drawChart(scores) {
  const chart = byId("chart");
  const add = (tag, attributes) => {
    const shape = chart.appendChild(document.createElementNS(chart.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  };
  const [low, high] = [Math.min(...scores), Math.max(...scores)];
  const points = scores.map((score, n) => [
    4 + (192 * n) / (scores.length - 1),
    high > low ? 38 - (33 * (score - low)) / (high - low) : 22,
  ]);
  add("polygon", { points: `4,44 ${points.join(" ")} 196,44` });
  add("polyline", { points: points.join(" ") });
  for (const [n, [cx, cy]] of points.entries()) {
    if (scores[n] !== scores[n - 1]) add("circle", { cx, cy, r: 3 });
  }
  chart.ariaLabel += `: ${scores.join(", ")}`;
  byId("scores").textContent = `${scores[0]} → ${scores.at(-1)}`;
  if (run.scoresAreOld) byId("scored").textContent = "Score, of an earlier text";
  byId("climb").hidden = false;
}

/** What the reader should not miss, with a way to each. */
function drawNotices() {
  const notice = (title, items) => {
    if (!items.length) return "";
    const lines = items.map(([change, text]) => {
      const go = button("link", nameOf(change), () => {
        show("changes");
        changes.goTo(change.id);
      });
      return element("li", go, ": ", text);
    });
    const made = element("details", element("summary", title), element("ul", ...lines));
    made.open = items.length <= 3;
    return made;
  };
  const held = run.changes.filter((change) => change.held && !change.fixed);
  const cuts = run.changes.flatMap((change) => change.cuts.map((fact) => [change, fact]));
  byId("notices").append(
    notice(
      `${counted(held.length, "edit")} held for you to decide`,
      held.map((change) => [change, change.description]),
    ),
    notice(`${counted(cuts.length, "fact")} cut, as the goal asked`, cuts),
  );
}

/** Each file's content, under its name where there are several. */
function sections(contentOf) {
  return run.files.map((file) => {
    const name = run.files.length > 1 && element("h2.path", file.path);
    return element("section.file", name, contentOf(file));
  });
}

function drawFileList() {
  byId("files").hidden = run.files.length < 2;
  const items = run.files.map((file, n) => {
    const section = () => byId(view === "changes" ? "changes" : "clean").children[n];
    const go = button("link", file.path, () => section().scrollIntoView());
    return element("li", go, element("span.quiet", ` ${counted(file.changes, "change")}`));
  });
  byId("files").append(element("ul", ...items));
}

function cleanSheet(file) {
  const text = view === "original" ? file.original : chosenText(file);
  const isRendered = file.kind === "markdown" && !byId("source").checked;
  const style = file.kind === "prose" ? "prose" : "code";
  const content = isRendered ? renderMarkdown(text) : element(`div.text.${style}`, text);
  return element("div.sheet.clean", content);
}

function show(chosen) {
  view = chosen;
  byId("views").querySelector(`[value=${view}]`).checked = true;
  const isClean = view !== "changes";
  byId("changes").hidden = isClean;
  byId("all").hidden = isClean || !run.changes.length;
  byId("clean").hidden = !isClean;
  byId("rendering").hidden = !isClean || !run.files.some((file) => file.kind === "markdown");
  byId("clean").replaceChildren(...(isClean ? sections(cleanSheet) : []));
}

function drawTotals() {
  const before = wordsIn(run.files.map((file) => file.original));
  const after = wordsIn(run.files.map(chosenText));
  const tally = `${choices.accepted.size} of ${counted(run.changes.length, "change")}`;
  byId("words").textContent = `${before.toLocaleString("en")} → ${after.toLocaleString("en")}`;
  byId("tally").textContent = `${tally} accepted`;
  byId("chosen").textContent = `${tally} accepted, ${counted(after, "word")}.`;
  const words = choices.command
    .split(/( )/)
    .map((word) => (word === " " ? word : element("span", word)));
  byId("command").replaceChildren(...words);
  byId("outdated").hidden = !choices.reversed.length;
}

/** Tell a screen reader; and everyone, where it is news. */
function tell(message, isNews) {
  clearTimeout(messageTimer);
  byId("status").textContent = message;
  byId("status").className = isNews ? "news" : "unseen";
  messageTimer = setTimeout(() => byId("status").classList.add("unseen"), MESSAGE_SECONDS * 1000);
}

function decide(ids, accept) {
  const before = new Set(choices.accepted);
  const waited = [...choices.changes.keys()].filter((id) => choices.waits(id));
  for (const id of ids) {
    if (accept) choices.accept(id);
    else choices.reject(id);
  }
  const turned = run.changes.filter(({ id }) => before.has(id) !== choices.accepted.has(id));
  choices.save();
  changes.draw([
    ...turned.map((change) => change.id),
    ...waited.filter((id) => !choices.waits(id)),
  ]);
  drawTotals();

  const fate = (change) => (choices.accepted.has(change.id) ? "accepted" : "rejected");
  const others = turned.filter((change) => !ids.includes(change.id));
  const also = listed(others.map((change) => `${nameOf(change)} is now ${fate(change)}`));
  if (others.length) tell(`They change the same words, so ${also}.`, true);
  else if (ids.length > 1) tell(`${byId("tally").textContent}.`, false);
  else if (turned.length) tell(`${nameOf(turned[0])} is ${fate(turned[0])}.`, false);
}

function acceptAll() {
  decide(
    choices.keeps.map((keep) => keep.id),
    true,
  );
  if (run.changes.some(({ id, fixed }) => !fixed && choices.waits(id))) {
    tell("Held edits are left for you to accept one by one.", true);
  }
}

async function copy(text, name) {
  try {
    await navigator.clipboard.writeText(text);
    byId("copied").textContent = `Copied ${name}.`;
  } catch {
    byId("copied").textContent = `The browser would not copy ${name}. Select it, and copy it.`;
  }
}

function download(file) {
  const link = element("a");
  link.href = URL.createObjectURL(bytesOf(file, chosenText(file)));
  link.download = file.name;
  link.click();
}

function drawDownloads() {
  byId("applying").hidden = !run.command;
  for (const file of run.files) {
    const copying = button("copy", "Copy the text", () => copy(chosenText(file), "the text"));
    const saving = button("download", "Download", () => download(file));
    byId("downloads").append(element("li", element("span", file.path), copying, saving));
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("use").open) return;
  const key = event.key.toLowerCase();
  if (key === "v") show(VIEWS[(VIEWS.indexOf(view) + 1) % VIEWS.length]);
  else if (view !== "changes") return;
  else if (key === "j" || key === "k") changes.move(key === "j" ? 1 : -1);
  else if ((key === "a" || key === "r") && changes.current) decide([changes.current], key === "a");
}

choices.restore();
drawSummary();
drawNotices();
drawFileList();
drawDownloads();
byId("changes").append(...sections((file) => changes.file(file)), changes.rest());
for (const change of run.changes) changes.drawCard(change.id);
drawTotals();
show("changes");

document.addEventListener("keydown", onKey);
byId("views").addEventListener("change", (event) => show(event.target.value));
byId("source").addEventListener("change", () => show(view));
byId("accept-all").addEventListener("click", acceptAll);
byId("reject-all").addEventListener("click", () => decide([...choices.changes.keys()], false));
byId("copy-command").addEventListener("click", () => copy(choices.command, "the command"));
byId("finish").addEventListener("click", () => {
  byId("copied").textContent = "";
  byId("use").showModal();
});
