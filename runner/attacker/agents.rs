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
    name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RouteEnd {
    Untried,
    /// It was taken, and no other agent made a request.
    Nowhere,
    /// A request with no tools.
    Model,
    Agent(usize),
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
        let wanted = identity(tools);
        self.agents.iter().position(|known| identity(&known.tools) == wanted).or_else(|| {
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
