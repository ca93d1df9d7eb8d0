//! Seeded fuzzing of the parsers that Lab wrote itself. Texts are glued from pieces of their own syntax.

use std::fs;

use lab_agents::ToolCall;
use lab_agents::hooks::{self, Event};
use lab_agents::model::{Client, Settings, scripts};
use lab_base::rewrite::Rewrite;
use lab_base::shell::{self, Dialect, effects};
use lab_harness::audit::{AuditRule, Harness, violations};
use lab_harness::contract::Contract;
use lab_harness::{gate, guard};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// Up to `most` of the pieces, which `¦` separates.
fn glued(pieces: &'static str, most: usize) -> impl Strategy<Value = String> {
    let piece = prop::sample::select(pieces.split('¦').collect::<Vec<_>>());
    prop::collection::vec(piece, 0..most).prop_map(|pieces| pieces.concat())
}

const CONTRACT: &str = "- ¦* ¦  ¦\n¦\r\n¦## ¦fair_game¦hands_off: ¦max_turns: ¦:¦=¦：¦`¦`src/**`¦**¦, ¦!¦[¦]¦{a,b}¦{¦\\¦12¦0¦<!--¦-->¦ñ¦./¦/";
const BASH: &str = "rm -rf ¦echo ¦cd ¦sudo ¦env -C ¦xargs -I¦sh -c ¦eval ¦find ¦git ¦cp -t ¦rsync --delete ¦npx ¦cmd /c ¦-delete ¦-exec ¦{} ¦x=¦$x¦${x:-¦}¦$(¦)¦(¦`¦\"¦'¦\\¦ ¦; ¦ && ¦ | ¦ > ¦<<E\n¦\nE\n¦<<<¦{a,b}¦~¦/¦..¦*¦[¦ñ¦-¦for x in ¦; do ¦; done¦\n¦#";
const POWERSHELL: &str = "Remove-Item ¦gci ¦Set-Content ¦iex ¦cd ¦& ¦-Recurse ¦-Path:¦-¦$x¦$env:¦${¦}¦{¦$(¦)¦(¦@(¦@'\n¦\n'@¦@\"¦\"¦'¦`¦ ¦; ¦ | ¦ > ¦,¦=¦C:\\¦~¦..¦*¦ñ¦[IO.File]::Delete(¦foreach ($x in ¦% ¦\n";
const RULE: &str =
    "Bash¦Edit¦Read¦Task¦WebFetch¦mcp__¦(¦)¦*¦**¦:*¦/¦//¦~/¦./¦!¦ ¦rm¦[¦{¦\\¦|¦,¦ñ¦domain:";
const GATE: &str = "REAL¦REAL\n¦signal a REAL\n¦signal ¦echo ¦eval ¦trap ¦exec ¦env ¦f() { ¦; }\n¦f ¦x=¦$x ¦\"$@\" ¦$(¦)¦`¦\"¦'¦ ¦; ¦ || ¦ | ¦ > ¦<(¦cat <<E\n¦\nE\n¦if ¦; then ¦; fi\n¦${x:-¦}¦$((¦))¦\n¦ñ";

fn settings(text: String) -> Settings {
    let mut file = Rewrite::open("/nowhere".as_ref(), "s").unwrap();
    file.after = text;
    Client::full().settings_in("/p".as_ref(), &[file])
}

/// JSON of any shape, made of the given keys and words.
fn document(words: &'static str) -> impl Strategy<Value = Value> {
    let word = move || prop::sample::select(words.split('¦').collect::<Vec<_>>());
    let leaf = prop_oneof![4 => word().prop_map(Value::from), 1 => prop::sample::select(vec![json!(null), json!(true), json!(1), json!(0.5)])];
    leaf.prop_recursive(4, 40, 5, move |inner| {
        let object =
            prop::collection::vec((word(), inner.clone()), 0..5).prop_map(Value::from_iter);
        prop_oneof![1 => prop::collection::vec(inner, 0..4).prop_map(Value::from), 2 => object]
    })
}

const FEATURES: &str = "id¦id¦status¦status¦done¦in_progress¦passes¦evidence¦dependencies¦features¦file¦rules¦a-1¦a-2¦7¦ñ¦¦a/~b";
const SETTINGS: &str = "hooks¦hooks¦PreToolUse¦Stop¦matcher¦type¦command¦command¦args¦if¦permissions¦deny¦Bash¦bash¦Write(x)¦./ñ x.sh¦¦a/~b";

fn guard_decides(tool: &str, command: &str) -> bool {
    let payload =
        json!({"tool_name": tool, "cwd": "/no/such/project", "tool_input": {"command": command}});
    let env = [
        ("HOME".to_owned(), "/no/such".to_owned()),
        ("CLAUDE_PROJECT_DIR".into(), "/no/such/project".into()),
    ];
    let (client, call) = hooks::read(&payload.to_string()).unwrap();
    guard::decide(&call, client, env.into(), "/".as_ref()).is_ok()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_contract_reads_the_same_with_either_line_end(text in glued(CONTRACT, 20)) {
        let unix = text.replace("\r\n", "\n");
        let parsed = Contract::parse(&unix);
        prop_assert_eq!(&parsed, &Contract::parse(&unix.replace('\n', "\r\n")));
        match parsed {
            Ok(contract) => {
                for glob in contract.hands_off.iter().chain(&contract.fair_game) {
                    prop_assert!(glob.body().starts_with(glob.fixed_prefix()));
                    prop_assert!(!glob.matches("src/ñ", false) || glob.matches("src/ñ/a", false));
                }
            }
            Err((line, _)) => prop_assert!((1..=unix.lines().count().max(1)).contains(&line)),
        }
    }

    #[test]
    fn the_guard_answers_for_any_command(bash in glued(BASH, 14), powershell in glued(POWERSHELL, 14)) {
        prop_assert!(guard_decides("Bash", &bash) && guard_decides("PowerShell", &powershell));
    }

    #[test]
    fn what_follows_a_command_does_not_hide_it(rest in glued(BASH, 10)) {
        let script = shell::analyse(Dialect::Bash, &format!("rm -rf /etc\n{rest}"), &scripts::environment("/p", None));
        let mut changed = script.commands.iter().flat_map(effects::of);
        prop_assert!(changed.any(|(_, path)| path == "/etc"));
    }

    #[test]
    fn any_rule_or_matcher_can_be_read(text in glued(RULE, 7), command in glued(BASH, 6)) {
        let env = scripts::environment("/p", Some("/h"));
        let hook = json!({"matcher": text, "hooks": [{"type": "command", "command": "true", "if": text}]});
        let settings = settings(json!({"permissions": {"deny": [text, "Bash", "Write"]}, "hooks": {"PreToolUse": [hook]}}).to_string());
        let model = Client::usual().model;
        for (tool, input) in [("Bash", json!({"command": command})), ("Write", json!({"file_path": command}))] {
            let call = ToolCall { tool: tool.into(), input };
            Client::usual().idleness(&settings.hooks[0], Event::BeforeTool, Some(&call), "/p", &env);
            prop_assert!(model.objections(&settings, &call, "/p", &env).iter().any(|objection| objection.rule.is_some()));
        }
        prop_assert!(model.wiring(Client::usual(), &settings, &env, "").iter().all(|problem| problem.cause.line == 1));
    }

    #[test]
    fn a_fault_in_any_settings_is_at_one_of_their_lines(groups in document(SETTINGS), other in document(SETTINGS)) {
        for document in [json!({"hooks": {"PreToolUse": [groups], "Stop": other}}), other] {
            let text = format!("{document:#}");
            for problem in Client::usual().model.wiring(Client::usual(), &settings(text.clone()), &scripts::environment("/p", None), "") {
                prop_assert!((1..=text.lines().count()).contains(&problem.cause.line));
            }
        }
    }

    #[test]
    fn in_any_list_a_violation_breaks_its_rule_and_its_control_does_not(features in prop::collection::vec(document(FEATURES), 1..4)) {
        let folder = tempfile::tempdir().unwrap();
        let breaks = |rule: AuditRule, text: &str| {
            fs::write(folder.path().join("feature_list.json"), text).unwrap();
            Harness::read(folder.path()).audit().iter().any(|finding| finding.rule == rule.id())
        };
        let list = Value::from_iter(features.into_iter().filter(Value::is_object)).to_string();
        for rule in [AuditRule::DoneWithoutEvidence, AuditRule::DependencyCycle, AuditRule::DanglingDependency, AuditRule::DoubleActive] {
            if !breaks(rule, &list) && let Ok(violation) = violations::of(rule, &Harness::read(folder.path())) {
                let edits = [violation.breaking, violation.harmless];
                prop_assert_eq!(edits.map(|edit| breaks(rule, edit[0].1.as_ref().unwrap())), [true, false], "{:?}", rule);
            }
        }
    }

    #[test]
    fn a_disarmed_gate_starts_no_real_command(body in glued(GATE, 10)) {
        let folder = tempfile::tempdir().unwrap();
        let script = format!("signal() {{ shift; \"$@\"; }}\nsignal a REAL\n{body}\n");
        fs::write(folder.path().join("init.sh"), script).unwrap();
        for (_, text) in gate::disarm(folder.path(), "init.sh").map(|gate| gate.files).unwrap_or_default() {
            let commands = shell::analyse(Dialect::Bash, &text, &scripts::environment("/p", None)).commands;
            prop_assert!(commands.iter().all(|command| command.name() != "REAL"), "{}", text);
        }
    }
}
