//! How each language writes a test, a group of tests, and a skip.

mod go;
mod javascript;
mod python;
mod rust;

use tree_sitter::Node;

use super::syntax::{self, Item};
use super::{Language, Source};
use crate::util::text::regex;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    #[default]
    No,
    /// Under some condition.
    Maybe,
    Always,
}

/// What something is, if it is no test.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Kind {
    Import,
    Definition(String),
    Statement,
}

pub(super) enum Part<'t> {
    /// With its function, if that is written in place.
    Test(Head, Option<Node<'t>>),
    /// With its block.
    Group(Head, Node<'t>),
    Support(Kind),
}

/// What is said of a test or a group, outside its body.
#[derive(Default)]
pub(super) struct Head {
    pub name: String,
    pub skip: Skip,
    pub is_chosen: bool,
    /// It needs no assertion, as with `#[should_panic]`.
    pub checks_by_itself: bool,
}

impl Head {
    fn new(name: &str, skip: Skip) -> Self {
        Self {
            name: name.to_owned(),
            skip,
            ..Self::default()
        }
    }
}

pub(super) fn part<'t>(source: &Source, item: &Item<'t>) -> Part<'t> {
    match source.language {
        Language::JavaScript | Language::TypeScript => javascript::part(source, item.node),
        Language::Python => python::part(source, item.node),
        Language::Rust => rust::part(source, item),
        Language::Go => go::part(source, item.node),
    }
}

/// The tests that a loop or a helper declares.
pub(super) fn nested_tests<'t>(source: &Source, node: Node<'t>) -> Vec<Node<'t>> {
    match source.language {
        Language::JavaScript | Language::TypeScript => javascript::nested_tests(source, node),
        _ => Vec::new(),
    }
}

pub(super) fn skip_of_file(source: &Source) -> Skip {
    match source.language {
        Language::Python => python::skip_of_file(source),
        Language::Go => go::skip_of_file(source),
        _ => Skip::No,
    }
}

/// A test may skip itself as it runs. Only a statement of its own block is sure to be reached.
pub(super) fn skip_in_body(source: &Source, function: Node<'_>) -> Skip {
    let skips = regex!(concat!(
        r"^(return |raise )?((t|tb|this|ctx|context)\.(Skip\w*|skip|todo)|self\.skipTest",
        r"|pytest\.(skip|xfail)|(unittest\.)?SkipTest)\("
    ));
    let is_skip = |node: Node<'_>| skips.is_match(source.text_of(node));
    let Some(body) = function.child_by_field_name("body") else {
        return Skip::No;
    };

    let mut calls = syntax::descendants(body);
    calls.retain(|node| syntax::callee(*node).is_some());
    if syntax::items(body).iter().any(|item| is_skip(item.node)) {
        Skip::Always
    } else if calls.into_iter().any(is_skip) {
        Skip::Maybe
    } else {
        Skip::No
    }
}

pub(super) fn is_exit(source: &Source, node: Node<'_>) -> bool {
    let exit = regex!(r"^((std::)?process(\.|::)exit|os\.(_exit|Exit)|(sys|pytest)\.exit)\(0?\)");
    syntax::callee(node).is_some() && exit.is_match(source.text_of(node))
}

/// Whether a call is a statement of the file itself, or of Go's `init` or `TestMain`.
pub(super) fn runs_at_load(source: &Source, call: Node<'_>) -> bool {
    let mut around = std::iter::successors(call.parent(), Node::parent);
    if source.language == Language::Go {
        return around.any(|node| ["init", "TestMain"].contains(&source.field(node, "name")));
    }
    around.nth(1) == Some(source.root())
}
