//! The methods that work on a task. `project` is any folder of the project; the default is the caller's.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Attempted, Condition, FailureCause, Help, Outcome, Task};

crate::calls! {
    StartTask = "lab.inicio" => Task;
    BuildTask = "lab.build" => Attempted;
    RunTask = "lab.run" => Attempted;
    CancelAttempt = "lab.cancelar" => bool;
    Intervene = "lab.intervencion" => Task;
    AddNote = "lab.nota" => Task;
    FinishTask = "lab.fin" => Task;
    ShowTask = "lab.show" => Task;
    OpenTasks = "lab.abiertas" => Vec<Task>;
    Recount = "lab.recalcular" => Task;
    Amend = "lab.corregir" => Task;
    Import = "lab.import" => Imported;
    ListRunners = "lab.runners" => Vec<Runner>;
}

/// Starts a trial of a task, and fixes its difficulty, commands and limits.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StartTask {
    pub project: PathBuf,
    pub id: String,
    /// 1 to 5.
    #[serde(rename = "dificultad")]
    pub difficulty: Option<u8>,
    #[serde(rename = "condicion")]
    pub condition: Condition,
    /// The tests that must all pass. `*` stands for any text.
    #[serde(rename = "pruebas")]
    pub tests: Vec<String>,
    /// Used where the transcripts name none.
    #[serde(rename = "modelo")]
    pub model: Option<String>,
    #[serde(rename = "esfuerzo")]
    pub effort: Option<String>,
    /// Failed attempts that close the task. 0 is no limit.
    #[serde(rename = "max_fallos")]
    pub max_failures: Option<u32>,
    #[serde(rename = "max_intervenciones")]
    pub max_interventions: Option<u32>,
}

/// Runs the task's build command and records each error with its cause.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BuildTask {
    pub project: PathBuf,
    pub id: String,
    /// Seconds. The default is 1800.
    pub timeout: Option<f64>,
    /// A second project to build in place of the task's own: its folder or its project file.
    #[serde(rename = "proyecto")]
    pub other: Option<PathBuf>,
    /// More words for the second project's command.
    #[serde(rename = "argumentos")]
    pub arguments: Vec<String>,
    /// The attempt comes from `lab vigilar`, and does not count toward the cutoff.
    #[serde(rename = "vigilar")]
    pub watched: bool,
}

/// Runs the task's tests, by its command or in a host's runner. Refused after a failed build.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunTask {
    pub project: PathBuf,
    pub id: String,
    /// Seconds. The default is 600.
    pub timeout: Option<f64>,
    /// The process id of the host, where several run.
    #[serde(rename = "instancia")]
    pub instance: Option<u32>,
    /// With a runner, only these of the task's tests. If its start named none, they become its tests.
    #[serde(rename = "pruebas")]
    pub tests: Vec<String>,
    /// Tests to run in their place, which count for nothing. Needs a runner.
    #[serde(rename = "diagnostico")]
    pub diagnostics: Vec<String>,
    /// The attempt comes from `lab vigilar`, and does not count toward the cutoff.
    #[serde(rename = "vigilar")]
    pub watched: bool,
}

/// Ends the task's build or run as Ctrl-C would, whoever began it. False if none is going.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CancelAttempt {
    pub project: PathBuf,
    pub id: String,
}

/// Records that a person had to step in.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Intervene {
    pub project: PathBuf,
    pub id: String,
    #[serde(rename = "motivo")]
    pub reason: String,
    #[serde(rename = "tipo")]
    pub kind: Help,
    /// Minutes spent waiting for the person, where the transcript does not show them.
    #[serde(rename = "espera")]
    pub waited: Option<f64>,
}

/// Adds a note or a finding to a task, open or closed.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AddNote {
    pub project: PathBuf,
    pub id: String,
    #[serde(rename = "ensayo")]
    pub trial: Option<u32>,
    #[serde(rename = "texto")]
    pub text: String,
    /// A PNG, JPEG, GIF or WebP file to keep with it.
    #[serde(rename = "imagen")]
    pub image: Option<PathBuf>,
}

/// Closes a task with the result that its record gives. A claim that contradicts it is refused.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FinishTask {
    pub project: PathBuf,
    pub id: String,
    #[serde(rename = "resultado")]
    pub claim: Option<Outcome>,
    /// Needed for `imposible_api` and `detenida`.
    #[serde(rename = "motivo")]
    pub reason: Option<String>,
    /// What a person saw who checked the work by eye. It stands in for tests that did not run.
    #[serde(rename = "visto")]
    pub seen: Option<String>,
    /// Causes that Lab cannot see, such as C4 and C5.
    #[serde(rename = "causas")]
    pub faults: Vec<FailureCause>,
}

/// A task as it stands.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ShowTask {
    pub project: PathBuf,
    pub id: String,
    /// The default is the trial that is open here, or else the latest.
    #[serde(rename = "ensayo")]
    pub trial: Option<u32>,
}

/// The open tasks of a worktree, newest first.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OpenTasks {
    pub project: PathBuf,
}

/// Reads all transcripts to their end, and counts a task's tokens again.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Recount(pub ShowTask);

/// Amends a trial's record. The original stays in it.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Amend {
    pub project: PathBuf,
    pub id: String,
    #[serde(rename = "ensayo")]
    pub trial: Option<u32>,
    #[serde(rename = "motivo")]
    pub reason: String,
    /// New values, by the names of the task's fields.
    #[serde(rename = "campos")]
    pub fields: serde_json::Map<String, serde_json::Value>,
    /// The attempt that `causas` or `esperado` is about, such as `run-12`.
    #[serde(rename = "intento")]
    pub attempt: Option<String>,
    /// The attempt's causes, or without `intento`, all of the task's.
    #[serde(rename = "causas")]
    pub faults: Vec<FailureCause>,
    /// The run was meant to fail, so it is no failure.
    #[serde(rename = "esperado")]
    pub expected: bool,
    /// The number of an intervention that was recorded by mistake.
    #[serde(rename = "quitar_intervencion")]
    pub drop_intervention: Option<u32>,
    /// The number of the intervention that `tipo` is about. The default is the last.
    #[serde(rename = "intervencion")]
    pub intervention: Option<u32>,
    /// That intervention's true kind.
    #[serde(rename = "tipo")]
    pub kind: Option<Help>,
    /// Tests that failed, and that need not be seen to pass. `*` stands for any text.
    #[serde(rename = "excusar")]
    pub excused: Vec<String>,
}

/// Merges `tareas.jsonl` and `intentos.jsonl` files, or a table in Markdown or CSV, into the project. A second import changes nothing.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Import {
    pub project: PathBuf,
    /// Files, or folders that hold them. The default is the project's own.
    #[serde(rename = "archivos")]
    pub files: Vec<PathBuf>,
}

/// What an import added, and what it passed over.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    #[serde(rename = "tareas")]
    pub tasks: u64,
    #[serde(rename = "intentos")]
    pub attempts: u64,
    /// Edits of Lab's own rows, now recorded as corrections.
    #[serde(rename = "correcciones")]
    pub corrections: u64,
    /// Rows that the record already had.
    #[serde(rename = "repetidas")]
    pub known: u64,
    /// Each row or value that was left out, with its place and the reason.
    #[serde(rename = "omitidas")]
    pub skipped: Vec<String>,
}

/// The runners that answer now. Each is sent `ping`, and `eco` if there is a text.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListRunners {
    pub eco: Option<String>,
    /// Seconds to wait for one to answer.
    pub wait: Option<f64>,
}

/// A test runner inside a host.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Runner {
    pub name: String,
    pub pid: u32,
    /// Such as `Revit 2027`.
    pub host: String,
    pub endpoint: PathBuf,
    pub journal: Option<PathBuf>,
    pub busy: bool,
    /// The modal dialog that is open.
    pub dialog: Option<String>,
    pub eco: Option<String>,
}
