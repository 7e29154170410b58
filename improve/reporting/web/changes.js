// The view of the changes: each paragraph with its changes in place, and their cards beside it.
import { changesIn, textOf } from "./choices.js";
import { button, element, listed } from "./elements.js";
import { FENCE } from "./markdown.js";

const NONE = new Set();
const LONGEST_ROW = 12; // lines with no blank one, so that a card stays near its change
const NEW_BLOCK = String.raw`[ \t]*(?:[\n#>|]|[-*+] |\d+[.)] |=+\n|-+\n|$)`;
// A line break that only wraps a paragraph. The page wraps it again, at its own width.
const SOFT_BREAK = {
  markdown: new RegExp(String.raw`\n(?<=[^\n\\ ]\n)(?<!(?:^|\n)#.*\n)(?!${NEW_BLOCK})[ \t]*`, "g"),
  prose: new RegExp(String.raw`\n(?<=.{55}[^\n.!?:]\n)(?!${NEW_BLOCK})[ \t]*`, "g"),
};

export function nameOf(change) {
  return `${change.held ? "held edit" : "change"} ${change.number}`;
}

/** A file's passages, by paragraph. */
function paragraphsOf(file) {
  const paragraphs = [[]];
  let lines = 0;
  for (const passage of file.passages) {
    if (typeof passage !== "string") {
      paragraphs.at(-1).push(passage);
      continue;
    }
    for (const piece of passage.replace(/\r\n?/g, "\n").split(/(\n+)/)) {
      if (piece) paragraphs.at(-1).push(piece);
      if (!piece.startsWith("\n")) continue;
      lines += 1;
      if (piece.length > 1 || lines >= LONGEST_ROW) {
        paragraphs.push([]);
        lines = 0;
      }
    }
  }
  return paragraphs.filter((paragraph) => paragraph.length);
}

/** Each paragraph, with the style that it is set in. */
function rowsOf(file) {
  let isFenced = false;
  return paragraphsOf(file).map((passages) => {
    const text = textOf(passages, NONE);
    let style = file.kind;
    if (style === "markdown") {
      const fences = text.split("\n").filter((line) => FENCE.test(line)).length;
      if (isFenced || fences || /^( {4}|\t|\||---\s)/.test(text)) style = "code";
      else if (/^#{1,6} .*\s*$/.test(text)) style = "heading";
      if (fences % 2) isFenced = !isFenced;
    }
    return { passages, style, text: element(`div.text.${style}`) };
  });
}

/** The same texts, with a space for each line break that only wraps their paragraph. */
function unwrapped(texts, style) {
  const clean = texts.map((text) => text.replace(/\r\n?/g, "\n"));
  if (!SOFT_BREAK[style]) return clean;
  const whole = clean.join("").replace(SOFT_BREAK[style], (gap) => " ".padEnd(gap.length, "\0"));
  let at = 0;
  return clean.map((text) => {
    at += text.length;
    return whole.slice(at - text.length, at).replaceAll("\0", "");
  });
}

/** Text that is cut or added. White space alone would not be seen, so it gets a sign. */
function marked(tag, text) {
  return text && element(tag, text.trim() ? text : text.replaceAll("\n", "¶\n"));
}

export class ChangesView {
  /** `choose(id, accept)` is called when the reader decides. */
  constructor(choices, choose) {
    this.choices = choices;
    this.choose = choose;
    this.cards = new Map(); // by id, in the order of the page
    this.rows = new Map(choices.run.changes.map((change) => [change.id, []]));
    this.current = 0;
  }

  file(file) {
    const sheet = element("div.sheet");
    let following = sheet; // for the paragraphs that have no card, and may stand beside earlier ones
    for (const row of rowsOf(file)) {
      const ids = [...new Set(row.passages.flatMap(changesIn))];
      for (const id of ids) this.rows.get(id).push(row);
      const cards = ids.filter((id) => !this.cards.has(id)).map((id) => this.card(id));
      this.drawRow(row);
      if (cards.length || following === sheet) {
        following = element("div");
        sheet.append(element("div.row", row.text, element("div.margin", ...cards), following));
      } else following.append(row.text);
    }
    return sheet;
  }

  /** Cards for the changes that have no place in the text, if there are any. */
  rest() {
    const ids = [...this.choices.changes.keys()].filter((id) => !this.cards.has(id));
    const cards = ids.map((id) => this.card(id));
    return cards.length ? element("section.rest", element("h2", "Also in this run"), ...cards) : "";
  }

  drawRow(row) {
    const sides = row.passages.flatMap((passage) => {
      const old = textOf([passage], NONE);
      const now = textOf([passage], this.choices.accepted);
      return now === old ? [old, "", ""] : ["", old, now];
    });
    const shown = unwrapped(sides, row.style);
    const nodes = row.passages.map((passage, n) => {
      const [same, old, now] = shown.slice(3 * n, 3 * n + 3);
      if (typeof passage === "string") return same;
      return this.place(changesIn(passage), same, marked("del", old), marked("ins", now));
    });
    row.text.replaceChildren(...nodes);
  }

  place(ids, same, old, now) {
    const changes = ids.map((id) => this.choices.changes.get(id));
    const made = element("span.place", same, old, now);
    const waits = ids.some((id) => this.choices.waits(id));
    made.classList.toggle("waits", waits && !old && !now);
    made.classList.toggle("rejected", !waits && !old && !now);
    made.classList.toggle("current", ids.includes(this.current));
    made.dataset.ids = ids.join(" ");
    // The numbers go after the last word, and not on a line of their own.
    const last = [...made.childNodes].at(-1);
    const breaks = last?.textContent.match(/\n+$/)?.[0] ?? "";
    if (breaks) last.textContent = last.textContent.slice(0, -breaks.length);
    const numbers = element(waits ? "sup.waits" : "sup");
    numbers.dataset.numbers = changes.map((c) => (c.held ? "H" : "") + c.number).join(",");
    made.append(numbers, breaks);
    made.addEventListener("click", () => {
      if (getSelection().isCollapsed) this.goTo(ids[(ids.indexOf(this.current) + 1) % ids.length]);
    });
    return made;
  }

  card(id) {
    const change = this.choices.changes.get(id);
    const number = element("span.number", (change.held ? "H" : "") + change.number);
    const card = element(
      "article.card",
      element("p.title", number, element("span", change.description)),
      change.reason && element(change.held ? "p.caution" : "p.reason", change.reason),
      ...change.cautions.map((text) => element("p.caution", text)),
      element("p.offer"),
      ...this.ties(change).map((text) => element("p.reason", text)),
      !change.fixed && this.buttons(change),
    );
    card.tabIndex = -1;
    card.dataset.id = id;
    card.ariaLabel = nameOf(change);
    card.addEventListener("focusin", () => this.select(id));
    this.cards.set(id, card);
    return card;
  }

  buttons(change) {
    const made = ["Accept", "Reject"].map((label) => {
      const accept = label === "Accept";
      const each = button(label.toLowerCase(), label, () => this.choose(change.id, accept));
      each.ariaLabel = `${label} ${nameOf(change)}`;
      return each;
    });
    return element("p.buttons", ...made);
  }

  /** How a change depends on others, in sentences. */
  ties(change) {
    if (change.fixed) return [change.fixed];
    const names = (ids) => listed(ids.map((id) => nameOf(this.choices.changes.get(id))));
    const later = this.choices.dependants(change.id).map((each) => each.id);
    return [
      change.needs.length && `It rewrites words of ${names(change.needs)}, and needs them.`,
      later.length && `Rejecting it also rejects ${names(later)}.`,
      change.clashes.length && `It cannot be accepted together with ${names(change.clashes)}.`,
    ].filter(Boolean);
  }

  drawCard(id) {
    const card = this.cards.get(id);
    const isAccepted = this.choices.accepted.has(id);
    const waits = this.choices.waits(id);
    card.classList.toggle("out", !isAccepted);
    card.classList.toggle("held", waits);
    card.querySelector(".accept")?.setAttribute("aria-pressed", isAccepted);
    card.querySelector(".reject")?.setAttribute("aria-pressed", !isAccepted && !waits);
    card.querySelector(".offer").replaceChildren(...(isAccepted ? [] : this.offer(id)));
  }

  /** What a change that is not in the text would make of it. */
  offer(id) {
    const trial = this.choices.with(id);
    const passages = this.rows.get(id).flatMap((row) => row.passages);
    const isOwn = (part) => changesIn([part]).includes(id);
    let own = passages.filter((passage) => changesIn(passage).includes(id));
    // A held edit may touch a few words of a long rewrite.
    if (trial.size === this.choices.accepted.size + 1 && this.choices.changes.get(id).held) {
      own = own.map((parts) => parts.slice(parts.findIndex(isOwn), parts.findLastIndex(isOwn) + 1));
    }
    const isCut = !textOf(own, trial).trim();
    return own.flatMap((passage, n) => {
      const now = textOf([passage], trial).trim();
      const old = textOf([passage], this.choices.accepted).trim();
      const lead = isCut ? "It would cut: " : "It would write: ";
      return [n ? " … " : lead, now ? element("ins", now) : element("del", old)];
    });
  }

  /** Bring these changes up to date, with the others in their paragraphs. */
  draw(ids) {
    const rows = new Set(ids.flatMap((id) => this.rows.get(id)));
    for (const row of rows) this.drawRow(row);
    const near = [...rows].flatMap((row) => row.passages.flatMap(changesIn));
    for (const id of new Set([...ids, ...near])) this.drawCard(id);
  }

  select(id) {
    for (const each of document.querySelectorAll(".current")) each.classList.remove("current");
    this.current = id;
    const places = document.querySelectorAll(`[data-ids~="${id}"]`);
    for (const each of [this.cards.get(id), ...places]) each.classList.add("current");
  }

  goTo(id) {
    this.cards.get(id).focus({ preventScroll: true });
    this.cards.get(id).scrollIntoView({ block: "nearest" });
  }

  /** Go to the next change, or with -1 to the one before. */
  move(step) {
    const ids = [...this.cards.keys()];
    const id = ids[Math.max(0, ids.indexOf(this.current) + step)] ?? this.current;
    if (!id) return;
    document.querySelector(`[data-ids~="${id}"]`)?.scrollIntoView({ block: "center" });
    this.goTo(id);
  }
}
