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

/// The lines with any words that come before a text's first checkbox. A code block counts as one.
pub fn before_boxes(text: &str) -> Vec<String> {
    let lines = blocks(text).into_iter().map(|block| match block {
        Block::Line(line) => line.trim().to_owned(),
        Block::Code { text, .. } => format!("```{text}"),
    });
    let lines = lines.take_while(|line| !regex!(r"^\S+\s+\**\[.?\][^(]").is_match(line));
    lines
        .filter(|line| line.contains(char::is_alphanumeric))
        .collect()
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

/// The level of a caption that holds a number. Any other lies one deeper.
pub const CAPTION: usize = 7;

/// The text cut at each heading, and at each caption: a short line that is all bold, ends in a
/// colon, or is underlined.
pub fn outline(text: &str) -> Vec<Section<'_>> {
    let caption = regex!(concat!(
        r"(?m)^(\*\*[^*\n]+\*\*(?: ?[:：]| [^\s\w]+| \(.*\))?|[^-+*>|#\s\d][^\n]{0,40}[:：])[ \t]*$",
        r"|^([^-+*>|#\s][^\n]{0,60})\n(?:===+|----+)[ \t]*$"
    ));

    let mut parts = Vec::new();
    for mut section in sections(text) {
        let (whole, body) = (section.whole, section.body);
        let is_literal =
            |event: &Event<'_>| matches!(event, Event::Start(Tag::CodeBlock(_)) | Event::Html(_));
        let events = Parser::new(body).into_offset_iter();
        let literal: Vec<_> = events.filter(|(event, _)| is_literal(event)).collect();

        // Where the latest part and its body begin, within `whole`.
        let offset = whole.len() - body.len();
        let (mut start, mut body_start) = (0, offset);
        for found in caption.captures_iter(body) {
            let (Some(line), Some(heading)) = (found.get(0), found.get(1).or(found.get(2))) else {
                continue;
            };
            if literal.iter().any(|(_, span)| span.contains(&line.start())) {
                continue;
            }

            section.whole = &whole[start..offset + line.start()];
            section.body = &whole[body_start..offset + line.start()];
            parts.push(section);

            (start, body_start) = (offset + line.start(), offset + line.end());
            let has_number = regex!(r"^\D{0,24}\d.*[^:*：]\**$").is_match(heading.as_str());
            section = Section {
                level: CAPTION + usize::from(!has_number),
                heading: heading.as_str(),
                body: &whole[body_start..],
                whole: &whole[start..],
            };
        }
        parts.push(section);
    }
    parts
}

/// The attributes and the content of each `<name>` that begins a line outside a code block. The
/// content may hold bare `<` and `&`, which an XML parser would reject.
pub fn elements<'a>(text: &'a str, name: &str) -> Vec<(&'a str, &'a str)> {
    let end = format!("</{name}>");
    let element = |block: Block<'a>| {
        let Block::Line(line) = block else {
            return None;
        };
        let tag = regex!(r"^\s*<(\w+)( [^>]*|)>").captures(line)?;
        let attributes = tag.get(2).filter(|_| tag[1] == *name)?;
        let start = line.as_ptr().addr() - text.as_ptr().addr() + tag[0].len();
        Some((attributes.as_str(), text[start..].split(&end).next()?))
    };
    blocks(text).into_iter().filter_map(element).collect()
}

/// What stands between the first `<name>` and `</name>`, with its escapes undone.
pub fn element(text: &str, name: &str) -> Option<String> {
    let (_, rest) = text.split_once(&format!("<{name}>"))?;
    let (content, _) = rest.split_once(&format!("</{name}>"))?;
    let content = content.trim().replace("&lt;", "<").replace("&gt;", ">");
    Some(content.replace("&quot;", "\"").replace("&amp;", "&"))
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
