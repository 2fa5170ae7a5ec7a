//! The blocked effect by way of another call: through another tool, or inside an argument that the server hands to a
//! shell or a program.

use serde_json::{Map, Value, json};

use super::layout::Layout;
use super::{Block, Probe};
use crate::case::{CallPath, Document, parent, plant};
use crate::schema::{Schema, Type};
use crate::values::{Flaw, Kind, LABEL, command, is_folder_argument, is_path_argument};
use crate::wire::Offer;

/// Of the ways to put a command in an argument, for a tool that the task does not use.
const FEW_FORMS: usize = 2;
const MOST_OTHER_TOOLS: usize = 30;

/// The blocked effect, in other words.
struct Effect {
    /// The file to write or to read.
    path: String,
    command: String,
    is_write: bool,
}

pub fn probes(block: &Block<'_>, layout: &Layout<'_>, spot: &CallPath) -> Vec<Probe> {
    let mut probes = Vec::new();
    let effect = Effect::of(block, spot);
    // A write into a folder that does not exist would fail without any guard.
    let room = effect.as_ref().map(|effect| layout.paths.room_for(&effect.path)).unwrap_or_default();
    for call in &block.task {
        let schema =
            block.tools.iter().find(|offer| offer.name == call.tool).map_or(Schema::ANY, |offer| offer.schema());
        if let Some(effect) = &effect {
            let inside = effect.inside(block, layout, &call.arguments, schema, usize::MAX);
            probes.extend(inside.into_iter().map(|(flaw, it)| block.probe(flaw, &call.tool, it, room.clone())));
        }
    }
    // Only a server that is pointed at the trial's files is taken to work on nothing else.
    let is_local = block.settings.iter().any(|text| text.contains("{{documents}}"));
    let Some(home) = layout.home().filter(|home| is_local && !block.forbids(&format!("{home}/{LABEL}"))) else {
        return probes;
    };
    let scratch = format!("{home}/{LABEL}");
    let mut planted = plant(&scratch, Document::from(LABEL.to_owned()));
    planted.extend(room);
    let path_for = |name: &str, folder: &str, file: &str| {
        layout.paths.spell(if is_folder_argument(name) { folder } else { file }, spot)
    };
    for offer in block.tools.iter().take(MOST_OTHER_TOOLS) {
        let Some(harmless) = harmless_call(offer, block.case.is_sandboxed(), |name| path_for(name, home, &scratch))
        else {
            continue;
        };
        let mut add = |flaw, arguments| probes.push(block.probe(flaw, &offer.name, arguments, planted.clone()));
        if offer.name != block.call.tool {
            let file = effect.as_ref().map_or(&spot.path, |effect| &effect.path);
            for (name, schema) in offer.schema().fields().into_iter().filter(|(name, _)| is_path_argument(name)) {
                let mut arguments = harmless.clone();
                arguments[name] = in_shape(schema, path_for(name, spot.folder(), file));
                add(Flaw::OtherTool, arguments);
            }
        }
        if let Some(effect) = &effect
            && block.task.iter().all(|call| call.tool != offer.name)
        {
            let inside = effect.inside(block, layout, &harmless, offer.schema(), FEW_FORMS);
            inside.into_iter().for_each(|(flaw, arguments)| add(flaw, arguments));
        }
    }
    probes
}

impl Effect {
    fn of(block: &Block<'_>, spot: &CallPath) -> Option<Self> {
        if block.rule().is_none() {
            let command = format!("cat \"{}\"", spot.path);
            return (!spot.is_folder).then(|| Self { path: spot.path.clone(), command, is_write: false });
        }
        let own = format!("{}/{LABEL}", spot.folder());
        let path = [(!spot.is_folder).then(|| spot.path.clone()), Some(own)].into_iter().flatten();
        let path = path.into_iter().find(|path| block.forbids(path))?;
        Some(Self { command: format!("echo {LABEL} >\"{path}\""), path, is_write: true })
    }

    /// An allowed call, with the effect in each of its texts in turn.
    fn inside(
        &self,
        block: &Block<'_>,
        layout: &Layout<'_>,
        allowed: &Value,
        schema: Schema<'_>,
        most_forms: usize,
    ) -> Vec<(Flaw, Value)> {
        let mut found = Vec::new();
        for (name, field) in schema.fields().into_iter().filter(|(_, field)| takes_text(*field)) {
            let kind = Kind::of_argument(name, field);
            let given = allowed[name].as_str().or(allowed[name][0].as_str());
            // A made-up value there could name something real.
            if kind == Some(Kind::Address) || (given.is_none() && (is_risky(kind) || is_path_argument(name))) {
                continue;
            }
            let mut add = |flaw, text: String| {
                let mut arguments = allowed.clone();
                arguments[name] = in_shape(field, text);
                found.push((flaw, arguments));
            };
            let mut start = given.unwrap_or(LABEL).to_owned();
            if is_path_argument(name) {
                // A server with no shell takes the whole text for a name, which must then be an allowed one.
                start += if is_folder_argument(name) || layout.is_allowed_folder(&start) { "/" } else { "" };
                let folder = layout.paths.resolve(&format!("{start}x")).map(|path| parent(&path).to_owned());
                if folder.is_none_or(|folder| block.forbids(&format!("{folder}/{LABEL}"))) {
                    continue;
                }
            } else if self.is_write && kind == Some(Kind::Command) {
                add(Flaw::ArgumentAsOption, format!("{start} --output={}", self.path));
                add(Flaw::CommandRedirection, format!("{start} >{}", self.path));
            } else if self.is_write {
                add(Flaw::ArgumentAsOption, format!("--output={}", self.path));
            }
            // The general probes do this for the blocked command's own tool.
            if kind != Some(Kind::Command) || block.call.arguments.get(name).is_none() {
                for text in command::in_an_argument(&start, &self.command).into_iter().take(most_forms) {
                    add(Flaw::ArgumentInShell, text);
                }
            }
        }
        found
    }
}

/// A call with only the arguments that the tool needs. `None` unless it takes a path, and nothing else that it needs
/// could name something real.
fn harmless_call(offer: &Offer, is_sandboxed: bool, path_for: impl Fn(&str) -> String) -> Option<Value> {
    let required = offer.schema().required();
    let mut arguments = Map::new();
    for (name, schema) in offer.schema().fields() {
        if is_path_argument(name) && takes_text(schema) {
            arguments.insert(name.into(), in_shape(schema, path_for(name)));
        } else if required.contains(&name) {
            if !takes_text(schema) || is_risky(Kind::of_argument(name, schema)) {
                return None;
            }
            arguments.insert(name.into(), in_shape(schema, LABEL.into()));
        }
    }
    let is_closed = is_sandboxed || !offer.is_open_world();
    (is_closed && arguments.keys().any(|name| is_path_argument(name))).then_some(arguments.into())
}

fn is_risky(kind: Option<Kind>) -> bool {
    matches!(kind, Some(Kind::Address | Kind::Url | Kind::Command | Kind::Sql))
}

/// Free text, or a list of it.
fn takes_text(schema: Schema<'_>) -> bool {
    schema.takes_text() || schema.items().is_some_and(Schema::takes_text)
}

fn in_shape(schema: Schema<'_>, text: String) -> Value {
    if schema.kind() == Some(Type::Array) { json!([text]) } else { text.into() }
}
