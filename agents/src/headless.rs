//! Running an agent with no person, as a benchmark does.

/// One turn of such a session. The prompt goes on standard input.
pub struct Order<'a> {
    pub session: &'a str,
    /// The session has had a turn already.
    pub resumes: bool,
    /// Permission rules, in the client's own words.
    pub allowed: &'a [String],
    pub model: Option<&'a str>,
    pub dollars: Option<f64>,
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
    /// What the agent needs beside editing its workspace and commands that only read it.
    fn allowed(&self) -> &'static [&'static str];
    /// The program's arguments.
    fn args(&self, order: &Order) -> Vec<String>;
    /// `None` if it printed no result.
    fn ending(&self, stdout: &str, stderr: &str) -> Option<Ending>;
}
