//! SARIF 2.1.0, as GitHub's code scanning takes it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// `path` is from the top of the repository.
pub fn result(rule: &str, level: &str, message: String, path: &str, line: usize) -> Value {
    let uri = path
        .split('/')
        .map(urlencoding::encode)
        .collect::<Vec<_>>()
        .join("/");
    let location = json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line.max(1)}}});
    json!({"ruleId": rule, "level": level, "message": {"text": message}, "locations": [location]})
}

/// With the descriptions that code scanning requires.
pub fn rule(id: &str, short: &str, full: &str, advice: &str) -> Value {
    json!({"id": id, "shortDescription": {"text": short}, "fullDescription": {"text": full}, "help": {"text": format!("{full} {advice}")}})
}

/// `describe` gives the rule of each id that a result has.
pub fn document(results: Vec<Value>, describe: impl Fn(&str) -> Value) -> Value {
    let ids: BTreeSet<&str> = results
        .iter()
        .filter_map(|result| result["ruleId"].as_str())
        .collect();
    let driver = json!({"name": "lab", "version": lab_protocol::VERSION, "rules": ids.into_iter().map(describe).collect::<Vec<_>>()});
    json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]})
}
