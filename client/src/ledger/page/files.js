// The list of files, and the marks on those that were viewed.

const fileFilter = /** @type {HTMLInputElement} */ (byId("file-filter"));
const viewedKey = `viewed-${page.packet ?? page.title}`;
/**
 * The digest that each file had when it was marked.
 * @type {Map<string, string>}
 */
const viewed = new Map(kept(viewedKey) ?? []);

/** @param {Source} file */
const isViewed = (file) => viewed.get(file.path) === file.digest;

/** @param {Source} file */
function toggleViewed(file) {
  if (isViewed(file)) viewed.delete(file.path);
  else viewed.set(file.path, file.digest);
  kept(viewedKey, [...viewed]);
  for (const box of document.querySelectorAll("input.viewed")) {
    if (box instanceof HTMLInputElement && box.value === file.path) box.checked = isViewed(file);
  }
  drawFiles();
}

/** @param {Source} file */
function drawViewed(file) {
  const onchange = () => toggleViewed(file);
  const box = make("input", {
    type: "checkbox",
    className: "viewed",
    value: file.path,
    checked: isViewed(file),
    onchange,
  });
  return make("label", { title: "Mark it as viewed (v)" }, box, " Viewed");
}

/** The files that the filter lets through. */
const listedFiles = () => page.files.filter((file) => hasWords(file.path, fileFilter.value));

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
    ...file.facts.map((fact) => make("span", { className: "muted" }, fact)),
    file.generated && badge("lock file"),
    file.omitted && badge("not shown", "warn"),
    citations.get(file.path)?.some(({ anchor }) => isStale(anchor)) && badge("stale", "bad"),
    (unexplained > 0 || file.unexplained) && badge(`${unexplained || ""} unexplained`.trim(), "warn"),
    isViewed(file) && badge("viewed", "good"),
  );
  const folder = make("span", { className: "muted" }, file.path.slice(0, cut));
  const element = link((side) => opening(file.path, undefined, side), "", folder, file.path.slice(cut), facts);
  element.title = file.path;
  return element;
}

function drawFiles() {
  const changed = page.files.filter((file) => file.change !== "unchanged");
  const seen = changed.filter(isViewed).length;
  const list = new DocumentFragment();
  let heading = "";
  for (const file of listedFiles()) {
    const isTask = page.packet && !file.path.startsWith("repository/");
    const next = isTask ? "Task" : file.change === "unchanged" ? "Unchanged" : "Changed";
    const progress = next === "Changed" && seen > 0 ? ` · ${seen} of ${changed.length} viewed` : "";
    if (next !== heading) list.append(make("h2", {}, next + progress));
    heading = next;
    list.append(drawFileLink(file));
  }
  byId("file-list").replaceChildren(list);
  markFile();
}

function markFile() {
  for (const element of byId("file-list").querySelectorAll("a")) {
    element.ariaCurrent = String(element.title === mainFile()?.path);
    if (element.ariaCurrent === "true") element.scrollIntoView({ block: "nearest" });
  }
}
