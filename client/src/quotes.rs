//! Windows PowerShell does not escape the quotes inside an argument, so the usual rules for a command line drop them.
//! The line itself still has them.

use std::ffi::OsString;

/// This process's arguments, less its name.
pub fn arguments() -> Vec<OsString> {
    #[cfg(windows)]
    {
        // SAFETY: the line is terminated, and lives as long as the process.
        let line = unsafe {
            widestring::U16CStr::from_ptr_str(
                windows_sys::Win32::System::Environment::GetCommandLineW(),
            )
        };
        if let Some(words) = unescaped_words(&line.to_string_lossy()) {
            return words.into_iter().skip(1).map(Into::into).collect();
        }
    }
    std::env::args_os().skip(1).collect()
}

/// The words of a line that has bare quotes inside one. `None` for a line that the usual rules read rightly.
#[cfg(any(windows, test))]
fn unescaped_words(line: &str) -> Option<Vec<String>> {
    // A word is put in quotes if it has a space outside its own. JSON with none is left bare.
    let word = lab_base::pattern!(
        r#"(?sx) ^ (?: "(?<wrapped> (?: [^"] | "[^"\s][^"]*" | "" )*? )" | (?<json> [\[{] (?: [^"\s] | "[^"]*" )* ) | (?<plain> [^"\s]+ ) ) (?:\s+|$)"#
    );
    let (mut words, mut rest, mut has_bare_quotes) = (Vec::new(), line.trim(), false);
    while !rest.is_empty() {
        let found = word.captures(rest)?;
        let text = found.iter().skip(1).flatten().next()?.as_str();
        // A quote that is doubled or has a backslash was escaped by someone who knew the rules.
        has_bare_quotes |= text.replace("\"\"", "").contains('"');
        words.push(text.to_owned());
        rest = &rest[found[0].len()..];
    }
    (has_bare_quotes && !line.contains("\\\"")).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::unescaped_words;

    #[test]
    fn bare_quotes_stay_in_their_word() {
        for (line, words) in [
            (
                r#"lab x "The key is "id", not "a b"" y"#,
                &["lab", "x", r#"The key is "id", not "a b""#, "y"][..],
            ),
            (
                r#""C:\a b\lab.exe" "{"command": "echo hi", "e": ""}""#,
                &[r"C:\a b\lab.exe", r#"{"command": "echo hi", "e": ""}"#],
            ),
            (
                r#"lab {"a":"b c"} "d e""#,
                &["lab", r#"{"a":"b c"}"#, "d e"],
            ),
            (
                r#"lab ""id" is it" "a b" "c""#,
                &["lab", r#""id" is it"#, "a b", "c"],
            ),
        ] {
            assert_eq!(unescaped_words(line).unwrap(), words, "{line}");
        }
    }

    #[test]
    fn a_line_that_follows_the_usual_rules_is_left_to_them() {
        for line in [
            r#"lab "a b" "" "c""#,
            r#"lab "say \"hi\"""#,
            r#"lab "say ""hi""""#,
            r#"lab --file="a b""#,
            r#"lab "a b"\c"#,
        ] {
            assert_eq!(unescaped_words(line), None, "{line}");
        }
    }
}
