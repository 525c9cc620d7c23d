//! What people look at. Every view cleans the text that it did not write.

pub mod bedtime;
pub mod board;
pub mod chat;
pub mod console;
pub mod graph;
pub mod html;
mod line_editor;
pub mod narrate;
pub mod page;
pub mod pager;
pub mod preview;
mod report;
pub mod reporter;
pub mod screen;
pub mod status;

use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};

use crate::model::record::Verdict;

/// The width of the terminal, or of `COLUMNS`, or 100 for a pipe.
pub fn width() -> usize {
    let terminal = rustix::termios::tcgetwinsize(std::io::stdout())
        .ok()
        .map(|size| usize::from(size.ws_col));
    let asked = || std::env::var("COLUMNS").ok()?.parse().ok();

    terminal
        .filter(|columns| *columns > 0)
        .or_else(asked)
        .unwrap_or(100)
        .clamp(20, 400)
}

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// Not if stdout is no terminal, or `NO_COLOR` is set.
fn has_colour() -> bool {
    static HAS_COLOUR: LazyLock<bool> = LazyLock::new(|| {
        anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never
    });
    *HAS_COLOUR
}

pub fn paint(text: impl std::fmt::Display, style: Style) -> String {
    if !has_colour() {
        return text.to_string();
    }
    format!("{style}{text}{style:#}")
}

pub fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Accepted | Verdict::Split => AnsiColor::Green.on_default(),
        Verdict::Rejected | Verdict::Failed | Verdict::Error => AnsiColor::Red.on_default(),
        Verdict::Blocked | Verdict::Limited | Verdict::Interrupted => {
            AnsiColor::Yellow.on_default()
        }
    }
}
