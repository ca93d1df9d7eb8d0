//! The index against a plain reader, whatever the order of files, the splits and the restarts.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};

use lab_protocol::usage::{Agent, Folder};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::store::Connection;
use crate::usage::read::lines;
use crate::usage::{roots, rows};

const KINDS: [&str; 4] =
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];

/// Four counts and the number of responses, by the rules as they are usually stated.
fn plain_totals(files: &[Vec<u8>]) -> [u64; 5] {
    let counts = |usage: &Value| KINDS.map(|kind| usage[kind].as_u64().unwrap_or(0));
    let mut largest: BTreeMap<String, ([u64; 4], u64)> = BTreeMap::new();
    let mut see = |key: String, counts: [u64; 4], turn| {
        let kept = largest.entry(key).or_insert((counts, turn));
        if counts.iter().sum::<u64>() > kept.0.iter().sum() {
            kept.0 = counts;
        }
    };
    let text = String::from_utf8_lossy(&files.join(&b'\n'))
        .replace("\\ud83d", "")
        .replace("}{\"parent", "}\n{\"parent");
    for line in text.replace("TORN", "\n").lines() {
        let Ok(line) = serde_json::from_str::<Value>(line) else { continue };
        let entry = if line["type"] == "progress" { &line["data"]["message"] } else { &line };
        let (message, usage) = (&entry["message"], &entry["message"]["usage"]);
        if entry["type"] != "assistant" || message["model"] == "<synthetic>" {
            continue;
        }
        let mut key = message["id"].to_string();
        if message["id"] == "relay" {
            key += &format!("{:?}", &counts(usage)[..3]);
        }
        for advice in
            usage["iterations"].as_array().into_iter().flatten().filter(|step| step["type"] != "message")
        {
            see(format!("{key} advisor"), counts(advice), 0);
        }
        see(key, counts(usage), 1);
    }
    largest
        .values()
        .fold([0; 5], |sum, (counts, turn)| std::array::from_fn(|i| sum[i] + counts.get(i).unwrap_or(turn)))
}

/// One line about response `n`, in one of the forms that transcripts hold.
fn line(n: u64, form: u8, session: usize) -> Vec<u8> {
    let mut usage = json!({KINDS[0]: n + 1, KINDS[1]: n * 7, KINDS[2]: n * 1000, KINDS[3]: 50 + n});
    if n.is_multiple_of(4) {
        let advice = json!({"type": "advisor_message", "model": "advisor", KINDS[0]: 11 * n, KINDS[3]: 3});
        usage["iterations"] = json!([{"type": "message", KINDS[0]: n + 1}, advice]);
    }
    let relayed = n.is_multiple_of(5);
    let mut entry = json!({
        "parentUuid": null, "type": "assistant", "sessionId": format!("s{session}"), "cwd": "/p",
        "requestSessionId": format!("s{}", n % 3),
        "timestamp": format!("2026-03-{:02}T23:59:{:02}Z", n + 1, form),
        "message": {
            "id": if relayed { "relay".into() } else { format!("msg_{n}") }, "model": "m", "usage": usage,
            "content": [{"type": "text", "text": "a\u{2028}ñ HALF"}],
        },
    });
    match form {
        0 => entry["message"]["usage"][KINDS[3]] = 1.into(),
        1 if !relayed => KINDS.iter().for_each(|kind| entry["message"]["usage"][kind] = 0.into()),
        2 => entry["message"]["model"] = "<synthetic>".into(),
        3 => {
            entry =
                json!({"parentUuid": null, "type": "progress", "sessionId": "s0", "data": {"message": entry}})
        }
        4 => {
            entry = json!({"parentUuid": null, "type": "user", "text": entry.to_string(), "toolUseResult": entry["message"]})
        }
        5 => entry["message"]["usage"]["cache_creation"] = Value::Null,
        _ => {}
    }
    let text = entry.to_string();
    match form {
        6 => format!("{}TORN", &text[..text.floor_char_boundary(20 + 11 * n as usize)]).into(),
        7 => text.into(),
        8 => (text.replace("HALF", "\\ud83d") + "\r\n").into(),
        9 => text
            .bytes()
            .flat_map(|byte| if byte == b'H' { vec![0xf0, 0x9f] } else { vec![byte] })
            .chain([b'\n'])
            .collect(),
        _ => (text + "\n").into(),
    }
}

fn transcripts() -> impl Strategy<Value = Vec<Vec<u8>>> {
    prop::collection::vec(prop::collection::vec((0..14u64, 0..13u8), 0..14), 1..4).prop_map(|files| {
        let file = |(session, lines): (usize, &Vec<_>)| {
            lines.iter().flat_map(|(n, form)| line(*n, *form, session)).collect()
        };
        files.iter().enumerate().map(file).collect()
    })
}

struct Indexed {
    folder: tempfile::TempDir,
    store: Store,
    root: Root,
}

impl Indexed {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("projects")).unwrap();
        let store = Store::open(&folder.path().join("lab.db")).unwrap();
        let claude = Folder { agent: Agent::Claude, path: folder.path().into() };
        let root =
            store.write(|db| roots::remember(db, &[claude]).and_then(|()| roots::all(db))).unwrap().remove(0);
        Self { folder, store, root }
    }

    fn path(&self, session: usize) -> std::path::PathBuf {
        self.folder.path().join(format!("projects/file{session}.jsonl"))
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
        update(&self.store, &self.root, survey, &CancellationToken::new(), drop).unwrap();
    }

    fn responses(&self) -> Vec<crate::usage::facts::Response> {
        let read = |db: &Connection| {
            let mut keys = Vec::new();
            rows::each(db, "1", Millis::MIN..Millis::MAX, |response| keys.push(response.key))?;
            keys.into_iter().map(|key| rows::response(db, key, self.root.id)).collect()
        };
        self.store.read(read).unwrap()
    }
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_history_of_writes_gives_the_plain_readers_totals_and_the_same_rows(
        files in transcripts(),
        steps in prop::collection::vec((0..3usize, 1..900usize, 0..8u8), 0..14),
    ) {
        let at_once = Indexed::new();
        files.iter().enumerate().for_each(|(session, bytes)| at_once.append(session, bytes));
        at_once.update();
        let totals = at_once.responses().iter().fold([0; 5], |sum, response| {
            let counts = response.counts;
            let own = [counts.input, counts.cache_write, counts.cache_read, counts.output, response.turn.into()];
            std::array::from_fn(|i| sum[i] + own[i])
        });
        prop_assert_eq!(totals, plain_totals(&files));

        let mut piecemeal = Indexed::new();
        let mut written = vec![0; files.len()];
        for (session, length, event) in steps {
            let session = session % files.len();
            let end = files[session].len().min(written[session] + length);
            piecemeal.append(session, &files[session][written[session]..end]);
            written[session] = end;
            match event {
                0 => piecemeal.store = Store::open(&piecemeal.folder.path().join("lab.db")).unwrap(),
                1 => drop(fs::copy(piecemeal.path(session), piecemeal.path(9)).unwrap()),
                2 => {
                    piecemeal.update();
                    fs::remove_file(piecemeal.path(session)).unwrap();
                    written[session] = 0;
                }
                _ => {}
            }
            piecemeal.update();
        }
        for (session, bytes) in files.iter().enumerate().rev() {
            piecemeal.append(session, &bytes[written[session]..]);
            piecemeal.update();
        }
        // When a file was created differs between the two.
        let comparable = |indexed: &Indexed| indexed.responses().into_iter().map(|r| (r.at, r.thread, r.model, r.counts)).collect::<Vec<_>>();
        prop_assert_eq!(comparable(&piecemeal), comparable(&at_once));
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
