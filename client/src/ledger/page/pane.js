// A pane of source: a file's rows, with the conclusions that cite them.

/** Unchanged rows shown around a change. */
const CONTEXT = 4;

/** @type {Map<string, {card: Card, anchor: Anchor}[]>} */
const citations = new Map(page.files.map((file) => [file.path, []]));
for (const card of cards.filter((each) => each.current)) {
  for (const anchor of card.anchors) citations.get(anchor.path)?.push({ card, anchor });
}

/** @type {(lines: Lines | undefined, row: Row) => boolean} */
const covers = (lines, row) => Boolean(lines && row.n && lines.first <= row.n && row.n <= lines.last);

/**
 * The index of the first row of each run of changed rows, or of unexplained ones.
 * @type {(file: Source, unexplained: boolean) => number[]}
 */
function runs(file, unexplained) {
  const starts = [];
  let inRun = false;
  for (const [index, row] of file.rows.entries()) {
    if (inRun && row.t.every(([, text]) => text.trim() === "")) continue;
    const counts = unexplained ? row.u === true : isChanged(row);
    if (counts && !inRun) starts.push(index);
    inRun = counts;
  }
  return starts;
}

/** @param {{card: Card, anchor: Anchor}} citation */
function drawNote({ card, anchor }) {
  const label = `${card.stale ? "stale " : ""}${card.kind || card.id}`;
  return link(
    (side) => cardTarget(card, anchor, side),
    `note ${card.stale ? "stale" : ""}`,
    make("b", {}, label),
    card.summary,
  );
}

/**
 * The rows of a file, with those far from any change folded unless `whole` is set.
 * @type {(file: Source, whole: boolean, isTarget: (row: Row, index: number) => boolean) => DocumentFragment}
 */
function drawRows(file, whole, isTarget) {
  const cited = citations.get(file.path) ?? [];
  const ranged = cited.filter(({ anchor }) => anchor.lines && anchor.state !== "removed");
  // A note stands above its lines, and above those that they replaced.
  const notes = Map.groupBy(ranged, ({ anchor }) => {
    const index = file.rows.findIndex((row) => row.n === anchor.lines?.first);
    return file.rows[index]?.o ? index : file.rows.findLastIndex((row, at) => at < index && row.n) + 1;
  });
  const unexplained = new Set(runs(file, true));
  /** @type {(from: number, to: number) => DocumentFragment} */
  const draw = (from, to) => {
    const part = new DocumentFragment();
    for (const [offset, row] of file.rows.slice(from, to).entries()) {
      const here = ranged.filter(({ anchor }) => covers(anchor.lines, row));
      part.append(...(notes.get(from + offset) ?? []).map(drawNote));
      if (unexplained.has(from + offset)) {
        part.append(make("div", { className: "note unexplained" }, "No current conclusion explains this change"));
      }
      const marks = {
        row: true,
        added: !row.o,
        deleted: !row.n,
        cited: here.length > 0,
        stale: here.some(({ anchor }) => isStale(anchor)),
        unexplained: row.u,
        target: isTarget(row, from + offset),
      };
      const className = Object.entries(marks)
        .flatMap(([name, on]) => (on ? [name] : []))
        .join(" ");
      const tokens = row.t.map(([kind, text]) => (kind ? make("span", { className: kind }, text) : text));
      const element = make("div", { className }, make("code", {}, ...tokens));
      Object.assign(element.dataset, { old: file.change === "unchanged" ? "" : (row.o ?? ""), new: row.n ?? "" });
      part.append(element);
    }
    return part;
  };

  const all = new DocumentFragment();
  all.append(...cited.filter((citation) => !ranged.includes(citation)).map(drawNote));
  const wanted = file.rows.map((row, index) => whole || isChanged(row) || isTarget(row, index));
  const shown = wanted.map((_, index) =>
    wanted.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).includes(true),
  );
  for (let from = 0; from < shown.length; ) {
    const next = shown.indexOf(!shown[from], from);
    const [start, end] = [from, next < 0 ? shown.length : next];
    if (shown[start] || end - start <= CONTEXT) {
      all.append(draw(start, end));
    } else {
      const fold = make("button", { className: "fold" }, `Show ${plural(end - start, "unchanged line")}`);
      fold.addEventListener("click", () => fold.replaceWith(draw(start, end)));
      all.append(fold);
    }
    from = end;
  }
  return all;
}

/**
 * @param {Source} file
 * @param {string} side Empty for the main pane, and "2" for the one on the right.
 */
function drawPane(file, side) {
  const state = where();
  const [first = 0, last = first] = (state[`lines${side}`] ?? "0").split("-").map(Number);
  const hasChanges = file.rows.some(isChanged);
  const whole = !hasChanges || Boolean(state[`whole${side}`]);
  const chooser = make("select", { ariaLabel: "File", onchange: () => go(opening(chooser.value, undefined, side)) });
  for (const { path } of page.files)
    chooser.append(make("option", { value: path, selected: path === file.path }, path));
  const onclick = () => go({ [`whole${side}`]: whole ? undefined : "1" });
  const bar = make(
    "div",
    { className: "bar" },
    chooser,
    make("span", { className: "muted" }, file.from ? `renamed from ${file.from}` : file.change),
    hasChanges &&
      make("button", { ariaPressed: String(whole), title: "Whole file, or changes only (w)", onclick }, "Whole file"),
    side && make("button", { ariaLabel: "Close", onclick: () => go({ file2: undefined }) }, "×"),
  );
  const code = make(
    "div",
    { className: "code", tabIndex: 0 },
    drawRows(file, whole, (row, index) => covers({ first, last }, row) || String(index) === state[`row${side}`]),
    file.rows.length === 0 &&
      make("p", { className: "empty" }, file.omitted ? `Not shown: ${file.omitted}.` : "An empty file."),
  );
  return make("section", { className: "pane", ariaLabel: file.path }, bar, code);
}

/** @type {(pane: Element, top: number | undefined) => void} */
function scrollPane(pane, top) {
  const code = /** @type {HTMLElement} */ (pane.lastElementChild);
  const target = code.querySelector(".target") ?? code.querySelector(".added, .deleted");
  code.scrollTop = top ?? (target instanceof HTMLElement ? target.offsetTop - code.clientHeight / 4 : 0);
}

/** @param {Source} file */
function drawFileLink(file) {
  const count = (/** @type {(row: Row) => unknown} */ test) => file.rows.filter(test).length;
  const [added, deleted, unexplained] = [count((row) => !row.o), count((row) => !row.n), count((row) => row.u)];
  const cut = file.path.lastIndexOf("/") + 1;
  const facts = make(
    "small",
    {},
    added > 0 && make("span", { className: "plus" }, `+${added}`),
    deleted > 0 && make("span", { className: "minus" }, `−${deleted}`),
    !["modified", "unchanged"].includes(file.change) && make("span", { className: "muted" }, file.change),
    file.omitted && badge("not shown", "warn"),
    citations.get(file.path)?.some(({ anchor }) => isStale(anchor)) && badge("stale", "bad"),
    unexplained > 0 && badge(`${unexplained} unexplained`, "warn"),
  );
  const folder = make("span", { className: "muted" }, file.path.slice(0, cut));
  const element = link((side) => opening(file.path, undefined, side), "", folder, file.path.slice(cut), facts);
  element.title = file.path;
  return element;
}
