//! Credentials that their shape, their place or the name beside them gives away.

use regex::Captures;

use super::MARK;
use crate::pattern;

/// Credentials that their issuers made recognisable.
const ISSUED: &str = r"(?x)
    -----BEGIN[A-Z0-9\ ]*PRIVATE\ KEY[A-Z\ ]*----- (?: (?s:.*?) -----END[A-Z0-9\ ]*----- | [A-Za-z0-9+/=\s\\:,-]* )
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
  | :// ([a-z0-9_-]{20,}) @
    | [a-z0-9]: ([^\s:@"']+) @tcp\(
    | [?&](?:sig|signature|key|auth|appid|x-amz-signature)= ([a-z0-9%+/=_-]{16,})
    | (?:subscription|app)[_-]key\s*[:=]\s*(?:base64:)? ([a-z0-9+/]{24,}=*)
    | (?-u:\b)pass\s*:\s*["'] ([^\s"']{8,}) ["']
    | identified\s+by\s+' ([^']+)
    | with\s+password\s*=?\s*N?' ([^']+)
    | -pass(?:in|out)\s+pass: (\S+)
  | --(?:t?otp|token-code|2fa-code)[\s=]+ ([0-9]{4,})
    | (?-u:\b)redis-cli\s[^|;\n]*?-a\s+ ([^\s-]\S*)
  | (?-u:\b)curl\s[^|;\n]*?(?:-u|--user)[\s=]["']?[^\s:]+: ([^\s"']+)
  | (?-u:\b)(?:mysql(?:dump)?\s[^|;\n]*?(?-i:-p) | sshpass\s+-p\s*) ([^\s-](?:\S*[^\s;])?)
  | ConvertTo-SecureString\s+(?:-String\s+)?["'] ([^"']+)
  | (?:key|name)=["'][\w.:-]*(?:password|secret|token|api_?key)["']\s+value=["'] ([^"']+)
  | <(?:[a-z]+:)?(?:password|secret|token|apikey)(?:\s[^<>]*)?> ([^<\s]+) </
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
    ["']? (?<joint> [\ \t]*(?::=|=>|=|:|：|是|为)[\ \t]* | \s+(?:is|was|es)\s+ | [\ \t]+ )
    (?<value> "[^"\n]+" | '[^'\n]+' | [^\s"'`,;&=:，。；][^\s"'`,;&，。；]* )
"#;

/// A word that says that a credential may follow on its line.
const CUE: &str = r"(?x)
    (?i: pass(?:word|wd|phrase) | pwd | secret | token | credential | contrase | clave | login | bearer | jwt | hmac
       | apikey | getconnection | authori[sz]ation | basicauth | (?:require|store|key)pass | mysql | sqlcmd | /user: )
    | (?:^|[^a-z]) (?:key|auth|pass) (?:[^a-z]|$) | (?:Key|Auth|Pass) (?:[^a-z]|$) | (?:^|[^A-Z]) (?:KEY|AUTH|PASS) (?:[^A-Z]|$)";

/// Printable, with no quote, bracket of a tag, backslash or comma.
const WORD: &str = r"[!#-&(-+\--;=?-\[\]-_a-~]{8,}";

const PASSWORD_NEARBY: &str = r"(?i)(?:pass(?:word|wd|phrase)?|pwd|secret|login).{0,30}$";
const ALGORITHM: &str =
    r"(?i)^sha[0-9]+-|pbkdf2|hmacsha|^[a-z_]*(?:sha|aes|utf|base|oauth|pkcs)[-_]?[0-9]+[a-z_]*$";

/// It keeps the text's lines where they are.
pub fn by_shape(text: &str) -> String {
    let (issued, placed, named) = (pattern!(ISSUED), pattern!(PLACED), pattern!(NAMED));
    let text = issued.replace_all(text, |found: &Captures| {
        MARK.to_owned() + &"\n".repeat(found[0].matches('\n').count())
    });
    let text = placed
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
    let (mut kept, mut copied, mut from) = (String::with_capacity(text.len()), 0, 0);
    while let Some(found) = named.captures_at(&text, from) {
        let value = found.name("value").expect("not optional").range();
        from = value.start;
        if names_a_secret(&found, &text[..found.get_match().start()]) {
            let quote = text[value.clone()]
                .get(..1)
                .filter(|first| ["\"", "'"].contains(first))
                .unwrap_or("");
            kept.extend([&text[copied..value.start], quote, MARK, quote]);
            (copied, from) = (value.end, value.end);
        }
    }
    kept += &text[copied..];
    kept.split_inclusive('\n').map(after_a_cue).collect()
}

/// Code and prose have too many ways to give a name a value to list them. So after a word such as `apiKey`, whatever
/// on that line looks like a key or a password goes.
fn after_a_cue(line: &str) -> String {
    let cue = line
        .contains(|c: char| c.is_ascii_digit())
        .then(|| pattern!(CUE).find(line))
        .flatten();
    let Some(cue) = cue else {
        return line.to_owned();
    };
    let redact = |found: &Captures| {
        let (word, before) = (&found[0], &line[..found.get_match().start()]);
        let (whole, is_quoted) = (word, before.ends_with(['"', '\'', '`', '>']));
        let word = if is_quoted {
            word
        } else {
            word.trim_end_matches(['.', ')', ';'])
        };
        let is_mixed = [
            u8::is_ascii_lowercase,
            u8::is_ascii_uppercase,
            u8::is_ascii_digit,
        ]
        .iter()
        .all(|class| word.as_bytes().iter().any(class));
        let is_one_word = word.len() <= 40
            && !word.contains(['{', '}', '[', ']', '<', '>', '\\', '/', '=', ',', ';', ':']);
        let follows_its_name = || {
            is_quoted && pattern!(PASSWORD_NEARBY).is_match(before)
                || pattern!(r"(?i)pass(?:word)? $").is_match(before)
        };
        // Out of quotes, a word in one letter case is sooner a commit or an id.
        let is_key = looks_random(word) && (is_quoted || is_mixed && !word.contains('/'));
        let is_password = is_mixed
            && is_one_word
            && (word.contains(['!', '#', '$', '%', '&', '*', '@', '^']) && !word.contains('(')
                || follows_its_name());
        if (is_key || is_password)
            && before.len() > cue.start()
            && !is_reference(word)
            && !pattern!(ALGORITHM).is_match(word)
        {
            whole.replace(word, MARK)
        } else {
            whole.to_owned()
        }
    };
    pattern!(WORD).replace_all(line, redact).into_owned()
}

/// A generated key changes between letters and digits more often than any name does.
pub fn looks_random(word: &str) -> bool {
    let bytes = word.as_bytes();
    let changes = bytes.windows(2).filter(|pair| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
    });
    let longest_run = word
        .split(|c: char| !c.is_ascii_lowercase())
        .map(str::len)
        .max()
        .unwrap_or(0);
    let changes = changes.count();
    bytes.len() >= 16
        && bytes
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"+/=_.~-".contains(byte))
        && (changes >= 6 && changes * 8 >= bytes.len() || changes >= 4 && longest_run <= 5)
}

/// Tells `password=hunter2` from `unexpected token: identifier` and `the password is hashed`.
fn names_a_secret(found: &Captures, before: &str) -> bool {
    let (name, joint, written) = (&found["name"], &found["joint"], &found["value"]);
    let value = written
        .trim_matches(['"', '\''])
        .trim_end_matches(['.', ')', ':']);
    if is_reference(value)
        || name.ends_with("PublicKeyToken")
        || ["PWD", "OLDPWD"].contains(&name) && value.starts_with('/')
        || pattern!(r"^[.~]?/[a-z0-9_./-]+/[a-z0-9_.-]+$").is_match(value)
    {
        return false;
    }
    let is_password = found.name("password").is_some();
    let length = value.chars().count();
    let is_call = value.contains('(') && written.ends_with([')', '(']) || value.contains("::");
    let mixed = value.is_ascii()
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic());
    let is_quoted = written.starts_with(['"', '\'']);
    let is_argument = before.ends_with('(') || before.ends_with(", ") || before.ends_with("    ");
    if !is_quoted && is_code(value, is_argument) || is_quoted && is_about_one(value) {
        return false;
    }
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

/// Whether an unquoted value is an expression, as in `Client(token=args.token)`.
fn is_code(value: &str, is_argument: bool) -> bool {
    let is_name = value
        .chars()
        .all(|c| c.is_ascii_alphabetic() || "_.".contains(c));
    let is_call_or_index =
        pattern!(r"^[&*]?[A-Za-z_][A-Za-z_.:]*(?:[0-9]*<|[(\[]|\?\.)|^_*[ui][0-9]+$")
            .is_match(value);
    is_call_or_index
        || is_name
            && (is_argument
                || value.contains('.')
                || pattern!(CUE).is_match(value) && value.contains('_'))
}

/// Whether a quoted value is a label or a rule for a credential, as in `"forgotPassword": "Forgot your password?"`.
fn is_about_one(value: &str) -> bool {
    let is_words = value.contains([' ', '_', '-']) && !value.contains(|c: char| c.is_ascii_digit());
    is_words
        && pattern!(
            r"(?i)(?:password|token|credentials|contraseña)[?.!:]?$|(?:^| )(?:password|token) "
        )
        .is_match(value)
        || ["required|", "same-origin", "<|", "YOUR_", "your-", "your_"]
            .iter()
            .any(|start| value.starts_with(start))
}

/// Stands for a value and is none: a variable, a placeholder, an empty value or the name of a hash.
pub fn is_reference(value: &str) -> bool {
    const WORDS: [&str; 11] = [
        "password",
        "contraseña",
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
        || value
            .get(..MARK.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(MARK))
        || value.starts_with("{{")
        || value.ends_with("...")
        || value.ends_with("xxxxxx")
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
            (
                r#"{"api_key": "abcdefghij"}"#,
                r#"{"api_key": "[redacted]"}"#,
            ),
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
