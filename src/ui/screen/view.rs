//! What the screen shows, and keeping that in step with the files that it comes from.

use std::time::SystemTime;

use crate::agent::steps::{Step, Steps};
use crate::board::store::Store;
use crate::board::{Board, Task};
use crate::commands::needs::{self, Need};
use crate::commands::show::Transcript;
use crate::journal::control::Control;
use crate::model::stop::Phase;
use crate::ui::line_editor::LineEditor;
use crate::ui::page::{Page, Tone};
use crate::ui::{board, status};
use crate::util::error::Result;

/// How much of a running worker's transcript is read at first, and how many lines of it are kept.
const LIVE_BYTES: u64 = 64 << 10;
const LIVE_LINES: usize = 12;
/// The order of the board's columns, from what is happening to what is over.
const STAGES: [&str; 6] = [
    "in progress",
    "blocked",
    "ready",
    "waiting",
    "other",
    "done",
];

/// What the large pane is to show.
#[derive(Debug, Clone, PartialEq)]
pub struct Detail {
    pub task: Task,
    pub is_transcript: bool,
}

pub struct Row {
    pub at: usize,
    pub stage: &'static str,
}

pub struct Worker {
    cycle: u32,
    pub task: String,
    steps: Steps,
    pub latest: Page,
    pub heading: String,
}

pub struct View {
    pub control: Control,
    store: Store,
    pub phase: Phase,
    pub board: Board,
    /// When the board's file was last written, and how far the journal was read.
    seen: (Option<SystemTime>, u64),
    /// Why the board on the screen is not the one on disk.
    pub trouble: Option<String>,
    pub rows: Vec<Row>,
    pub needs: Vec<Need>,
    pub workers: Vec<Worker>,

    pub selected: usize,
    pub is_transcript: bool,
    pub page: Page,
    /// The detail that was last asked for, unless that is out of date.
    asked: Option<Detail>,
    /// The chat's last exchange, which is shown in the place of the page.
    pub reply: Option<Page>,
    /// How many rows of the large pane are above it. `usize::MAX` keeps to its end.
    pub scroll: usize,
    /// As it was last drawn: the pane's height, and how far it can be scrolled.
    pub page_height: usize,
    pub most_scroll: usize,
    pub editor: LineEditor,
    pub is_typing: bool,
}

impl View {
    pub fn open(control: Control) -> Result<Self> {
        let mut view = Self {
            store: control.board_store(),
            control,
            phase: Phase::default(),
            board: Board::empty(),
            seen: (None, u64::MAX),
            trouble: None,
            rows: Vec::new(),
            needs: Vec::new(),
            workers: Vec::new(),
            selected: 0,
            is_transcript: false,
            page: Page::default(),
            asked: None,
            reply: None,
            scroll: 0,
            page_height: 1,
            most_scroll: 0,
            editor: LineEditor::default(),
            is_typing: false,
        };
        view.refresh()?;
        Ok(view)
    }

    /// Says whether anything has changed.
    pub fn refresh(&mut self) -> Result<bool> {
        let runs = self.control.journal.history.runs;
        let phase = self.control.phase()?;
        if self.control.journal.history.runs != runs {
            self.store = self.control.board_store();
            self.workers.clear();
        }

        let written = self.store.path.metadata().and_then(|file| file.modified());
        let seen = (written.ok(), self.control.journal.read);
        let has_changed = seen != self.seen || phase != self.phase;
        if seen.0 != self.seen.0 || self.seen.1 == u64::MAX {
            self.load_board();
        }
        if has_changed {
            self.needs = needs::of(&self.control, &phase, Some(&self.board), &[]);
            self.asked = None;
        }
        self.seen = seen;
        self.phase = phase;
        Ok(self.follow_workers() || has_changed)
    }

    fn load_board(&mut self) {
        let selected = self.selected_id();
        match self.store.load() {
            Ok(board) => self.board = board,
            Err(error) => return self.trouble = Some(error.cause),
        }
        self.trouble = None;

        let mut columns = board::columns(&self.board);
        columns.sort_by_key(|column| STAGES.iter().position(|stage| *stage == column.name));
        self.rows.clear();
        for column in columns {
            let stage = column.name;
            self.rows
                .extend(column.tasks.into_iter().map(|at| Row { at, stage }));
        }
        self.selected = selected.and_then(|id| self.row_of(&id)).unwrap_or(0);
    }

    fn follow_workers(&mut self) -> bool {
        let mut live = Vec::new();
        if self.phase.is_live() {
            live = Transcript::live(&self.control);
        }
        let mut known = std::mem::take(&mut self.workers);
        let mut has_changed = known.len() != live.len();

        for (transcript, heading) in live.into_iter().zip(status::working(&self.control)) {
            let at = known
                .iter()
                .position(|worker| worker.cycle == transcript.record.cycle);
            let mut worker = at.map_or_else(|| Worker::of(&transcript), |at| known.swap_remove(at));
            let has_stepped = worker.catch_up();
            if has_stepped
                && self.is_transcript
                && self.selected_id().as_ref() == Some(&worker.task)
            {
                self.asked = None;
            }
            has_changed |= has_stepped || worker.heading != heading;
            worker.heading = heading;
            self.workers.push(worker);
        }
        has_changed
    }

    pub fn selected_id(&self) -> Option<String> {
        let row = self.rows.get(self.selected)?;
        Some(self.board.rows()[row.at].id.clone())
    }

    pub fn row_of(&self, id: &str) -> Option<usize> {
        let at = self.board.find(id)?;
        self.rows.iter().position(|row| row.at == at)
    }

    pub fn select(&mut self, row: usize) {
        self.selected = row.min(self.rows.len().saturating_sub(1));
        self.show_detail();
    }

    pub fn show_detail(&mut self) {
        self.reply = None;
        self.asked = None;
        self.scroll = if self.is_transcript { usize::MAX } else { 0 };
    }

    pub fn scroll_down(&mut self) {
        self.scroll = self.scroll.saturating_add(self.page_height);
    }

    pub fn scroll_up(&mut self) {
        self.scroll = self
            .scroll
            .min(self.most_scroll)
            .saturating_sub(self.page_height);
    }

    pub fn detail_to_load(&mut self) -> Option<Detail> {
        if self.asked.is_some() {
            return None;
        }
        self.asked = Some(Detail {
            task: self.board.task(self.rows.get(self.selected)?.at).ok()?,
            is_transcript: self.is_transcript,
        });
        self.asked.clone()
    }

    pub fn take_page(&mut self, detail: &Detail, page: Page) {
        if self.selected_id() == Some(detail.task.id())
            && detail.is_transcript == self.is_transcript
        {
            self.page = page;
        }
    }

    pub fn begin_reply(&mut self, line: &str) {
        let mut page = Page::default();
        page.add(Tone::Heading, "> ", line);
        self.reply = Some(page);
        self.scroll = 0;
    }

    /// A question of the chat's leaves its line open for the answer.
    pub fn take_reply(&mut self, reply: &str) {
        self.is_typing |= reply.ends_with("(yes/no)");
        self.reply
            .get_or_insert_default()
            .add(Tone::Plain, "", reply);
    }
}

impl Worker {
    fn of(transcript: &Transcript) -> Self {
        Self {
            cycle: transcript.record.cycle,
            task: transcript.record.task.clone().unwrap_or_default(),
            steps: Steps::of(&transcript.path, transcript.format).near_end(LIVE_BYTES),
            latest: Page::default(),
            heading: String::new(),
        }
    }

    /// Says whether it has done anything new.
    fn catch_up(&mut self) -> bool {
        let mut has_stepped = false;
        let latest = &mut self.latest;
        self.steps.catch_up(&mut |step| {
            has_stepped = true;
            if !matches!(step, Step::Got { .. }) {
                latest.add_step(step);
                latest.0.drain(..latest.0.len().saturating_sub(LIVE_LINES));
            }
        });
        has_stepped
    }
}
