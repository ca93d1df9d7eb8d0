// The mental model: a card for each conclusion.

/** How many cards of a group are drawn until the reader asks for the rest. */
const FIRST_CARDS = 150;

/** @type {Map<Card, HTMLElement>} */
const drawnCards = new Map();
/** @type {Set<string>} */
const unfolded = new Set();
const filter = /** @type {HTMLInputElement} */ (byId("filter"));
const touched = /** @type {HTMLInputElement} */ (byId("touched"));

/** The last card that was selected, from which `j` and `k` go on. */
let lastCard = "";

/** @param {Card} card */
const isInChange = (card) =>
  card.anchors.some((anchor) => (filesByPath.get(anchor.path)?.change ?? "unchanged") !== "unchanged");

/** @param {Card} card */
const isAlarming = (card) => card.stale || card.conflict;

/** @param {Card} card */
const isVouched = (card) =>
  card.current && card.confirmations.some(([, change]) => change.length > 0) && isInChange(card);

/** @param {Card} card */
const needsAttention = (card) => isAlarming(card) || isVouched(card);

/**
 * The index of the first deleted row at the place that removed lines have left.
 * @param {Anchor} anchor
 */
function removedAt({ path, lines, change }) {
  const rows = filesByPath.get(path)?.rows ?? [];
  const line = lines?.first ?? 1;
  const beside = rows.findIndex((row) => row.n === line);
  const near = beside < 0 ? rows.length : beside;
  const wanted = change?.find((text) => /^-\s*\S/.test(text))?.slice(1);
  /** @type {(test: (row: Row) => boolean) => number | undefined} */
  const nearest = (test) =>
    [...rows.keys()]
      .filter((index) => rows[index] && test(rows[index]))
      .sort((a, b) => Math.abs(a - near) - Math.abs(b - near))[0];
  const isItsText = (/** @type {Row} */ row) => !row.n && row.t.map(([, text]) => text).join("") === wanted;
  return nearest(isItsText) ?? Math.max(0, Math.min(near, rows.length - 1));
}

/** @type {(card: Card, anchor?: Anchor, side?: string) => Where} */
function cardTarget(card, anchor, side = "") {
  const shown = card.anchors.filter((each) => filesByPath.has(each.path));
  const place = anchor ?? shown.find(isStale) ?? shown.find((each) => each.lines) ?? shown[0];
  if (place?.state !== "removed") return { card: card.id, ...(place && opening(place.path, place.lines, side)) };
  return { card: card.id, ...opening(place.path, undefined, side), [`row${side}`]: String(removedAt(place)) };
}

/** @param {string[]} lines */
function drawChange(lines) {
  const tone = (/** @type {string} */ line) => ({ "+": "added", "-": "deleted" })[line.charAt(0)] ?? "muted";
  return lines.length > 0 && make("pre", {}, ...lines.map((line) => make("span", { className: tone(line) }, line)));
}

/** @type {(card: Card, anchor: Anchor) => HTMLElement} */
function drawAnchor(card, anchor) {
  const { path, lines, state, was, change } = anchor;
  const label = lines ? `${path}:${lines.first}${lines.last > lines.first ? `-${lines.last}` : ""}` : path;
  return make(
    "div",
    { className: "place" },
    filesByPath.has(path) ? link((side) => cardTarget(card, anchor, side), "", label) : label,
    state !== "intact" && make("span", { className: card.stale ? "minus" : "muted" }, ` ${state}`),
    was && !was.startsWith(`${path}:`) && make("span", { className: "muted" }, ` (was ${was})`),
    drawChange((card.stale && change) || []),
  );
}

/** @param {Card} card */
function drawCard(card) {
  /** @type {Record<string, string>} */
  const tones = {
    observed: "good",
    claimed: "warn",
    unchecked: "warn",
    "confirmed after a change": "warn",
    "observed to fail": "bad",
  };
  const details = card.details.map(([label, text]) => {
    const other = cardsById.get(text);
    const value = other ? link((side) => cardTarget(other, undefined, side), "", other.summary) : text;
    return make("p", { className: "detail" }, make("span", { className: "muted" }, `${label} `), value);
  });
  const element = make(
    "article",
    { className: `card ${card.current ? "" : "past"} ${isAlarming(card) ? "alarm" : ""}`, tabIndex: 0 },
    make(
      "div",
      { className: "top" },
      card.kind && make("span", { className: "kind" }, card.kind),
      card.stale && badge("stale", "bad"),
      card.conflict && badge("conflict", "bad"),
      ...card.labels.map((label) => badge(label, Object.hasOwn(tones, label) ? tones[label] : "")),
      make("span", { className: "id" }, card.id),
    ),
    make("p", {}, card.summary),
    ...details,
    ...card.anchors.map((anchor) => drawAnchor(card, anchor)),
    ...card.confirmations.map(([text, change]) =>
      make(
        "div",
        { className: "detail" },
        make("span", { className: "muted" }, "confirmed "),
        text,
        drawChange(change),
      ),
    ),
  );
  element.addEventListener("click", (event) => {
    if (event.shiftKey || getSelection()?.isCollapsed) go(cardTarget(card, undefined, event.shiftKey ? "2" : ""));
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target === element) go(cardTarget(card));
  });
  drawnCards.set(card, element);
  return element;
}

/** @param {Group} group */
function drawGroup({ title, folded, cards: members }) {
  const shown = unfolded.has(title) ? members : members.slice(0, FIRST_CARDS);
  const section = make(
    "details",
    { open: !folded || unfolded.has(title) || filter.value !== "" },
    make("summary", {}, `${title} · ${members.length}`),
  );
  for (const card of shown) section.append(drawCard(card));
  if (shown.length < members.length) {
    const onclick = () => {
      unfolded.add(title);
      drawModel();
    };
    section.append(make("button", { onclick }, `Show ${members.length - shown.length} more`));
  }
  return section;
}

/** The groups as they are shown: what needs attention first, and in each, what this change touches. */
function visibleGroups() {
  /** @param {Card} card */
  const matches = (card) => {
    const text = [
      card.id,
      card.kind,
      card.summary,
      card.labels,
      card.details,
      card.anchors.map((anchor) => `${anchor.path} ${anchor.state}`),
      card.confirmations.map(([text]) => text),
      card.stale ? "stale" : "",
      card.conflict ? "conflict" : "",
    ];
    return (!touched.checked || isInChange(card)) && hasWords(text.join(" "), filter.value);
  };
  const calm = page.groups.map((group) => ({ ...group, cards: group.cards.filter((card) => !needsAttention(card)) }));
  const urgent = { title: "Needs attention", folded: false, cards: cards.filter(needsAttention) };
  const groups = page.packet ? calm : [urgent, ...calm];
  for (const group of groups) {
    group.cards = group.cards.filter(matches);
    if (!page.packet) group.cards.sort((a, b) => Number(isInChange(b)) - Number(isInChange(a)));
  }
  // Every packet shows the same headings, whatever its condition.
  return groups.filter((group) => page.packet || group.cards.length > 0);
}

function drawModel() {
  drawnCards.clear();
  const groups = visibleGroups().map(drawGroup);
  const none = "No conclusion has been recorded for this project.";
  const nothing = make("p", { className: "empty" }, cards.length > 0 ? "Nothing matches." : none);
  byId("model").replaceChildren(...(groups.length > 0 ? groups : [nothing]));
}

/** @type {(card: Card | undefined, isChosen: boolean) => void} */
function selectCard(card, isChosen) {
  if (card && isChosen && !drawnCards.has(card)) {
    if (!visibleGroups().some((group) => group.cards.includes(card))) {
      filter.value = "";
      touched.checked = false;
    }
    unfolded.add(visibleGroups().find((group) => group.cards.includes(card))?.title ?? "");
    drawModel();
  }
  for (const [each, element] of drawnCards) element.ariaCurrent = String(each === card);
  lastCard = card?.id ?? lastCard;
  const element = card && isChosen ? drawnCards.get(card) : undefined;
  element?.closest("details")?.setAttribute("open", "");
  element?.scrollIntoView({ block: "nearest" });
}

/** @param {number} step */
function stepCard(step) {
  const isOpen = (/** @type {Group} */ { cards: [first] }) => first && drawnCards.get(first)?.closest("details")?.open;
  const open = visibleGroups()
    .filter(isOpen)
    .flatMap((group) => group.cards);
  const now = open.findIndex((card) => card.id === lastCard);
  const next = open[now < 0 ? 0 : now + step];
  if (next) go(cardTarget(next));
}
