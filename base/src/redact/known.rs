//! Credentials that are known by their value: those of variables, and of a project's files.

use super::MARK;
use super::shapes::{is_reference, looks_random};
use crate::pattern;

/// So many characters at either end of a random value give it away.
const TELLING_END: usize = 10;

/// The credential in a variable: its value if its name says so, or the password in an address.
pub fn named<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let secret = value
        .split_once("://")
        .and_then(|(_, rest)| {
            Some(
                rest.split('/')
                    .next()?
                    .rsplit_once('@')?
                    .0
                    .split_once(':')?
                    .1,
            )
        })
        .or_else(|| is_secret_name(name).then_some(value))?;
    // A plain word, such as the password `postgres`, would be taken out of every sentence.
    let is_word = secret.len() < 16 && secret.chars().all(|c| c.is_ascii_lowercase());
    let is_path = secret.starts_with(['/', '~']) && !looks_random(secret)
        || crate::paths::has_drive(&secret.replace('\\', "/"));
    (secret.len() >= 8 && !is_word && !is_path && !is_reference(secret)).then_some(secret)
}

/// `API_KEY_PROD` is one. `TOKEN_URL` and `GIT_CONFIG_KEY_0` are only about one, or about another kind of key.
fn is_secret_name(name: &str) -> bool {
    const PARTS: [&str; 7] = [
        "SECRET",
        "TOKEN",
        "PASSWORD",
        "PASSWD",
        "APIKEY",
        "PASSPHRASE",
        "CREDENTIAL",
    ];
    const WORDS: [&str; 7] = ["KEY", "PASS", "PWD", "PAT", "SALT", "DSN", "WEBHOOK"];
    const ABOUT: [&str; 16] = [
        "ALGORITHM",
        "DIR",
        "ENDPOINT",
        "FILE",
        "FORMAT",
        "HEADER",
        "HELPER",
        "HOST",
        "ID",
        "NAME",
        "PATH",
        "PREFIX",
        "STORE",
        "TTL",
        "TYPE",
        "URL",
    ];
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '.', '-', ':']).collect();
    let says_so = PARTS.iter().any(|part| name.contains(part))
        || words.len() > 1 && words.iter().any(|word| WORDS.contains(word));
    let is_about_one =
        words.last().is_some_and(|last| ABOUT.contains(last)) && !words.contains(&"WEBHOOK");
    says_so && !is_about_one && !name.starts_with("GIT_CONFIG_")
}

/// The credentials in a `.env` file. Whatever looks random there is one, under any name.
pub fn in_env_file(text: &str) -> impl Iterator<Item = &str> {
    let line = pattern!(
        r#"(?mR)^[ \t]*(?:export[ \t]+)?([A-Za-z0-9_.-]+)[ \t]*[=:][ \t]*(?:"([^"]*)"|'([^']*)'|(.*?)[ \t]*(?:[ \t]#.*)?$)"#
    );
    line.captures_iter(text).filter_map(|found| {
        let (_, [name, value]) = found.extract();
        named(name, value).or(looks_random(value).then_some(value))
    })
}

/// `text` less a value. Test frameworks shorten a long one to its ends, so each of those goes too.
pub fn without(text: &str, value: &str) -> String {
    let mut text = text.replace(value, MARK);
    let plain_runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    if value.contains(|c: char| !c.is_ascii_alphanumeric())
        && plain_runs.into_iter().all(|run| text.contains(run))
    {
        text = escaped(value).map_or(text.clone(), |forms| {
            forms.replace_all(&text, MARK).into_owned()
        });
    }
    if value.is_ascii() && value.len() > TELLING_END {
        let starts = (TELLING_END..value.len())
            .rev()
            .map(|length| &value[..length]);
        let ends = (1..=value.len() - TELLING_END).map(|skipped| &value[skipped..]);
        let shortest = [&value[..TELLING_END], &value[value.len() - TELLING_END..]];
        if shortest.iter().any(|end| text.contains(end)) && looks_random(value) {
            text = starts
                .chain(ends)
                .fold(text, |text, part| text.replace(part, MARK));
        }
    }
    text
}

/// A value as a program quotes it: with backslashes, as `\u00f1` or `\xc3\xb1`, or as in an address.
fn escaped(value: &str) -> Option<regex::Regex> {
    let form = |c: char| match c.is_ascii_alphanumeric() {
        true => c.to_string(),
        false => format!(
            r"(?:\\*{}|\\+[nrt]|(?:\\+u[0-9a-fA-F]{{4}}|(?:\\+x|%)[0-9a-fA-F]{{2}}){{1,4}})",
            regex::escape(&c.to_string())
        ),
    };
    regex::Regex::new(&value.chars().map(form).collect::<String>()).ok()
}

pub fn is_env_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_sample = ["example", "sample", "template", "dist"]
        .iter()
        .any(|word| name.contains(word));
    (name.starts_with(".env") || name.ends_with(".env") || name.starts_with(".dev.vars"))
        && !is_sample
}

/// Whether a file's name says that it is made of credentials.
pub fn is_kept_in(path: &str) -> bool {
    const ENDINGS: [&str; 13] = [
        "git-credentials",
        "htpasswd",
        "key",
        "netrc",
        "npmrc",
        "p8",
        "pem",
        "pgpass",
        "ppk",
        "pypirc",
        "s3cfg",
        "tfstate",
        "tfvars",
    ];
    const STEMS: [&str; 8] = [
        "credentials",
        "id_dsa",
        "id_ecdsa",
        "id_ed25519",
        "id_rsa",
        "kubeconfig",
        "secret",
        "secrets",
    ];
    let name = crate::paths::file_name(path).to_ascii_lowercase();
    let (stem, ending) = (
        name.split('.').next().unwrap_or(""),
        name.rsplit('.').next().unwrap_or(""),
    );
    let is_data =
        stem == ending || ["json", "yaml", "yml", "toml", "ini", "xml", "txt"].contains(&ending);
    is_env_file(&name)
        || name.contains('.') && ENDINGS.contains(&ending)
        || STEMS.contains(&stem) && is_data
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_env_file_gives_its_credentials_and_not_its_settings() {
        let text = "# local\r\nNODE_ENV=development\r\nexport API_KEY_PROD = \"two words 99\" # why\r\n\
                    MAPS=k9Fq2LmZx81VbTe4RwYc7HnD # maps\r\nDB=postgres://app:Maple-Drift@db/shop\r\n\
                    TOKEN_URL=https://example.com/token\r\nDB_PASSWORD=postgres\r\nSSH_KEY=/home/me/.ssh/id\r\n";
        let found: Vec<&str> = in_env_file(text).collect();
        assert_eq!(
            found,
            ["two words 99", "k9Fq2LmZx81VbTe4RwYc7HnD", "Maple-Drift"]
        );
    }

    #[test]
    fn a_value_goes_even_if_a_framework_has_shortened_it() {
        let value = "k9Fq2LmZx81VbTe4RwYc7HnDa1B2c3D4e5F6g7H8";
        let text = "assert 'k9Fq2LmZx81V...2c3D4e5F6g7H8' == 'k9'";
        assert_eq!(
            without(text, value),
            "assert '[redacted]...[redacted]' == 'k9'"
        );
        for shown in [
            r"contrase\xf1a\\2931",
            r"contrase\u00f1a\\2931",
            r"contrase\xc3\xb1a\\2931",
            "contrase%C3%B1a%5C2931",
        ] {
            assert_eq!(
                without(&format!("[{shown}]"), r"contraseña\2931"),
                "[[redacted]]"
            );
        }
    }
}
