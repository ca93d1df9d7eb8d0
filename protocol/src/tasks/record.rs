//! A task and its attempts, as replies and as rows of the JSONL files.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Condition, Ending, FailureCause, Help, Origin, Outcome, Step};
use crate::usage::Attribution;

/// One trial of a task.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Task {
    pub id: String,
    /// 1 for the first trial of this id in the project.
    #[serde(rename = "ensayo")]
    pub trial: u32,
    /// Names the trial on every machine.
    pub uid: String,
    /// Grows with each recorded fact.
    pub revision: u64,
    #[serde(rename = "modelo")]
    pub model: Option<String>,
    #[serde(rename = "esfuerzo")]
    pub effort: Option<String>,
    #[serde(rename = "condicion")]
    pub condition: Condition,
    #[serde(rename = "dificultad_prevista")]
    pub difficulty: Option<u8>,
    /// The hash of a benchmark's statement. Different versions are never pooled.
    pub version: Option<String>,
    /// A benchmark's suite, the agent that it ran and the variant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suite: Option<String>,
    #[serde(rename = "agente", skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(rename = "variante", skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// The hashes of its base and check, and of its variant's files. Different ones are never pooled.
    #[serde(rename = "montaje", skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// When a run last took it up again, after trials of another set-up.
    #[serde(rename = "retomado", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub reused: Option<Timestamp>,
    #[serde(rename = "inicio")]
    #[schemars(with = "Option<String>")]
    pub started: Option<Timestamp>,
    #[serde(rename = "fin")]
    #[schemars(with = "Option<String>")]
    pub ended: Option<Timestamp>,
    /// Null if no transcript covers the task. Any count that is not known is null.
    #[serde(rename = "tokens_entrada")]
    pub input: Option<u64>,
    #[serde(rename = "tokens_cache_escritura")]
    pub cache_write: Option<u64>,
    #[serde(rename = "tokens_cache_lectura")]
    pub cache_read: Option<u64>,
    #[serde(rename = "tokens_salida")]
    pub output: Option<u64>,
    #[serde(rename = "tokens_totales")]
    pub tokens: Option<u64>,
    #[serde(rename = "turnos_ia")]
    pub turns: Option<u64>,
    #[serde(rename = "coste_usd")]
    pub cost_usd: Option<f64>,
    /// The requests that paid again for the prompt's cache.
    #[serde(rename = "reconstrucciones", skip_serializing_if = "Vec::is_empty")]
    pub rebuilds: Vec<crate::usage::Rebuild>,
    #[serde(rename = "atribucion")]
    pub attribution: Attribution,
    #[serde(rename = "compilaciones")]
    pub builds: Option<u64>,
    #[serde(rename = "compilaciones_fallidas")]
    pub failed_builds: Option<u64>,
    /// The agent's own builds and test runs, outside `lab build` and `lab run`.
    #[serde(rename = "compilaciones_externas")]
    pub outside_builds: Option<u64>,
    /// How many of those failed. They are in the counts of builds and runs, like Lab's own.
    #[serde(rename = "fallos_externos", skip_serializing_if = "is_zero")]
    pub outside_failures: u64,
    /// Lab could not see how its attempts ended, so it is left out of pass@1.
    #[serde(rename = "intentos_sin_ver", skip_serializing_if = "is_false")]
    pub unseen: bool,
    #[serde(rename = "errores_compilacion")]
    pub build_errors: Vec<Problem>,
    #[serde(rename = "ejecuciones")]
    pub runs: Option<u64>,
    /// Null while run results are withheld.
    #[serde(rename = "ejecuciones_fallidas")]
    pub failed_runs: Option<u64>,
    #[serde(rename = "excepciones")]
    pub exceptions: Vec<Problem>,
    #[serde(rename = "intentos_interrumpidos")]
    pub interrupted: u64,
    #[serde(rename = "intervenciones_humanas")]
    pub intervention_count: Option<u64>,
    #[serde(rename = "consultas_referencia")]
    pub lookups: Option<u64>,
    /// Null unless C# was built with an inventory at hand.
    #[serde(rename = "llamadas_api")]
    pub api_calls: Option<u64>,
    /// Null for an imported row that gives no time.
    #[serde(rename = "tiempo_reloj")]
    pub minutes: Option<f64>,
    /// The minutes less those spent waiting for a person.
    #[serde(rename = "tiempo_activo")]
    pub active_minutes: Option<f64>,
    /// Null while the task is open.
    #[serde(rename = "resultado")]
    pub outcome: Option<Outcome>,
    #[serde(rename = "motivo")]
    pub reason: Option<String>,
    /// Every test of the task passed on the last build, and each that failed before. Null while run results are withheld.
    #[serde(rename = "verde")]
    pub green: Option<bool>,
    /// What a person saw, if their eye closed the task and no test did.
    #[serde(rename = "visto", skip_serializing_if = "Option::is_none")]
    pub seen: Option<String>,
    /// Each cause once.
    #[serde(rename = "causa_fallos")]
    pub faults: Vec<FailureCause>,
    #[serde(rename = "causas")]
    pub tallies: Vec<Tally>,
    #[serde(rename = "pruebas")]
    pub tests: Vec<String>,
    /// The test files that were added, edited or deleted since the task began.
    #[serde(rename = "archivos_de_prueba", skip_serializing_if = "Vec::is_empty")]
    pub test_files: Vec<String>,
    /// What is left before the cutoff.
    #[serde(rename = "restantes")]
    pub left: Limits,
    /// Why the trial is left out of rates and comparisons.
    #[serde(rename = "contaminada")]
    pub contaminated: Option<String>,
    /// The record came from a file, so this Lab did not see it happen.
    #[serde(rename = "importada")]
    pub imported: bool,
    #[serde(rename = "carpeta")]
    pub folder: PathBuf,
    #[serde(rename = "comando_build")]
    pub build_command: Option<String>,
    #[serde(rename = "comando_run")]
    pub run_command: Option<String>,
    #[serde(rename = "intervenciones")]
    pub interventions: Vec<Intervention>,
    #[serde(rename = "correcciones")]
    pub corrections: Vec<Correction>,
    #[serde(rename = "notas", skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// Left out of `tareas.jsonl`, as `intentos.jsonl` has them.
    #[serde(rename = "intentos")]
    pub attempts: Vec<Attempt>,
}

/// Null stands for no limit, or for a count that is withheld.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    #[serde(rename = "fallos")]
    pub failures: Option<u32>,
    #[serde(rename = "intervenciones")]
    pub interventions: Option<u32>,
}

/// In how many failed attempts a cause appeared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    #[serde(rename = "causa")]
    pub fault: FailureCause,
    #[serde(rename = "origen")]
    pub origin: Origin,
    #[serde(rename = "veces")]
    pub times: u64,
}

/// One build or run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Attempt {
    /// Such as `build-12`. A checkpoint can cite it as evidence.
    #[serde(rename = "intento")]
    pub name: String,
    /// The task's id.
    pub id: String,
    #[serde(rename = "tipo")]
    pub step: Step,
    /// Null while it runs or is withheld.
    pub ok: Option<bool>,
    #[serde(rename = "estado")]
    pub ending: Ending,
    #[serde(rename = "fecha")]
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    /// Since the task began.
    #[serde(rename = "minuto")]
    pub minute: f64,
    #[serde(rename = "segundos")]
    pub seconds: f64,
    /// Of those, how many passed with a dialog open.
    #[serde(rename = "segundos_dialogo")]
    pub dialog_seconds: f64,
    #[serde(rename = "codigo_salida")]
    pub exit_code: Option<i32>,
    #[serde(rename = "detalle")]
    pub detail: Option<String>,
    #[serde(rename = "errores")]
    pub problems: Vec<Problem>,
    #[serde(rename = "pruebas")]
    pub tests: Vec<TestResult>,
    /// How many more tests passed than `pruebas` names. The reply to a run names them all, and the record does not.
    #[serde(rename = "pruebas_sin_listar", skip_serializing_if = "is_zero")]
    pub unlisted: u64,
    /// How many more failed than `pruebas` names, by the framework's own count.
    #[serde(rename = "fallos_sin_listar", skip_serializing_if = "is_zero")]
    pub unlisted_failures: u64,
    /// How many were skipped.
    #[serde(rename = "pruebas_omitidas", skip_serializing_if = "is_zero")]
    pub skipped: u64,
    /// The files or classes that failed as a whole.
    #[serde(rename = "sin_cargar", skip_serializing_if = "Vec::is_empty")]
    pub unloaded: Vec<String>,
    /// Tests that failed earlier in the task, and that this run did not show to pass. The task is not green with any.
    #[serde(rename = "pendientes", skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<String>,
    /// The first run, of code that nobody had edited yet. It is no failure.
    #[serde(rename = "linea_base", skip_serializing_if = "is_false")]
    pub baseline: bool,
    /// The part of the task's tests that the run asked for. Empty means all.
    #[serde(rename = "seleccion", skip_serializing_if = "Vec::is_empty")]
    pub selected: Vec<String>,
    /// The tests that this run added to the task's.
    #[serde(rename = "nombradas", skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<String>,
    /// A diagnostic run, or one of a batch with no names yet. It is in no count, and proves nothing.
    #[serde(rename = "no_cuenta", skip_serializing_if = "is_false")]
    pub uncounted: bool,
    /// The tests that were running when the host died or the time ran out.
    #[serde(rename = "inacabadas", skip_serializing_if = "Vec::is_empty")]
    pub unfinished: Vec<String>,
    /// The dialogs that the host showed.
    #[serde(rename = "dialogos", skip_serializing_if = "Vec::is_empty")]
    pub dialogs: Vec<Dialog>,
    /// For a build of a second project, its path from the task's folder, and any arguments.
    #[serde(rename = "proyecto", skip_serializing_if = "Option::is_none")]
    pub other: Option<String>,
    /// The lines of the host's journal that bear on a dialog, a crash or a timeout.
    pub journal: Vec<String>,
    /// API calls in the lines that are new to this build.
    #[serde(rename = "llamadas_api")]
    pub api_calls: Option<u64>,
    /// Made by `lab vigilar`, and so not counted toward the cutoff.
    #[serde(rename = "vigilar")]
    pub watched: bool,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Attempt {
    /// It counts against the task.
    pub fn is_failure(&self) -> bool {
        self.ending.is_failure() && self.can_fail()
    }

    /// Whatever goes wrong in it counts.
    pub fn can_fail(&self) -> bool {
        !self.baseline && !self.uncounted
    }

    /// It is a build of the task's own project.
    pub fn is_own_build(&self) -> bool {
        self.step == Step::Build && self.other.is_none()
    }
}

impl Default for Attempt {
    fn default() -> Self {
        Self {
            name: String::new(),
            id: String::new(),
            step: Step::Build,
            ok: None,
            ending: Ending::Interrupted,
            at: None,
            minute: 0.0,
            seconds: 0.0,
            dialog_seconds: 0.0,
            exit_code: None,
            detail: None,
            problems: Vec::new(),
            tests: Vec::new(),
            unlisted: 0,
            unlisted_failures: 0,
            skipped: 0,
            unloaded: Vec::new(),
            owed: Vec::new(),
            baseline: false,
            selected: Vec::new(),
            named: Vec::new(),
            uncounted: false,
            unfinished: Vec::new(),
            dialogs: Vec::new(),
            other: None,
            journal: Vec::new(),
            api_calls: None,
            watched: false,
        }
    }
}

/// A compiler's error, an exception or a failed assertion.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Problem {
    /// The compiler's code, or the exception's type. Empty for a failed assertion.
    #[serde(rename = "codigo")]
    pub code: String,
    /// The name that the error is about, or the test that failed.
    #[serde(rename = "simbolo")]
    pub symbol: Option<String>,
    /// Null where Lab cannot tell, or hides it under C1 and C3.
    #[serde(rename = "causa")]
    pub fault: Option<FailureCause>,
    #[serde(rename = "origen")]
    pub origin: Option<Origin>,
    #[serde(rename = "mensaje")]
    pub message: String,
    /// The exception's type.
    #[serde(rename = "tipo", skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
    #[serde(rename = "archivo", skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(rename = "linea", skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Why Lab chose the cause, or why it cannot tell.
    #[serde(rename = "nota", skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The nearest real members.
    #[serde(rename = "cercanos", skip_serializing_if = "Vec::is_empty")]
    pub nearest: Vec<String>,
    /// For A3, the last version known to have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(rename = "reemplazo", skip_serializing_if = "Option::is_none")]
    pub replacement: Option<String>,
    /// In a task's lists, the attempt that it belongs to.
    #[serde(rename = "intento", skip_serializing_if = "Option::is_none")]
    pub attempt: Option<String>,
}

/// How one test ended.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TestResult {
    pub id: String,
    pub ok: bool,
    /// Its file, class or package, where the framework names one.
    #[serde(rename = "archivo", skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(rename = "milisegundos", skip_serializing_if = "Option::is_none")]
    pub milliseconds: Option<f64>,
    /// Bytes that the test allocated.
    #[serde(rename = "memoria", skip_serializing_if = "Option::is_none")]
    pub allocated: Option<u64>,
    /// The host's working set after the test, in bytes.
    #[serde(rename = "memoria_host", skip_serializing_if = "Option::is_none")]
    pub working_set: Option<u64>,
    /// Its code marks it as a diagnostic.
    #[serde(rename = "diagnostico", skip_serializing_if = "is_false")]
    pub diagnostic: bool,
}

/// A modal dialog that was open during a run.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Dialog {
    #[serde(rename = "texto")]
    pub text: String,
    /// The test that was running.
    #[serde(rename = "prueba")]
    pub test: Option<String>,
    /// Since the run began.
    #[serde(rename = "segundo")]
    pub second: f64,
    #[serde(rename = "segundos")]
    pub seconds: f64,
    /// It was closed before the run ended.
    #[serde(rename = "cerrado")]
    pub closed: bool,
}

/// A note or a finding.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Note {
    #[serde(rename = "texto")]
    pub text: String,
    /// Null for one that was imported without it.
    #[serde(rename = "fecha")]
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    /// A path from the folder of `tareas.jsonl`.
    #[serde(rename = "imagen", skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
}

/// Something that a person did for the agent.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Intervention {
    /// From 1, within the trial.
    #[serde(rename = "numero")]
    pub number: u32,
    #[serde(rename = "tipo")]
    pub kind: Help,
    #[serde(rename = "motivo")]
    pub reason: String,
    #[serde(rename = "minuto")]
    pub minute: f64,
    /// Minutes spent waiting for the person.
    #[serde(rename = "espera")]
    pub waited: f64,
}

/// One amended value, with what stood there before.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Correction {
    #[serde(rename = "fecha")]
    #[schemars(with = "Option<String>")]
    pub at: Option<Timestamp>,
    #[serde(rename = "motivo")]
    pub reason: String,
    #[serde(rename = "campo")]
    pub field: String,
    #[serde(rename = "antes")]
    pub before: Value,
    #[serde(rename = "despues")]
    pub after: Value,
}

/// The reply to a build or a run: the attempt, and where it leaves the task.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Attempted {
    #[serde(flatten)]
    pub attempt: Attempt,
    #[serde(rename = "restantes")]
    pub left: Limits,
    #[serde(rename = "verde")]
    pub green: Option<bool>,
    /// Set if this attempt reached the cutoff and closed the task.
    #[serde(rename = "resultado")]
    pub outcome: Option<Outcome>,
}
