//! A file's tests, and the code around them that they rely on.

use std::ops::RangeInclusive;

use tree_sitter::Node;

use super::assertions::{Body, Helpers};
use super::languages::{self, Kind, Part, Skip};
use super::syntax::{self, Item};
use super::{Language, Source, splice, tables};

/// Groups nested deeper than this are not looked into.
const DEEPEST: usize = 30;

#[derive(Debug, Clone)]
pub struct Test {
    pub name: String,
    pub lines: RangeInclusive<usize>,
    pub skip: Skip,
    pub body: Body,
    /// The suites, classes or modules around it.
    pub(super) group: String,
    pub(super) tokens: Vec<String>,
    /// The tokens of each of its assertions.
    pub(super) assertions: Vec<Vec<String>>,
    /// How many times a table makes it run them.
    rows: usize,
    /// It, or a group around it, is marked `only`.
    is_chosen: bool,
}

impl Test {
    /// Such as `a.test.js:4-9`.
    pub fn place_in(&self, path: &str) -> String {
        match (self.lines.start(), self.lines.end()) {
            (first, last) if first == last => format!("{path}:{first}"),
            (first, last) => format!("{path}:{first}-{last}"),
        }
    }

    /// How many different assertions it makes, counting each row of a table.
    pub fn count_assertions(&self) -> usize {
        let different: std::collections::BTreeSet<&Vec<String>> = self.assertions.iter().collect();
        different.len().max(usize::from(self.body == Body::Asserts)) * self.rows
    }

    /// Whether it passes on any panic, even that of a hollowed function.
    pub fn expects_any_panic(&self) -> bool {
        let mut pairs = self.tokens.windows(2);
        pairs.any(|pair| pair[0] == "should_panic" && pair[1] == "]")
    }

    /// The innermost suite, class or module around it.
    pub fn innermost_group(&self) -> &str {
        self.group.rsplit('/').next().unwrap_or_default()
    }

    pub fn reads_as(&self, other: &Self) -> bool {
        self.tokens == other.tokens
    }
}

/// What is not a test, in a file or a group of tests.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Support {
    pub group: String,
    pub kind: Kind,
    pub tokens: Vec<String>,
}

#[derive(Default)]
pub(super) struct Outline {
    pub tests: Vec<Test>,
    pub support: Vec<Support>,
}

/// What a test takes from the groups around it.
#[derive(Clone, Default)]
struct Around {
    group: String,
    skip: Skip,
    is_chosen: bool,
    depth: usize,
}

impl Outline {
    pub fn of(source: &Source) -> Self {
        let items = if source.is_test_file {
            syntax::items(source.root())
        } else if source.language == Language::Rust {
            splice::test_items(source)
        } else {
            return Self::default();
        };

        let mut reader = Reader {
            source,
            helpers: Helpers::of(source),
            outline: Self::default(),
        };
        let around = Around {
            skip: languages::skip_of_file(source),
            ..Around::default()
        };
        for item in &items {
            reader.read(item, &around);
        }

        let mut outline = reader.outline;
        outline.skip_unchosen();
        outline
    }

    fn skip_unchosen(&mut self) {
        if self.tests.iter().any(|test| test.is_chosen) {
            for test in self.tests.iter_mut().filter(|test| !test.is_chosen) {
                test.skip = Skip::Always;
            }
        }
    }
}

struct Reader<'s> {
    source: &'s Source,
    helpers: Helpers<'s>,
    outline: Outline,
}

impl Reader<'_> {
    fn read(&mut self, item: &Item<'_>, around: &Around) {
        match languages::part(self.source, item) {
            Part::Test(head, function) => self.read_test(item, head, function, around),
            Part::Group(head, body) if around.depth < DEEPEST => {
                let inside = Around {
                    group: format!("{}/{}", around.group, head.name),
                    skip: head.skip.max(around.skip),
                    is_chosen: head.is_chosen || around.is_chosen,
                    depth: around.depth + 1,
                };
                for item in syntax::items(body) {
                    self.read(&item, &inside);
                }
            }
            Part::Group(..) => {}
            Part::Support(kind) => {
                self.outline.support.push(Support {
                    group: around.group.clone(),
                    kind,
                    tokens: item.tokens(self.source),
                });
                for nested in languages::nested_tests(self.source, item.node) {
                    self.read(&Item::bare(nested), around);
                }
            }
        }
    }

    fn read_test(
        &mut self,
        item: &Item<'_>,
        head: languages::Head,
        function: Option<Node<'_>>,
        around: &Around,
    ) {
        let (mut body, assertions) = match function {
            Some(function) => self.helpers.read(function),
            None => (Body::Asserts, Vec::new()),
        };
        if head.checks_by_itself {
            body = Body::Asserts;
        }
        let own_skip = function.map(|function| languages::skip_in_body(self.source, function));

        self.outline.tests.push(Test {
            name: head.name,
            lines: syntax::line(item.node)..=item.node.end_position().row + 1,
            skip: head.skip.max(around.skip).max(own_skip.unwrap_or_default()),
            body,
            group: around.group.clone(),
            tokens: item.tokens(self.source),
            assertions,
            rows: tables::count_rows(self.source, item),
            is_chosen: head.is_chosen || around.is_chosen,
        });
    }
}
