// What a study's packet adds to the page: a clock, a log of the files opened, and the answer form.

const QUESTIONS = {
  component_model: "Which parts are involved, and what is each one's job?",
  control_data_flow: "How do control and data flow through the change?",
  invariants: "What must stay true?",
  impact_prediction: "What else would a related change affect?",
  defects: "What is wrong or missing?",
  review_decision: "Do you approve or reject it, and why?",
};

/** @type {Set<string>} */
const opened = new Set();
const form = /** @type {HTMLFormElement} */ (byId("answers"));
// Packets of every study have the same ids, so the address tells them apart.
const packetKey = `packet-${location.pathname}`;
/** When the review ends, in Unix milliseconds. `lab study review-start` puts it in the address. */
const until = page.packet ? Number(kept(packetKey, new URLSearchParams(location.search).get("until") ?? undefined)) : 0;
const draftKey = `${packetKey}-${until}`;

const formValues = () => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)]));

/** Keeps the answers and the log, even if the tab is closed. */
function saveDraft() {
  if (until) kept(draftKey, { values: formValues(), opened: [...opened] });
}

function answers() {
  const values = formValues();
  const names = Object.keys(QUESTIONS);
  const traces = (values.evidence_traces ?? "").split("\n").filter((line) => line.trim());
  return {
    packet_id: page.packet,
    ...Object.fromEntries(names.map((name) => [name, values[name]])),
    confidence: Object.fromEntries(names.map((name) => [name, Number(values[`${name}_confidence`])])),
    evidence_traces: traces.map((line) => {
      const [source = "", ...claim] = line.split(" - ");
      return { claim: claim.join(" - ").trim() || source.trim(), source: source.trim() };
    }),
    cognitive_load: Number(values.cognitive_load),
    opened: [...opened],
  };
}

function drawForm() {
  const draft = kept(draftKey) ?? { values: {}, opened: [] };
  for (const path of draft.opened) opened.add(path);
  /** @type {(name: string, label: string, required: boolean) => HTMLElement} */
  const text = (name, label, required) =>
    make("label", {}, label, make("textarea", { name, required, rows: 3, value: draft.values[name] ?? "" }));
  /** @type {(name: string, label: string, max: string) => HTMLElement} */
  const scale = (name, label, max) => {
    const input = make("input", {
      name,
      type: "number",
      min: "1",
      max,
      required: true,
      value: draft.values[name] ?? "",
    });
    return make("label", { className: "muted" }, `${label}, 1 to ${max} `, input);
  };
  form.append(make("h2", {}, "Your answers"));
  for (const [name, question] of Object.entries(QUESTIONS)) {
    form.append(text(name, question, true), scale(`${name}_confidence`, "Confidence", "5"));
  }
  form.append(
    text("evidence_traces", "Evidence, one a line, as FILE - what it shows", false),
    scale("cognitive_load", "Mental effort", "7"),
    make("button", { type: "submit" }, "Save the answers"),
    make(
      "p",
      { className: "muted" },
      "Then run `lab study review-finish` with the saved file. That too must be done before the time is up.",
    ),
  );
  form.hidden = false;
  byId("split").before(make("button", { onclick: () => form.querySelector("textarea")?.focus() }, "Your answers"));
  form.addEventListener("input", saveDraft);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const href = URL.createObjectURL(new Blob([JSON.stringify(answers(), null, 2)], { type: "application/json" }));
    make("a", { href, download: `answers-${page.packet}.json` }).click();
  });
}

function drawClock() {
  const clock = badge("");
  clock.id = "clock";
  const tick = () => {
    const left = Math.ceil((until - Date.now()) / 1000);
    const over = until ? "Time is up" : "Not started: open the address that `lab study review-start` prints";
    clock.textContent = left > 0 ? `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")} left` : over;
    clock.className = `badge ${left > 120 ? "" : "bad"}`;
    if (left > 0) setTimeout(tick, 1000);
    else for (const id of ["panes", "files", "model"]) byId(id).hidden = true;
  };
  byId("totals").append(clock);
  tick();
}
