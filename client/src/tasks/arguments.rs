//! The task commands, as people type them. Their options keep the Spanish names of the record's fields.

use std::path::PathBuf;

use lab_protocol::tasks::{Condition, FailureCause, Help, Outcome, RunTask};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Start measuring a task, and fix its difficulty, commands and limits
    #[command(
        visible_alias = "start",
        after_help = "Examples:
  lab inicio ELM-01 -dificultad 3 -condicion C0
  lab inicio LOTE-ELM -dificultad 3 --pruebas ELM-01,ELM-02 --max-fallos 30"
    )]
    Inicio {
        id: String,
        /// How hard you expect it to be, from 1 to 5
        #[arg(long, alias = "difficulty", value_name = "N")]
        dificultad: Option<u8>,
        /// C0: everything; C1: no API reference; C2: no run results; C3: neither
        #[arg(long, alias = "condition", default_value = "C0", value_name = "C")]
        condicion: Condition,
        /// The tests that must all pass; * stands for any text
        #[arg(long, alias = "tests", num_args = 1.., value_name = "TEST")]
        pruebas: Vec<String>,
        /// The model, if no transcript will name it
        #[arg(long, alias = "model")]
        modelo: Option<String>,
        /// The reasoning effort, if no transcript will name it
        #[arg(long, alias = "effort")]
        esfuerzo: Option<String>,
        /// Failed attempts that close the task; 0 for no limit [default: 10]
        #[arg(long, alias = "max-failures", value_name = "N")]
        max_fallos: Option<u32>,
        /// Interventions that close the task; 0 for no limit [default: 3]
        #[arg(long, alias = "max-interventions", value_name = "N")]
        max_intervenciones: Option<u32>,
    },
    /// Build, and record each error with its cause
    #[command(
        after_help = "Examples:\n  lab build ELM-01\n  lab build LOTE-ENT ../Variantes -- -p:Variante=3"
    )]
    Build {
        id: String,
        /// A second project to build in place of the task's own: its folder or its project file
        #[arg(value_name = "PROJECT")]
        proyecto: Option<PathBuf>,
        /// More words for the second project's command
        #[arg(last = true, value_name = "ARGUMENT")]
        argumentos: Vec<String>,
        /// Seconds until the build is ended [default: 1800]
        #[arg(long, value_name = "S")]
        timeout: Option<f64>,
    },
    /// Run the task's tests, and record the result
    #[command(
        after_help = "Examples:\n  lab run ELM-01\n  lab run LOTE-TRX --pruebas TRX-01,TRX-02\n  lab run LOTE-FAM --diagnostico Perfil\n  lab run UI-05 --timeout 1800 --instancia 20412"
    )]
    Run(RunArgs),
    /// Rebuild and rerun a task each time a file is saved, until Ctrl-C
    #[command(
        visible_alias = "rerun",
        after_help = "These attempts do not count toward the cutoff.\n\nExample:\n  lab vigilar ELM-01"
    )]
    Vigilar(RunArgs),
    /// Record that a person had to step in
    #[command(
        visible_alias = "intervene",
        after_help = "Examples:
  lab intervencion ELM-01 \"pointed at Wall.Create\"
  lab intervencion ELM-01 \"closed a dialog\" --tipo entorno --espera 2.5"
    )]
    Intervencion {
        id: String,
        /// What the person did
        motivo: String,
        /// pista or arreglo (help); entorno (counted, but no help); observacion (what a run did, under C2 or C3)
        #[arg(long, alias = "kind", default_value = "pista")]
        tipo: Help,
        /// Minutes spent waiting for the person, where the transcript does not show them
        #[arg(long, alias = "waited", value_name = "MINUTES")]
        espera: Option<f64>,
    },
    /// Add a note or a finding to a task, open or closed
    #[command(
        visible_alias = "note",
        after_help = "Examples:
  lab nota ELM-04 \"the out parameter must be initialised\"
  lab nota ANO-02 \"the texts overlap\" --imagen cotas.png"
    )]
    Nota {
        #[command(flatten)]
        trial: TrialArgs,
        /// The note, or - to read it from standard input
        texto: String,
        /// A PNG, JPEG, GIF or WebP file to keep with it
        #[arg(long, alias = "image", value_name = "FILE")]
        imagen: Option<PathBuf>,
    },
    /// Close a task with the result that its builds and runs give
    #[command(
        visible_alias = "finish",
        after_help = "Examples:
  lab fin ELM-01
  lab fin ELM-04 --causa C5
  lab fin UI-03 --visto \"the panel docks on the right\"
  lab fin ENT-12 imposible_api --motivo \"the API has no such call\""
    )]
    Fin {
        id: String,
        /// A claim to check against the record, or imposible_api or detenida
        resultado: Option<Outcome>,
        #[arg(hide = true, conflicts_with = "motivo")]
        razon: Option<String>,
        /// Why; needed for imposible_api and detenida
        #[arg(long, alias = "reason")]
        motivo: Option<String>,
        /// What a person saw who checked it by eye; it stands in for tests that did not run
        #[arg(long, alias = "seen", value_name = "TEXT")]
        visto: Option<String>,
        /// Causes that Lab cannot see, such as C4 or C5
        #[arg(long, aliases = ["causas", "cause"], value_delimiter = ',', num_args = 1..)]
        causa: Vec<FailureCause>,
    },
    /// Show a task's record, or list the open tasks
    #[command(after_help = "Examples:\n  lab show\n  lab show ELM-01 --ensayo 1")]
    Show {
        id: Option<String>,
        /// Which trial [default: the open one, or else the latest]
        #[arg(long, alias = "trial", value_name = "N", requires = "id")]
        ensayo: Option<u32>,
    },
    /// Report on all tasks: results, causes, comparisons and the evidence for each hypothesis
    #[command(
        visible_alias = "report",
        after_help = "Examples:
  lab informe
  lab informe --html informe.html
  lab informe --csv tareas.csv --condicion C0"
    )]
    Informe(super::report::Args),
    /// Read all transcripts again, and update a task's tokens
    #[command(
        visible_alias = "recount",
        after_help = "Example:\n  lab recalcular ELM-01"
    )]
    Recalcular(TrialArgs),
    /// Amend a task's record, with a reason; the original is kept
    #[command(
        visible_alias = "amend",
        after_help = "Examples:
  lab corregir ELM-04 --intento run-12 --causa C5 --motivo \"the out parameter must be initialised\"
  lab corregir SHL-04 compilaciones=3 compilaciones_fallidas=1 --motivo \"one build bypassed lab\"
  lab corregir ELM-02 --excusar test_old_units --motivo \"the feature was removed\"
  lab corregir TRX-07 --intervencion 1 --tipo entorno --motivo \"the person only closed a dialog\"
  lab corregir VIS-01 --quitar-intervencion 1 --motivo \"the agent fixed it by itself\""
    )]
    Corregir {
        #[command(flatten)]
        trial: TrialArgs,
        /// New values for the task's fields
        #[arg(value_name = "FIELD=VALUE")]
        campos: Vec<String>,
        /// Why the record was wrong
        #[arg(long, alias = "reason")]
        motivo: String,
        /// The causes of the attempt, or without --intento, all those of the task
        #[arg(long, aliases = ["causas", "cause"], value_delimiter = ',', num_args = 1..)]
        causa: Vec<FailureCause>,
        /// The attempt to amend, such as run-12
        #[arg(long, alias = "attempt")]
        intento: Option<String>,
        /// That run was meant to fail, so it is no failure
        #[arg(long, alias = "expected", requires = "intento")]
        esperado: bool,
        /// Withdraw an intervention that was recorded by mistake
        #[arg(long, alias = "drop-intervention", value_name = "N")]
        quitar_intervencion: Option<u32>,
        /// The intervention that --tipo is about [default: the last]
        #[arg(long, alias = "intervention", value_name = "N")]
        intervencion: Option<u32>,
        /// That intervention's true kind
        #[arg(long, alias = "kind")]
        tipo: Option<Help>,
        /// A test that failed, and was rightly renamed, skipped or deleted; `*` stands for any text
        #[arg(long, alias = "excuse", value_name = "TEST")]
        excusar: Vec<String>,
    },
    /// Merge records from another machine, or from a table in Markdown or CSV
    #[command(
        alias = "importar",
        after_help = "Exits 1 if it had to leave something out.

Examples:
  lab import                       Rows written or edited in this project's own files
  lab import ../laptop/metricas
  lab import metricas.md"
    )]
    Import {
        /// Files, or folders that hold them [default: pruebas/metricas]
        #[arg(value_name = "PATH")]
        archivos: Vec<PathBuf>,
    },
    /// List the hosts whose test runner answers
    #[command(
        after_help = "Exits 1 if none answers.\n\nExamples:\n  lab runners --eco hola\n  lab runners --wait"
    )]
    Runners {
        /// Have each runner send this text back
        #[arg(long, value_name = "TEXT")]
        eco: Option<String>,
        /// Wait until one answers, for so many seconds at most [default: 300]
        #[arg(long, alias = "esperar", value_name = "S", num_args = 0..=1, default_missing_value = "300")]
        wait: Option<f64>,
    },
    /// List or search the public API of .NET assemblies
    #[command(subcommand)]
    Api(super::api::Command),
}

#[derive(clap::Args)]
pub struct TrialArgs {
    pub id: String,
    /// Which trial [default: the open one, or else the latest]
    #[arg(long, alias = "trial", value_name = "N")]
    pub ensayo: Option<u32>,
}

#[derive(clap::Args)]
pub struct RunArgs {
    id: String,
    /// Seconds until the run is given up [default: 600]
    #[arg(long, value_name = "S")]
    timeout: Option<f64>,
    /// The process id of the host, where several run
    #[arg(long, aliases = ["instance", "pid"], value_name = "PID")]
    instancia: Option<u32>,
    /// With a runner, only these of the task's tests; if `inicio` named none, they become its tests
    #[arg(long, alias = "tests", num_args = 1.., value_name = "TEST")]
    pruebas: Vec<String>,
    /// Run these in their place, and count them for nothing; needs a runner
    #[arg(long, alias = "diagnostic", num_args = 1.., value_name = "TEST", conflicts_with = "pruebas")]
    diagnostico: Vec<String>,
}

impl RunArgs {
    pub fn call(self, watched: bool) -> RunTask {
        let Self {
            id,
            timeout,
            instancia,
            pruebas,
            diagnostico,
        } = self;
        RunTask {
            project: ".".into(),
            id,
            timeout,
            instance: instancia,
            tests: words(pruebas),
            diagnostics: words(diagnostico),
            watched,
        }
    }
}

/// A list may come as one argument with commas or, from PowerShell, as several.
pub fn words(lists: Vec<String>) -> Vec<String> {
    let words = lists
        .iter()
        .flat_map(|list| list.split([',', ';']))
        .map(str::trim);
    words
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}
