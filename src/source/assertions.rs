//! Tells whether a test asserts anything.
//!
//! It errs towards yes. A call to a helper that it cannot see into counts as an assertion.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use super::languages::{self, Kind, Part};
use super::{Language, Source, syntax};
use crate::util::text::regex;

/// How many helpers deep an assertion is looked for.
const DEEPEST: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Body {
    Asserts,
    /// It runs code, and fails only if that throws.
    AssertsNothing,
    /// It does nothing, or only makes a show of asserting.
    Empty,
}

/// What a file's tests may call to do their asserting for them.
pub(super) struct Helpers<'s> {
    source: &'s Source,
    /// The file's own functions.
    defined: BTreeMap<&'s str, Node<'s>>,
    /// What it imports from assertion libraries and from other test code.
    imported: BTreeSet<&'s str>,
    /// It imports other test code whose names cannot be told from the rest.
    has_unseen: bool,
}

impl<'s> Helpers<'s> {
    pub fn of(source: &'s Source) -> Self {
        let mut helpers = Self {
            source,
            defined: BTreeMap::new(),
            imported: BTreeSet::new(),
            has_unseen: false,
        };
        for node in syntax::descendants(source.root()) {
            let value = node.child_by_field_name("value").unwrap_or(node);
            if value.kind().contains("function") {
                helpers.defined.insert(source.field(node, "name"), value);
            }
        }
        for item in syntax::items(source.root()) {
            if let Part::Support(Kind::Import) = languages::part(source, &item) {
                helpers.import(item.node);
            }
        }
        helpers
    }

    fn import(&mut self, node: Node<'s>) {
        let source = self.source;
        let text = source.text_of(node);
        let is_own_crate = regex!(r"^(pub )?(mod \w+;|use (crate|common)::)").is_match(text);
        let is_from_helpers = regex!(concat!(
            r#"assert|chai|helper|support|harness|common|testing|\btests?[./_-]|supertest"#,
            r#"|conftest|['"]\./utils?\b|^from (\.\w*|utils?) import"#
        ));

        if source.language == Language::Rust {
            self.has_unseen |= source.is_test_file && is_own_crate;
        } else if is_from_helpers.is_match(text) && source.language != Language::Go {
            self.imported.extend(syntax::names(source, node));
        }
    }

    /// Reads a test's function, and gives the tokens of each assertion.
    pub fn read(&self, function: Node<'_>) -> (Body, Vec<Vec<String>>) {
        let Some(body) = function.child_by_field_name("body") else {
            return (Body::Asserts, Vec::new());
        };
        let parameters = self.parameters(function);
        let asserts = |node: &Node<'_>| self.is_assertion(*node, &parameters, 0);

        let reached = self.reached(body);
        let mut assertions: Vec<Node<'_>> = reached.iter().copied().filter(asserts).collect();
        assertions.retain(|node| !self.is_vacuous(*node));
        let tokens = |node: &Node<'_>| syntax::tokens(self.source, whole_assertion(*node));

        let kind = if !assertions.is_empty() {
            Body::Asserts
        } else if syntax::descendants(body).iter().any(asserts) || !self.does_work(&reached) {
            Body::Empty
        } else {
            Body::AssertsNothing
        };
        (kind, assertions.iter().map(tokens).collect())
    }

    /// A test's context, callback or fixtures.
    fn parameters(&self, function: Node<'_>) -> Vec<&'s str> {
        let list = function.child_by_field_name("parameters");
        let list = list.or(function.child_by_field_name("parameter"));
        list.map(|list| syntax::names(self.source, list))
            .unwrap_or_default()
    }

    /// The nodes of a body, without those after a return or under a handler that swallows failures.
    fn reached<'t>(&self, body: Node<'t>) -> Vec<Node<'t>> {
        let swallows = regex!(concat!(
            r"catch *(\(\w*\))? *\{\s*(//.*|/\*.*\*/)?\s*\}$",
            r"|except( (Exception|BaseException|AssertionError))?:\s*pass$"
        ));
        let is_closed = |node: Node<'t>| {
            node.kind() == "try_statement" && swallows.is_match(self.source.text_of(node))
        };
        if !body.kind().contains("block") {
            return syntax::descendants(body);
        }

        let mut reached = Vec::new();
        for item in syntax::items(body) {
            reached.extend(syntax::descendants_but(item.node, is_closed));
            if regex!(r"^return\b").is_match(self.source.text_of(item.node)) {
                break;
            }
        }
        reached
    }

    fn does_work(&self, nodes: &[Node<'_>]) -> bool {
        let prints = regex!(r"^(console\.\w+|e?print(ln)?|fmt\.Print\w*|t\.Logf?)$");
        nodes.iter().any(|node| match syntax::callee(*node) {
            Some(callee) => !prints.is_match(self.source.text_of(callee)),
            None => regex!(r"import|new_|subscript|let_|_declaration").is_match(node.kind()),
        })
    }

    fn is_assertion(&self, node: Node<'_>, parameters: &[&str], depth: usize) -> bool {
        match node.kind() {
            "assert_statement" | "raise_statement" | "throw_statement" | "try_expression" => true,
            "property_identifier" => self.source.text_of(node) == "should",
            _ => syntax::callee(node).is_some() && self.is_asserting_call(node, parameters, depth),
        }
    }

    fn is_asserting_call(&self, call: Node<'_>, parameters: &[&str], depth: usize) -> bool {
        let source = self.source;
        let names = syntax::callee(call).map(|callee| syntax::names(source, callee));
        let names = names.unwrap_or_default();
        let (Some(first), Some(last)) = (names.first(), names.last()) else {
            return false;
        };

        let asserting = regex!(concat!(
            r"(?i)assert|^expect|^should|^verify|^check|^must|^(raises|warns|deprecated_call)$",
            r"|^fail|^(panic|unreachable)$|^unwrap(_err)?$|snapshot|^(get|find)(All)?By"
        ));
        if asserting.is_match(first) || asserting.is_match(last) || self.imported.contains(first) {
            return true;
        }
        if call.kind() == "macro_invocation" {
            return !regex!(r"^(e?print(ln)?|dbg|vec|format|json|matches)$").is_match(last);
        }
        if let Some(helper) = self.defined.get(last) {
            return depth < DEEPEST && self.helper_asserts(*helper, depth + 1);
        }
        self.has_unseen || self.uses_context(call, &names, parameters)
    }

    fn helper_asserts(&self, helper: Node<'_>, depth: usize) -> bool {
        let parameters = self.parameters(helper);
        let mut nodes = syntax::descendants(helper).into_iter();
        nodes.any(|node| self.is_assertion(node, &parameters, depth))
    }

    /// `t.Errorf(…)`, `done(error)` and an inherited `self.compare(…)` all may fail the test, and
    /// so may whatever is handed `t`.
    fn uses_context(&self, call: Node<'_>, names: &[&str], parameters: &[&str]) -> bool {
        let harmless = regex!(concat!(
            r"^(Logf?|Parallel|Helper|Cleanup|TempDir|Setenv|Run|Skip\w*|subTest|addCleanup",
            r"|diagnostic|test|skip|todo|after|before)$"
        ));
        let is_context =
            |name: &str| parameters.contains(&name) && ["t", "tb", "self", "done"].contains(&name);
        let arguments = syntax::arguments(call);

        let is_called = match names {
            [function] => parameters.contains(function) && !arguments.is_empty(),
            [context, method] => is_context(context) && !harmless.is_match(method),
            _ => false,
        };
        let mut handed = arguments.iter().map(|node| self.source.text_of(*node));
        is_called || handed.any(is_context)
    }

    /// Whether an assertion holds whatever the code does: `assert True`, `expect(a).toBe(a)`.
    fn is_vacuous(&self, assertion: Node<'_>) -> bool {
        let whole = whole_assertion(assertion);
        let tokens = syntax::tokens(self.source, whole);
        let line = tokens.join(" ");
        if !regex!(r"^(self \. |t \. )?(assert|expect|require)").is_match(&line)
            || regex!(r"(?i)\b(false|fail|assertions|not\w*)\b").is_match(&line)
        {
            return false;
        }

        let own_word = regex!(concat!(
            r"^(self|t|assert\w*|expect|require|ok|to([A-Z]\w*)?|be|is|True",
            r"|(strict|deep|deepStrict)?[eE]qual)$"
        ));
        let mut names = syntax::names(self.source, whole);
        names.retain(|name| !own_word.is_match(name));
        match names[..] {
            [] => regex!(r#"\b([tT]rue|\d+)\b|""#).is_match(&line),
            [one, other] => one == other && is_bare_comparison(&tokens, one),
            _ => false,
        }
    }
}

/// Nothing is done to `name` but to compare it.
fn is_bare_comparison(tokens: &[String], name: &str) -> bool {
    let is_called = |pair: &[String]| pair[0] == name && ["(", "."].contains(&pair[1].as_str());
    let is_plain = |token: &String| regex!(r"^([A-Za-z_]\w*|[().!]|===?)$").is_match(token);
    !tokens.windows(2).any(is_called) && tokens.iter().all(is_plain)
}

/// `expect(a)` with the `.toBe(b)` after it.
fn whole_assertion(node: Node<'_>) -> Node<'_> {
    let is_link = |node: &Node<'_>| ["member_expression", "call_expression"].contains(&node.kind());
    let chain = std::iter::successors(Some(node), |node| node.parent().filter(is_link));
    chain.last().unwrap_or(node)
}
