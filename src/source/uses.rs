//! The functions and classes that a file defines, and the names that its code uses.

use super::definitions::{self, Definition, Shape};
use super::{Language, Source, splice, syntax};
use crate::util::text::regex;

/// A function, a class or a component at the top of a file.
#[derive(Debug)]
pub struct Defined {
    pub name: String,
    /// `export`, `pub`, a capital in Go, or no leading underscore in Python.
    pub is_public: bool,
    /// Other files may import it under any name.
    pub is_default_export: bool,
    /// A decorator or an attribute hands it to a framework, or the language itself calls it.
    pub is_registered: bool,
}

/// A word in code that runs, outside tests, imports and lists of exports.
pub struct Use<'s> {
    pub word: &'s str,
    /// The definition that it stands in.
    pub within: String,
}

impl Source {
    pub fn defined(&self) -> Vec<Defined> {
        let all = self.code();
        let callable = all
            .iter()
            .filter(|found| self.is_callable(found) && regex!(r"^[\w$]+$").is_match(&found.name));
        callable.map(|found| self.describe(found)).collect()
    }

    /// A string may name what a framework is to call, so its words count.
    pub fn uses(&self) -> Vec<Use<'_>> {
        let mut uses = Vec::new();
        for Definition { item, shape, name } in self.code() {
            let text = &self.text[item.bytes()];
            let is_list =
                regex!(r"^(export |module\.exports|exports\.|__all__|['\x22])").is_match(text);
            let is_passed_over = match shape {
                // Under another name it is out of our sight.
                Shape::Import => !text.contains(" as "),
                Shape::Declaration => is_list,
                _ => false,
            };
            if is_passed_over {
                continue;
            }

            let nodes = item
                .attributes
                .iter()
                .chain([&item.node])
                .flat_map(|top| syntax::descendants(*top));
            let leaves = nodes.filter(|node| {
                node.child_count() == 0
                    && !syntax::is_comment(*node)
                    && !node.kind().contains("doc_comment")
            });
            let words = leaves
                .map(|leaf| self.text_of(leaf))
                .filter(|text| !text.contains('\n'))
                .flat_map(|text| regex!(r"[\w$]+").find_iter(text));
            uses.extend(words.map(|word| Use {
                word: word.as_str(),
                within: name.clone(),
            }));
        }
        uses
    }

    fn code(&self) -> Vec<Definition<'_>> {
        let mut all = definitions::within(self, self.root());
        all.retain(|found| !splice::is_for_tests(self, &found.item));
        all
    }

    fn is_callable(&self, found: &Definition<'_>) -> bool {
        match found.shape {
            Shape::Function(_) => true,
            Shape::Container(body) => self.language != Language::Rust && body.kind() != "object",
            // A component that a helper wraps.
            Shape::Value => {
                regex!(r"=\s*(React\.)?(memo|forwardRef)\b").is_match(self.text_of(found.item.node))
            }
            _ => false,
        }
    }

    fn describe(&self, found: &Definition<'_>) -> Defined {
        let name = &found.name;
        let text = self.text_of(found.item.node);
        let exported_later = format!("export default {name}");

        let mut marks = found.item.attributes.clone();
        marks.extend(
            syntax::descendants_but(found.item.node, |node| {
                node.kind().ends_with("body") || node.kind() == "block"
            })
            .into_iter()
            .filter(|node| node.kind() == "decorator"),
        );
        let only_describes = regex!(
            r"^(#\[|@)(\w+\.)*(inline|must_use|allow|expect|cfg|doc|cold|track_caller|dataclass|(lru_)?cache|(async)?contextmanager|overload|final)\b"
        );
        let is_called_by_language = regex!(r"^(main|init|__\w+__)$").is_match(name);

        Defined {
            name: name.clone(),
            is_public: match self.language {
                Language::Python => !name.starts_with('_'),
                Language::Go => name.starts_with(char::is_uppercase),
                Language::Rust => text.starts_with("pub "),
                _ => {
                    text.starts_with("export ")
                        || regex!(r"(?m)^(export \{|export default|module\.exports|exports\.)")
                            .is_match(&self.text)
                }
            },
            is_default_export: text.starts_with("export default")
                || self.text.contains(&exported_later)
                || self.text.contains(&format!("module.exports = {name}")),
            is_registered: is_called_by_language
                || marks
                    .iter()
                    .any(|mark| !only_describes.is_match(self.text_of(*mark))),
        }
    }
}
