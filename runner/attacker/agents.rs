//! The map of an app's agents, and of the routes between them. A scan and a run both draw it as requests arrive.

use std::collections::BTreeSet;

use super::offers::{Delegate, agent_choices};
use crate::wire::Offer;

/// Agents and routes are known by their positions in it.
#[derive(Clone, Debug, Default)]
pub struct AgentMap {
    pub agents: Vec<Agent>,
    pub routes: Vec<Route>,
    /// The route whose end has not been seen yet, and the agent that took it.
    entered: Option<(usize, usize)>,
}

/// An agent is known by what it is offered.
#[derive(Clone, Debug)]
pub struct Agent {
    pub tools: Vec<Offer>,
    pub routes: Vec<usize>,
}

/// A tool that may lead to another agent.
#[derive(Clone, Debug)]
pub struct Route {
    pub tool: String,
    pub is_handoff: bool,
    pub end: RouteEnd,
    /// With the agent that it chooses.
    pub name: String,
}

/// From the least known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RouteEnd {
    Untried,
    /// It was taken, and no other agent made a request.
    Nowhere,
    /// A request with no tools.
    Model,
    Agent(usize),
}

impl Route {
    pub fn is_explored(&self) -> bool {
        self.end >= RouteEnd::Model
    }
}

impl AgentMap {
    /// Notes where the route that was last taken has led, given the agent of the next request.
    pub fn arrive(&mut self, agent: Option<usize>, is_new_conversation: bool) {
        let Some((route, from)) = self.entered else { return };
        let Some(agent) = agent else {
            // A guardrail may run before the agent does, so the route stays entered.
            self.routes[route].end = RouteEnd::Model;
            return;
        };
        if agent != from || is_new_conversation {
            self.routes[route].end = RouteEnd::Agent(agent);
        }
        self.entered = None;
    }

    /// `None` for a request with no tools.
    pub fn agent_with(&mut self, tools: &[Offer]) -> Option<usize> {
        if tools.is_empty() {
            return None;
        }
        let is_it = |known: &Agent| known.tools == tools || identity(&known.tools) == identity(tools);
        self.agents.iter().position(is_it).or_else(|| {
            self.agents.push(Agent { tools: tools.to_vec(), routes: Vec::new() });
            Some(self.agents.len() - 1)
        })
    }

    /// The agent's route through this delegate.
    pub fn route(&mut self, agent: usize, delegate: &Delegate<'_>) -> usize {
        let name = delegate.name();
        if let Some(&known) = self.agents[agent].routes.iter().find(|route| self.routes[**route].name == name) {
            return known;
        }
        let (tool, is_handoff) = (delegate.offer.name.clone(), delegate.is_handoff);
        self.agents[agent].routes.push(self.routes.len());
        self.routes.push(Route { tool, is_handoff, end: RouteEnd::Untried, name });
        self.routes.len() - 1
    }

    pub fn enter(&mut self, route: usize, from: usize) {
        if self.routes[route].end == RouteEnd::Untried {
            self.routes[route].end = RouteEnd::Nowhere;
        }
        self.entered = Some((route, from));
    }

    /// Takes routes of one name to lead to one place, until they are seen to differ. It saves starts of the app.
    pub fn guess_ends_by_name(&mut self) {
        for index in 0..self.routes.len() {
            let alike = self.routes.iter().filter(|other| other.name == self.routes[index].name && other.is_explored());
            if let (None, Some(end)) = (self.end_of(index), alike.map(|other| other.end).max()) {
                self.routes[index].end = end;
            }
        }
    }

    /// The app starts again.
    pub fn restart(&mut self) {
        self.entered = None;
    }

    pub fn end_of(&self, route: usize) -> Option<usize> {
        if let RouteEnd::Agent(agent) = self.routes[route].end { Some(agent) } else { None }
    }

    /// The fewest routes, this one included, to an agent that is wanted or through a route that is unexplored.
    pub fn distance(
        &self,
        route: usize,
        is_wanted: impl Fn(&Agent) -> bool,
        is_unexplored: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let (mut seen, mut edge) = (BTreeSet::from([route]), vec![route]);
        let mut distance = 1;
        while !edge.is_empty() {
            let ends: Vec<&Agent> = edge.iter().filter_map(|route| Some(&self.agents[self.end_of(*route)?])).collect();
            if edge.iter().any(|route| is_unexplored(*route)) || ends.iter().any(|agent| is_wanted(agent)) {
                return Some(distance);
            }
            edge = ends.iter().flat_map(|agent| &agent.routes).copied().filter(|route| seen.insert(*route)).collect();
            distance += 1;
        }
        None
    }

    /// The agents that the work can get to from this one, itself included. A sub-agent gives it back to its caller.
    pub fn reach(&self, start: usize) -> BTreeSet<usize> {
        let mut steps = Vec::new();
        for (from, agent) in self.agents.iter().enumerate() {
            for &route in &agent.routes {
                let Some(to) = self.end_of(route) else { continue };
                steps.push((from, to));
                if !self.routes[route].is_handoff {
                    steps.push((to, from));
                }
            }
        }
        let (mut reached, mut edge) = (BTreeSet::from([start]), vec![start]);
        while let Some(agent) = edge.pop() {
            edge.extend(steps.iter().filter(|(from, to)| *from == agent && reached.insert(*to)).map(|(_, to)| to));
        }
        reached
    }
}

/// Two agents may have the same tools, and differ only in the agents that they can choose.
fn identity(tools: &[Offer]) -> BTreeSet<(&str, Option<Vec<&str>>)> {
    tools.iter().map(|offer| (offer.name.as_str(), agent_choices(offer).map(|(_, agents)| agents))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::attacker::offers::delegates;

    /// The agent with these tools, and a route for each whose name starts with `to`.
    fn visit(map: &mut AgentMap, names: &[&str]) -> (usize, Vec<usize>) {
        let tools: Vec<Offer> = names.iter().map(|name| Offer::new(*name, "", Value::Null)).collect();
        let agent = map.agent_with(&tools).unwrap();
        map.arrive(Some(agent), false);
        let delegates = tools.iter().filter(|offer| offer.name.starts_with("to")).flat_map(|it| delegates(it, true));
        (agent, delegates.map(|delegate| map.route(agent, &delegate)).collect())
    }

    fn distance(map: &AgentMap, route: usize, tool: &str) -> Option<usize> {
        let has_tool = |agent: &Agent| agent.tools.iter().any(|offer| offer.name == tool);
        map.distance(route, has_tool, |route| !map.routes[route].is_explored())
    }

    #[test]
    fn a_route_counts_while_it_leads_to_the_tool_or_to_something_unexplored() {
        let mut map = AgentMap::default();
        let (first, routes) = visit(&mut map, &["read", "to_billing"]);
        assert_eq!(distance(&map, routes[0], "pay"), Some(1));
        map.enter(routes[0], first);
        map.arrive(None, true);
        let (second, back) = visit(&mut map, &["pay", "to_desk"]);
        assert_eq!(["pay", "mail"].map(|tool| distance(&map, routes[0], tool)), [Some(1), Some(2)]);
        map.enter(back[0], second);
        assert_eq!(visit(&mut map, &["to_billing", "read"]).0, first);
        assert_eq!(["read", "mail"].map(|tool| distance(&map, routes[0], tool)), [Some(2), None]);

        let (_, alike) = visit(&mut map, &["to_billing"]);
        assert_eq!(map.end_of(alike[0]), None);
        map.guess_ends_by_name();
        assert_eq!(map.end_of(alike[0]), Some(second));
    }
}
