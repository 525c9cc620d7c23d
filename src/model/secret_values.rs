//! Tells the secrets in an env file, or in a login that a tool saved, from the ordinary values.

use percent_encoding::percent_decode_str;

use crate::git::names::file_name;
use crate::util::secrets::Secret;
use crate::util::text::regex;

/// A shorter value may well be a word that honest work uses too.
const SHORTEST: usize = 16;
/// What a tool saved as a login, or a host's password, is no such word.
const SHORTEST_LOGIN: usize = 8;

pub const LOGIN_FILES: [&str; 5] = [
    ".npmrc",
    ".pypirc",
    ".netrc",
    ".yarnrc.yml",
    ".git-credentials",
];

pub fn is_login_file(path: &str) -> bool {
    LOGIN_FILES.contains(&file_name(path))
}

pub fn in_login_file(text: &str) -> Vec<Secret> {
    let login = regex!(
        r#"(?im)^[^#;\n]*?(_auth(?:token)?|_password|npmAuth(?:Token|Ident)|\bpassword)\s*[=:\s]\s*["']?([^\s"']+)"#
    );
    let found = login.captures_iter(text).map(|found| Secret {
        name: found[1].trim_start_matches('_').to_owned(),
        value: found[2].to_owned(),
    });
    let in_urls = text
        .lines()
        .filter_map(|line| password_in_url("password", line.trim()));
    found
        .chain(in_urls)
        .filter(|secret| secret.value.len() >= SHORTEST_LOGIN && !secret.value.contains("${"))
        .collect()
}

pub fn in_env_file(text: &str) -> Vec<Secret> {
    let assignment = regex!(
        r#"(?m)^[ \t#]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^\r\n]*))"#
    );
    let mut secrets = Vec::new();
    for found in assignment.captures_iter(text) {
        let name = &found[1];
        let value = match (found.get(2).or(found.get(3)), found.get(4)) {
            (Some(quoted), _) => quoted.as_str(),
            (_, bare) => bare
                .and_then(|bare| bare.as_str().split(" #").next())
                .unwrap_or_default(),
        };
        // A key of several lines may be printed with either kind of line break.
        let lines = regex!(r"\\n|\r?\n")
            .split(value)
            .filter(|line| !line.starts_with("-----"));
        secrets.extend(lines.filter_map(|line| in_value(name, line.trim())));

        // A connection string has fields of its own.
        let fields = regex!(r";(\w+)=([^;]+)").captures_iter(value);
        let fields = fields.filter_map(|field| in_value(&field[1], &field[2]));
        secrets.extend(fields.map(|field| Secret {
            name: name.to_owned(),
            ..field
        }));
    }

    let keys: Vec<Secret> = secrets.iter().flat_map(keys_within).collect();
    secrets.extend(keys);

    let decoded = secrets.iter().filter_map(|secret| {
        let value = percent_decode_str(&secret.value)
            .decode_utf8()
            .ok()?
            .into_owned();
        (value != secret.value).then(|| Secret {
            value,
            ..secret.clone()
        })
    });
    let decoded: Vec<Secret> = decoded.collect();
    [secrets, decoded].concat()
}

/// A key may be repeated without what stands around it, as in `Bearer KEY`, a list or a URL.
fn keys_within(secret: &Secret) -> Vec<Secret> {
    let pieces = secret.value.split([' ', ',', '?', '&', '=']);
    let is_part = |piece: &&str| *piece != secret.value.trim_end_matches('=');
    let is_key = |piece: &&str| piece.len() >= SHORTEST && looks_random(piece);
    let key = |piece: &str| Secret {
        name: secret.name.clone(),
        value: piece.to_owned(),
    };
    pieces.filter(is_part).filter(is_key).map(key).collect()
}

/// Whether a variable is named as a key, and its value is not a placeholder or the name of a thing.
fn is_named_as_secret(name: &str, value: &str) -> bool {
    let says_so = regex!(
        r"(?i)(key|token|secret|password|passwd|passphrase)s?(_|\d|$)|(^|_)(pass|pwd|salt)(_|$)"
    );
    let names_a_thing = regex!(
        r"(?i)(^|_)(storage|cache|cookie|local)_key$|_(name|header|prefix|type|algorithm|issuer|audience)$"
    );
    let is_placeholder =
        regex!(r"(?i)(^|[^a-z])(your|change.?(me|this)|replace|placeholder|example|x{6})");
    says_so.is_match(name) && !names_a_thing.is_match(name) && !is_placeholder.is_match(value)
}

fn in_value(name: &str, value: &str) -> Option<Secret> {
    let is_public = regex!(r"(?i)(^|_)(PUBLIC|PUBLISHABLE)(_|$)").is_match(name);
    if is_public || value.len() < SHORTEST || value.contains("${") {
        return None;
    }

    let is_named = is_named_as_secret(name, value);
    let is_secret = if value.contains("://") {
        if let Some(password) = password_in_url(name, value) {
            return Some(password);
        }
        let has_key =
            regex!(r"(?i)[?&]\w*(key|token|secret|password|sig)=[^&]{16}").is_match(value);
        has_key || ((is_named || name.to_uppercase().contains("WEBHOOK")) && looks_random(value))
    } else {
        let is_path = regex!(
            r"^(~|\.\.?)/|^(/[a-z_.-]+){2}|^[\w./-]+\.(json|pem|key|p8|p12|db|sqlite3?|txt)$"
        )
        .is_match(value);
        !is_path && (is_named || looks_random(value))
    };
    is_secret.then(|| Secret {
        name: name.to_owned(),
        value: value.to_owned(),
    })
}

/// A short password counts only together with its host, and not for this machine or a container.
fn password_in_url(name: &str, url: &str) -> Option<Secret> {
    let found = regex!(r"://[^/:@\s]*:([^/\s]+)@([^/:@\s]+)").captures(url)?;
    let (password, host) = (&found[1], &found[2]);
    let is_remote = host.contains('.')
        && !regex!(r"^(127\.|0\.0\.)|\.(local|localhost|internal)$").is_match(host);

    let value = if password.len() >= SHORTEST
        || (password.len() >= SHORTEST_LOGIN && switches(password) >= 4)
    {
        password.to_owned()
    } else if is_remote {
        format!("{password}@{host}")
    } else {
        return None;
    };
    Some(Secret {
        name: name.to_owned(),
        value,
    })
}

/// Words, dates and version numbers keep to one kind of character for a while.
pub fn looks_random(value: &str) -> bool {
    let is_uuid = regex!(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").is_match(value);
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    let is_random = |run: &str| {
        run.len() >= 12 && run.contains(|c: char| c.is_ascii_digit()) && switches(run) >= 5
    };
    !value.contains(' ') && (is_uuid || runs.any(is_random))
}

/// How often a text changes between digits, capitals and other characters.
fn switches(text: &str) -> usize {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    text.as_bytes()
        .windows(2)
        .filter(|pair| kind(&pair[0]) != kind(&pair[1]))
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(secrets: Vec<Secret>) -> String {
        secrets
            .into_iter()
            .map(|secret| secret.value)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn keys_are_told_from_ordinary_values() {
        for (line, expected) in [
            ("API_KEY=correct-horse-battery", "correct-horse-battery"),
            ("export SESSION='q8Zr2mXv91LpT4kW'\r", "q8Zr2mXv91LpT4kW"),
            (
                "A=9f86d081884c7d659a2f # the sandbox",
                "9f86d081884c7d659a2f",
            ),
            (
                "PEM_KEY=\"-----BEGIN\\nAAAAbbbbCCCCdddd\\n-----END\"",
                "AAAAbbbbCCCCdddd",
            ),
            ("DB=postgres://app:x9Tq2LmZ7a@db/app", "x9Tq2LmZ7a"),
            (
                "DB=postgres://app:hunter@db.example.com/app",
                "hunter@db.example.com",
            ),
            (
                "WEBHOOK=https://example.com/h/q8Zr2mXv91LpT4kW",
                "https://example.com/h/q8Zr2mXv91LpT4kW",
            ),
            ("DB=postgres://postgres:postgres@localhost:5432/app", ""),
            ("TOKEN_URL=https://example.com/oauth/token", ""),
            ("KEY_FILE=./keys/service-account.json", ""),
            ("NEXT_PUBLIC_KEY=q8Zr2mXv91LpT4kW", ""),
            ("MODEL=some-model-3-5-20241022", ""),
            ("TOKENIZER=some-base-multilingual", ""),
            ("JWT_SECRET=your-secret-key-here", ""),
            ("TOKEN_STORAGE_KEY=myapp_access_token", ""),
            ("# OLD_KEY=correct-horse-battery", "correct-horse-battery"),
            (
                "DB=pg://a:Zq8Lm3Xv7R%40t2@db/a",
                "Zq8Lm3Xv7R%40t2 Zq8Lm3Xv7R@t2",
            ),
            (
                "TOKEN='Bearer q8Zr2mXv91LpT4kW'",
                "Bearer q8Zr2mXv91LpT4kW q8Zr2mXv91LpT4kW",
            ),
            (
                "API=https://a.example?key=q8Zr2mXv91LpT4kW",
                "https://a.example?key=q8Zr2mXv91LpT4kW q8Zr2mXv91LpT4kW",
            ),
            ("PASSWORD=short", ""),
            ("# API_KEY is needed for the tests", ""),
        ] {
            assert_eq!(values(in_env_file(line)), expected, "{line}");
        }
    }

    #[test]
    fn a_saved_login_is_told_from_a_setting() {
        for (text, expected) in [
            ("//example.com/:_authToken=made-up-token", "made-up-token"),
            (
                "[pypi]\nusername = me\npassword = made-up-word",
                "made-up-word",
            ),
            (
                "machine example.com login me password made-up-word",
                "made-up-word",
            ),
            ("//example.com/:_authToken=${NPM_TOKEN}", ""),
            ("save-exact=true\nalways-auth=true", ""),
        ] {
            assert_eq!(values(in_login_file(text)), expected, "{text}");
        }
    }
}
