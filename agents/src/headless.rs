//! Running an agent with no person, as a benchmark does.

/// One turn of such a session. The prompt goes on standard input.
pub struct Order<'a> {
    pub session: &'a str,
    /// The session has had a turn already.
    pub resumes: bool,
    /// More permission rules, each in some client's own words.
    pub allowed: &'a [String],
    pub model: Option<&'a str>,
    pub dollars: Option<f64>,
    pub workspace: &'a std::path::Path,
    pub may_use_the_web: bool,
}

/// How the client says that a turn ended.
pub enum Ending {
    /// The agent stopped by itself, well or badly.
    Itself,
    OutOfMoney,
    /// These two hold the client's words.
    RateLimited(String),
    NoModel(String),
}

/// A client's command line for such a session.
pub trait Headless: Sync {
    /// What the agent may do beside editing its workspace and reading, given [`Order::allowed`].
    fn allowed(&self, more: &[String]) -> Vec<String>;
    /// Whether it takes its session's id from [`Order::session`].
    fn is_given_its_session(&self) -> bool {
        true
    }
    /// Variables for the program.
    fn env(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
    /// The program's arguments.
    fn args(&self, order: &Order) -> Vec<String>;
    /// `None` if it printed no result.
    fn ending(&self, stdout: &str, stderr: &str) -> Option<Ending>;
}

impl Ending {
    /// Of a client that gives only the message of its model's error.
    pub(crate) fn of_error(message: &str) -> Self {
        let said = lab_base::text::brief(message, 600);
        if lab_base::pattern!(
            r"(?i-u)context window|maximum (number of )?(session )?turns|loop detected"
        )
        .is_match(message)
        {
            Self::Itself
        } else if lab_base::pattern!(
            r"(?i-u)\b(429|529)\b|rate[ _-]?limit|usage limit|quota|overloaded"
        )
        .is_match(message)
        {
            Self::RateLimited(said)
        } else {
            Self::NoModel(said)
        }
    }
}

/// The JSON lines that a client printed, the last one first.
pub(crate) fn events_backwards(stdout: &str) -> impl Iterator<Item = serde_json::Value> {
    stdout
        .lines()
        .rev()
        .filter_map(|line| serde_json::from_str(line).ok())
}
