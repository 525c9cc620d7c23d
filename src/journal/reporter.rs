//! How anything below the command line reaches a person. Nothing there prints.

use super::event::Event;
use super::log::Journal;
use crate::model::settings::Settings;

pub enum UiEvent<'a> {
    /// A run with these settings is in the journal.
    Begun(&'a Settings),
    Journalled(&'a Event),
    /// A line on what is happening.
    Said(&'a str),
    /// The same, but only the first time.
    SaidOnce(&'a str),
    Warning(&'a str),
    /// What is going on now, a line for each job. It replaces the last such lines.
    Live(&'a [String]),
    /// Nothing is going on any more.
    Quiet,
    /// The run's last cycle is in this journal.
    Ending(&'a Journal),
}

pub trait Reporter: Send + Sync {
    fn report(&self, event: UiEvent<'_>);

    /// Whether a person is there to answer a question.
    fn is_attended(&self) -> bool;
}
