//! Opens the app with the change and without it: for the task's `page` lines, for what is newly
//! wrong with a page, and for the page lines of earlier tasks.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::Found;
use super::change::{Change, Trial};
use super::changed_file::Role;
use super::trials::Trials;
use crate::browser::route::Route;
use crate::browser::{Browser, Miss, Patience, Seen, Server};
use crate::config::App;
use crate::model::criteria::{Criterion, Line, Pictures, Showing};
use crate::model::evidence::{Evidence, Kind};
use crate::proof::Failure;
use crate::source::names;
use crate::util::error::{Error, Result, exit};
use crate::util::sync::both;
use crate::util::text;

/// After this long, no further line of an earlier task's is begun.
const TIME_FOR_EARLIER_LINES: Duration = Duration::from_mins(1);

/// Why a page is opened.
#[derive(PartialEq)]
enum Occasion {
    /// For the criterion in this place.
    Criterion(usize),
    Home,
    EarlierTask(String),
}

struct Page {
    occasion: Occasion,
    route: Route,
    with: Seen,
    /// The base may not start at all.
    without: Option<Seen>,
    /// With the change once more, since a page may differ from one visit to the next by itself.
    again: Option<Seen>,
}

pub fn run(trials: &mut Trials<'_>, change: &Change, criteria: &mut [Criterion]) -> Result<Found> {
    let mut routes = routes_of(criteria);
    let Some(app) = &trials.worktree.settings.app else {
        leave_unopened(
            criteria,
            &routes,
            "ralphloop.toml has no `[app]`, so no page is served",
        );
        return Ok(Found::Evidence(Vec::new()));
    };
    if change
        .files
        .iter()
        .any(|file| file.role != Role::Test && !names::is_document(&file.path))
    {
        add_home_and_earlier_lines(trials, &mut routes);
    }
    if routes.is_empty() {
        return Ok(Found::Evidence(Vec::new()));
    }

    trials.reset()?;
    trials.worktree.doing("opening its pages");
    let exec = &trials.spec.exec;
    let serve = || trials.serve(app, &Trial::new());
    let (server, browser) = both(serve, || Browser::start(app, exec));
    let started = browser.map(|browser| (browser, server));
    let error = match started {
        Ok((mut browser, Ok(server))) => {
            let mut pages = visit_with_change(&mut browser, server, routes)?;
            compare(trials, change, app, &mut browser, &mut pages)?;
            return Ok(Found::Evidence(judge(trials, &pages, criteria)?));
        }
        Ok((_, Err(error)))
            if error.exit != exit::INTERRUPTED
                && trials.serve(app, &change.taken_out()).is_ok() =>
        {
            match trials.serve(app, &Trial::new()) {
                Err(error) => return Ok(Found::Broken(Failure::BreaksTheServer(error.cause))),
                Ok(_) => error,
            }
        }
        Ok((_, Err(error))) | Err(error) => error,
    };

    let why = with_remedy(error)?;
    leave_unopened(criteria, &routes, &why);
    Ok(Found::Evidence(vec![Kind::Page.unknown(why)]))
}

fn with_remedy(error: Error) -> Result<String> {
    if error.exit == exit::INTERRUPTED {
        return Err(error);
    }
    let (cause, output) = error.cause.split_once('\n').unwrap_or((&error.cause, ""));
    // The end of a server's output is often only a stack trace.
    let said = match output.lines().rfind(|line| line.contains("Error")) {
        Some(line) => text::fit(line, 150),
        None => text::tail(&text::line(output), 150),
    };
    let remedy = error.hints.join("; ");
    Ok(format!("no page was opened: {cause}; {remedy}. {said}"))
}

fn leave_unopened(criteria: &mut [Criterion], routes: &[(Occasion, Route)], why: &str) {
    for (occasion, _) in routes {
        if let Occasion::Criterion(at) = occasion {
            criteria[*at].is(Showing::Unshown, why);
        }
    }
}

fn routes_of(criteria: &mut [Criterion]) -> Vec<(Occasion, Route)> {
    let mut routes = Vec::new();
    for (at, criterion) in criteria.iter_mut().enumerate() {
        if let Some(Line::Page(line)) = criterion.line() {
            match Route::parse(&line) {
                Ok(route) => routes.push((Occasion::Criterion(at), route)),
                Err(why) => criterion.needs_repair(why),
            }
        }
    }
    routes
}

fn add_home_and_earlier_lines(trials: &Trials<'_>, routes: &mut Vec<(Occasion, Route)>) {
    let home = Route::home();
    if !routes
        .iter()
        .any(|(_, route)| route.path == home.path && route.first_width() == home.first_width())
    {
        routes.push((Occasion::Home, home));
    }
    for earlier in &trials.spec.earlier_pages {
        routes.extend(
            Route::parse(&earlier.line)
                .map(|route| (Occasion::EarlierTask(earlier.task.clone()), route)),
        );
    }
}

fn visit_with_change(
    browser: &mut Browser,
    server: Server,
    routes: Vec<(Occasion, Route)>,
) -> Result<Vec<Page>> {
    let mut pages = Vec::new();
    let mut first_earlier = None;
    for (occasion, route) in routes {
        if matches!(occasion, Occasion::EarlierTask(_))
            && first_earlier.get_or_insert_with(Instant::now).elapsed() > TIME_FOR_EARLIER_LINES
        {
            break;
        }
        let with = browser.visit(&server, &route, Patience::Full)?;
        pages.push(Page {
            occasion,
            route,
            with,
            without: None,
            again: None,
        });
    }
    Ok(pages)
}

/// Opens the base wherever there is something to compare, and then the change again wherever the two
/// differ.
fn compare(
    trials: &mut Trials<'_>,
    change: &Change,
    app: &App,
    browser: &mut Browser,
    pages: &mut [Page],
) -> Result<()> {
    if !pages.iter().any(Page::needs_base) {
        return Ok(());
    }
    match trials.serve(app, &change.taken_out()) {
        Ok(server) => {
            // A new page has the old faults of the whole site, which its home page tells.
            let mut of_home = BTreeSet::new();
            if pages
                .iter()
                .any(|page| !page.with.faults.is_empty() && page.route.path != "/")
            {
                of_home = browser
                    .visit(&server, &Route::home(), Patience::Full)?
                    .faults;
                of_home.retain(|fault| {
                    fault.starts_with("an uncaught") || fault.starts_with("status")
                });
            }
            for page in pages.iter_mut().filter(|page| page.needs_base()) {
                let mut seen = browser.visit(&server, &page.route, Patience::AsFor(&page.with))?;
                seen.faults.extend(of_home.iter().cloned());
                page.without = Some(seen);
            }
        }
        Err(error) if error.exit == exit::INTERRUPTED => return Err(error),
        Err(_) => {}
    }

    if pages.iter().any(Page::differs) {
        let server = trials.serve(app, &Trial::new())?;
        for page in pages.iter_mut().filter(|page| page.differs()) {
            page.again = Some(browser.visit(&server, &page.route, Patience::ToConfirm)?);
        }
    }
    Ok(())
}

impl Page {
    fn needs_base(&self) -> bool {
        let fails_now =
            matches!(self.occasion, Occasion::EarlierTask(_)) && self.with.miss.is_some();
        matches!(self.occasion, Occasion::Criterion(_)) || fails_now || !self.with.faults.is_empty()
    }

    fn differs(&self) -> bool {
        let Some(without) = &self.without else {
            return self.needs_base();
        };
        let looks_different = self.route.is_for_looks && without.picture != self.with.picture;
        self.needs_base()
            && (without.miss != self.with.miss
                || looks_different
                || !self.with.faults.is_subset(&without.faults))
    }

    /// Those that it has both times with the change, and not without.
    fn new_faults(&self) -> Vec<&String> {
        let is_old = |fault: &String| {
            self.without
                .as_ref()
                .is_some_and(|without| without.faults.contains(fault))
        };
        let is_repeated = |fault: &String| {
            self.again
                .as_ref()
                .is_some_and(|again| again.faults.contains(fault))
        };
        self.with
            .faults
            .iter()
            .filter(|fault| !is_old(fault) && is_repeated(fault))
            .collect()
    }

    /// For a line that passes with the change.
    fn showing(&self) -> (Showing, String) {
        let path = text::fit(&self.route.path, 80);
        let before = self.without.as_ref();
        let missed_before = before.map_or(Some("the app does not start".to_owned()), |seen| {
            Some(seen.miss.as_ref()?.to_string())
        });
        if let Some(miss) = self.again.as_ref().and_then(|again| again.miss.as_ref()) {
            return (
                Showing::Unshown,
                format!("when {path} is opened again, with the change too, {miss}"),
            );
        }
        if !self.route.is_for_looks {
            return match missed_before {
                Some(why) => (
                    Showing::Shown,
                    format!("on {path} without the change, {why}"),
                ),
                None => (
                    Showing::Held,
                    format!("{path} has this with the change and without it"),
                ),
            };
        }

        let is_steady = self.with.holds_still
            && self
                .again
                .as_ref()
                .is_none_or(|again| again.picture == self.with.picture);
        if before.is_some_and(|before| before.picture == self.with.picture) {
            (
                Showing::Unshown,
                format!("{path} looks the same without the change"),
            )
        } else if !is_steady && missed_before.is_none() {
            (
                Showing::Unshown,
                format!("{path} does not hold still, so its pictures cannot be compared"),
            )
        } else {
            (
                Showing::Pictured,
                format!("{path} looks different: compare the two pictures"),
            )
        }
    }

    /// An earlier task's line that passes on the base, and twice fails with the change.
    fn broken_earlier_line(&self, asked: &str) -> Option<Evidence> {
        let (Occasion::EarlierTask(task), Some(miss)) = (&self.occasion, &self.with.miss) else {
            return None;
        };
        let is_broken =
            self.without.as_ref()?.miss.is_none() && self.again.as_ref()?.miss.is_some();
        let is_refused = self.with.refusal.is_some() && matches!(miss, Miss::Obstacle(_));
        let sought = match miss {
            Miss::Step(step) => step.sought(),
            _ => None,
        };
        (is_broken && !is_refused).then(|| Evidence {
            may_be_meant: sought
                .is_some_and(|text| asked.to_lowercase().contains(&text.to_lowercase())),
            ..Kind::Page.doubt(format!(
                "it breaks the page {} of {task}: {miss}",
                self.route.path
            ))
        })
    }
}

fn judge(trials: &Trials<'_>, pages: &[Page], criteria: &mut [Criterion]) -> Result<Vec<Evidence>> {
    let mut evidence = Vec::new();
    let mut told = BTreeSet::new();
    let mut used_steps = BTreeSet::new();

    for page in pages {
        let path = &page.route.path;
        let new_faults = page
            .new_faults()
            .into_iter()
            .filter(|fault| told.insert(*fault));
        evidence.extend(new_faults.map(|fault| {
            Kind::Page.doubt(format!("with the change, the page {path} has {fault}"))
        }));
        evidence.extend(page.broken_earlier_line(&trials.spec.asked.text));

        let Occasion::Criterion(at) = page.occasion else {
            continue;
        };
        let criterion = &mut criteria[at];
        criterion.pictures = keep_pictures(trials, page)?;
        match &page.with.miss {
            Some(miss @ Miss::Obstacle(_)) => {
                criterion.is(Showing::Unshown, format!("on {path}, {miss}"))
            }
            Some(miss) => criterion.needs_repair(format!("on {path} with the change, {miss}")),
            None => {
                let (result, detail) = page.showing();
                criterion.is(result, detail);
            }
        }

        // The same words after other steps are another thing to see.
        let steps = &page.route.steps;
        let is_assertion = |at: &usize| steps[*at].is_assertion();
        let mut keys = (0..steps.len())
            .filter(is_assertion)
            .map(|at| format!("{path} {:?}", &steps[..=at]));
        if criterion.counts() && !keys.any(|key| used_steps.insert(key)) {
            criterion.is(
                Showing::Unshown,
                "each `see` and `not` of its line shows another criterion already",
            );
        }
    }

    if evidence.is_empty() {
        evidence.push(Kind::Page.pass(format!(
            "nothing is newly wrong in {}",
            text::count(pages.len(), "page visit")
        )));
    }
    Ok(evidence)
}

fn keep_pictures(trials: &Trials<'_>, page: &Page) -> Result<Option<Pictures>> {
    let state = &trials.worktree.recorder.state;
    let keep = |seen: &Seen| -> Result<Option<String>> {
        let path = (!seen.picture.is_empty())
            .then(|| state.keep_picture(&seen.picture))
            .transpose()?;
        Ok(path.map(|path| path.to_string_lossy().into_owned()))
    };
    let before = page.without.as_ref().map_or(Ok(None), keep)?;
    Ok(keep(&page.with)?.map(|after| Pictures { before, after }))
}
