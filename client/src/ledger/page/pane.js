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
  const state = card.stale ? "stale " : card.conflict ? "conflicting " : isVouched(card) ? "confirmed " : "";
  return link(
    (side) => cardTarget(card, anchor, side),
    `note ${isAlarming(card) ? "stale" : ""}`,
    make("b", {}, `${state}${card.kind || card.id}`),
    card.summary,
  );
}

/**
 * A row's text in its colours, with its changed words marked.
 * @param {Row} row
 */
function drawText(row) {
  const code = make("code");
  let start = 0;
  for (const [kind, text] of row.t) {
    const end = start + text.length;
    const cuts = [start, ...(row.w ?? []).flat().filter((cut) => start < cut && cut < end), end];
    for (const [index, from] of cuts.slice(0, -1).entries()) {
      const piece = text.slice(from - start, (cuts[index + 1] ?? end) - start);
      const isNew = row.w?.some(([first, last]) => first <= from && from < last);
      code.append(...(kind || isNew ? [make(isNew ? "mark" : "span", { className: kind }, piece)] : visible(piece)));
    }
    start = end;
  }
  return code;
}

/**
 * The folds that the reader has opened, each as its file and first row.
 * @type {Set<string>}
 */
const openFolds = new Set(history.state?.folds);

/**
 * The rows of a file, with those far from any change folded unless `whole` is set.
 * @type {(file: Source, side: string, whole: boolean, isTarget: (row: Row, index: number) => boolean) => DocumentFragment}
 */
function drawRows(file, side, whole, isTarget) {
  const cited = citations.get(file.path) ?? [];
  const ranged = cited.filter(({ anchor }) => anchor.lines && anchor.state !== "removed");
  // A note stands above its lines, and above those that they replaced.
  const placed = cited.filter(({ anchor }) => anchor.lines && file.rows.length > 0);
  const notes = Map.groupBy(placed, ({ anchor }) => {
    if (anchor.state === "removed") return removedAt(anchor);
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
        stale: here.some(({ card, anchor }) => isStale(anchor) || card.conflict),
        unexplained: row.u,
        target: isTarget(row, from + offset),
      };
      const className = Object.entries(marks)
        .flatMap(([name, on]) => (on ? [name] : []))
        .join(" ");
      const element = make("div", { className, id: `row${side}-${from + offset}` }, drawText(row));
      Object.assign(element.dataset, { old: file.change === "unchanged" ? "" : (row.o ?? ""), new: row.n ?? "" });
      part.append(element);
    }
    return part;
  };

  const all = new DocumentFragment();
  all.append(...cited.filter((citation) => !placed.includes(citation)).map(drawNote));
  all.append(
    ...file.facts.map((fact) =>
      make("div", { className: "note fact" }, `${fact.charAt(0).toUpperCase()}${fact.slice(1)}.`),
    ),
  );
  if (file.unexplained)
    all.append(make("div", { className: "note unexplained" }, "No current conclusion cites this file"));
  const wanted = file.rows.map((row, index) => (!file.generated && (whole || isChanged(row))) || isTarget(row, index));
  const shown = wanted.map((_, index) =>
    wanted.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).includes(true),
  );
  for (let from = 0; from < shown.length; ) {
    const next = shown.indexOf(!shown[from], from);
    const [start, end] = [from, next < 0 ? shown.length : next];
    const name = `${file.path}:${start}`;
    if (shown[start] || openFolds.has(name) || (end - start <= CONTEXT && !file.generated)) {
      all.append(draw(start, end));
    } else {
      const lines = file.generated
        ? `${plural(end - start, "line")} of this lock file`
        : plural(end - start, "unchanged line");
      const fold = make("button", { className: "fold" }, `Show ${lines}`);
      fold.addEventListener("click", () => {
        remember({ folds: [...openFolds.add(name)] });
        fold.replaceWith(draw(start, end));
      });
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
    file.change !== "unchanged" && drawViewed(file),
    hasChanges &&
      make("button", { ariaPressed: String(whole), title: "Whole file, or changes only (w)", onclick }, "Whole file"),
    side && make("button", { ariaLabel: "Close", onclick: () => go({ file2: undefined }) }, "×"),
  );
  const code = make(
    "div",
    { className: "code", tabIndex: 0 },
    drawRows(file, side, whole, (row, index) => covers({ first, last }, row) || String(index) === state[`row${side}`]),
    file.rows.length === 0 &&
      make("p", { className: "empty" }, file.omitted ? `Not shown: ${file.omitted}.` : "An empty file."),
  );
  return make("section", { className: "pane", ariaLabel: file.path }, bar, code);
}

/**
 * The first row that a pane shows, and how far it lies above the pane's top. Unlike a distance, that outlasts a change
 * of width.
 * @typedef {[string, number]} Place
 * @type {(code: HTMLElement) => Place | undefined}
 */
function placeIn(code) {
  const rows = /** @type {NodeListOf<HTMLElement>} */ (code.querySelectorAll(".row"));
  const top = [...rows].find((row) => row.offsetTop + row.offsetHeight > code.scrollTop);
  return top && [top.id, code.scrollTop - top.offsetTop];
}

/** @type {(code: HTMLElement, place: Place | undefined) => void} */
function scrollPane(code, place) {
  const top = place && document.getElementById(place[0]);
  const target = code.querySelector(".target") ?? code.querySelector(".added, .deleted");
  if (top) code.scrollTop = top.offsetTop + place[1];
  else code.scrollTop = target instanceof HTMLElement ? target.offsetTop - code.clientHeight / 4 : 0;
}
