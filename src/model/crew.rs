//! The agents of a run, and which of them a task goes to.

use globset::{GlobBuilder, GlobMatcher};

use crate::agent::Agent;
use crate::board::{Board, Task};
use crate::config::{Config, Route};
use crate::util::error::{Error, Result};

#[derive(Debug, Clone, Default)]
pub struct Crew {
    /// The run's own agent, then its fallbacks, then one for each route.
    pub agents: Vec<Agent>,
    routes: Vec<Filter>,
}

impl Crew {
    /// `is_chosen` means that flags have overruled the file's agent or model, and so its routes.
    pub fn new(mut first: Agent, config: &Config, is_chosen: bool) -> Result<Self> {
        first.escalate.clone_from(&config.escalate);
        let mut crew = Self {
            agents: vec![first.clone()],
            routes: Vec::new(),
        };

        for entry in &config.fallback {
            let (name, model) = match entry.split_once(':') {
                Some((name, model)) if !config.agents.contains_key(entry) => (name, Some(model)),
                _ => (entry.as_str(), None),
            };
            if name != first.name || model.is_some() {
                let mut agent = named(name, &first, config)?;
                agent.model = model.map(str::to_owned);
                agent.escalate = None;
                crew.agents.push(agent);
            }
        }

        for (route, number) in config.routes.iter().zip(1..) {
            let agent = routed(route, &first, config);
            let agent = agent.map_err(|error| error.within(format!("route {number}")))?;
            if !is_chosen {
                crew.agents.push(agent);
                crew.routes.push(Filter::of(route));
            }
        }
        Ok(crew)
    }

    pub fn of(agent: Agent) -> Self {
        Self {
            agents: vec![agent],
            routes: Vec::new(),
        }
    }

    /// Positions in [`Self::agents`].
    pub fn fallbacks(&self) -> std::ops::Range<usize> {
        1..self.agents.len() - self.routes.len()
    }

    /// The run's own agent, and those of its routes.
    pub fn first_choices(&self) -> impl Iterator<Item = &Agent> {
        let routed = self.agents.iter().skip(self.fallbacks().end);
        self.agents.first().into_iter().chain(routed)
    }

    /// A position in [`Self::agents`].
    pub fn agent_for(&self, task: &Task) -> usize {
        let (id, group, priority) = (task.id(), task.text("group_id"), task.text("priority"));
        let mut routes = self.routes.iter();
        let route = routes.position(|route| route.takes(&id, &group, &priority));
        route.map_or(0, |route| self.fallbacks().end + route)
    }

    pub fn has_routes(&self) -> bool {
        !self.routes.is_empty()
    }

    /// The numbers, from 1, of the routes that match no task.
    pub fn idle_routes(&self, board: &Board) -> Vec<usize> {
        let is_used = |route: &Filter| {
            board.rows().iter().enumerate().any(|(at, row)| {
                let group = board.label(at, "group_id");
                route.takes(&row.id, &group, &board.label(at, "priority"))
            })
        };

        let numbered = self.routes.iter().zip(1..);
        let idle = numbered.filter(|(route, _)| !is_used(route));
        idle.map(|(_, number)| number).collect()
    }
}

/// The person's arguments, model and effort are meant for the run's own agent alone.
fn named(name: &str, first: &Agent, config: &Config) -> Result<Agent> {
    if name == first.name {
        return Ok(first.clone());
    }
    Agent::named(name, config)
}

fn routed(route: &Route, first: &Agent, config: &Config) -> Result<Agent> {
    if route.group.is_empty() && route.priority.is_empty() && route.id.is_empty() {
        return Err(Error::usage("it says nothing of which tasks take it")
            .hint("give it a `group`, a `priority` or an `id` in ralphloop.toml"));
    }

    let mut agent = named(route.agent.as_ref().unwrap_or(&first.name), first, config)?;
    agent.model = route.model.clone().or(agent.model);
    agent.effort = route.effort.clone().or(agent.effort);
    Ok(agent)
}

/// Which tasks a route is for.
#[derive(Debug, Clone)]
struct Filter {
    id: Patterns,
    group: Patterns,
    priority: Patterns,
}

impl Filter {
    fn of(route: &Route) -> Self {
        Self {
            id: Patterns::of(&route.id),
            group: Patterns::of(&route.group),
            priority: Patterns::of(&route.priority),
        }
    }

    fn takes(&self, id: &str, group: &str, priority: &str) -> bool {
        self.id.allow(id) && self.group.allow(group) && self.priority.allow(priority)
    }
}

#[derive(Debug, Clone)]
struct Patterns {
    names: Vec<String>,
    globs: Vec<GlobMatcher>,
}

impl Patterns {
    fn of(names: &[String]) -> Self {
        let compile = |name: &String| {
            let glob = GlobBuilder::new(name).case_insensitive(true).build();
            glob.ok().map(|glob| glob.compile_matcher())
        };

        Self {
            names: names.to_vec(),
            globs: names.iter().filter_map(compile).collect(),
        }
    }

    /// With none, any value is allowed.
    fn allow(&self, value: &str) -> bool {
        self.names.is_empty()
            || self.names.iter().any(|name| name == value)
            || self.globs.iter().any(|glob| glob.is_match(value))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_task_takes_the_first_route_that_matches_it() {
        let config: Config = toml::from_str(
            "fallback = ['claude:small', 'codex']
            routes = [
                { group = 'docs', priority = ['low', 'medium'], model = 'small' },
                { id = 'UI-*', agent = 'codex', effort = 'high' },
            ]",
        )
        .unwrap();
        let mut first = Agent::named("claude", &config).unwrap();
        first.model = Some("big".into());
        let crew = Crew::new(first, &config, false).unwrap();

        assert_eq!(crew.fallbacks(), 1..3);
        for (id, group, priority, expected) in [
            ("UI-1", "DOCS", "low", ("claude", Some("small"), None)),
            ("ui-1", "DOCS", "high", ("codex", None, Some("high"))),
            ("API-1", "API", "low", ("claude", Some("big"), None)),
        ] {
            let task = json!({"id": id, "group_id": group, "priority": priority});
            let agent = &crew.agents[crew.agent_for(&serde_json::from_value(task).unwrap())];
            let found = (
                &*agent.name,
                agent.model.as_deref(),
                agent.effort.as_deref(),
            );
            assert_eq!(found, expected);
        }
    }
}
