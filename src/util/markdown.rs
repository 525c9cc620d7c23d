//! The parts of a Markdown file that skills and imports need: front matter, sections and list
//! items.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use serde_json::Value;

use crate::util::error::{Error, Result};
use crate::util::text::{self, regex};

/// Markdown that may have been copied from a terminal or a web page, whose colours and hard spaces
/// hide its structure.
pub fn tidy(text: &str) -> String {
    text::clean(text).replace('\u{a0}', " ")
}

/// The YAML front matter, or null when there is none, and the text after it.
pub fn front_matter(text: &str) -> Result<(Value, &str)> {
    let Some(block) =
        regex!(r"(?s)\A\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\z)").captures(text)
    else {
        return Ok((Value::Null, text));
    };

    let value = yaml(block.get(1).map_or("", |yaml| yaml.as_str())).map_err(|error| {
        let cause = error.cause.replacen("it", "its front matter", 1);
        Error::new(cause).hint("mend the lines between the two `---`")
    })?;
    Ok((value, &text[block[0].len()..]))
}

pub fn yaml(yaml: &str) -> Result<Value> {
    // People write `assignee: @dev`, `description: Use when: asked` and tabs. YAML allows none of
    // them.
    let mended = || {
        let spaced = regex!(r"(?m)^\t+").replace_all(yaml, |tabs: &regex_lite::Captures<'_>| {
            "  ".repeat(tabs[0].len())
        });
        let unquoted = regex!(r#"(?m)^(\s*(?:- |[\w-]+: +))([@`].*|\[@.*|[^\s"'\[{>|].*: .*)$"#);
        let quote = |parts: &regex_lite::Captures<'_>| {
            format!("{}{}", &parts[1], Value::from(parts[2].trim()))
        };

        unquoted.replace_all(&spaced, quote).into_owned()
    };

    let value = serde_saphyr::from_str(yaml)
        .or_else(|error| serde_saphyr::from_str(&mended()).map_err(|_| error));
    value.map_err(|error: serde_saphyr::Error| {
        let cause = error.to_string();
        let first_line = cause.lines().next().unwrap_or_default();
        Error::new(format!("it is not YAML: {}", text::fit(first_line, 160)))
    })
}

/// Models put a ` ```bash ` block inside a ` ```markdown ` one. CommonMark ends the outer block
/// with the inner, and takes the rest of the file for code. This makes such an outer fence longer.
pub fn with_nested_fences(text: &str) -> String {
    let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
    // The lines of the fences that are open, outermost first.
    let mut open: Vec<usize> = Vec::new();
    let mut has_inner = false;

    for at in 0..lines.len() {
        let Some(language) = lines[at].trim().strip_prefix("```") else {
            continue;
        };
        if language.contains('`') {
            continue;
        }

        if open.is_empty() || !language.is_empty() {
            has_inner = !open.is_empty();
            open.push(at);
        } else if let Some(start) = open.pop()
            && open.is_empty()
            && has_inner
        {
            lines[start] = lines[start].replacen("```", "````", 1);
            lines[at] = lines[at].replacen("```", "````", 1);
        }
    }
    lines.concat()
}

pub enum Block<'a> {
    Line(&'a str),
    Code { language: String, text: String },
}

/// The lines of a text, with each fenced block as one piece.
pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut read = 0;
    let mut is_fenced = false;

    for (event, span) in Parser::new(text).into_offset_iter() {
        match (event, blocks.last_mut()) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))), _) => {
                blocks.extend(
                    text[read.min(span.start)..span.start]
                        .lines()
                        .map(Block::Line),
                );
                blocks.push(Block::Code {
                    language: language.to_lowercase(),
                    text: String::new(),
                });
                read = span.end;
                is_fenced = true;
            }
            (Event::Text(code), Some(Block::Code { text, .. })) if is_fenced => *text += &code,
            _ => is_fenced = false,
        }
    }

    blocks.extend(text[read..].lines().map(Block::Line));
    blocks
}

/// The first text between backticks, and what follows it.
pub fn code_span(line: &str) -> Option<(&str, &str)> {
    let (_, rest) = line.split_once('`')?;
    rest.split_once('`')
}

pub struct Section<'a> {
    /// 0 for the text before the first heading.
    pub level: usize,
    pub heading: &'a str,
    pub body: &'a str,
    /// The heading's own line and the body.
    pub whole: &'a str,
}

impl Section<'_> {
    pub fn is(&self, name: &str) -> bool {
        self.heading.to_lowercase().contains(name)
    }
}

/// The text cut at each heading. A `#` inside a code fence is not one.
pub fn sections(text: &str) -> Vec<Section<'_>> {
    let mut headings = vec![(0, 0..0)];
    headings.extend(
        Parser::new(text)
            .into_offset_iter()
            .filter_map(|(event, span)| match event {
                Event::Start(Tag::Heading { level, .. }) if text[span.clone()].starts_with('#') => {
                    Some((level as usize, span))
                }
                _ => None,
            }),
    );
    let ends = headings
        .iter()
        .skip(1)
        .map(|(_, span)| span.start)
        .chain([text.len()]);
    let section = |((level, span), end): (&(usize, std::ops::Range<usize>), usize)| Section {
        level: *level,
        heading: text[span.clone()].trim().trim_matches('#').trim(),
        body: &text[span.end.min(end)..end],
        whole: &text[span.start..end],
    };

    headings.iter().zip(ends).map(section).collect()
}

#[derive(Debug, Default)]
pub struct Item {
    /// `None` for an item without a checkbox.
    pub checked: Option<bool>,
    /// The item's own source, without its marker and the items below it.
    pub text: String,
    pub parent: Option<usize>,
}

/// The list items of a text, each before those nested in it.
pub fn items(text: &str) -> Vec<Item> {
    let mut spans = Vec::<(std::ops::Range<usize>, Option<usize>)>::new();
    let mut open = Vec::<usize>::new();
    for (event, span) in Parser::new_ext(text, Options::empty()).into_offset_iter() {
        match event {
            Event::Start(Tag::Item) => {
                if let Some(&parent) = open.last() {
                    spans[parent].0.end = spans[parent]
                        .0
                        .end
                        .min(span.start)
                        .max(spans[parent].0.start);
                }

                spans.push((span, open.last().copied()));
                open.push(spans.len() - 1);
            }
            Event::End(pulldown_cmark::TagEnd::Item) => drop(open.pop()),
            _ => {}
        }
    }

    let item = |(span, parent): (std::ops::Range<usize>, Option<usize>)| {
        let source = text.get(span).unwrap_or_default();
        let marker = regex!(r"^\s*(?:[-*+]|\d+[.)])\s*(?:\[([ xX])\](?:\s+|$))?").captures(source);
        let checked = marker
            .as_ref()
            .and_then(|marker| marker.get(1))
            .map(|mark| mark.as_str() != " ");
        let lines: Vec<&str> = source[marker.map_or(0, |marker| marker[0].len())..]
            .lines()
            .map(str::trim)
            .collect();
        Item {
            checked,
            text: without_comments(&lines.join("\n")),
            parent,
        }
    };

    spans.into_iter().map(item).collect()
}

pub fn without_comments(text: &str) -> String {
    regex!(r"(?s)<!--.*?-->\n?")
        .replace_all(text, "")
        .trim()
        .to_owned()
}
