//! Takes credentials out of text before it is stored. It goes by shape and by name, never by
//! entropy, since commit hashes and ids are what checkpoints are made of.

use lab_protocol::Context;
pub use lab_protocol::REDACTED as MARK;
use regex::Captures;
use serde_json::Value;

use crate::pattern;

/// Credentials that their issuers made recognisable.
const ISSUED: &str = r"(?x)
    -----BEGIN[A-Z0-9\ ]*PRIVATE\ KEY[A-Z\ ]*----- (?s:.*?) (?: -----END[A-Z0-9\ ]*----- | \z )
  | https://hooks\.slack\.com/[A-Za-z0-9/_-]{20,}
  | https://discord(?:app)?\.com/api/webhooks/[A-Za-z0-9/_-]{20,}
  | (?-u:\b) (?:
        sk-(?:ant|proj|svcacct|admin|or|live|test)-[A-Za-z0-9_-]{12,} | sk-[A-Za-z0-9_-]{32,} | sk-[A-Za-z0-9]{20,}
      | [sr]k_(?:live|test)_[A-Za-z0-9]{10,} | whsec_[A-Za-z0-9+/=]{20,}
      | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_[A-Za-z0-9_]{20,} | gl(?:pat|rt|dt|ptt)-[A-Za-z0-9_-]{16,}
      | xox[abeprs]-[A-Za-z0-9-]{10,} | xapp-[0-9]-[A-Za-z0-9-]{10,}
      | (?:AKIA|ASIA)[A-Z0-9]{16} (?: [\s,:/]+ [A-Za-z0-9/+]{40} )?
      | AIza[A-Za-z0-9_-]{30,} | ya29\.[A-Za-z0-9_.-]{20,} | GOCSPX-[A-Za-z0-9_-]{20,}
      | (?:npm|hf|gsk|shpat|dop_v1)_[A-Za-z0-9]{30,} | xai-[A-Za-z0-9]{30,}
      | pypi-AgE[A-Za-z0-9_-]{20,} | oy2[a-z0-9]{43} | dapi[0-9a-f]{32} | hvs\.[A-Za-z0-9_-]{24,}
      | SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,} | AGE-SECRET-KEY-1[A-Z0-9]{40,}
      | eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*
    )";

/// Places where whatever stands is a credential. Each alternative has one group: the credential.
const PLACED: &str = r#"(?xi)
    ://[^\s/:@]*: ([^\s/]+) @
  | authorization["']?\s*[:=]\s*["']?(?:bearer|basic|token|negotiate)\s+ ([a-z0-9._~+/=-]{6,})
  | (?-u:\b)bearer\s+ ([a-z0-9._~+/-]*[0-9][a-z0-9._~+/-]{7,}=* | [a-z0-9._~+/-]{20,}=*)
  | [?&]sig= ([a-z0-9%+/=]{16,})
  | (?-u:\b)curl\s[^|;\n]*?(?:-u|--user)[\s=]["']?[^\s:]+: ([^\s"']+)
  | (?-u:\b)(?:mysql(?:dump)?\s[^|;\n]*?(?-i:-p) | sshpass\s+-p\s*) ([^\s-]\S*)
  | ConvertTo-SecureString\s+(?:-String\s+)?["'] ([^"']+)
  | (?:key|name)=["'][\w.:-]*(?:password|secret|token|api_?key)["']\s+value=["'] ([^"']+)
  | <(?:password|secret|token|apikey)> ([^<\s]+) </
  | (?-u:\b)(?:set-)?cookie:\s*[\w.-]+= ([^\s;"']{8,})
  | (?-i: (?-u:\b)(?:[A-Z0-9]+_)*(?:KEY|SECRET|TOKEN|PASSWORD|PAT)(?:_[A-Z0-9]+)* ) (?:=|:\s) ["']? ([a-z0-9+/_-]*[a-z0-9+/]{16,}[a-z0-9+/_=-]*)
"#;

/// A name that announces a credential, what joins it to its value, and the value.
const NAMED: &str = r#"(?xi)
    (?<flag> (?:^|\s)--? )?
    (?<name> [a-z0-9_.-]*
        (?: (?<password> pass(?:word|wd|phrase) | [_.-]pass | pwd | contrase(?:ñ|n)a | 密码 | 口令 )
          | secret | token | credentials? | clave | 密钥 | 令牌
          | (?:api|access|account|private|secret|auth|signing|encryption|master|licen[cs]e)[\ _.-]?key ) )
    ["']? (?<joint> \s*(?::=|=>|=|:|：|是|为)\s* | \s+(?:is|was|es)\s+ | \s+ )
    (?<value> "[^"\n]+" | '[^'\n]+' | [^\s"'`,;&=:，。；][^\s"'`,;&，。；]* )
"#;

/// Takes out what looks like a credential, and the values that it knows to be one. A program's message may
/// quote such a value with nothing around it to give it away.
#[derive(Clone, Default)]
pub struct Redactor {
    values: Vec<String>,
}

impl Redactor {
    /// One that knows each of the caller's variables that is named like a credential.
    pub fn new(caller: &Context) -> Self {
        let names = pattern!(r"(?i)(?:secret|token|passw(?:or)?d|apikey|_(?:key|pass|pwd|pat))$");
        // A plain word, such as the password `postgres`, would be taken out of every sentence.
        let is_telling = |value: &str| {
            let is_word = value.len() < 16 && value.chars().all(|c| c.is_ascii_lowercase());
            value.len() >= 8 && !is_word && !value.starts_with('/')
        };
        let secret = caller
            .env
            .iter()
            .filter(|(name, value)| names.is_match(name) && is_telling(value));
        Self {
            values: secret.map(|(_, value)| value.clone()).collect(),
        }
    }

    /// `text` with each credential replaced by [`MARK`].
    pub fn text(&self, text: &str) -> String {
        by_shape(
            &self
                .values
                .iter()
                .fold(text.to_owned(), |text, value| text.replace(value, MARK)),
        )
    }

    /// Whether `text` holds a credential.
    pub fn finds(&self, text: &str) -> bool {
        self.text(text) != text
    }

    /// The same for every text in a JSON value.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields
                .iter_mut()
                .for_each(|(name, value)| self.field(name, value)),
            _ => {}
        }
    }

    /// The same for one field, whose name can be all that gives a credential away.
    pub fn field(&self, name: &str, value: &mut Value) {
        self.json(value);
        if value.is_string() && by_shape(&format!("{name}: {value}")) == format!("{name}: {MARK}") {
            *value = MARK.into();
        }
    }
}

fn by_shape(text: &str) -> String {
    let (issued, placed, named) = (pattern!(ISSUED), pattern!(PLACED), pattern!(NAMED));
    let text = issued.replace_all(text, MARK);
    let mut text = placed
        .replace_all(&text, |found: &Captures| {
            let (whole, secret) = (found.get_match(), found.iter().skip(1).flatten().next());
            match secret.filter(|secret| !is_reference(secret.as_str())) {
                Some(secret) => [
                    &text[whole.start()..secret.start()],
                    MARK,
                    &text[secret.end()..whole.end()],
                ]
                .concat(),
                None => whole.as_str().to_owned(),
            }
        })
        .into_owned();
    // The search goes on from a harmless value, since that may be the next name: `the token password=…`.
    let mut from = 0;
    while let Some(found) = named.captures_at(&text, from) {
        let value = found.name("value").expect("not optional").range();
        from = value.start;
        if names_a_secret(&found) {
            text.replace_range(value, MARK);
            from += MARK.len();
        }
    }
    text
}

/// Whether a file's name says that it is made of credentials.
pub fn is_kept_in(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    let (stem, extension) = (
        name.split('.').next().unwrap_or(""),
        name.rsplit('.').next().unwrap_or(""),
    );
    let is_data = stem == extension
        || ["json", "yaml", "yml", "toml", "ini", "xml", "txt"].contains(&extension);
    name.starts_with(".env") && !["example", "sample", "template"].contains(&extension)
        || name.contains('.')
            && [
                "env", "pem", "key", "npmrc", "netrc", "pgpass", "pypirc", "tfvars",
            ]
            .contains(&extension)
        || ["secrets", "credentials", "id_rsa", "id_ecdsa", "id_ed25519"].contains(&stem) && is_data
}

/// Tells `password=hunter2` from `unexpected token: identifier` and `the password is hashed`.
fn names_a_secret(found: &Captures) -> bool {
    let (name, joint, written) = (&found["name"], &found["joint"], &found["value"]);
    let value = written
        .trim_matches(['"', '\''])
        .trim_end_matches(['.', ')']);
    if is_reference(value) || ["PWD", "OLDPWD"].contains(&name) && value.starts_with('/') {
        return false;
    }
    let is_password = found.name("password").is_some();
    let length = value.chars().count();
    let is_call = value.contains('(') && written.ends_with([')', '(']) || value.contains("::");
    let mixed = value.is_ascii()
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic());
    let is_quoted = written.starts_with(['"', '\'']);
    match joint.trim() {
        "" if found.name("flag").is_some() => {
            !value.starts_with('-') && (is_password && length >= 4 || mixed || length >= 16)
        }
        "=" if joint == "=" => !is_call && (is_password || length >= 6),
        "=" | ":=" | "=>" | ":" | "：" if is_quoted => is_password || length >= 8,
        "=" | ":=" | "=>" | ":" | "：" if is_password => {
            !is_call
                && (length >= 12 && value.is_ascii()
                    || length >= 4 && value.contains(|c: char| c.is_ascii_digit()))
        }
        "" => mixed && !is_call && length >= if is_password { 7 } else { 20 },
        _ => mixed && !is_call && length >= if is_password { 6 } else { 8 },
    }
}

/// Stands for a value and is none: a variable, a placeholder, an empty value or the name of a hash.
fn is_reference(value: &str) -> bool {
    const WORDS: [&str; 9] = [
        "null",
        "none",
        "nil",
        "true",
        "false",
        "undefined",
        "argon2",
        "argon2id",
        "sha256",
    ];
    let variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '('])
            || name.starts_with("env:")
            || name.chars().all(|c| c.is_ascii_uppercase() || c == '_')
    });
    variable
        || value.starts_with(MARK)
        || [('<', '>'), ('%', '%'), ('{', '}')]
            .iter()
            .any(|&(open, close)| value.starts_with(open) && value.ends_with(close))
        || value.chars().all(|c| "*.…".contains(c))
        || WORDS.iter().any(|word| word.eq_ignore_ascii_case(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_the_words_around_them_stay() {
        let tail = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8";
        let issued = [
            "sk-ant-api03-",
            "sk-a_b-",
            "ghp_",
            "github_pat_",
            "glpat-",
            "xoxb-",
            "sk_live_",
            "AIza",
            "npm_",
            "hf_",
        ];
        for prefix in issued {
            assert_eq!(
                by_shape(&format!("用{prefix}{tail} here")),
                "用[redacted] here"
            );
        }
        for (text, stored) in [
            (concat!("id AKIA", "IOSFODNN7EXAMPLE."), "id [redacted]."),
            (
                concat!("a -----BEGIN RSA ", "PRIVATE KEY----- MIIE cut short"),
                "a [redacted]",
            ),
            (
                concat!(
                    "AKIA",
                    "IOSFODNN7EXAMPLE,wJalrXUtnFEMI/K7MDENG/",
                    "bPxRfiCYEXAMPLEKEY"
                ),
                "[redacted]",
            ),
            ("postgres://app:p@ss@db/x", "postgres://app:[redacted]@db/x"),
            (
                "-H 'Authorization: Basic YWxhZGRpbjpv'",
                "-H 'Authorization: Basic [redacted]'",
            ),
            (
                "Server=db;Password=letmein;Pooling=true",
                "Server=db;Password=[redacted];Pooling=true",
            ),
            (
                "AWS_SECRET_ACCESS_KEY=wJalr/K7MDENG make",
                "AWS_SECRET_ACCESS_KEY=[redacted] make",
            ),
            (r#"{"api_key": "abcdefghij"}"#, r#"{"api_key": [redacted]}"#),
            (
                "deploy --token abc123 --fast",
                "deploy --token [redacted] --fast",
            ),
            ("the token password=abc", "the token password=[redacted]"),
            ("the password is hunter2", "the password is [redacted]"),
            ("la contraseña: gato1234", "la contraseña: [redacted]"),
            ("密码是abc12345，别外传", "密码是[redacted]，别外传"),
            (
                "STRIPE_KEY=4eC39HqLyjWDarjtT1zdp7dc go",
                "STRIPE_KEY=[redacted] go",
            ),
            (
                "SECRET_KEY_BASE: 0f3a9c27d81b4e56a7c0",
                "SECRET_KEY_BASE: [redacted]",
            ),
            (
                r#"<add key="ClearTextPassword" value="letmein" />"#,
                r#"<add key="ClearTextPassword" value="[redacted]" />"#,
            ),
            (
                "<Password>letmein</Password>",
                "<Password>[redacted]</Password>",
            ),
            (
                "Cookie: sid=31d4d96e407aad42; x=1",
                "Cookie: sid=[redacted]; x=1",
            ),
            ("la clave es gato1234", "la clave es [redacted]"),
            (
                "curl -s -u bob:letmein https://x",
                "curl -s -u bob:[redacted] https://x",
            ),
        ] {
            assert_eq!(by_shape(text), stored);
            assert_eq!(by_shape(stored), stored);
        }
    }

    #[test]
    fn no_surroundings_keep_a_credential() {
        let pieces = [
            "password",
            "token",
            "=",
            ": ",
            " ",
            "\"",
            "'",
            "--",
            "://",
            "@",
            "密码是",
            "ñ",
            "\n",
            "$X",
            "a1b2c3d4",
            MARK,
        ];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let mut noise = || {
                (0..random.usize(..8))
                    .map(|_| random.choice(pieces).unwrap())
                    .collect::<String>()
            };
            let text = format!("{} ghp_{} {}", noise(), "Zq".repeat(18), noise());
            assert!(!by_shape(&text).contains("Zq"), "{text}");
        }
    }

    #[test]
    fn talk_about_credentials_stays() {
        for text in [
            "unexpected token: identifier",
            "The password is hashed with argon2",
            "max_tokens=100000 and token == expected",
            "let token = lexer.next()",
            "export API_KEY=$VAULT_KEY",
            "fixed in 83f297a1c9d04b6e83f297a1c9d04b6e83f297a1 (sem-0b0e1c52-7d3a-4a8e-9a54-0c6f6f3f9d11)",
            "task-scheduler-implementation-notes at http://localhost:8080/a@b",
            "error CS1519: Invalid token 'int' in class",
            "Token::Ident2024 and CancellationToken cancellationToken",
            "Bearer tokens expire hourly",
            "CACHE_KEY=build-2024-linux-x64, y la clave es estable",
        ] {
            assert_eq!(by_shape(text), text);
        }
    }
}
