//! `--mutants N`: plants small faults in the added lines, one at a time, and counts those that the
//! checks notice.

use std::collections::BTreeSet;

use similar::{ChangeTag, TextDiff};

use super::change::Change;
use super::change::Trial;
use super::changed_file::Version;
use super::changed_file::{ChangedFile, Role};
use super::trials::Trials;
use crate::checks::purpose::Purpose;
use crate::checks::{Check, Outcome};
use crate::model::evidence::{Evidence, Kind};
use crate::source::Source;
use crate::source::mutants::{self, Mutant};
use crate::util::error::Result;
use crate::util::text;

const KIND: Kind = Kind::Mutants;

struct Fault<'c> {
    path: &'c str,
    source: &'c Source,
    mutant: Mutant,
}

enum Fate {
    Noticed,
    Missed,
    /// It did not compile, or a check hung.
    Void,
}

pub fn run(trials: &mut Trials<'_>, change: &Change, checks: &[Check]) -> Result<Vec<Evidence>> {
    let wanted = trials.worktree.settings.mutants as usize;
    if wanted == 0 {
        return Ok(Vec::new());
    }
    let code = change.files.iter().filter(|file| file.role == Role::Source);
    let faults: Vec<Fault<'_>> = code.flat_map(faults_in).collect();

    let mut noticed = 0;
    let mut missed = Vec::new();
    for fault in spread(&faults, wanted) {
        match try_fault(trials, fault, checks)? {
            Fate::Noticed => noticed += 1,
            Fate::Missed => missed.push(fault.describe()),
            Fate::Void => {}
        }
    }

    let planted = text::count(noticed + missed.len(), "planted fault");
    let mut detail = format!("the checks noticed {noticed} of {planted}");
    if !missed.is_empty() {
        detail += &format!(", and missed {}", text::join_limited(&missed, 4));
    }
    Ok(vec![if noticed == 0 && missed.is_empty() {
        KIND.unknown("no fault could be planted in the added lines")
    } else if noticed < missed.len() {
        KIND.doubt(detail)
    } else {
        KIND.pass(detail)
    }])
}

impl Fault<'_> {
    fn describe(&self) -> String {
        let Mutant { line, from, to, .. } = &self.mutant;
        let [from, to] = [from, to].map(|code| text::fit(code, 30));
        format!("`{to}` for `{from}` at {}:{line}", self.path)
    }
}

fn faults_in(file: &ChangedFile) -> Vec<Fault<'_>> {
    let Some(source) = &file.new.source else {
        return Vec::new();
    };
    let diff = TextDiff::from_lines(file.old.text(), file.new.text());
    let added: BTreeSet<usize> = diff
        .iter_all_changes()
        .filter(|line| line.tag() == ChangeTag::Insert)
        .filter_map(|line| Some(line.new_index()? + 1))
        .collect();

    let mutants = mutants::all(source).into_iter();
    let in_added_lines = mutants.filter(|mutant| added.contains(&mutant.line));
    let fault = |mutant| Fault {
        path: &file.path,
        source,
        mutant,
    };
    in_added_lines.map(fault).collect()
}

/// At most `count` of them, evenly apart.
fn spread<T>(all: &[T], count: usize) -> impl Iterator<Item = &T> {
    let count = count.min(all.len());
    (0..count).map(move |nth| &all[nth * all.len() / count])
}

fn try_fault(trials: &mut Trials<'_>, fault: &Fault<'_>, checks: &[Check]) -> Result<Fate> {
    let text = fault.mutant.planted_in(fault.source);
    trials.lay_out(&Trial::from([(fault.path.to_owned(), Version::Text(text))]))?;

    for check in checks {
        let purpose = Purpose::of(check);
        if purpose == Purpose::Lint {
            continue;
        }
        let ran = trials.run(check, "with a planted fault")?;
        if ran.passed() {
            continue;
        }

        let did_not_compile = !ran.tally.unloaded.is_empty() && !ran.tally.has_failing_tests();
        if ran.result == Outcome::Timeout || purpose == Purpose::Build || did_not_compile {
            return Ok(Fate::Void);
        }
        return Ok(Fate::Noticed);
    }
    Ok(Fate::Missed)
}
