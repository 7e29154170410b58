// Which changes are accepted, and the text and the command that follow from that.
//
// A passage is a string that nothing changes, or a list of parts. A part is
// [text, the change that writes it or 0, the changes that cut it].

export function textOf(passages, accepted) {
  let text = "";
  for (const passage of passages) {
    if (typeof passage === "string") {
      text += passage;
      continue;
    }
    for (const [words, writer, cutters] of passage) {
      if ((!writer || accepted.has(writer)) && !cutters.some((id) => accepted.has(id))) {
        text += words;
      }
    }
  }
  return text;
}

export function changesIn(passage) {
  if (typeof passage === "string") return [];
  const ids = passage.flatMap(([, writer, cutters]) => [writer, ...cutters]);
  return [...new Set(ids)].filter(Boolean).sort((a, b) => a - b);
}

/** The text as the file stores it. `bytes` has each character, where the file is not UTF-8. */
export function bytesOf(file, text) {
  if (!file.bytes) return new Blob([Uint8Array.from(file.bom), text]);
  return new Blob([Uint8Array.from([...file.bom, ...[...text].flatMap((c) => file.bytes[c])])]);
}

/** [1, 2, 3, 5] as "1-3,5". */
function ranges(numbers) {
  const runs = [];
  for (const number of numbers) {
    if (runs.at(-1)?.[1] === number - 1) runs.at(-1)[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}

export class Choices {
  constructor(run) {
    this.run = run;
    this.changes = new Map(run.changes.map((change) => [change.id, change]));
    this.keeps = run.changes.filter((change) => !change.held);
    this.accepted = new Set(this.keeps.map((keep) => keep.id));
    this.rejected = new Set(); // by the reader; a held edit in neither set still waits
  }

  waits(id) {
    return !this.accepted.has(id) && !this.rejected.has(id);
  }

  /** Accept a change with all that it builds on, and reject what is in its way. */
  accept(id) {
    const change = this.changes.get(id);
    if (!change || change.fixed || this.accepted.has(id)) return;
    for (const other of change.clashes) this.reject(other);
    for (const earlier of change.needs) this.accept(earlier);
    this.accepted.add(id);
    this.rejected.delete(id);
  }

  /** Reject a change, and all that builds on it. */
  reject(id) {
    if (this.changes.get(id).fixed || this.rejected.has(id)) return;
    this.accepted.delete(id);
    this.rejected.add(id);
    for (const later of this.dependants(id)) this.reject(later.id);
  }

  dependants(id) {
    return this.run.changes.filter((change) => change.needs.includes(id));
  }

  /** What would be accepted if this change were too. */
  with(id) {
    const trial = new Choices(this.run);
    trial.accepted = new Set(this.accepted);
    trial.accept(id);
    return trial.accepted;
  }

  /** The changes on which the reader differs from the run. */
  get reversed() {
    return this.run.changes.filter((change) => change.held === this.accepted.has(change.id));
  }

  get command() {
    const words = [this.run.command];
    for (const flag of ["--drop", "--take"]) {
      const listed = this.reversed.filter((change) => change.held === (flag === "--take"));
      if (listed.length) words.push(flag, ranges(listed.map((change) => change.number)));
    }
    return [...words, this.run.applying].join(" ");
  }

  // Choices are of one state of one run. A browser may refuse to store them, and then the
  // tab's history still carries them through a reload.
  save() {
    const saved = { run: this.run.key, accepted: [...this.accepted], rejected: [...this.rejected] };
    history.replaceState(saved, "");
    try {
      localStorage.setItem(`auto-improve ${this.run.key}`, JSON.stringify(saved));
    } catch {}
  }

  restore() {
    let saved = history.state;
    try {
      saved = JSON.parse(localStorage.getItem(`auto-improve ${this.run.key}`)) ?? saved;
    } catch {}
    if (saved?.run !== this.run.key) return;
    this.accepted = new Set(saved.accepted);
    this.rejected = new Set(saved.rejected);
  }
}
