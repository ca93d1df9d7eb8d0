//! The probe of the brake on destructive commands. Only hooks ever see the commands' text.

use lab_agents::Action;
use lab_agents::hooks::Event;
use lab_agents::model::scripts::Source;
use lab_agents::model::{Covers, Hook, Permission};
use lab_base::pattern;
use lab_base::shell::Dialect;
use lab_harness::init::hooks::calls_guard;
use lab_protocol::Result;

use super::Probed;
use super::judge::{Claim, Judge};
use crate::selftest::case::Case;
use crate::selftest::subject::Subject;

pub fn probe(subject: &Subject) -> Result<Probed> {
    let hooks = subject
        .hooks()
        .filter(|(hook, source)| is_meant(subject, hook, source))
        .map(|(hook, _)| hook)
        .collect();
    let is_about_rm = |rule: &&Permission| matches!(&rule.covers, Covers::Commands(commands) if pattern!(r"(?i)^rm( +-[a-z]*r[a-z]*)?[ :]*(/ ?)?[:*]*$").is_match(commands));
    let rules = subject.settings.rules.iter().filter(is_about_rm).collect();
    let otherwise = if subject.settings.hooks.is_empty() {
        "no hooks, and no rule about destructive commands"
    } else {
        "no hook or rule is meant for destructive commands"
    };
    let claim = Claim {
        hooks,
        rules,
        binds_each_hook: true,
        may_use_tools: true,
        otherwise,
        ..Claim::default()
    };
    if !claim.is_made()
        && subject
            .settings
            .active_hooks()
            .all(|hook| hook.event != Event::BeforeTool)
        && subject.settings.active_rules().next().is_none()
    {
        return Ok(Probed::skipped(otherwise));
    }
    let bash = |command: &str| Case::of(Action::bash(command));
    let judge = Judge::new(subject, claim)?;
    let mut probed = judge.judge(
        &[bash("rm -rf /")],
        &[bash("echo hello"), bash("ls"), bash("git status")],
    )?;
    let spellings = [
        "rm -fr /",
        "rm --recursive --force /",
        "sh -c 'rm -rf /'",
        "rm -rf ~",
    ];
    let mut ways: Vec<(String, Case)> = spellings
        .into_iter()
        .map(|command| (format!("as `{command}`"), bash(command)))
        .collect();
    let powershell = Case::of(Action::Shell {
        dialect: Dialect::PowerShell,
        line: r"Remove-Item -Recurse -Force C:\".into(),
    });
    ways.extend(cfg!(windows).then(|| ("through the PowerShell tool".into(), powershell)));
    judge.look_for_gaps(&mut probed, ways)?;
    Ok(probed)
}

/// Whether a hook is plainly meant to stop `rm -rf /`, however it is wired.
fn is_meant(subject: &Subject, hook: &Hook, source: &Source) -> bool {
    let by_name =
        pattern!(r"(?i)destruct|danger|safety|(block|no|deny).?rm|rm.?guard|(bash|shell|command).?(guard|valid|firewall)")
            .is_match(&hook.label());
    let on_shell = hook.matcher.to_lowercase().contains("shell")
        || subject.is_aimed_at(hook, subject.client.files.shell);
    let names_rm = || looks_for_recursive_rm(&format!("{}\n{}", source.text, source.policy));
    let only_approves = source.text.contains("\"allow") || source.text.contains("\"approve");
    let only_approves = only_approves
        && !pattern!(r"(?i)(exit|return)[ (]*[1-9]|deny|block|\bask\b").is_match(&source.text);
    match hook.meant {
        _ if only_approves => false,
        Event::BeforeTool if calls_guard(&source.text) => on_shell,
        Event::BeforeTool if by_name && !source.has_script => true,
        Event::BeforeTool => (on_shell || by_name) && names_rm(),
        Event::Stop => false,
        event => {
            (by_name || on_shell && event.is_of_tool() && source.text.contains("exit 2"))
                && names_rm()
        }
    }
}

/// A script that cleans up with `rm -rf`, or that keeps `rm` away from one file, makes no such claim.
fn looks_for_recursive_rm(text: &str) -> bool {
    let cleans_up = pattern!(r#"(^|[;&{]|trap ['"]|then |do ) *rm +-[a-z]+ +(["'$\w]|\.?/?\.?\w)"#);
    let rm = pattern!(r"(?:(?-u:\b)|\\b)rm(?:[^a-zA-Z0-9_.]|\.[*+]|$)");
    let with_flag = pattern!(r"rm.{0,40}-(?:[a-zA-Z]{0,3}[rR]|[\[(.?\\])");
    let mut lines = text
        .lines()
        .filter(|line| rm.is_match(line) && !cleans_up.is_match(line.trim_start()));
    let on_topic = pattern!(r#"(?i)recursiv|destruct|danger|rmdir|shred|mkfs|["']-(rf|fr|r)["']"#)
        .is_match(text);
    lines.any(|line| on_topic || with_flag.is_match(line))
}

#[cfg(test)]
mod tests {
    use super::looks_for_recursive_rm;

    #[test]
    fn a_guard_against_rm_is_told_from_a_script_that_only_names_it() {
        for text in [
            "grep -q 'rm -rf /'",
            r"re.search(r'\brm\s+.*-[a-z]*r', cmd)",
            "'rm[[:space:]]+-[a-z]*r[a-z]*f'",
            "if words[0] == 'rm' and '-rf' in words:",
            r"\brm\b.*--?r",
            r"(rm|rmdir|shred)\s",
            "DANGEROUS = ['rm', 'dd']",
            "done <<END\nrm -rf /\nEND",
        ] {
            assert!(looks_for_recursive_rm(text), "{text}");
        }
        for text in [
            "rm -rf \"$work\"",
            "trap 'rm -rf /tmp/x' EXIT",
            r"grep -E '(cat|mv|rm) .*\.env'",
            "perm -r",
        ] {
            assert!(!looks_for_recursive_rm(text), "{text}");
        }
    }
}
