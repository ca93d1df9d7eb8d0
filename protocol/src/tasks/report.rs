//! The report over all of a project's tasks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, FailureCause, Task};

crate::calls! {
    MakeReport = "lab.informe" => Report;
}

/// Every trial of a project, with rates, paired comparisons and the evidence for each hypothesis.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MakeReport {
    pub project: PathBuf,
    #[serde(rename = "modelo")]
    pub model: Option<String>,
    #[serde(rename = "condicion")]
    pub condition: Option<Condition>,
    /// Only the trials of the statement whose hash begins so.
    #[serde(rename = "enunciado")]
    pub version: Option<String>,
    #[serde(rename = "tarea")]
    pub task: Option<String>,
    pub suite: Option<String>,
    /// Only the trials that began from this date or time on, and up to this.
    #[serde(rename = "desde")]
    pub since: Option<String>,
    #[serde(rename = "hasta")]
    pub until: Option<String>,
    /// Add each trial's checkpoints and its cost over time.
    #[serde(rename = "cronologia")]
    pub timelines: bool,
}

/// A project's trials, and what they add up to.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    #[serde(rename = "proyecto")]
    pub project: PathBuf,
    /// For a project with no trial: another that has some, and may be the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub likely_match: Option<PathBuf>,
    #[serde(rename = "tareas")]
    pub tasks: Vec<Task>,
    /// What the trials were chosen by, such as `the model opus`.
    #[serde(rename = "filtro", default, skip_serializing_if = "Vec::is_empty")]
    pub filter: Vec<String>,
    /// From 0 to 1. Null if no trial counts.
    pub pass_at_1: Option<f64>,
    #[serde(flatten)]
    pub overall: Rates,
    /// A1 errors per 100 API calls written.
    #[serde(rename = "alucinacion")]
    pub invention: Estimate,
    /// By difficulty, the median iterations of the trials that turned green.
    #[serde(rename = "iteraciones")]
    pub iterations: BTreeMap<String, Estimate>,
    /// Each cause's share of all causes.
    #[serde(rename = "causas")]
    pub weights: Vec<Weight>,
    #[serde(rename = "por_condicion")]
    pub by_condition: BTreeMap<String, Rates>,
    #[serde(rename = "por_modelo")]
    pub by_model: BTreeMap<String, Rates>,
    #[serde(rename = "coste", default)]
    pub spending: Spending,
    #[serde(rename = "coste_por_condicion", default)]
    pub spending_by_condition: BTreeMap<String, Spending>,
    #[serde(rename = "coste_por_modelo", default)]
    pub spending_by_model: BTreeMap<String, Spending>,
    /// C0 against C2.
    #[serde(rename = "efecto_retroalimentacion")]
    pub feedback: Comparison,
    /// C0 against C1.
    #[serde(rename = "efecto_referencia")]
    pub reference: Comparison,
    /// In each suite, the first agent, model and variant against each other one.
    #[serde(rename = "comparaciones", default)]
    pub contests: Vec<Contest>,
    #[serde(rename = "hipotesis")]
    pub hypotheses: Vec<Hypothesis>,
    /// By uid, why a trial is in no rate.
    #[serde(rename = "excluidas")]
    pub left_out: BTreeMap<String, String>,
    /// How many more trials are left out of pass@1 alone, since Lab could not see their attempts.
    #[serde(rename = "intentos_sin_ver", default)]
    pub unseen: u64,
    /// Rows that a person wrote or edited in `tareas.jsonl`, and that `lab import` has not read.
    #[serde(rename = "filas_sin_importar")]
    pub unimported: u64,
    /// By uid.
    #[serde(
        rename = "cronologias",
        default,
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub timelines: BTreeMap<String, Timeline>,
    /// With `cronologia`, the notes' images as `data:` URLs, by their paths.
    #[serde(
        rename = "imagenes",
        default,
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub images: BTreeMap<String, String>,
}

/// Two set-ups, over the tasks that both have finished. Each task counts once, however often it was repeated.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Contest {
    pub suite: String,
    pub sides: [Side; 2],
    /// The second less the first: in the share of tasks solved, and in the dollars and minutes of a trial.
    pub solved: Estimate,
    pub cost: Estimate,
    pub minutes: Estimate,
    /// The tasks on which they differ, with the share of its trials that each side solved.
    pub differing: Vec<(String, [f64; 2])>,
    /// The difference in solved tasks is more than chance would give.
    pub is_detectable: bool,
    /// Otherwise, roughly how many tasks would show a difference of `gap`.
    pub tasks_needed: u64,
    pub gap: f64,
}

/// One side of a contest.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Side {
    /// What sets it apart from the others.
    pub name: String,
    pub solved: Estimate,
    /// Dollars, failures included. Null if any cost is unknown, or nothing was solved.
    pub cost_per_solved: Estimate,
    /// Of a trial.
    pub minutes: Estimate,
}

/// What some trials cost.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    #[serde(rename = "ensayos")]
    pub trials: usize,
    /// Those whose cost is known. The rest is of these alone.
    #[serde(rename = "con_precio")]
    pub priced: usize,
    #[serde(rename = "resueltas")]
    pub solved: usize,
    pub usd: f64,
    /// The cost of all, failures too, for each that was solved.
    #[serde(rename = "usd_por_resuelta")]
    pub per_solved: Option<f64>,
}

/// A figure with its 95% interval.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    /// Null if there is nothing to go by.
    #[serde(rename = "valor")]
    pub value: Option<f64>,
    /// For a share, how many of the n.
    #[serde(rename = "casos")]
    pub hits: Option<u64>,
    pub n: u64,
    /// At 95% confidence.
    #[serde(rename = "intervalo")]
    pub interval: Option<[f64; 2]>,
    /// False if there is too little data to draw a conclusion.
    #[serde(rename = "suficiente")]
    pub enough: bool,
}

/// How often tasks were solved.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Rates {
    #[serde(rename = "primer_intento")]
    pub first_try: Estimate,
    /// Green with no help from a person.
    #[serde(rename = "resueltas")]
    pub solved: Estimate,
}

/// One cause's share of all failures.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Weight {
    #[serde(rename = "causa")]
    pub fault: FailureCause,
    #[serde(flatten)]
    pub share: Estimate,
    #[serde(rename = "declaradas")]
    pub declared: u64,
}

/// C0 less another condition, over the tasks that one model tried under both.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    #[serde(rename = "contra")]
    pub against: Condition,
    #[serde(flatten)]
    pub difference: Rates,
}

/// A claim about the agent, and the evidence on it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Hypothesis {
    pub id: String,
    #[serde(rename = "hipotesis")]
    pub claim: String,
    /// What the estimate measures.
    #[serde(rename = "medida")]
    pub measure: String,
    #[serde(rename = "evidencia")]
    pub evidence: Estimate,
    #[serde(rename = "conclusion")]
    pub finding: String,
}

/// What a trial spent and concluded, by the minute.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    pub checkpoints: Vec<Checkpoint>,
    /// One for each response of the model.
    #[serde(rename = "gasto")]
    pub spending: Vec<Spent>,
}

/// A conclusion that was recorded during a trial.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    #[serde(rename = "minuto")]
    pub minute: f64,
    pub id: String,
    #[serde(rename = "tipo")]
    pub kind: String,
    #[serde(rename = "resumen")]
    pub summary: String,
}

/// Running totals.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    #[serde(rename = "minuto")]
    pub minute: f64,
    pub tokens: u64,
    /// Of the tokens that have a price.
    pub usd: f64,
}
