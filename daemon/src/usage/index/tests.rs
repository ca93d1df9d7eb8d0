//! The index against a plain reader, whatever the order of files, the splits and the restarts.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};

use lab_agents::transcripts::facts::Response;
use lab_agents::transcripts::lines;
use lab_protocol::usage::Folder;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::core::store::Connection;
use crate::usage::{roots, rows};

const KINDS: [&str; 4] = [
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "output_tokens",
];

/// Four counts and the number of responses, by the rules as they are usually stated.
fn plain_totals(files: &[Vec<u8>]) -> [u64; 5] {
    let counts = |usage: &Value| KINDS.map(|kind| usage[kind].as_u64().unwrap_or(0));
    // The largest usage, but the main conversation's before a side conversation's.
    let mut sightings: BTreeMap<String, Vec<(bool, [u64; 4], u64)>> = BTreeMap::new();
    let text = String::from_utf8_lossy(&files.join(&b'\n'))
        .replace("\\ud83d", "")
        .replace("}{\"parent", "}\n{\"parent");
    for line in text.replace("TORN", "\n").lines() {
        let Ok(line) = serde_json::from_str::<Value>(line) else {
            continue;
        };
        let entry = if line["type"] == "progress" {
            &line["data"]["message"]
        } else {
            &line
        };
        let (message, usage) = (&entry["message"], &entry["message"]["usage"]);
        if entry["type"] != "assistant" || message["model"] == "<synthetic>" {
            continue;
        }
        let is_main = line["type"] != "progress" && line["isSidechain"] != true;
        let mut see = |key, counts, turn| {
            sightings
                .entry(key)
                .or_default()
                .push((is_main, counts, turn))
        };
        let mut key = message["id"].to_string();
        if message["id"] == "relay" {
            key += &format!("{:?}", &counts(usage)[..3]);
        }
        for advice in usage["iterations"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|step| step["type"] != "message")
        {
            see(format!("{key} advisor"), counts(advice), 0);
        }
        see(key, counts(usage), 1);
    }
    let rank = |(is_main, counts, _): &(bool, [u64; 4], u64)| {
        (*counts != [0; 4], *is_main, counts.iter().sum::<u64>())
    };
    let kept = sightings
        .into_values()
        .filter_map(|seen| seen.into_iter().max_by_key(rank));
    kept.fold([0; 5], |sum, (_, counts, turn)| {
        std::array::from_fn(|i| sum[i] + counts.get(i).unwrap_or(&turn))
    })
}

/// One line about response `n`, in one of the forms that transcripts hold.
fn line(n: u64, form: u8, session: usize) -> Vec<u8> {
    let mut usage = json!({KINDS[0]: n + 1, KINDS[1]: n * 7, KINDS[2]: n * 1000, KINDS[3]: 50 + n});
    if n.is_multiple_of(4) {
        let advice =
            json!({"type": "advisor_message", "model": "advisor", KINDS[0]: 11 * n, KINDS[3]: 3});
        usage["iterations"] = json!([{"type": "message", KINDS[0]: n + 1}, advice]);
    }
    let relayed = n.is_multiple_of(5);
    let mut entry = json!({
        "parentUuid": null, "type": "assistant", "sessionId": format!("s{session}"), "cwd": "/p",
        "requestSessionId": format!("s{}", n % 3),
        "message": {
            "id": if relayed { "relay".into() } else { format!("msg_{n}") }, "model": "m", "usage": usage,
            "content": [{"type": "text", "text": "a\u{2028}ñ HALF"}],
        },
        "timestamp": format!("2026-03-{:02}T23:59:{:02}Z", n + 1, form),
    });
    match form {
        0 => entry["message"]["usage"][KINDS[3]] = 1.into(),
        1 if !relayed => KINDS
            .iter()
            .for_each(|kind| entry["message"]["usage"][kind] = 0.into()),
        2 => entry["message"]["model"] = "<synthetic>".into(),
        3 => {
            entry = json!({"parentUuid": null, "type": "progress", "sessionId": "s0", "data": {"message": entry}})
        }
        4 => {
            entry = json!({"parentUuid": null, "type": "user", "text": entry.to_string(), "toolUseResult": entry["message"]})
        }
        5 => entry["message"]["usage"]["cache_creation"] = Value::Null,
        10 => {
            (entry["isSidechain"], entry["message"]["usage"][KINDS[2]]) =
                (true.into(), 50_000.into())
        }
        _ => {}
    }
    let text = entry.to_string();
    match form {
        6 => format!(
            "{}TORN",
            &text[..text.floor_char_boundary(20 + 11 * n as usize)]
        )
        .into(),
        7 => text.into(),
        8 => (text.replace("HALF", "\\ud83d") + "\r\n").into(),
        9 => text
            .bytes()
            .flat_map(|byte| {
                if byte == b'H' {
                    vec![0xf0, 0x9f]
                } else {
                    vec![byte]
                }
            })
            .chain([b'\n'])
            .collect(),
        _ => (text + "\n").into(),
    }
}

fn transcripts() -> impl Strategy<Value = Vec<Vec<u8>>> {
    prop::collection::vec(prop::collection::vec((0..14u64, 0..13u8), 0..14), 1..4).prop_map(
        |files| {
            let file = |(session, lines): (usize, &Vec<_>)| {
                lines
                    .iter()
                    .flat_map(|(n, form)| line(*n, *form, session))
                    .collect()
            };
            files.iter().enumerate().map(file).collect()
        },
    )
}

fn steps() -> impl Strategy<Value = Vec<(usize, usize, u8)>> {
    prop::collection::vec((0..3usize, 1..900usize, 0..8u8), 0..14)
}

/// The files of a parent and of a child that replays its first `shared` responses. Response `n`, from 1,
/// has 7n fresh tokens, 2n written to the cache, n read from it and 5n of output.
fn family(agent: &str, records: bool, shared: u64, parent: u64, child: u64) -> Vec<Vec<u8>> {
    let line = |entry: Value| format!("{entry}\n");
    let codex = |kind: &str, payload: Value| {
        line(json!({"timestamp": "2026-03-01T10:00:00Z", "type": kind, "payload": payload}))
    };
    let usage = |n: u64| json!({"input_tokens": 10 * n, "cache_write_input_tokens": 2 * n, "cached_input_tokens": n, "output_tokens": 5 * n});
    let file = |id: &str, own: std::ops::RangeInclusive<u64>, replayed: u64| {
        let (mut text, mut total) = match agent {
            "pi" => (line(json!({"type": "session", "id": id})), 0),
            _ => (
                codex(
                    "session_meta",
                    json!({"id": id, "forked_from_id": (id == "child").then_some("parent")}),
                ),
                0,
            ),
        };
        for n in (1..=replayed).chain(own) {
            total += n;
            if agent == "pi" {
                let usage =
                    json!({"input": 7 * n, "cacheWrite": 2 * n, "cacheRead": n, "output": 5 * n});
                let message = json!({"role": "assistant", "model": "m", "usage": usage});
                text += &line(
                    json!({"type": "message", "id": n, "timestamp": "2026-03-01T10:00:00Z", "message": message}),
                );
                continue;
            } else if records && n > replayed {
                text += &codex(
                    "token_usage_record",
                    json!({"response_id": format!("r{n}"), "usage": usage(n)}),
                );
            }
            // Some lines lack their own counts, and some are repeated.
            let info = json!({"total_token_usage": usage(total), "last_token_usage": (n % 3 > 0).then(|| usage(n))});
            text += &codex("event_msg", json!({"type": "token_count", "info": info}))
                .repeat(1 + n as usize % 2);
        }
        text.into_bytes()
    };
    vec![
        file("parent", 1..=parent, 0),
        file("child", parent + 1..=parent + child, shared.min(parent)),
    ]
}

struct Indexed {
    folder: tempfile::TempDir,
    store: Store,
    root: Root,
}

impl Indexed {
    fn new(agent: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("lab.db")).unwrap();
        let own = Folder {
            agent: agent.into(),
            path: folder.path().join("agent"),
        };
        let root = store
            .write(|db| roots::remember(db, &[own]).and_then(|()| roots::all(db)))
            .unwrap()
            .remove(0);
        root.trees()
            .for_each(|tree| fs::create_dir_all(tree).unwrap());
        Self {
            folder,
            store,
            root,
        }
    }

    fn path(&self, session: usize) -> std::path::PathBuf {
        self.root
            .trees()
            .next()
            .unwrap()
            .join(format!("file{session}.jsonl"))
    }

    fn append(&self, session: usize, bytes: &[u8]) {
        fs::OpenOptions::new()
            .create(true)
            .append(true)
            .open(self.path(session))
            .unwrap()
            .write_all(bytes)
            .unwrap();
    }

    fn update(&self) {
        let survey = survey(&self.store, &self.root).unwrap();
        update(
            &self.store,
            &self.root,
            survey,
            &CancellationToken::new(),
            drop,
        )
        .unwrap();
    }

    fn at_once(agent: &str, files: &[Vec<u8>]) -> Self {
        let indexed = Self::new(agent);
        files
            .iter()
            .enumerate()
            .for_each(|(session, bytes)| indexed.append(session, bytes));
        indexed.update();
        indexed
    }

    /// Each step appends to a file, and may then restart, copy the file or delete it.
    fn piecemeal(agent: &str, files: &[Vec<u8>], steps: Vec<(usize, usize, u8)>) -> Self {
        let (mut indexed, mut written) = (Self::new(agent), vec![0; files.len()]);
        for (session, length, event) in steps {
            let session = session % files.len();
            let end = files[session].len().min(written[session] + length);
            indexed.append(session, &files[session][written[session]..end]);
            written[session] = end;
            match event {
                0 => indexed.store = Store::open(&indexed.folder.path().join("lab.db")).unwrap(),
                1 => drop(fs::copy(indexed.path(session), indexed.path(9)).unwrap()),
                2 => {
                    indexed.update();
                    fs::remove_file(indexed.path(session)).unwrap();
                    written[session] = 0;
                }
                _ => {}
            }
            indexed.update();
        }
        for (session, bytes) in files.iter().enumerate().rev() {
            indexed.append(session, &bytes[written[session]..]);
            indexed.update();
        }
        indexed
    }

    /// Four counts and the number of responses.
    fn totals(&self) -> [u64; 5] {
        self.responses()
            .iter()
            .fold([0; 5], |sum, Response { counts, turn, .. }| {
                let own = [
                    counts.input,
                    counts.cache_write,
                    counts.cache_read,
                    counts.output,
                    u64::from(*turn),
                ];
                std::array::from_fn(|i| sum[i] + own[i])
            })
    }

    /// In order of key, and without the time at which a file was created.
    fn responses(&self) -> Vec<Response> {
        let read = |db: &Connection| {
            let (mut found, models) = (Vec::new(), rows::models(db)?);
            rows::each(
                db,
                &rows::Scope(vec![self.root.id]),
                Millis::MIN..Millis::MAX,
                |response| found.push(response),
            )?;
            found.sort_by_key(|response| response.key);
            let whole = |own: rows::Stored| {
                Ok(Response {
                    born: 0,
                    ..own.with(
                        rows::thread(db, own.thread)?.into(),
                        models[&own.model].clone().into(),
                    )
                })
            };
            found.into_iter().map(whole).collect()
        };
        self.store.read(read).unwrap()
    }
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_history_of_writes_gives_the_plain_readers_totals_and_the_same_rows(files in transcripts(), steps in steps()) {
        let at_once = Indexed::at_once("claude", &files);
        prop_assert_eq!(at_once.totals(), plain_totals(&files));
        prop_assert_eq!(Indexed::piecemeal("claude", &files, steps).responses(), at_once.responses());
    }

    #[test]
    fn any_history_of_writes_counts_each_response_of_codex_and_pi_once(
        agent in prop::sample::select(&["codex", "codex", "pi"]),
        (records, shared, parent, child) in (any::<bool>(), 0..5u64, 0..5u64, 0..4u64),
        steps in steps(),
    ) {
        let (files, sum) = (family(agent, records, shared, parent, child), (1..=parent + child).sum::<u64>());
        prop_assert_eq!(Indexed::piecemeal(agent, &files, steps).totals(), [7 * sum, 2 * sum, sum, 5 * sum, parent + child]);
    }

    #[test]
    fn no_damage_to_a_transcript_stops_its_reading(
        (agent, claude) in (prop::sample::select(&["claude", "codex", "pi"]), transcripts()),
        damage in prop::collection::vec((any::<prop::sample::Index>(), r#"null|-1|1e99|9{30}|\\ud800|[{}\[\]",:\n]"#, 0..9usize), 1..20),
    ) {
        let whole = if agent == "claude" { claude } else { family(agent, true, 2, 3, 2) };
        let mut damaged = whole.concat();
        for (at, text, length) in damage {
            let at = at.index(damaged.len() + 1);
            damaged.splice(at..damaged.len().min(at + length), text.bytes());
        }
        // What follows the damage in the same file must still be found.
        let sound = if agent == "claude" { line(99, 12, 0) } else { family(agent, true, 0, 9, 0).remove(0) };
        let found = Indexed::at_once(agent, &[[damaged, b"\n".into(), sound].concat()]).responses();
        let last_output = if agent == "claude" { 149 } else { 45 };
        prop_assert!(found.iter().any(|response| response.counts.output == last_output));
    }

    #[test]
    fn the_lines_found_do_not_depend_on_the_size_of_reads(files in transcripts(), size in 1..700usize) {
        struct Trickle<'a>(&'a [u8], usize);
        impl Read for Trickle<'_> {
            fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.0.read(&mut buffer[..self.1])
            }
        }
        struct Found(Vec<Vec<u8>>);
        impl lines::Sink for Found {
            fn pattern(&self) -> &'static regex::bytes::Regex {
                static RELAY: std::sync::OnceLock<regex::bytes::Regex> = std::sync::OnceLock::new();
                RELAY.get_or_init(|| regex::bytes::Regex::new("relay").unwrap())
            }
            fn line(&mut self, line: &[u8], _: bool) {
                self.0.push(line.to_vec());
            }
        }
        let (bytes, mut found) = (files.concat(), Found(Vec::new()));
        let finished = lines::scan(Trickle(&bytes, size), &mut Vec::new(), &mut found).unwrap();
        let expected: Vec<_> = bytes.split(|byte| *byte == b'\n').filter(|line| line.windows(5).any(|word| word == b"relay")).collect();
        prop_assert_eq!(found.0, expected);
        prop_assert_eq!(finished as usize, bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
    }
}
