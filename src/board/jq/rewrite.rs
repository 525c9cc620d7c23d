//! Rewrites the syntax that means something else to jaq than to jq, into calls of our prelude.
//!
//! A function can be defined again, but an operator, an index or an assignment cannot.

use std::mem::take;

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{self, BinaryOp};
use jaq_core::ops::Math;
use jaq_core::path::{Opt, Part, Path};

type Term<'s> = parse::Term<&'s str>;
type Pattern<'s> = parse::Pattern<&'s str>;

// No filter can spell these, so they hide none of its own variables.
const VALUE: &str = "$ value";
const FROM: &str = "$ from";
const TO: &str = "$ to";

pub(super) fn term(term: &mut Term<'_>) {
    rewrite_children(term);

    *term = match take(term) {
        Term::BinOp(left, operator, right) => operation(*left, operator, *right),
        Term::Neg(operand) => call("_negate", [*operand]),
        Term::Path(head, Path(parts)) => parts.into_iter().fold(*head, step),
        Term::Str(None, parts) if is_interpolated(&parts) => Term::Str(Some("@text"), parts),
        other => other,
    };
}

fn rewrite_children(parent: &mut Term<'_>) {
    match parent {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Var(_) | Term::Break(_) => {}
        Term::Neg(child) | Term::Label(_, child) => term(child),
        Term::Arr(items) => items.iter_mut().for_each(|items| term(items)),
        Term::Call(_, arguments) => arguments.iter_mut().for_each(term),
        Term::Str(_, parts) => {
            for part in parts {
                if let StrPart::Term(child) = part {
                    term(child);
                }
            }
        }
        Term::Obj(entries) => {
            for entry in entries {
                if let (name, Some(value)) = entry {
                    key(name);
                    term(value);
                }
            }
        }
        Term::BinOp(left, operator, right) => {
            if let BinaryOp::Pipe(Some(bound)) = operator {
                pattern(bound);
            }
            term(left);
            term(right);
        }
        Term::Fold(_, source, bound, arguments) => {
            term(source);
            pattern(bound);
            arguments.iter_mut().for_each(term);
        }
        Term::TryCatch(body, handler) => {
            term(body);
            handler.iter_mut().for_each(|handler| term(handler));
        }
        Term::IfThenElse(branches, otherwise) => {
            for (condition, then) in branches {
                term(condition);
                term(then);
            }
            otherwise.iter_mut().for_each(|otherwise| term(otherwise));
        }
        Term::Def(definitions, rest) => {
            for definition in definitions {
                term(&mut definition.body);
            }
            term(rest);
        }
        Term::Path(head, Path(parts)) => {
            term(head);
            for (part, _) in parts {
                match part {
                    Part::Index(index) => term(index),
                    Part::Range(from, to) => from.iter_mut().chain(to).for_each(term),
                }
            }
        }
    }
}

fn pattern(bound: &mut Pattern<'_>) {
    match bound {
        Pattern::Var(_) => {}
        Pattern::Arr(items) => items.iter_mut().for_each(pattern),
        Pattern::Obj(entries) => {
            for (name, value) in entries {
                key(name);
                pattern(value);
            }
        }
    }
}

/// jaq takes any value for a key, and would print `{null: 1}`.
fn key(name: &mut Term<'_>) {
    term(name);
    if !matches!(name, Term::Str(..)) {
        *name = call("_key", [take(name)]);
    }
}

fn operation<'s>(left: Term<'s>, operator: BinaryOp<&'s str>, right: Term<'s>) -> Term<'s> {
    let change = match operator {
        BinaryOp::Update => return call("_update", [left, right]),
        BinaryOp::Math(math) => return arithmetic(left, math, right),
        BinaryOp::Assign => Term::Var(VALUE),
        BinaryOp::UpdateMath(math) => arithmetic(Term::Id, math, Term::Var(VALUE)),
        BinaryOp::UpdateAlt => binary(Term::Id, BinaryOp::Alt, Term::Var(VALUE)),
        other => return binary(left, other, right),
    };
    bind(right, VALUE, call("_update", [left, change]))
}

/// The right side comes first, as that is jq's outer loop.
fn arithmetic<'s>(left: Term<'s>, math: Math, right: Term<'s>) -> Term<'s> {
    let name = match math {
        Math::Add => "_add",
        Math::Sub => "_subtract",
        Math::Mul => "_multiply",
        Math::Div => "_divide",
        Math::Rem => "_remainder",
    };
    call(name, [right, left])
}

/// One more part of a path. `.name` and `.[]` mean the same to both.
fn step<'s>(parent: Term<'s>, (part, optional): (Part<Term<'s>>, Opt)) -> Term<'s> {
    let into = |parent: Term<'s>, lookup: Term<'s>| {
        let lookup = match optional {
            Opt::Optional => Term::TryCatch(lookup.into(), None),
            Opt::Essential => lookup,
        };
        binary(parent, BinaryOp::Pipe(None), lookup)
    };

    match part {
        Part::Index(Term::Str(..)) | Part::Range(None, None) => {
            Term::Path(parent.into(), Path(vec![(part, optional)]))
        }
        Part::Index(index) => {
            let lookup = call("_at", [Term::Var(VALUE)]);
            bind(index, VALUE, into(parent, lookup))
        }
        Part::Range(from, to) => {
            let [from, to] = [from, to].map(|end| end.unwrap_or(call("null", [])));
            let lookup = call("_slice", [Term::Var(FROM), Term::Var(TO)]);
            bind(from, FROM, bind(to, TO, into(parent, lookup)))
        }
    }
}

fn is_interpolated(parts: &[StrPart<&str, Term<'_>>]) -> bool {
    parts.iter().any(|part| matches!(part, StrPart::Term(_)))
}

fn call<'s, const N: usize>(name: &'s str, arguments: [Term<'s>; N]) -> Term<'s> {
    Term::Call(name, arguments.into())
}

fn binary<'s>(left: Term<'s>, operator: BinaryOp<&'s str>, right: Term<'s>) -> Term<'s> {
    Term::BinOp(left.into(), operator, right.into())
}

fn bind<'s>(value: Term<'s>, name: &'s str, body: Term<'s>) -> Term<'s> {
    binary(value, BinaryOp::Pipe(Some(Pattern::Var(name))), body)
}
