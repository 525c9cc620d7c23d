//! `workboard graph`: unfinished work as Mermaid or DOT, with the critical path marked.
//!
//! Nodes are named by number and users' text appears only in labels, escaped, so no title can become syntax.

use foldhash::HashSet;

use crate::board::Board;
use crate::util::text;

pub struct Graph {
    pub nodes: Vec<usize>,
    /// From a dependency to the task that waits for it, and whether that is a step of the critical path.
    pub edges: Vec<(usize, usize, bool)>,
    pub critical: Vec<usize>,
}

impl Graph {
    pub fn of(board: &Board, finished_too: bool) -> Self {
        let is_shown = |at: &usize| finished_too || !board.is_done(*at);
        let (nodes, critical): (Vec<usize>, _) = (
            (0..board.rows().len()).filter(is_shown).collect(),
            board.critical_path(),
        );
        let steps: HashSet<&[usize]> = critical.windows(2).collect();
        let edges = nodes.iter().flat_map(|at| {
            board
                .dependencies(*at)
                .filter(is_shown)
                .map(move |before| (before, *at))
        });
        let edges = edges
            .map(|(from, to)| (from, to, steps.contains(&[from, to][..])))
            .collect();
        Self {
            nodes,
            edges,
            critical,
        }
    }

    pub fn mermaid(&self, board: &Board) -> String {
        let escape = |c: char| {
            if c.is_alphanumeric() || " -.,/…".contains(c) {
                c.to_string()
            } else {
                format!("#{};", u32::from(c))
            }
        };
        let mut lines = vec!["flowchart LR".to_owned()];
        lines.extend(self.nodes.iter().map(|at| {
            format!(
                "  n{at}[\"{}\"]",
                label(board, *at).chars().map(escape).collect::<String>()
            )
        }));
        lines.extend(self.edges.iter().map(|(from, to, critical)| {
            format!("  n{from} {} n{to}", if *critical { "==>" } else { "-->" })
        }));
        if !self.critical.is_empty() {
            lines.push("  classDef critical stroke:#d33,stroke-width:3px".to_owned());
            lines.push(format!(
                "  class {} critical",
                self.critical
                    .iter()
                    .map(|at| format!("n{at}"))
                    .collect::<Vec<String>>()
                    .join(",")
            ));
        }
        lines.join("\n")
    }

    pub fn dot(&self, board: &Board) -> String {
        let mark = |critical: bool| {
            if critical {
                " class=critical color=red penwidth=3"
            } else {
                ""
            }
        };
        let critical: HashSet<&usize> = self.critical.iter().collect();
        let escaped = |at: usize| {
            label(board, at)
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('&', "&amp;")
        };
        let mut lines = vec!["digraph workboard {\n  rankdir=LR\n  node [shape=box]".to_owned()];
        lines.extend(self.nodes.iter().map(|at| {
            format!(
                "  n{at} [label=\"{}\"{}]",
                escaped(*at),
                mark(critical.contains(at))
            )
        }));
        lines.extend(self.edges.iter().map(|(from, to, critical)| {
            format!("  n{from} -> n{to} [{}]", mark(*critical).trim_start())
        }));
        lines
            .join("\n")
            .replace(" []\n", "\n")
            .trim_end_matches(" []")
            .to_owned()
            + "\n}"
    }
}

fn label(board: &Board, at: usize) -> String {
    format!(
        "{} {}",
        text::line(&board.rows()[at].id),
        text::fit(&board.label(at, "title"), 48)
    )
}
