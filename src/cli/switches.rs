//! The flags such as `--no-quick`, which turn off a switch of `ralphloop.toml` for one run.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::config::Config;

type Switch = (&'static str, fn(&mut Config) -> Option<&mut bool>);

const SWITCHES: [Switch; 13] = [
    ("no-keep-going", |config| Some(&mut config.keep_going)),
    ("no-require-checks", |config| {
        Some(&mut config.require_checks)
    }),
    ("no-review", |config| Some(&mut config.review)),
    ("no-strict", |config| Some(&mut config.strict)),
    ("no-quick", |config| Some(&mut config.quick)),
    ("no-in-place", |config| Some(&mut config.in_place)),
    ("no-yolo", |config| Some(&mut config.yolo)),
    ("no-sandbox", |config| Some(&mut config.sandbox)),
    ("no-sync", |config| Some(&mut config.sync)),
    ("no-push", |config| Some(&mut config.push)),
    ("no-pr", |config| Some(&mut config.pr)),
    ("no-all-tools", |config| Some(&mut config.all_tools)),
    ("no-writes", |config| {
        config.app.as_mut().map(|app| &mut app.writes)
    }),
];

/// The flags that were given.
#[derive(Debug, Clone, Default)]
pub struct TurnedOff(Vec<&'static str>);

impl TurnedOff {
    pub fn lay_over(&self, config: &mut Config) {
        for (_, switch) in SWITCHES.iter().filter(|(flag, _)| self.0.contains(flag)) {
            if let Some(is_on) = switch(config) {
                *is_on = false;
            }
        }
    }
}

impl Args for TurnedOff {
    fn augment_args(command: Command) -> Command {
        SWITCHES.iter().fold(command, |command, (flag, _)| {
            let opposite = command
                .get_arguments()
                .find(|arg| arg.get_long() == flag.strip_prefix("no-"));
            let opposite = opposite.map(|arg| arg.get_id().clone());
            let arg = Arg::new(*flag).long(*flag).action(ArgAction::SetTrue);
            command.arg(arg.hide(true).overrides_with_all(opposite))
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for TurnedOff {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flags = SWITCHES.iter().map(|(flag, _)| *flag);
        Ok(Self(flags.filter(|flag| matches.get_flag(flag)).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}
