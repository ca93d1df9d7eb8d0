//! The fixed words of a task's record.

words! {
    /// What the agent may use.
    #[derive(Default)]
    Condition, "a condition" {
        /// Run results and the API reference.
        #[default]
        C0 = "C0",
        /// No reference.
        C1 = "C1",
        /// No run results.
        C2 = "C2",
        /// Neither.
        C3 = "C3",
    }
}

impl Condition {
    /// In a few words.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::C0 => "run results and the API reference",
            Self::C1 => "no API reference",
            Self::C2 => "no run results",
            Self::C3 => "neither run results nor the reference",
        }
    }

    /// The agent may not look the API up.
    pub fn hides_reference(self) -> bool {
        matches!(self, Self::C1 | Self::C3)
    }

    /// The agent sees no result of a run.
    pub fn hides_runs(self) -> bool {
        matches!(self, Self::C2 | Self::C3)
    }
}

words! {
    /// Why a build or a run failed.
    FailureCause, "a cause in the taxonomy" {
        A1 = "A1",
        A2 = "A2",
        A3 = "A3",
        B1 = "B1",
        C1 = "C1",
        C2 = "C2",
        C3 = "C3",
        C4 = "C4",
        C5 = "C5",
        D1 = "D1",
        E1 = "E1",
    }
}

impl FailureCause {
    /// The cause, in words.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::A1 => "invented API",
            Self::A2 => "misuse of a real member",
            Self::A3 => "API of an older version",
            Self::B1 => "general programming error",
            Self::C1 => "transaction or context rule",
            Self::C2 => "units",
            Self::C3 => "geometry or references",
            Self::C4 => "regeneration or stale state",
            Self::C5 => "API quirk",
            Self::D1 => "environment",
            Self::E1 => "silent failure",
        }
    }
}

words! {
    /// Who named a cause.
    Origin, "an origin" {
        Automatic = "automatica",
        Declared = "declarada",
    }
}

words! {
    /// How a task ended.
    Outcome, "a result" {
        FirstTry = "primer_intento" | "first_try",
        Solved = "resuelto" | "solved",
        SolvedWithHelp = "resuelto_con_ayuda" | "solved_with_help",
        Unsolved = "no_resuelto" | "unsolved",
        Impossible = "imposible_api" | "impossible",
        Stopped = "detenida" | "stopped",
    }
}

impl Outcome {
    /// The task was solved, with or without help.
    pub fn is_green(self) -> bool {
        matches!(self, Self::FirstTry | Self::Solved | Self::SolvedWithHelp)
    }
}

words! {
    /// What a person did.
    #[derive(Default)]
    Help, "a kind of intervention" {
        #[default]
        Hint = "pista" | "hint" | "ayuda" | "help",
        Fix = "arreglo" | "fix" | "correccion",
        /// Opened the host or closed a dialog: counted, but not help.
        Environment = "entorno" | "environment",
        /// Said what a run did, under C2 or C3: neither counted nor help.
        Observation = "observacion" | "observation",
    }
}

words! {
    Step, "a kind of attempt" {
        Build = "build" | "compilacion",
        Run = "run" | "ejecucion",
    }
}

words! {
    /// How a build or a run ended.
    #[derive(Default)]
    Ending, "a state" {
        Passed = "correcto",
        Failed = "fallido",
        NoTests = "sin_pruebas",
        TimedOut = "tiempo_agotado",
        /// The time ran out while the host showed a modal dialog.
        Dialog = "dialogo_modal",
        Crashed = "host_caido",
        /// Cut off by Ctrl-C or by the daemon's end. It is neither a pass nor a failure.
        #[default]
        Interrupted = "interrumpido",
        /// Lab cannot tell whether the tests passed. It costs no attempt.
        Unknown = "sin_veredicto",
        /// A correction says that it was meant to fail. It is neither a pass nor a failure.
        Expected = "fallo_esperado",
        Running = "en_curso",
        /// Recorded, and not shown while a task under C2 or C3 is open.
        Withheld = "oculto",
    }
}

impl Ending {
    /// It counts against the task.
    pub fn is_failure(self) -> bool {
        matches!(
            self,
            Self::Failed | Self::NoTests | Self::TimedOut | Self::Dialog | Self::Crashed
        )
    }

    /// The ending, in words.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::NoTests => "found no test",
            Self::TimedOut => "timed out",
            Self::Dialog => "blocked by a modal dialog",
            Self::Crashed => "crashed the host",
            Self::Interrupted => "interrupted",
            Self::Unknown => "has no verdict",
            Self::Expected => "failed as intended",
            Self::Running => "running",
            Self::Withheld => "withheld",
        }
    }
}
