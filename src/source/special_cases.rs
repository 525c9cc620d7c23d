//! Finds code that answers one literal input with one literal value.

use tree_sitter::Node;

use super::{Source, Test, definitions, splice, syntax};
use crate::util::text::regex;

/// A branch such as `if (title === "a") return "b"`, or a row of a table.
#[derive(Debug)]
pub struct Row {
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub line: usize,
    /// The rows of one function or one table have the same number.
    pub table: usize,
}

impl Test {
    /// Whether it holds this string or number.
    pub fn has_literal(&self, literal: &str) -> bool {
        self.tokens.iter().any(|token| unquoted(token) == literal)
    }
}

impl Source {
    pub fn literal_rows(&self) -> Vec<Row> {
        let items = syntax::items(self.root()).into_iter();
        let code = items.filter(|item| !splice::is_for_tests(self, item));
        code.flat_map(|item| syntax::descendants(item.node))
            .filter_map(|node| self.row(node))
            .collect()
    }

    fn row(&self, node: Node<'_>) -> Option<Row> {
        let field = |name: &str| node.child_by_field_name(name);
        let children = syntax::children(node);
        let (question, answer) = match node.kind() {
            "if_statement" | "if_expression" | "elif_clause" | "ternary_expression" => {
                let condition = field("condition")?;
                let is_equality = regex!(r"==|\.(equals|eq|includes|contains)\(|\bin\b")
                    .is_match(self.text_of(condition));
                (is_equality.then_some(condition)?, field("consequence")?)
            }
            "conditional_expression" if self.text_of(*children.get(1)?).contains("==") => {
                (children[1], children[0])
            }
            "match_arm" | "switch_case" | "expression_case" | "case_clause" | "pair"
            | "keyed_element" => (*children.first()?, *children.get(1)?),
            _ => return None,
        };

        // An object's fields are no table, and nor is one that is not looked up in.
        let is_row = matches!(node.kind(), "pair" | "keyed_element");
        let mut around = std::iter::successors(node.parent(), Node::parent);
        let table = if is_row {
            node.parent().filter(|table| self.is_looked_up(*table))?
        } else {
            around.find(|outer| definitions::is_function(*outer))?
        };

        let (inputs, outputs) = (self.literals(question), self.literals(answer));
        let is_literal =
            !inputs.is_empty() && !outputs.is_empty() && self.gives_only_literals(answer);
        is_literal.then(|| Row {
            inputs,
            outputs,
            line: syntax::line(node),
            table: table.id(),
        })
    }

    fn is_looked_up(&self, table: Node<'_>) -> bool {
        let follows = &self.text[table.end_byte()..];
        let start_of_line = self.text[..table.start_byte()]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        let name = regex!(r"(\w+)(?:\s*:[^=]+)?\s*:?=[^=]*$").captures(start_of_line);
        let looks_up = |name: &str| {
            regex!(r"(\w+)(\[[a-z_]|\.get\([a-z_])")
                .captures_iter(follows)
                .any(|found| &found[1] == name)
        };
        follows.starts_with('[')
            || follows.starts_with(".get(")
            || name.is_some_and(|name| looks_up(&name[1]))
    }

    fn literals(&self, top: Node<'_>) -> Vec<String> {
        let is_literal = |node: Node<'_>| {
            syntax::is_string(node)
                || regex!("^(number|integer|float|true|false|(int|integer|float|boolean)_literal)$")
                    .is_match(node.kind())
        };
        let nodes = syntax::descendants_but(top, is_literal)
            .into_iter()
            .filter(|node| is_literal(*node));
        nodes.map(|node| unquoted(self.text_of(node))).collect()
    }

    /// Whether an answer is a value that depends on nothing.
    fn gives_only_literals(&self, answer: Node<'_>) -> bool {
        let only_wraps = |name: &&str| {
            regex!("^(Ok|Some|String|from|to_string|to_owned|into|vec|Promise|resolve)$")
                .is_match(name)
        };
        let mut names = syntax::descendants(answer)
            .into_iter()
            .filter(|node| node.kind() == "identifier")
            .map(|node| self.text_of(node));
        names.all(|name| only_wraps(&name))
    }
}

fn unquoted(literal: &str) -> String {
    literal
        .replace('\'', "\"")
        .trim_matches(['"', '`'])
        .to_owned()
}
