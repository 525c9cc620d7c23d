//! Reads code and its tests in JavaScript, TypeScript, Python, Rust and Go.
//! Nothing here touches a file.
//!
//! It goes by syntax trees, because a pattern takes a comment or a string for code, and cannot tell
//! where a test ends.

mod assertions;
mod definitions;
pub mod hollow;
mod languages;
pub mod mutants;
pub mod names;
mod outline;
pub mod revision;
pub mod special_cases;
pub mod splice;
mod syntax;
mod tables;
#[cfg(test)]
mod tests;
pub mod uses;

pub use assertions::Body;
pub use languages::Skip;
use outline::Outline;
pub use outline::Test;
use tree_sitter::{Node, Parser, Tree};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    /// With JSX, and with the types of `.tsx` files.
    JavaScript,
    TypeScript,
    Python,
    Rust,
    Go,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "js" | "mjs" | "cjs" | "jsx" | "tsx" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "py" => Self::Python,
            "rs" => Self::Rust,
            "go" => Self::Go,
            _ => return None,
        })
    }

    fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::JavaScript => tree_sitter_typescript::LANGUAGE_TSX.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Python => tree_sitter_python::LANGUAGE.into(),
            Self::Rust => tree_sitter_rust::LANGUAGE.into(),
            Self::Go => tree_sitter_go::LANGUAGE.into(),
        }
    }
}

/// One version of a file, in a language that we can read.
pub struct Source {
    language: Language,
    /// All of it is there for the tests' sake. Of other files, only Rust's hold tests.
    is_test_file: bool,
    /// A `.tsx` file is, though its grammar is JavaScript's.
    is_typescript: bool,
    text: String,
    tree: Tree,
    outline: Outline,
}

impl Source {
    pub fn parse(path: &str, text: &str) -> Option<Self> {
        let language = Language::of(path)?;
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).ok()?;

        let mut source = Self {
            language,
            is_test_file: names::is_test_file(path),
            is_typescript: language == Language::TypeScript || path.ends_with(".tsx"),
            text: text.to_owned(),
            tree: parser.parse(text, None)?,
            outline: Outline::default(),
        };
        source.outline = Outline::of(&source);
        Some(source)
    }

    pub fn tests(&self) -> &[Test] {
        &self.outline.tests
    }

    /// The lines that end the process with success, which a test runner takes for a pass. With
    /// `at_load`, only those that do so before any test can run.
    pub fn exits(&self, at_load: bool) -> Vec<usize> {
        let mut calls = syntax::descendants(self.root());
        calls.retain(|call| languages::is_exit(self, *call));
        if at_load {
            calls.retain(|call| languages::runs_at_load(self, *call));
        }
        calls.into_iter().map(syntax::line).collect()
    }

    /// Whether two versions differ only in comments, docstrings and layout.
    pub fn has_same_code(&self, other: &Self) -> bool {
        !self.root().has_error() && syntax::code(self) == syntax::code(other)
    }

    /// Whether the grammar could not read some of it.
    pub fn has_error(&self) -> bool {
        self.root().has_error()
    }

    fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    fn text_of(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The text of one of a node's fields. It is empty if there is none.
    fn field(&self, node: Node<'_>, name: &str) -> &str {
        let child = node.child_by_field_name(name);
        child.map_or("", |child| self.text_of(child))
    }
}
