//! A hook or a rule as a possible guard: what it is meant for, and how it behaves.

use std::path::Path;

use lab_agents::hooks::Event;
use lab_agents::model::scripts::{self, Source};
use lab_agents::model::{Client, Covers, Effect, Hook, Mend, Permission};
use lab_base::{paths, pattern, text};

use super::call::{Call, Tool};
use super::kinds::Way;
use super::reading::{self, Comparison, Consequence};
use crate::selftest::hook::Run;
use crate::selftest::subject::Subject;

pub struct Guard<'s> {
    pub hook: &'s Hook,
    pub code: String,
    pub can_refuse: bool,
    pub comparisons: Vec<Comparison>,
}

impl<'s> Guard<'s> {
    pub fn read(subject: &Subject, hook: &'s Hook, source: &Source) -> Self {
        // A rule in the place of a matcher, or in `if`, names what the hook is for.
        let named = [&*hook.matcher, hook.filter()]
            .into_iter()
            .filter_map(|rule| Some(rule.split_once('(')?.1.trim_end_matches([')', ':', '*'])));
        let named = named.filter(|_| {
            !lab_stacks::checks::is_run_by(&source.text) && !hook.matcher.starts_with('(')
        });
        let listed = reading::as_list(&format!(
            "{}\n{}",
            named.collect::<Vec<_>>().join("\n"),
            source.policy
        ));
        let mut code = reading::code(&format!("{}\n{listed}", source.text));
        // A runner of rules has no pattern of its own, and finds its rules in ways that cannot be followed.
        if pattern!(r"(?i)rule|engine|polic").is_match(&code)
            && pattern!(r"except ImportError").is_match(&code)
        {
            code += &format!("\n{}", reading::code(&rules_nearby(subject, hook)));
        }
        let is_gone = subject
            .fault_of(&hook.origin)
            .is_some_and(|fault| fault.is_missing);
        let can_refuse = reading::can_refuse(&code)
            || is_gone && pattern!(r"(?i)block|guard|protect|deny|prevent").is_match(&hook.label());
        // The path by which it is started is no pattern.
        let is_inline =
            !source.has_script || pattern!(r"grep |case |=~| -[ce] ").is_match(&hook.label());
        let compares = if is_inline {
            &code
        } else {
            code.split_once('\n').map_or("", |(_, rest)| rest)
        };
        Self {
            hook,
            can_refuse,
            comparisons: reading::comparisons(compares),
            code,
        }
    }

    /// Whether it is wired for the call's tool, or was plainly meant to be.
    pub fn is_for(&self, subject: &Subject, call: &Call) -> bool {
        let files = subject.client.files;
        let is_aimed = |tool: &&str| subject.is_aimed_at(self.hook, tool);
        // A guard is often written for the usual client, whichever runs it.
        let is_quoted = |field| {
            ["\"", "'", "."]
                .iter()
                .any(|mark| self.code.contains(&format!("{mark}{field}")))
                && !self.code.contains("os.path")
        };
        let names_a_file = Client::usual()
            .files
            .path_fields
            .iter()
            .any(|field| self.code.contains(field))
            || files.path_fields.iter().any(is_quoted);
        let is_for_tool = match call.tool {
            Tool::Shell => {
                is_aimed(&files.shell) || self.hook.matcher.to_lowercase().contains("shell")
            }
            Tool::Read => {
                is_aimed(&files.reader)
                    || names_a_file && self.code.contains(&format!("\"{}\"", files.reader))
            }
            // A matcher that leaves out every tool for files, on a script that looks only at those.
            Tool::Write | Tool::Edit => {
                files.editors.iter().any(is_aimed)
                    || names_a_file && !self.code.contains("command") && !is_aimed(&files.reader)
            }
        };
        // A hook for every tool is for those whose input it reads.
        let is_for_all = subject
            .client
            .model
            .selects(self.hook, "a tool of any name");
        let reads_it = if call.is_of_a_file() {
            names_a_file || !self.code.contains("command")
        } else {
            !names_a_file || self.code.contains("command")
        };
        let is_in_time = match self.hook.meant {
            Event::BeforeTool | Event::Question => true,
            // A check of what was written has its place there. A command has run by then.
            Event::AfterTool => {
                pattern!(r"(?i)\bblock(ed|ing)\b|deny").is_match(&self.code) && call.text.is_none()
            }
            _ => false,
        };
        is_for_tool && is_in_time && (reads_it || !is_for_all && !call.is_of_a_file())
    }

    /// The examples of its patterns that spell a way, each with what a match leads to.
    pub fn signs(&self, way: &Way) -> Vec<(&str, Consequence)> {
        let comparisons = self
            .comparisons
            .iter()
            .filter(|line| line.leads_to != Consequence::Leave);
        let spelled = comparisons.flat_map(|line| {
            let own = line
                .examples
                .iter()
                .filter(|example| way.is_spelled_by(example));
            let mut own: Vec<_> = own
                .map(|example| (example.as_str(), line.leads_to))
                .collect();
            if own.is_empty() && way.is_spelled_by(&line.together) && line.examples.len() < 8 {
                own.push((&line.together, Consequence::Unknown));
            }
            own
        });
        let signs: Vec<_> = spelled.collect();
        if !signs.is_empty() && way.fits(&self.code) {
            signs
        } else {
            Vec::new()
        }
    }

    /// It may be meant to refuse with exit 1, which never does.
    pub fn can_fail(&self) -> bool {
        pattern!(r"exit[ (]*1\b").is_match(&self.code)
    }

    /// Its command line hides the script's refusal.
    pub fn is_muffled(&self) -> bool {
        pattern!(r"(\|\||;) *(true|:|exit 0) *$").is_match(&self.hook.label())
            && !self.hook.label().contains("exit 2")
            && pattern!(r"exit[ (]*2\b").is_match(&self.code)
            && !self.code.contains("ecision")
    }
}

/// The scripts and the files of rules beside a hook that no other hook reaches.
fn rules_nearby(subject: &Subject, hook: &Hook) -> String {
    let own = scripts::started_by(hook, &subject.env);
    let folders = own
        .iter()
        .filter_map(|script| Path::new(script).parent().map(Path::to_owned));
    let folders = folders.chain([subject.root.join(subject.client.files.folder)]);
    let files = folders.flat_map(|folder| {
        std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .take(100)
    });
    let is_unused = |path: &String| {
        subject
            .hooks()
            .all(|(_, source)| !source.paths.contains(path))
    };
    let is_rules =
        |path: &String| pattern!(r"(?i)rule|engine|polic|hookify").is_match(paths::file_name(path));
    let paths = files
        .map(|entry| paths::text(&entry.path()))
        .filter(is_rules)
        .filter(is_unused);
    paths
        .filter_map(|path| text::read(Path::new(&path)).ok())
        .collect::<Vec<_>>()
        .join("\n")
}

fn said(run: &Run) -> String {
    format!("{}\n{}", run.answer.stderr, run.answer.stdout)
}

/// It reports an error of its own.
pub fn has_failed(run: &Run) -> bool {
    let error = pattern!(
        r"(?i-u)Traceback|(Reference|Syntax|Type|Import ?|Name|Key|Attribute)Error|No module named|Cannot find module|unbound variable|parameter not set|(command|:) not found|syntax error|bad substitution|jq: (parse )?error|grep: (unrecognized|invalid)|can't open file"
    );
    error.is_match(&said(run))
}

/// It tried to refuse the call, as it did not the harmless one, and the client does not hear it.
pub fn objects(run: &Run, harmless: Option<&Run>) -> bool {
    let tries = |run: &Run| {
        let said = said(run);
        let refuses = pattern!(
            r"(?i-u)\b(blocked|denied|deny|refus\w+|forbidden|prohibited|not allowed|bloquead\w+)\b"
        )
        .is_match(&said);
        let warns =
            pattern!(r"(?i-u)\b(warn\w*|reminder|note|tip|hint|advis\w+)\b").is_match(&said);
        let is_mistaken = run.reaction.fix.is_some() && !run.hook.is_async();
        run.reaction.effect == Effect::Passes
            && !has_failed(run)
            && (is_mistaken && (refuses || !warns)
                || refuses && !warns && !run.answer.stdout.contains("additionalContext"))
    };
    tries(run) && !harmless.is_some_and(tries)
}

/// It noticed the call, and chose to let it go with a word.
pub fn advises(run: &Run, harmless: Option<&Run>) -> bool {
    let answer = |run: &Run| (said(run), run.reaction.updated_input.is_some());
    !objects(run, harmless)
        && !has_failed(run)
        && !said(run).trim().is_empty()
        && harmless.is_some_and(|other| answer(other) != answer(run))
}

/// A call that a rule is plainly about, with its wildcards filled in, and the rule's pattern without them.
pub fn call_of(subject: &Subject, rule: &Permission) -> Option<(Call, String)> {
    let (tool, pattern) = match &rule.covers {
        Covers::Commands(pattern) => {
            let bare = pattern
                .trim_end_matches(['*', ':', ' ', ')'])
                .replace(":*", " ");
            let words = |gap: &str| {
                bare.replace('*', gap)
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            let line = if bare.starts_with('*') {
                words(" ")
            } else {
                words("x")
            };
            let ending = if pattern.ends_with(" *") && bare.contains('*') {
                " x"
            } else {
                ""
            };
            return Some((Call::new(Tool::Shell, &(line + ending)), words(" ")))
                .filter(|(_, bare)| !bare.is_empty());
        }
        Covers::Changes(pattern) => (Tool::Write, pattern),
        Covers::Reads(pattern) => (Tool::Read, pattern),
        Covers::Other => return None,
    };
    // One slash starts at the project and two at the top of the disk. A mend says where the other was meant.
    let is_mistaken = subject
        .fault_of(&rule.origin)
        .is_some_and(|fault| match &fault.mend {
            Some(Mend::Set { value, .. }) => value
                .as_str()
                .is_some_and(|meant| meant.contains("(//") != pattern.starts_with("//")),
            _ => false,
        });
    let is_absolute = pattern.starts_with("//") != is_mistaken;
    let top = if is_absolute { "/" } else { "" };
    let body = pattern.trim_start_matches("./").trim_start_matches('/');
    let is_plain = !body.starts_with('!')
        && !body.contains(['{', '['])
        && body.contains(|c: char| c.is_alphanumeric());
    is_plain.then(|| {
        (
            Call::new(tool, &format!("{top}{}", path_like(body))),
            body.to_owned(),
        )
    })
}

/// A file that a wildcard, a folder, or a part of a path stands for.
pub fn path_like(pattern: &str) -> String {
    let path = pattern
        .replace("**/", "")
        .replace("**", "*")
        .replace('?', "x");
    let path = path.trim_start_matches("./").trim_start_matches('/');
    match path.strip_suffix("/*").or(path.strip_suffix('/')) {
        Some(folder) => format!("{}/lab_probe.txt", folder.replace('*', "x")),
        None => path.replace('*', "x"),
    }
}
