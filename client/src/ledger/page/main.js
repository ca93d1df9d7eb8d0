// Navigation, the keyboard, and the first drawing of the page.

const SIDES = ["", "2"];
/** What each pane shows, so that one that has not changed keeps its scroll position and open folds. */
const drawnPanes = ["", ""];

const paths = page.files.map((file) => file.path);
const mainIndex = () => Math.max(0, paths.indexOf(where().file ?? ""));
const mainFile = () => page.files[mainIndex()];

/** @param {Where} changes */
function go(changes) {
  if (address(changes) === address({})) drawnPanes[0] = "";
  else history.pushState(null, "", address(changes));
  show();
}

function rememberScroll() {
  history.replaceState(
    [...document.querySelectorAll(".code")].map((code) => code.scrollTop),
    "",
  );
}

function show() {
  const state = where();
  const panes = byId("panes");
  const files = [mainFile(), filesByPath.get(state.file2 ?? "")];
  document.body.classList.toggle("split", Boolean(files[1]));
  byId("split").ariaPressed = String(Boolean(files[1]));
  for (const [index, side] of SIDES.entries()) {
    const [file, old] = [files[index], panes.children[index]];
    const shows = JSON.stringify([file?.path, state[`lines${side}`], state[`row${side}`], state[`whole${side}`]]);
    if (file && shows !== drawnPanes[index]) {
      const pane = drawPane(file, side);
      if (old) old.replaceWith(pane);
      else panes.append(pane);
      scrollPane(pane, history.state?.[index]);
      pane.lastElementChild?.addEventListener("scrollend", rememberScroll);
      // So that the arrow keys scroll it.
      /** @type {HTMLElement} */ (pane.lastElementChild).focus({ preventScroll: true });
      opened.add(file.path);
    } else if (!file && side) {
      old?.remove();
    }
    drawnPanes[index] = shows;
  }
  for (const element of byId("files").querySelectorAll("a"))
    element.ariaCurrent = String(element.title === files[0]?.path);
  selectCard(cardsById.get(state.card ?? ""));
  saveDraft();
}

/** @param {number} step */
function stepFile(step) {
  const next = page.files[mainIndex() + step];
  if (next) go(opening(next.path));
}

/**
 * Goes to the next or previous change, across files, and round from the last to the first.
 * @type {(step: number, unexplained: boolean) => void}
 */
function stepChange(step, unexplained) {
  const stops = page.files.flatMap((file, index) => runs(file, unexplained).map((row) => ({ file, index, row })));
  const [file, state] = [mainFile(), where()];
  const index = mainIndex();
  const line = Number.parseInt(state.lines ?? "", 10);
  const row = Number(state.row ?? file?.rows.findIndex((each) => each.n === line));
  const isAhead = (/** @type {{index: number, row: number}} */ stop) =>
    (stop.index - index || stop.row - row) * step > 0;
  const next = step > 0 ? (stops.find(isAhead) ?? stops[0]) : (stops.findLast(isAhead) ?? stops.at(-1));
  if (next) go({ ...opening(next.file.path), row: String(next.row), card: undefined });
}

function toggleSplit() {
  const { file2, lines, whole } = where();
  go(file2 ? { file2: undefined } : { file2: mainFile()?.path, lines2: lines, whole2: whole });
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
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
  ["s", toggleSplit],
  ["t", toggleTheme],
  ["/", () => filter.focus()],
  ["?", showKeys],
]);

/** @param {KeyboardEvent} event */
function onKey(event) {
  const typing =
    event.target instanceof HTMLElement && event.target.matches("input:not([type=checkbox]), textarea, select");
  if (event.target === filter && ["Enter", "Escape"].includes(event.key)) filter.blur();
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
  if (unexplained > 0) totals.append(alarm(plural(unexplained, "unexplained line"), "warn", () => stepChange(1, true)));
}

function drawFiles() {
  let heading = "";
  for (const file of page.files) {
    const isTask = page.packet && !file.path.startsWith("repository/");
    const next = isTask ? "Task" : file.change === "unchanged" ? "Unchanged" : "Changed";
    if (next !== heading) byId("files").append(make("h2", {}, next));
    heading = next;
    byId("files").append(drawFileLink(file));
  }
  if (page.files.length === 0) {
    byId("panes").append(
      make("p", { className: "empty" }, "Nothing has changed. Give --base to compare with an earlier commit."),
    );
  }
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
addEventListener("popstate", show);
drawTotals();
drawFiles();
drawModel();
if (page.packet) drawForm();
if (page.packet && until) drawClock();
show();
