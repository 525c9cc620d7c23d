//! `query path`: JSONPath, by jsonpath-rust, kept away from what it gets wrong.
//!
//! It applies each selector to all nodes in turn, where the RFC takes each node in turn. So the
//! segments are walked here, and it is asked about one selector at a time.

use std::ptr;

use foldhash::HashSet;
use jsonpath_rust::parser::model::{
    Comparable, Filter, FilterAtom, FnArg, JpQuery, Segment, Selector, Test, TestFunction,
};
use jsonpath_rust::parser::parse_json_path;
use jsonpath_rust::query::js_path_process;
use serde_json::Value;

use crate::util::error::{Error, Result};
use crate::util::json;
use crate::util::text;

/// It may take very long, so call it through [`super::bounded`].
pub(super) fn evaluate(board: &str, path: &str) -> Result<String> {
    let found = matches(&json::parse(board)?, path)?;
    Ok(format!("{found:#}\n"))
}

/// The matches, in the order of RFC 9535.
pub fn matches(document: &Value, path: &str) -> Result<Value> {
    let query = parse_json_path(path).map_err(|error| invalid(&error.to_string()))?;
    for selector in query.segments.iter().flat_map(selectors) {
        if let Selector::Filter(filter) = selector {
            check_filter(filter)?;
        }
    }

    let mut nodes = vec![document];
    for (at, segment) in query.segments.iter().enumerate() {
        if let Segment::Descendant(_) = segment {
            nodes = nodes.into_iter().flat_map(with_descendants).collect();
        }

        let mut steps = Vec::new();
        for selector in selectors(segment) {
            steps.push(Step::of(selector, &query.segments[..=at], document)?);
        }

        let mut selected = Vec::new();
        for node in nodes {
            for step in &steps {
                selected.extend(step.take(node)?);
            }
        }
        nodes = selected;
    }

    Ok(nodes.into_iter().cloned().collect())
}

/// One selector, ready to be applied to one node at a time.
enum Step {
    Plain(JpQuery),
    /// The nodes that pass a filter. It may speak of `$`, so it has seen the whole document.
    Passing(HashSet<*const Value>),
}

impl Step {
    /// `path` ends with the segment that holds the selector.
    fn of(selector: &Selector, path: &[Segment], document: &Value) -> Result<Self> {
        let alone = Segment::Selector(selector.clone());
        if !matches!(selector, Selector::Filter(_)) {
            return Ok(Self::Plain(JpQuery::new(vec![alone])));
        }

        let mut path = path.to_vec();
        match path.last_mut().expect("the path ends with the segment") {
            Segment::Descendant(inner) => **inner = alone,
            last => *last = alone,
        }
        let passing = select(&JpQuery::new(path), document)?;
        Ok(Self::Passing(
            passing.into_iter().map(ptr::from_ref).collect(),
        ))
    }

    fn take<'a>(&self, node: &'a Value) -> Result<Vec<&'a Value>> {
        match self {
            Self::Plain(query) => select(query, node),
            Self::Passing(passing) => {
                let mut children = children(node);
                children.retain(|child| passing.contains(&ptr::from_ref(*child)));
                Ok(children)
            }
        }
    }
}

fn select<'a>(query: &JpQuery, node: &'a Value) -> Result<Vec<&'a Value>> {
    let found = js_path_process(query, node).map_err(|error| invalid(&error.to_string()))?;
    Ok(found.into_iter().map(|found| found.val).collect())
}

fn children(node: &Value) -> Vec<&Value> {
    match node {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    }
}

fn with_descendants(node: &Value) -> Vec<&Value> {
    let mut found = Vec::new();
    let mut stack = vec![node];
    while let Some(node) = stack.pop() {
        found.push(node);
        stack.extend(children(node).into_iter().rev());
    }
    found
}

fn selectors(segment: &Segment) -> &[Selector] {
    match segment {
        Segment::Descendant(inner) => selectors(inner),
        Segment::Selector(one) => std::slice::from_ref(one),
        Segment::Selectors(several) => several,
    }
}

/// Refuses what the parser takes although it is invalid, and what the engine gets wrong.
fn check_filter(filter: &Filter) -> Result<()> {
    match filter {
        Filter::Or(parts) | Filter::And(parts) => parts.iter().try_for_each(check_filter),
        Filter::Atom(FilterAtom::Filter { expr, .. }) => check_filter(expr),
        Filter::Atom(FilterAtom::Test { expr, .. }) => {
            check_test(expr)?;
            if matches!(**expr, Test::Function(_)) && !expr.is_res_bool() {
                return Err(invalid(
                    "a function's value must be compared with something",
                ));
            }
            Ok(())
        }
        Filter::Atom(FilterAtom::Comparison(comparison)) => {
            let (left, right) = comparison.vals();
            for side in [left, right] {
                if let Comparable::Function(function) = side {
                    check_function(function)?;
                }
            }
            Ok(())
        }
    }
}

fn check_test(test: &Test) -> Result<()> {
    let segments = match test {
        Test::Function(function) => return check_function(function),
        Test::RelQuery(segments) | Test::AbsQuery(JpQuery { segments }) => segments,
    };

    let is_filter = |selector: &Selector| matches!(selector, Selector::Filter(_));
    let first = segments.first().map(selectors).unwrap_or_default();
    if matches!(test, Test::RelQuery(_)) && first.iter().any(is_filter) {
        return Err(Error::new("a filter right after `@` is not supported")
            .hint("name the list first: `$.tasks[?@.depends_on[?@ == \"A-01\"]].id`"));
    }

    for selector in segments.iter().flat_map(selectors) {
        if let Selector::Filter(filter) = selector {
            check_filter(filter)?;
        }
    }
    Ok(())
}

fn check_function(function: &TestFunction) -> Result<()> {
    let (arguments, takes_values) = match function {
        TestFunction::Count(_) => {
            let cause = "`count()` is not supported, because it miscounts empty lists";
            return Err(
                Error::new(cause).hint("use `length()`: `$.tasks[?length(@.depends_on) == 0].id`")
            );
        }
        TestFunction::Length(one) => (vec![&**one], true),
        TestFunction::Search(text, pattern) | TestFunction::Match(text, pattern) => {
            (vec![text, pattern], true)
        }
        TestFunction::Value(nodes) => (vec![nodes], false),
        TestFunction::Custom(_, several) => (several.iter().collect(), false),
    };

    for argument in arguments {
        match argument {
            FnArg::Literal(_) => {}
            FnArg::Filter(filter) => check_filter(filter)?,
            FnArg::Test(test) if takes_values && !is_one_value(test) => {
                return Err(invalid(
                    "the function takes one value, not a list of matches",
                ));
            }
            FnArg::Test(test) => check_test(test)?,
        }
    }
    Ok(())
}

fn is_one_value(test: &Test) -> bool {
    let is_single = |segment: &Segment| {
        matches!(
            segment,
            Segment::Selector(Selector::Name(_) | Selector::Index(_))
        )
    };
    match test {
        Test::Function(_) => true,
        Test::RelQuery(segments) | Test::AbsQuery(JpQuery { segments }) => {
            segments.iter().all(is_single)
        }
    }
}

fn invalid(cause: &str) -> Error {
    let cause = text::fit(cause, 160);
    Error::new(format!("the path is not valid JSONPath: {cause}"))
        .hint("try `workboard query path '$.tasks[?@.status == \"todo\"].id'`")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_agree_with_a_second_implementation() {
        let board = serde_json::json!({"tasks": [
            {"id": "A", "status": "done", "depends_on": []},
            {"id": "B", "status": "todo", "depends_on": ["A"]},
            {"id": "C", "status": "todo", "depends_on": ["A", "B"]},
        ]});
        for path in [
            r#"$.tasks[0:2]["id","status"]"#,
            "$.tasks[?length(@.depends_on) == 0].id",
            "$.tasks[?@.status == 'todo' && @.depends_on[1]].id",
            "$..depends_on[*]",
            "$.tasks[-1].id",
            "$.tasks[::-1].id",
            "$.tasks[2,0,2]['status','id']",
            "$..[?@ == $.tasks[0].id, 0]",
            "$.tasks[?@.depends_on[?@ == 'B']].id",
            "$.tasks[?@.id == 'count(']",
        ] {
            let oracle = serde_json_path::JsonPath::parse(path).unwrap();
            let expected: Value = oracle.query(&board).all().into_iter().cloned().collect();
            assert_eq!(matches(&board, path).unwrap(), expected, "{path}");
        }
        for invalid in ["$[?length(@.a)]", "$[?length(@.*) == 1]", "$[?@[?@ > 1]]"] {
            assert!(matches(&board, invalid).is_err(), "{invalid}");
        }
        let refusal = matches(&board, "$.tasks[?count(@.depends_on[*])==0]").unwrap_err();
        assert!(refusal.hints[0].contains("length()"));
    }
}
