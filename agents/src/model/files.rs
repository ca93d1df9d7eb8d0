//! A client's names for things.

use super::{ASSUME_TRUST, Cause, File};

/// Paths start at the project, or for the user's, at the client's own folder.
pub struct Files {
    pub folder: &'static str,
    /// The files and folders of a project's settings. Lab's guard goes in the first.
    pub settings: &'static [&'static str],
    pub hooks: &'static str,
    /// Where it keeps copies of the project.
    pub worktrees: Option<&'static str>,
    pub instructions: &'static str,
    /// Wildcards for where the agent keeps its own plans and memory, in the project and in the user's folder.
    pub own_notes: &'static [&'static str],
    pub user_notes: &'static [&'static str],
    pub user_settings: &'static str,
    pub user_hooks: &'static str,
    pub transcripts: &'static str,
    /// The variables that tell its hooks the project's top, and how a hook's line names that.
    pub root_vars: &'static [&'static str],
    pub top: &'static str,
    /// The variable that tells the programs it starts how hard the model thinks.
    pub effort_var: &'static str,
    /// The variables that change how it starts hooks and commands.
    pub switches: &'static [&'static str],
    /// Started in a subfolder, it loads the settings above that.
    pub loads_from_above: bool,
    /// A hook can keep the agent from stopping, and can end its turn whatever other hooks say.
    pub can_refuse_a_stop: bool,
    pub halts_at_stop: bool,
    /// The usual tool for a command line.
    pub shell: &'static str,
    pub reader: &'static str,
    /// The tools that change a file, the usual one first.
    pub editors: &'static [&'static str],
    /// Its tools, each with the usual client's name for it.
    pub usual_names: &'static [(&'static str, &'static str)],
    /// The fields of a tool's input that name a file.
    pub path_fields: &'static [&'static str],
    /// Those that hold the text to write: of a whole file, and of an edit.
    pub text_fields: &'static [&'static str],
    /// What a person does before it runs a project's hooks.
    pub to_trust: &'static str,
}

impl Files {
    /// What holds unless a client says otherwise.
    pub(crate) const PLAIN: Self = Self {
        folder: "",
        settings: &[],
        hooks: "",
        worktrees: None,
        instructions: "AGENTS.md",
        own_notes: &[],
        user_notes: &[],
        user_settings: "settings.json",
        user_hooks: "hooks/",
        transcripts: "sessions",
        root_vars: &[],
        top: ".",
        effort_var: "",
        switches: &[],
        loads_from_above: false,
        can_refuse_a_stop: true,
        halts_at_stop: false,
        shell: "",
        reader: "",
        editors: &[],
        usual_names: &[],
        path_fields: &[],
        text_fields: &["content", "new_string"],
        to_trust: "",
    };

    /// A tool's name, and then the usual client's names for it.
    pub fn names_of<'t>(&self, tool: &'t str) -> impl Iterator<Item = &'t str> + use<'t> {
        let usual = self
            .usual_names
            .iter()
            .filter(move |(own, _)| *own == tool)
            .map(|(_, usual)| *usual);
        [tool].into_iter().chain(usual)
    }

    pub(crate) fn how_to_trust(&self) -> String {
        format!("{} {ASSUME_TRUST}", self.to_trust)
    }

    pub(crate) fn distrust(&self, title: &str, file: &File) -> Cause {
        Cause {
            file: file.shown.clone(),
            line: 1,
            why: format!("this folder is not trusted, so {title} passes over this file"),
            fix: self.how_to_trust(),
        }
    }
}
