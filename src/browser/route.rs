//! A page and the steps to take on it, as in `/notes; width 375; click "Share"; see "Copied"`.

use crate::util::text::{self, regex};

const USUAL_WIDTH: u32 = 1280;
const MOST_STEPS: usize = 40;
pub const HOW_TO_WRITE: &str =
    r#"steps are: width N, click "…", fill "…" "…", press KEY, see "…" and not "…""#;

#[derive(Debug, Clone, PartialEq)]
pub struct Route {
    /// It begins with one slash.
    pub path: String,
    pub steps: Vec<Step>,
    /// It has no `see` or `not`, so its pictures are compared.
    pub is_for_looks: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Width(u32),
    Click(String),
    Fill { field: String, text: String },
    Press(String),
    See(String),
    Not(String),
}

impl Route {
    pub fn home() -> Self {
        Self {
            path: "/".to_owned(),
            steps: Vec::new(),
            is_for_looks: false,
        }
    }

    /// The error says what cannot be read.
    pub fn parse(line: &str) -> Result<Self, String> {
        let line = line.replace(['“', '”'], "\"");
        let parts = regex!(r#"("(\\.|[^"\\])*"|[^;])+"#).find_iter(&line);
        let mut parts = parts
            .map(|part| part.as_str().trim())
            .filter(|part| !part.is_empty());

        let path = parts.next().unwrap_or("/").trim_matches(['"', '\'', '`']);
        if regex!(r"^([\w+.-]+:|[/\\]\s*[/\\])|\s").is_match(path) {
            return Err(format!(
                "`{}` is no path on the app: write it as /notes",
                text::fit(path, 80)
            ));
        }
        let steps: Vec<Step> = parts.map(Step::parse).collect::<Result<_, _>>()?;
        if steps.len() > MOST_STEPS {
            return Err(format!("it has more than {MOST_STEPS} steps"));
        }
        Ok(Self {
            is_for_looks: !steps.iter().any(Step::is_assertion),
            path: format!(
                "/{}",
                if path == "." {
                    ""
                } else {
                    path.trim_start_matches('/')
                }
            ),
            steps,
        })
    }

    /// That of its window when it is opened.
    pub fn first_width(&self) -> u32 {
        match self.steps.first() {
            Some(Step::Width(width)) => *width,
            _ => USUAL_WIDTH,
        }
    }
}

impl Step {
    fn parse(step: &str) -> Result<Self, String> {
        let (verb, rest) = step.split_once(' ').unwrap_or((step, ""));
        let quoted =
            regex!(r#""((?:\\.|[^"\\])*)"|^'(.*?)'(?:\s|$)|'(.*)'$"#).captures_iter(rest.trim());
        let texts = quoted.filter_map(|found| {
            Some(
                found
                    .iter()
                    .skip(1)
                    .flatten()
                    .next()?
                    .as_str()
                    .replace("\\\"", "\""),
            )
        });
        let mut texts: Vec<String> = texts.collect();
        if texts.is_empty() {
            texts.push(rest.trim().to_owned());
        }

        match (&*verb.to_lowercase(), &texts[..]) {
            (_, [first, ..]) if first.trim().is_empty() => None,
            ("width", [width]) => width
                .trim_end_matches("px")
                .parse()
                .ok()
                .filter(|width| (200..=4000).contains(width))
                .map(Self::Width),
            ("click", [name]) => Some(Self::Click(name.clone())),
            ("fill", [field, text]) => Some(Self::Fill {
                field: field.clone(),
                text: text.clone(),
            }),
            ("press", [key]) => Some(Self::Press(key.clone())),
            ("see", [text]) => Some(Self::See(text.clone())),
            ("not", [text]) => Some(Self::Not(text.clone())),
            _ => None,
        }
        .ok_or_else(|| {
            format!(
                "the step `{}` cannot be read; {HOW_TO_WRITE}",
                text::fit(step, 80)
            )
        })
    }

    pub fn is_assertion(&self) -> bool {
        matches!(self, Self::See(_) | Self::Not(_))
    }

    /// What it looks for on the page.
    pub fn sought(&self) -> Option<&str> {
        match self {
            Self::Click(text)
            | Self::Fill { field: text, .. }
            | Self::See(text)
            | Self::Not(text) => Some(text),
            Self::Width(_) | Self::Press(_) => None,
        }
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Width(width) => write!(f, "width {width}"),
            Self::Click(name) => write!(f, "click \"{name}\""),
            Self::Fill { field, text } => write!(f, "fill \"{field}\" \"{text}\""),
            Self::Press(key) => write!(f, "press {key}"),
            Self::See(text) => write!(f, "see \"{text}\""),
            Self::Not(text) => write!(f, "not \"{text}\""),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_a_path_on_the_app_and_its_steps() {
        for (line, expected) in [
            ("/", Some("/")),
            (".", Some("/")),
            ("notes?a=1; WIDTH 375px;", Some("/notes?a=1|width 375")),
            (
                r#"/; fill "Note" "a; b"; press Enter"#,
                Some(r#"/|fill "Note" "a; b"|press Enter"#),
            ),
            (
                "/; click 'Share'; see “It's done”; not Error",
                Some(r#"/|click "Share"|see "It's done"|not "Error""#),
            ),
            (r#"/; fill "Note" """#, Some(r#"/|fill "Note" """#)),
            ("https://example.com/", None),
            ("//example.com", None),
            ("file:///etc/hosts", None),
            ("/; hover \"Share\"", None),
            ("/; see \"\"", None),
            ("/; width 0", None),
        ] {
            let route = Route::parse(line).ok();
            let parts = route.map(|route| {
                [
                    vec![route.path],
                    route.steps.iter().map(Step::to_string).collect(),
                ]
                .concat()
            });
            assert_eq!(
                parts.map(|parts| parts.join("|")).as_deref(),
                expected,
                "{line}"
            );
        }
    }
}
