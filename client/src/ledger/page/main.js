// Navigation, the keyboard, and the first drawing of the page.

const SIDES = ["", "2"];
/** What each pane shows, so that one that has not changed keeps its scroll position and open folds. */
const drawnPanes = ["", ""];

const paths = page.files.map((file) => file.path);
const mainIndex = () => Math.max(0, paths.indexOf(where().file ?? ""));
const mainFile = () => page.files[mainIndex()];

const codePanes = () => [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(".code"))];

/** @param {Where} changes */
function go(changes) {
  const isAgain = address(changes) === address({});
  rememberPlace();
  if (isAgain) drawnPanes["file2" in changes ? 1 : 0] = "";
  else history.pushState({ ...history.state, places: [] }, "", address(changes));
  show([], "card" in changes);
  rememberPlace();
}

function rememberPlace() {
  const filters = { filter: filter.value, touched: touched.checked, files: fileFilter.value };
  remember({ places: codePanes().map(placeIn), left: byId("left").scrollTop, ...filters });
}

/**
 * @param {(Place | undefined)[]} places Where to scroll each pane that is drawn anew, if not to its target.
 * @param {boolean} showsCard
 */
function show(places, showsCard) {
  const state = where();
  const panes = byId("panes");
  const files = [mainFile(), filesByPath.get(state.file2 ?? "")];
  const before = codePanes().map(placeIn);
  const drawn = [];
  document.body.classList.toggle("split", Boolean(files[1]));
  byId("split").ariaPressed = String(Boolean(files[1]));
  for (const [index, side] of SIDES.entries()) {
    const [file, old] = [files[index], panes.children[index]];
    const shows = JSON.stringify([file?.path, state[`lines${side}`], state[`row${side}`], state[`whole${side}`]]);
    if (file && shows !== drawnPanes[index]) {
      const pane = drawPane(file, side);
      const isChoosing = old?.querySelector("select") === document.activeElement;
      if (old) old.replaceWith(pane);
      else panes.append(pane);
      // So that the arrow keys scroll it, or go on choosing files.
      /** @type {HTMLElement} */ (pane.querySelector(isChoosing ? "select" : ".code")).focus({ preventScroll: true });
      opened.add(file.path);
      drawn.push(index);
    } else if (!file && side) {
      old?.remove();
    }
    drawnPanes[index] = shows;
  }
  // Only now does each pane have its width.
  for (const [index, code] of codePanes().entries())
    scrollPane(code, drawn.includes(index) ? places[index] : before[index]);
  markFile();
  selectCard(cardsById.get(state.card ?? ""), showsCard);
  saveDraft();
}

/** @param {number} step */
function stepFile(step) {
  const ahead = listedFiles().filter((file) => (page.files.indexOf(file) - mainIndex()) * step > 0);
  const next = ahead.at(step > 0 ? 0 : -1);
  if (next) go(opening(next.path));
}

/**
 * Goes to the next or previous change, across files, and round from the last to the first.
 * @type {(step: number, unexplained: boolean) => void}
 */
function stepChange(step, unexplained) {
  const stops = listedFiles().flatMap((file) => {
    const rows = file.generated ? [] : runs(file, unexplained);
    // A change that is in no row stands before the first.
    const isOther = unexplained
      ? file.unexplained
      : file.change !== "unchanged" && (rows.length === 0 || file.facts.length > 0);
    return [...(isOther ? [-1] : []), ...rows].map((row) => ({ file, index: page.files.indexOf(file), row }));
  });
  const [file, state] = [mainFile(), where()];
  const index = mainIndex();
  const line = Number.parseInt(state.lines ?? "", 10);
  const row = Number(state.row ?? (line ? file?.rows.findIndex((each) => each.n === line) : -2));
  const isAhead = (/** @type {{index: number, row: number}} */ stop) =>
    (stop.index - index || stop.row - row) * step > 0;
  const next = step > 0 ? (stops.find(isAhead) ?? stops[0]) : (stops.findLast(isAhead) ?? stops.at(-1));
  if (next) go({ ...opening(next.file.path), row: String(next.row), card: undefined });
}

function toggleSplit() {
  const { file2, lines, row, whole } = where();
  go(file2 ? { file2: undefined } : { file2: mainFile()?.path, lines2: lines, row2: row, whole2: whole });
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = kept("theme", isDark ? "light" : "dark");
}

const showKeys = () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal();

/** @type {Map<string, () => void>} */
const KEYS = new Map([
  ["j", () => stepCard(1)],
  ["k", () => stepCard(-1)],
  ["n", () => stepChange(1, false)],
  ["p", () => stepChange(-1, false)],
  ["u", () => stepChange(1, true)],
  ["]", () => stepFile(1)],
  ["[", () => stepFile(-1)],
  ["w", () => go({ whole: where().whole ? undefined : "1" })],
  ["v", () => page.files.slice(mainIndex(), mainIndex() + 1).forEach(toggleViewed)],
  ["s", toggleSplit],
  ["t", toggleTheme],
  ["/", () => filter.focus()],
  ["f", () => fileFilter.focus()],
  ["?", showKeys],
]);

/** @param {KeyboardEvent} event */
function onKey(event) {
  const typing =
    event.target instanceof HTMLElement && event.target.matches("input:not([type=checkbox]), textarea, select");
  for (const box of [filter, fileFilter])
    if (event.target === box && ["Enter", "Escape"].includes(event.key)) box.blur();
  // On a Spanish keyboard, brackets need AltGr, which shows as Ctrl and Alt.
  const chord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  const action = KEYS.get(event.key);
  if (action && !typing && !chord) {
    event.preventDefault();
    action();
  }
}

function drawTotals() {
  const changed = page.files.filter((file) => file.change !== "unchanged");
  const unexplained = page.files.flatMap((file) => file.rows).filter((row) => row.u).length;
  const [stale, conflicting] = [cards.filter((card) => card.stale), cards.filter((card) => card.conflict)];
  /** @type {(text: string, tone: string, onclick: () => void) => HTMLElement} */
  const alarm = (text, tone, onclick) => make("button", { className: `badge ${tone}`, onclick }, text);
  const visit = (/** @type {Card[]} */ list) => () => {
    const next = list[list.findIndex((card) => card.id === where().card) + 1] ?? list[0];
    if (next) go(cardTarget(next));
  };
  const totals = byId("totals");
  totals.append(badge(plural(changed.length, "changed file")));
  if (stale.length > 0) totals.append(alarm(plural(stale.length, "stale conclusion"), "bad", visit(stale)));
  if (conflicting.length > 0) totals.append(alarm(`${conflicting.length} in conflict`, "bad", visit(conflicting)));
  const [vouched, others] = [cards.filter(isVouched), page.files.filter((file) => file.unexplained).length];
  if (vouched.length > 0) totals.append(alarm(`${vouched.length} confirmed after a change`, "warn", visit(vouched)));
  if (unexplained > 0) totals.append(alarm(plural(unexplained, "unexplained line"), "warn", () => stepChange(1, true)));
  if (others > 0) totals.append(alarm(plural(others, "other unexplained change"), "warn", () => stepChange(1, true)));
}

const saved = history.state ?? {};
[filter.value, fileFilter.value, touched.checked] = [saved.filter ?? "", saved.files ?? "", Boolean(saved.touched)];
document.documentElement.style.colorScheme = kept("theme") ?? "";
if (page.files.length === 0) {
  byId("panes").append(
    make("p", { className: "empty" }, "Nothing has changed. Give --base to compare with an earlier commit."),
  );
}
document.title = `Review: ${page.title}`;
byId("title").textContent = page.title;
byId("subtitle").textContent = page.subtitle;
byId("finder").hidden = cards.length === 0;
byId("back").addEventListener("click", () => history.back());
byId("forward").addEventListener("click", () => history.forward());
byId("split").addEventListener("click", toggleSplit);
byId("theme").addEventListener("click", toggleTheme);
byId("help").addEventListener("click", showKeys);
byId("finder").addEventListener("input", drawModel);
addEventListener("keydown", onKey);
fileFilter.addEventListener("input", drawFiles);
addEventListener("popstate", () => show(history.state?.places ?? [], true));
for (const event of ["scrollend", "input", "beforeunload"]) addEventListener(event, rememberPlace, true);
drawTotals();
drawFiles();
drawModel();
if (page.packet) drawForm();
if (page.packet) drawClock();
show(saved.places ?? [], !saved.filter && !saved.touched);
if (saved.left !== undefined) byId("left").scrollTop = saved.left;
