//! `lab guard`. It runs before every tool call, so it does as little as it can.

use std::io::Write;

use lab_base::text;
use lab_harness::guard;

/// Exit 2 blocks the call, so every failure ends that way, a panic too.
pub fn guard(always_json: bool) -> u8 {
    let decided = std::panic::catch_unwind(|| {
        let payload = text::read_stdin().map_err(|error| error.to_string())?;
        let env = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        guard::decide(&payload, env.collect(), &std::env::current_dir().unwrap_or_default())
    });
    let (reply, code) = match decided.unwrap_or_else(|_| Err("Lab has a bug".into())) {
        Ok(decision) => (decision.reply(), 0),
        Err(cause) => {
            eprintln!(
                "lab guard cannot read this hook call, so it blocks it: {cause}. If this goes on, tell the person to upgrade Lab, \
                 or to remove the `lab guard` hook from .claude/settings.json."
            );
            (None, 2)
        }
    };
    match reply.or(always_json.then(|| serde_json::json!({}))) {
        Some(reply) if writeln!(std::io::stdout(), "{reply}").is_err() => 2,
        _ => code,
    }
}
