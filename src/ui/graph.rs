//! `workboard graph`: unfinished work as Mermaid or DOT, with the critical path marked.
//!
//! Nodes are named by number and users' text appears only in labels, escaped, so no title can
//! become syntax.

use foldhash::HashSet;

use crate::board::Board;
use crate::util::text;

const DOT_CRITICAL: &str = "class=critical color=red penwidth=3";

pub struct Graph {
    pub nodes: Vec<usize>,
    pub edges: Vec<Edge>,
    pub critical: Vec<usize>,
}

/// From a dependency to the task that waits for it.
pub struct Edge {
    pub from: usize,
    pub to: usize,
    is_critical: bool,
}

impl Graph {
    pub fn of(board: &Board, finished_too: bool) -> Self {
        let is_shown = |at: &usize| finished_too || !board.is_done(*at);
        let nodes: Vec<usize> = (0..board.rows().len()).filter(is_shown).collect();

        let critical = board.critical_path();
        let critical_steps: HashSet<&[usize]> = critical.windows(2).collect();

        let mut edges = Vec::new();
        for &to in &nodes {
            for from in board.dependencies(to).filter(is_shown) {
                let is_critical = critical_steps.contains([from, to].as_slice());
                edges.push(Edge {
                    from,
                    to,
                    is_critical,
                });
            }
        }

        Self {
            nodes,
            edges,
            critical,
        }
    }

    pub fn mermaid(&self, board: &Board) -> String {
        let mut lines = vec!["flowchart LR".to_owned()];

        for &at in &self.nodes {
            let label = escape_mermaid(&label(board, at));
            lines.push(format!("  n{at}[\"{label}\"]"));
        }

        for edge in &self.edges {
            let arrow = if edge.is_critical { "==>" } else { "-->" };
            lines.push(format!("  n{} {arrow} n{}", edge.from, edge.to));
        }

        if !self.critical.is_empty() {
            let names: Vec<String> = self.critical.iter().map(|at| format!("n{at}")).collect();
            lines.push("  classDef critical stroke:#d33,stroke-width:3px".to_owned());
            lines.push(format!("  class {} critical", names.join(",")));
        }
        lines.join("\n")
    }

    pub fn dot(&self, board: &Board) -> String {
        let critical: HashSet<&usize> = self.critical.iter().collect();
        let mut lines = vec!["digraph workboard {\n  rankdir=LR\n  node [shape=box]".to_owned()];

        for at in &self.nodes {
            let label = escape_dot(&label(board, *at));
            if critical.contains(at) {
                lines.push(format!("  n{at} [label=\"{label}\" {DOT_CRITICAL}]"));
            } else {
                lines.push(format!("  n{at} [label=\"{label}\"]"));
            }
        }

        for Edge {
            from,
            to,
            is_critical,
        } in &self.edges
        {
            if *is_critical {
                lines.push(format!("  n{from} -> n{to} [{DOT_CRITICAL}]"));
            } else {
                lines.push(format!("  n{from} -> n{to}"));
            }
        }

        lines.push("}".to_owned());
        lines.join("\n")
    }
}

fn label(board: &Board, at: usize) -> String {
    let id = text::line(&board.rows()[at].id);
    let title = text::fit(&board.label(at, "title"), 48);

    format!("{id} {title}")
}

fn escape_mermaid(label: &str) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() || " -.,/…".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };

    label.chars().map(escape).collect()
}

fn escape_dot(label: &str) -> String {
    label
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
}
