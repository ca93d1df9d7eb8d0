//! Package scripts that the harness names and the project lacks.

use lab_base::file::read_json;
use lab_protocol::selftest::Finding;
use lab_stacks::node::{MANIFEST, scripts};

use super::{AuditRule, Harness};

pub fn missing(harness: &Harness) -> Vec<Finding> {
    let (layout, root) = (&harness.layout, &harness.layout.root);
    if !root.join(MANIFEST).exists() {
        return Vec::new();
    }
    let package = match read_json(root, MANIFEST) {
        Ok((_, package)) => package,
        Err(problem) => return vec![super::unreadable(&problem)],
    };
    let nested = std::cell::LazyCell::new(|| {
        let files = scripts::nested_packages(root);
        files
            .iter()
            .flat_map(|file| read_json(root, file))
            .map(|(_, package)| package)
            .collect::<Vec<_>>()
    });
    let others = [
        &layout.contract,
        &layout.handoff,
        &layout.gate,
        &layout.powershell_gate,
    ]
    .into_iter()
    .flatten();
    let mut findings = Vec::new();
    for (file, text) in harness.texts(layout.instructions.iter().chain(others)) {
        let is_gate = file.ends_with(".sh") || file.ends_with(".ps1");
        for (line, number) in text
            .lines()
            .zip(1..)
            .filter(|(line, _)| !(is_gate && line.trim_start().starts_with('#')))
        {
            for name in scripts::demanded_by(line) {
                let defines = |package: &serde_json::Value| package["scripts"].get(name).is_some();
                if !defines(&package) && !nested.iter().any(defines) {
                    findings.push(AuditRule::MissingCommand.at(
                        file,
                        number,
                        format!("{MANIFEST} has no script `{name}`"),
                    ));
                }
            }
        }
    }
    findings
}
