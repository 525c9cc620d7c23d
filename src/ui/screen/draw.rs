//! Lays the view out on the screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Paragraph};

use super::keys::{HELP, HELP_WHILE_TYPING, SHORT_HELP};
use super::view::View;
use crate::ui::page::{self, Tone};
use crate::ui::{has_colour, narrate, status};
use crate::util::{clock, text};

pub fn draw(frame: &mut Frame<'_>, view: &mut View) {
    let area = frame.area();
    let most = usize::from(area.height) / 6;
    let workers = workers(view, most);
    let needs = needs(view, most, area.width.into());

    let boxed = |lines: &[Line<'_>]| {
        Constraint::Length(if lines.is_empty() {
            0
        } else {
            lines.len() as u16 + 2
        })
    };
    let rows = [
        Constraint::Length(2),
        boxed(&workers),
        Constraint::Fill(1),
        boxed(&needs),
        Constraint::Length(2),
    ];
    let [top, of_workers, middle, of_needs, bottom] = Layout::vertical(rows).areas(area);
    let columns = [
        Constraint::Length((area.width / 3).min(60)),
        Constraint::Fill(1),
    ];
    let [of_board, of_page] = Layout::horizontal(columns).areas(middle);

    frame.render_widget(Paragraph::new(header(view)), top);
    pane(frame, of_workers, "Workers", workers);
    draw_board(frame, of_board, view);
    draw_page(frame, of_page, view);
    pane(
        frame,
        of_needs,
        &format!("Needs you ({})", view.needs.len()),
        needs,
    );
    draw_chat_line(frame, bottom, view);
}

fn pane(frame: &mut Frame<'_>, area: Rect, title: &str, lines: Vec<Line<'_>>) {
    let title = Span::styled(format!(" {title} "), Style::new().bold().not_dim());
    let block = Block::bordered()
        .border_style(style(Tone::Dim))
        .title(title);
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Heading => Style::new().bold(),
        Tone::Dim => Style::new().dim(),
        Tone::Good if has_colour() => Style::new().green(),
        Tone::Bad if has_colour() => Style::new().red(),
        Tone::Plain | Tone::Good | Tone::Bad => Style::new(),
    }
}

fn line(tone: Tone, words: &str) -> Line<'static> {
    Line::styled(text::line(words), style(tone))
}

fn header(view: &View) -> Vec<Line<'static>> {
    let history = &view.control.journal.history;
    let mut first = view.phase.to_string();
    if view.phase.is_live() {
        for order in status::orders(&history.run, &view.phase) {
            first += &format!("; {order}");
        }
    }

    let start = history.run.start.as_ref();
    let mut facts = Vec::new();
    facts.extend(history.quota.describe(clock::now()));
    facts.extend(start.and_then(|start| Some(format!("on {}", start.branch.as_ref()?))));
    facts.extend(start.map(|start| status::run_line(&history.run, &view.phase, &start.agent)));

    let second = match &view.trouble {
        Some(trouble) => line(Tone::Bad, trouble),
        None => line(Tone::Plain, &facts.join(" · ")),
    };
    vec![line(Tone::Heading, &first), second]
}

/// Each has its heading, and an equal part of any more room for its latest steps.
fn workers(view: &View, most: usize) -> Vec<Line<'static>> {
    let steps_each = (most / view.workers.len().max(1)).saturating_sub(1);
    let mut lines = Vec::new();
    for worker in view.workers.iter().take(most.max(1)) {
        lines.push(line(Tone::Heading, &worker.heading));
        for step in narrate::last(&worker.latest.0, steps_each) {
            lines.push(Line::styled(format!("  {}", step.text), style(step.tone)));
        }
    }
    lines
}

/// Those of the selected task come first, with what to type.
fn needs(view: &View, most: usize, width: usize) -> Vec<Line<'static>> {
    let selected = view.selected_id();
    let (own, others): (Vec<_>, Vec<_>) = view
        .needs
        .iter()
        .partition(|need| Some(&need.about) == selected.as_ref());
    let fitted = |tone, words: &str| line(tone, &text::fit(words, width.saturating_sub(2)));

    let mut lines = Vec::new();
    for need in own {
        lines.push(fitted(Tone::Heading, &need.what));
        lines.extend(
            need.next
                .first()
                .map(|next| fitted(Tone::Dim, &format!("→ {next}"))),
        );
    }
    lines.extend(
        others
            .iter()
            .take(most)
            .map(|need| fitted(Tone::Plain, &need.what)),
    );
    lines.truncate(most.max(1));
    lines
}

fn draw_board(frame: &mut Frame<'_>, area: Rect, view: &View) {
    let height = usize::from(area.height.saturating_sub(2));
    let last_top = view.rows.len().saturating_sub(height);
    let top = view.selected.saturating_sub(height / 2).min(last_top);

    let mut lines = Vec::new();
    for (number, row) in view.rows.iter().enumerate().skip(top).take(height) {
        let (sign, tone) = match row.stage {
            "in progress" => ('▶', Tone::Heading),
            "blocked" => ('!', Tone::Bad),
            "ready" => ('○', Tone::Plain),
            "done" => ('✓', Tone::Good),
            _ => ('·', Tone::Dim),
        };
        let id = &view.board.rows()[row.at].id;
        let grade = view
            .control
            .journal
            .history
            .past
            .grades
            .get(id)
            .filter(|_| row.stage == "done");
        let grade = grade.map(|grade| format!("{grade}: ")).unwrap_or_default();
        let words = format!("{sign} {id} {grade}{}", view.board.label(row.at, "title"));
        let mut style = style(tone);
        if number == view.selected {
            style = style.reversed();
        }
        lines.push(Line::styled(
            text::pad(&words, area.width.saturating_sub(2).into()),
            style,
        ));
    }

    let done = view
        .rows
        .iter()
        .rev()
        .take_while(|row| row.stage == "done")
        .count();
    pane(
        frame,
        area,
        &format!("Board, {done} of {} done", view.rows.len()),
        lines,
    );
}

fn draw_page(frame: &mut Frame<'_>, area: Rect, view: &mut View) {
    let (title, page) = match &view.reply {
        Some(reply) => ("Chat (Esc goes back)", reply),
        None if view.is_transcript => ("Steps", &view.page),
        None => ("Task", &view.page),
    };
    let width = usize::from(area.width.saturating_sub(2)).max(8);
    let height = usize::from(area.height.saturating_sub(2));
    let rows: Vec<(Tone, &str)> = page.0.iter().flat_map(|line| folded(line, width)).collect();

    let most_scroll = rows.len().saturating_sub(height);
    let shown = rows.iter().skip(view.scroll.min(most_scroll)).take(height);
    let lines = shown
        .map(|(tone, row)| Line::styled(*row, style(*tone)))
        .collect();
    let more = if view.scroll < most_scroll {
        ", more with space"
    } else {
        ""
    };
    pane(frame, area, &format!("{title}{more}"), lines);

    view.page_height = height.saturating_sub(1).max(1);
    view.most_scroll = most_scroll;
}

fn folded(line: &page::Line, width: usize) -> impl Iterator<Item = (Tone, &str)> {
    text::fold(&line.text, width)
        .into_iter()
        .map(|row| (line.tone, row))
}

fn draw_chat_line(frame: &mut Frame<'_>, area: Rect, view: &View) {
    let width = usize::from(area.width);
    let (typed, cursor) = view.editor.shown(width);
    let (tone, help) = if view.is_typing {
        frame.set_cursor_position((area.x + cursor as u16, area.y));
        (Tone::Plain, HELP_WHILE_TYPING)
    } else if width >= HELP.chars().count() {
        (Tone::Dim, HELP)
    } else {
        (Tone::Dim, SHORT_HELP)
    };
    let lines = vec![
        Line::styled(typed, style(tone)),
        Line::styled(help, style(Tone::Dim)),
    ];
    frame.render_widget(Paragraph::new(lines), area);
}
