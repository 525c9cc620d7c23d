//! Takes a change out of a file, but keeps the names that it adds.
//!
//! With the old file, a test of a new function would fail to load, however little it asserts. So a
//! new function stays with an empty body, a changed one gets its old body, and all else that could
//! be tested is as it was.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use tree_sitter::Node;

use super::definitions::{self, Definition, Shape};
use super::{Language, Source, splice, syntax};
use crate::util::text::regex;

pub struct Hollow {
    pub text: String,
    /// Without any, the old file would do as well.
    pub adds_names: bool,
    /// The lines of each part that differs from the new file, with its key.
    pub parts: Vec<(String, RangeInclusive<usize>)>,
}

struct Edit {
    key: String,
    bytes: Range<usize>,
    text: String,
}

struct Hollower<'s> {
    new: &'s Source,
    old: Option<&'s Source>,
    /// The old versions of all of the change's files, from which a function may have moved here.
    all_old: &'s [&'s Source],
    edits: Vec<Edit>,
    adds_names: bool,
}

/// The parts whose keys are `left_new` stay as `new` has them, because they did not compile.
pub fn hollow(
    new: &Source,
    old: Option<&Source>,
    all_old: &[&Source],
    left_new: &BTreeSet<String>,
) -> Hollow {
    let mut hollower = Hollower {
        new,
        old,
        all_old,
        edits: Vec::new(),
        adds_names: old.is_none(),
    };
    hollower.scope("", new.root(), old.map(Source::root));
    let Hollower {
        mut edits,
        adds_names,
        ..
    } = hollower;
    edits.retain(|edit| !left_new.contains(&edit.key));
    edits.sort_by_key(|edit| (edit.bytes.start, edit.bytes.end));

    let mut text = String::new();
    let mut parts = Vec::new();
    let (mut copied, mut line) = (0, 1);
    let count_lines = |text: &str| text.bytes().filter(|byte| *byte == b'\n').count();
    for edit in edits {
        let Some(unchanged) = new.text.get(copied..edit.bytes.start) else {
            continue;
        };
        let first_line = line + count_lines(unchanged);
        line = first_line + count_lines(&edit.text);
        text.extend([unchanged, &edit.text]);
        parts.push((edit.key, first_line..=line));
        copied = edit.bytes.end;
    }
    text += &new.text[copied..];

    // Old bodies need not fit new types, and hollow ones leave names unused.
    if new.is_typescript && !text.starts_with("#!") {
        text.insert_str(0, "// @ts-nocheck\n");
    }
    Hollow {
        text,
        adds_names,
        parts,
    }
}

impl<'s> Hollower<'s> {
    fn replace(&mut self, key: &str, bytes: Range<usize>, text: impl Into<String>) {
        self.edits.push(Edit {
            key: key.to_owned(),
            bytes,
            text: text.into(),
        });
    }

    fn is_compiled(&self) -> bool {
        matches!(self.new.language, Language::Rust | Language::Go)
    }

    /// A file, or the body of a class.
    fn scope(&mut self, path: &str, new_parent: Node<'s>, old_parent: Option<Node<'s>>) {
        let new = code_in(self.new, new_parent);
        let old = self
            .old
            .zip(old_parent)
            .map(|(old, parent)| code_in(old, parent))
            .unwrap_or_default();

        // For each old definition, where the new file has it. Namesakes are paired in order.
        let mut places: Vec<Option<usize>> = vec![None; old.len()];
        for (place, definition) in new.iter().enumerate() {
            let key = format!("{path}/{}#{place}", definition.name);
            match (0..old.len())
                .find(|at| places[*at].is_none() && old[*at].name == definition.name)
            {
                Some(at) => {
                    places[at] = Some(place);
                    self.changed(&key, definition, &old[at]);
                }
                None => self.added(&key, definition, old_parent.is_some()),
            }
        }
        if new_parent.kind() == "object" {
            return;
        }

        // What is gone comes back after whatever stood before it. What only tests have now is not gone.
        let present = definitions::within(self.new, new_parent);
        let mut after = new
            .first()
            .map(|first| first.item.bytes().start..first.item.bytes().start);
        let mut is_first = true;
        for (definition, place) in old.iter().zip(places) {
            if let Some(place) = place {
                let end = new[place].item.bytes().end;
                (after, is_first) = (Some(end..end), false);
            } else if let Some(text) = self.to_bring_back(definition, &present) {
                let indent = " ".repeat(definition.item.node.start_position().column);
                let text = if is_first {
                    format!("{text}\n{indent}")
                } else {
                    format!("\n{indent}{text}")
                };
                let end = new_parent.end_byte()
                    - usize::from(self.new.text_of(new_parent).ends_with('}'));
                let key = format!("{path}/gone {}", definition.name);
                self.replace(&key, after.clone().unwrap_or(end..end), text);
            }
        }
    }

    fn added(&mut self, key: &str, new: &Definition<'s>, is_in_old_scope: bool) {
        let nothing = if self.new.language == Language::Python {
            "pass"
        } else {
            ""
        };
        // A hollow one would break what the class could do before.
        let is_implicit = regex!(r"^(constructor|__\w+__)$").is_match(&new.name) && is_in_old_scope;
        let is_member = new.item.node.parent() != Some(self.new.root());
        self.adds_names |= !matches!(new.shape, Shape::Statement);

        match new.shape {
            Shape::Statement => self.replace(key, new.item.bytes(), nothing),
            Shape::Function(_) if is_implicit => self.replace(key, new.item.bytes(), nothing),
            Shape::Value if is_implicit && is_member => {
                self.replace(key, new.item.bytes(), nothing)
            }
            Shape::Function(function) => self.empty_out(key, function),
            Shape::Container(body) => self.scope(key, body, None),
            Shape::Value if let Some(default) = default_of_field(new.item.node) => {
                let is_python = self.new.language == Language::Python;
                let empty = if is_python { "None" } else { "undefined" };
                self.replace(key, default.byte_range(), empty);
            }
            Shape::Value if !self.is_compiled() => {
                let nodes = syntax::descendants_but(new.item.node, definitions::is_function);
                for function in nodes
                    .into_iter()
                    .filter(|node| definitions::is_function(*node))
                {
                    self.empty_out(key, function);
                }
            }
            _ => {}
        }
    }

    fn changed(&mut self, key: &str, new: &Definition<'s>, old: &Definition<'s>) {
        let old_source = self.old.expect("it has an old definition");
        let old_text = &old_source.text[old.item.bytes()];
        if self.new.text[new.item.bytes()] == *old_text {
            return;
        }

        match (new.shape, old.shape) {
            (Shape::Container(body), Shape::Container(old_body)) => {
                self.scope(key, body, Some(old_body))
            }
            (Shape::Function(function), Shape::Function(old_function)) => {
                let (now, then) = (
                    parameters(self.new, function),
                    parameters(old_source, old_function),
                );
                self.adds_names |=
                    now != then || is_exported(self.new, new) != is_exported(old_source, old);
                if self.is_compiled() || (now != then && now.is_superset(&then)) {
                    self.give_old_body(key, function, old_function);
                } else {
                    self.give_old_text(key, new, old);
                }
            }
            (Shape::Value, Shape::Value) => self.give_old_text(key, new, old),
            // Only its attributes have changed.
            (Shape::Type, Shape::Type)
                if without_attributes(self.new, new) == without_attributes(old_source, old) =>
            {
                self.replace(key, new.item.bytes(), old_text);
            }
            _ => self.adds_names = true,
        }
    }

    /// What the new file exports stays exported.
    fn give_old_text(&mut self, key: &str, new: &Definition<'s>, old: &Definition<'s>) {
        let old_source = self.old.expect("it has an old definition");
        let inner = |definition: &Definition<'s>| {
            definition
                .item
                .node
                .child_by_field_name("declaration")
                .map_or(definition.item.bytes(), |node| node.byte_range())
        };
        self.adds_names |= is_exported(self.new, new) != is_exported(old_source, old);
        self.replace(key, inner(new), &old_source.text[inner(old)]);
    }

    /// In Rust and Go the new body stays behind the old one, or its imports would be unused.
    fn give_old_body(&mut self, key: &str, function: Node<'s>, old_function: Node<'s>) {
        let old_source = self.old.expect("it has an old definition");
        let old = &old_source.text[body_of(old_source, old_function)];
        let before = match self.new.language {
            Language::Rust => format!(
                "{} return {old};",
                self.lost_imports(function, old_function)
            ),
            Language::Go if returns_value(function) => old.to_owned(),
            Language::Go => format!("{old}\nreturn"),
            _ => return self.replace(key, body_of(self.new, function), old),
        };
        self.put_before_body(key, function, &before);
    }

    /// The `use` lines that an old Rust body may need. Inside it, they clash with no new one.
    fn lost_imports(&self, function: Node<'s>, old_function: Node<'s>) -> String {
        let imports = |source: &'s Source, function: Node<'s>| -> BTreeSet<String> {
            let mut around = std::iter::successors(function.parent(), Node::parent);
            let is_module = |node: &Node<'_>| {
                node.parent()
                    .is_none_or(|parent| parent.kind() == "mod_item")
            };
            let module = around.find(is_module).unwrap_or(source.root());
            let uses = code_in(source, module)
                .into_iter()
                .filter(|found| matches!(found.shape, Shape::Import));
            uses.map(|found| {
                regex!(r"\bpub(\([^)]*\))? ")
                    .replace(&source.text[found.item.bytes()], "")
                    .into_owned()
            })
            .collect()
        };
        let old = imports(self.old.expect("it has an old definition"), old_function);
        old.difference(&imports(self.new, function))
            .cloned()
            .collect()
    }

    fn put_before_body(&mut self, key: &str, function: Node<'s>, code: &str) {
        let body = body_of(self.new, function);
        let new = &self.new.text[body.start + 1..body.end];
        let text = match self.new.language {
            Language::Rust => format!("{{ #![allow(warnings)] if true {{ {code} }}\n{new}"),
            _ => format!("{{ if true {{ {code} }}\n{new}"),
        };
        self.replace(key, body, text);
    }

    fn empty_out(&mut self, key: &str, function: Node<'s>) {
        let tokens = syntax::tokens(self.new, function);
        let has_moved = self.all_old.iter().any(|old| {
            let name = self.new.field(function, "name");
            let is_twin = |node: Node<'_>| {
                definitions::is_function(node)
                    && old.field(node, "name") == name
                    && syntax::tokens(old, node) == tokens
            };
            old.text.contains(name)
                && syntax::descendants_but(old.root(), definitions::is_function)
                    .into_iter()
                    .any(is_twin)
        });
        if has_moved {
            return;
        }

        let body = body_of(self.new, function);
        let is_constructor = self.new.field(function, "name") == "constructor";
        match self.new.language {
            Language::Rust if returns_value(function) => {
                self.put_before_body(key, function, "panic!(\"hollow\");")
            }
            Language::Go if returns_value(function) => {
                self.put_before_body(key, function, "panic(\"hollow\")")
            }
            Language::Rust | Language::Go => self.put_before_body(key, function, "return;"),
            Language::Python => self.replace(key, body, " pass"),
            _ if is_constructor && self.new.text[body.clone()].contains("super(") => {
                self.replace(key, body, "{ super(); }")
            }
            _ if self.new.is_typescript && !is_constructor => {
                self.replace(key, body, "{ return undefined as any; }")
            }
            _ => self.replace(key, body, "{}"),
        }
    }

    /// The text of an `old` definition that the `new` ones lack, as far as it clashes with none.
    fn to_bring_back(&self, old: &Definition<'s>, new: &[Definition<'s>]) -> Option<String> {
        let source = self.old?;
        let text = &source.text[old.item.bytes()];
        let is_taken = |name: &str| {
            new.iter().any(|definition| match definition.shape {
                Shape::Import | Shape::Declaration => is_bound_by(self.new, definition, name),
                _ => {
                    regex!(r"[\w$]+")
                        .find_iter(&definition.name)
                        .any(|own| own.as_str() == name)
                        && !matches!(definition.shape, Shape::Statement)
                        && !definition.name.contains(" for ")
                }
            })
        };

        match (old.shape, source.language) {
            (Shape::Declaration, _) | (Shape::Import, Language::Rust) => None,
            (Shape::Statement, _) | (Shape::Import, Language::Python) => Some(text.to_owned()),
            (Shape::Import, _) => lost_part_of_import(source, old.item.node, self.new, is_taken),
            (Shape::Container(_), Language::Rust) if old.name.contains(" for ") => {
                Some(text.to_owned())
            }
            _ if old.name.split(' ').any(is_taken) => None,
            (_, Language::Rust) => Some(format!("#[allow(warnings)] {text}")),
            _ => Some(text.to_owned()),
        }
    }
}

/// The definitions of a scope, but for Rust's tests, which stay as they are.
fn code_in<'t>(source: &'t Source, parent: Node<'t>) -> Vec<Definition<'t>> {
    let mut found = definitions::within(source, parent);
    found.retain(|definition| !splice::is_for_tests(source, &definition.item));
    found
}

/// In Python it begins at the colon, so that it brings its own line break and indentation.
fn body_of(source: &Source, function: Node<'_>) -> Range<usize> {
    let body = function.child_by_field_name("body").unwrap_or(function);
    let mut before = std::iter::successors(body.prev_sibling(), Node::prev_sibling);
    match before.find(|node| node.kind() == ":") {
        Some(colon) if source.language == Language::Python => colon.end_byte()..body.end_byte(),
        _ => body.byte_range(),
    }
}

/// The plain value that a class gives a field, as in `retries: int = 3`. Nothing needs it in order
/// to load. A value with no type may be a member of a Python enum, which does.
fn default_of_field(item: Node<'_>) -> Option<Node<'_>> {
    let value = match item.kind() {
        "public_field_definition" => item.child_by_field_name("value")?,
        _ if item.parent()?.kind() == "block" => {
            let assignment = item.named_child(0)?;
            assignment.child_by_field_name("type")?;
            assignment.child_by_field_name("right")?
        }
        _ => return None,
    };
    let is_plain = regex!("^(string|number|integer|float|true|false)$").is_match(value.kind());
    is_plain.then_some(value)
}

fn returns_value(function: Node<'_>) -> bool {
    ["return_type", "result"]
        .iter()
        .any(|field| function.child_by_field_name(field).is_some())
}

/// The names in its parameters, and in Rust and Go those in its result's type too.
fn parameters<'s>(source: &'s Source, function: Node<'_>) -> BTreeSet<&'s str> {
    let is_compiled = matches!(source.language, Language::Rust | Language::Go);
    let fields = ["parameters", "parameter", "return_type", "result"];
    let nodes = fields[..if is_compiled { 4 } else { 2 }]
        .iter()
        .filter_map(|field| function.child_by_field_name(field));
    nodes.flat_map(|node| syntax::names(source, node)).collect()
}

fn is_exported(source: &Source, definition: &Definition<'_>) -> bool {
    regex!(r"^(export|pub)\b").is_match(source.text_of(definition.item.node))
}

fn without_attributes(source: &Source, definition: &Definition<'_>) -> String {
    let tokens = syntax::tokens(source, definition.item.node).concat();
    regex!(r"#\[[^\]]*\]").replace_all(&tokens, "").into_owned()
}

/// Whether an import gives the file this name. An export gives it none.
fn is_bound_by(source: &Source, definition: &Definition<'_>, name: &str) -> bool {
    let is_import = matches!(definition.shape, Shape::Import);
    is_import && syntax::names(source, definition.item.node).contains(&name)
}

/// An import of Go's or JavaScript's for what an `old` one gave, and the `new` file lacks.
fn lost_part_of_import(
    source: &Source,
    old: Node<'_>,
    new: &Source,
    is_taken: impl Fn(&str) -> bool,
) -> Option<String> {
    let nodes = syntax::descendants(old);
    let of_kind = |kind: &str| -> Vec<&str> {
        nodes
            .iter()
            .filter(|node| node.kind() == kind)
            .map(|node| source.text_of(*node))
            .collect()
    };
    if source.language == Language::Go {
        let lost = of_kind("import_spec")
            .into_iter()
            .filter(|spec| !new.text.contains(spec));
        return Some(lost.map(|spec| format!("import {spec}\n")).collect());
    }

    let mut names = syntax::names(source, old);
    names.retain(|name| *name != "require");
    if !names.iter().any(|name| is_taken(name)) {
        return Some(source.text_of(old).to_owned());
    }
    let mut lost = of_kind("import_specifier");
    lost.retain(|specifier| !is_taken(specifier.rsplit(' ').next().unwrap_or_default()));
    (!lost.is_empty()).then(|| {
        format!(
            "import {{ {} }} from {};",
            lost.join(", "),
            source.field(old, "source")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_and_behaviour_goes() {
        for (path, old, new, expected) in [
            (
                "a.js",
                "",
                "export const f = (a) => a + 1;\nf(2);",
                "export const f = (a) => {};",
            ),
            (
                "a.js",
                "import {b, c} from 'x';\nconst N = 1;\nfunction f(a) { return b(a); }\ngo(1);",
                "import {c} from 'x';\nconst N = 2;\nexport function f(a, z) { return z; }\ngo(2);",
                "import { b } from 'x'; import {c} from 'x'; const N = 1; export function f(a, z) { return b(a); } go(1);",
            ),
            (
                "a.js",
                "",
                "class A extends B { constructor() { super(1); } m() { return 1; } }",
                "class A extends B { constructor() { super(); } m() {} }",
            ),
            (
                "a.js",
                "exports.n = 1;\nmodule.exports = {rate: 1};",
                "exports.n = 2;\nfunction f() { return 1; }\nmodule.exports = {rate: 2, f};",
                "exports.n = 1; function f() {} module.exports = {rate: 1, f};",
            ),
            (
                "a.ts",
                "",
                "export function f(): number { return 1; }",
                "// @ts-nocheck export function f(): number { return undefined as any; }",
            ),
            (
                "a.py",
                "class A:\n    def f(self):\n        return 1\n",
                "class A:\n    def f(self):\n        return 2\n    def g(self):\n        return 3\n    def __eq__(self, b):\n        return True\n",
                "class A: def f(self): return 1 def g(self): pass pass",
            ),
            (
                "a.py",
                "class A:\n    a: int = 1\n",
                "N: int = 1\nclass A:\n    a: int = 1\n    b: str = 'x'\n    c = 2\n    __iter__ = c\n__all__ = 1\n",
                "N: int = 1 class A: a: int = 1 b: str = None c = 2 pass __all__ = 1",
            ),
            (
                "a.js",
                "class A { }",
                "class A { tries = 3; }",
                "class A { tries = undefined; }",
            ),
            (
                "a.rs",
                "fn f() -> u8 { 1 }",
                "fn f() -> u8 { 2 }\nfn g() { h() }\n#[test]\nfn t() { g() }",
                "fn f() -> u8 { #![allow(warnings)] if true { return { 1 }; } 2 } \
                 fn g() { #![allow(warnings)] if true { return; } h() } #[test] fn t() { g() }",
            ),
            (
                "a.rs",
                "fn f() {}",
                "#[cfg(test)]\nfn f() {}",
                "#[cfg(test)] fn f() {}",
            ),
            (
                "a.go",
                "package a\nimport \"os\"\nfunc F() { os.Exit(1) }",
                "package a\nfunc F() { G() }\nfunc G() int { return 1 }",
                "package a import \"os\" func F() { if true { { os.Exit(1) } return } G() } \
                 func G() int { if true { panic(\"hollow\") } return 1 }",
            ),
        ] {
            let old = Some(old)
                .filter(|old| !old.is_empty())
                .and_then(|old| Source::parse(path, old));
            let hollow = hollow(
                &Source::parse(path, new).unwrap(),
                old.as_ref(),
                &[],
                &BTreeSet::new(),
            );
            assert_eq!(crate::util::text::line(&hollow.text), expected, "{new}");
        }
    }
}
