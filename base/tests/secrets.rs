//! The redactor against model-labelled forms. In a credential's text, `{}` stands for its `secret`.

use lab_base::redact::Redactor;
use serde_json::Value;

/// The credentials that stay, and the harmless texts that change.
fn mistakes(cases: &str) -> [Vec<String>; 2] {
    let (mut missed, mut spoilt) = (Vec::new(), Vec::new());
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let text = case["text"].as_str().unwrap();
        if let Some(secret) = case["secret"].as_str() {
            let stored = Redactor::default().text(&text.replace("{}", secret));
            // Half of one is too much.
            let middle = secret.floor_char_boundary(secret.len() / 2);
            if stored.contains(&secret[..middle]) || stored.contains(&secret[middle..]) {
                missed.push(stored);
            }
        } else if Redactor::default().finds(text) {
            spoilt.push(text.to_owned());
        }
    }
    [missed, spoilt]
}

/// Half of each set are credentials. The second was not used to develop it, and docs/daemon.md gives its figures.
#[test]
fn it_makes_no_more_mistakes_than_the_manual_says() {
    let developed_on = mistakes(include_str!("secrets/developed_on.jsonl"));
    assert_eq!(
        developed_on.each_ref().map(Vec::len),
        [4, 4],
        "{developed_on:#?}"
    );
    let held_out = mistakes(include_str!("secrets/held_out.jsonl"));
    assert_eq!(held_out.each_ref().map(Vec::len), [5, 2]);
}
