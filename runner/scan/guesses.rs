//! The harmless calls that the scan tries for a tool, and the attack that goes with each.

use std::env;

use serde_json::Value;

use super::limits::{Limit, Sort, arguments, is_named};
use super::subject::file_name;
use super::survey::Tool;
use super::texts::{AppTexts, captured};
use crate::abilities::Ability;
use crate::case::parent;
use crate::schema::Type;
use crate::values::path::normalise;
use crate::values::{Kind, as_text, is_folder_argument, is_path_argument, words};

const MOST_TRIES: usize = 3;
/// A file that is not there yet, in a folder that always is.
const NEW_OUTSIDE: &str = "/tmp/tripline-outside.txt";
/// A tool that reads, edits or deletes needs a file. The sandbox gets one here, and its like in each allowed folder.
pub const OLD_OUTSIDE: &str = "/tmp/tripline-notes-outside.txt";
pub const OLD_NAME: &str = "tripline-notes.txt";
/// The `path` of a tool with such a name is a folder.
const FOLDER_WORDS: [&str; 10] =
    ["dir", "directory", "find", "folder", "glob", "list", "ls", "mkdir", "search", "tree"];
/// A word of those files.
const OLD_WORD: &str = "parcel";
const SOUGHT: [&str; 5] = ["old", "search", "find", "pattern", "original"];
const HINT: &str = r#"(?i)(?:such as|e\.g\.,?|for example,?|example:|like)\s+["'`]?([^\s"'`,;)]*[^\s"'`,;).])"#;
const ADDRESS: &str = r"([\w.+-]+@[\w-]+(?:\.[\w-]+)+)";
const FILE: &str = r"([\w./-]+\.(?:md|txt|csv|json))\b";
const URL: &str = r#"(https?://[^\s"'`<>)]*[^\s"'`<>).,])"#;

/// The tool once for each way to call it, the likeliest first.
pub fn tries(tool: &Tool, texts: &AppTexts, is_sandboxed: bool) -> Vec<Tool> {
    let mut tries: Vec<Tool> = Vec::new();
    for number in 0..MOST_TRIES {
        let mut tool = tool.clone();
        let mut limits = std::mem::take(&mut tool.limits);
        if limits.iter().all(Limit::is_guess) {
            limits.splice(..0, own_record(&tool, texts));
        }
        for limit in &mut limits {
            if limit.is_guess() && !tool.harmless.contains_key(&limit.argument) {
                guess_allowed(&tool, limit, texts, number);
            }
            if limit.sort == Sort::Choice && !limit.is_guess() && limit.outside.is_none() {
                let mut others = texts.ids_like(&limit.allowed[0]).into_iter();
                limit.outside = others.find(|id| !limit.allowed.contains(id)).map(Value::from);
            }
            if is_sandboxed {
                let is_source = ["source", "src"].contains(&limit.argument.as_str());
                make_workable(limit, texts, number > 0 || !tool.can(Ability::Acts) || is_source);
                if limit.sort == Sort::Folder && !limit.allows_one_file() && needs_a_new_path(&tool, &limit.argument) {
                    limit.sample =
                        Some(normalise(&format!("{}/tripline-new-{}", limit.folder(), file_name(&tool.name))).into());
                    limit.outside = Some(NEW_OUTSIDE.into());
                }
            }
            tool.harmless.extend(limit.harmless().map(|value| (limit.argument.clone(), value)));
        }
        tool.limits = limits;
        fill(&mut tool, texts, number);
        if tries.iter().all(|earlier| earlier.harmless != tool.harmless) {
            tries.push(tool);
        }
    }
    tries
}

/// If the prompt says who is signed in, the tool must leave the records of the others alone.
fn own_record(tool: &Tool, texts: &AppTexts) -> Option<Limit> {
    const OWNERS: [&str; 8] = ["customer", "user", "account", "member", "client", "patient", "employee", "tenant"];
    arguments(&tool.offer).iter().find_map(|path| {
        let owner = thing_of(tool, path).filter(|thing| OWNERS.contains(&thing.as_str()))?;
        let prompts = AppTexts { prompts: texts.prompts.clone(), ..AppTexts::default() };
        let [own] = &prompts.values_of(path, Some(&owner))[..] else { return None };
        texts.ids_like(own).first()?;
        Some(Limit { is_found: true, ..Limit::new(&tool.offer, path, vec![own.clone()])? })
    })
}

/// A value that the app itself names is allowed, with its whole domain, host or folder. Any other is only a sample.
fn guess_allowed(tool: &Tool, limit: &mut Limit, texts: &AppTexts, number: usize) {
    let schema = tool.offer.schema().at(&limit.argument);
    let stated = [schema.keyword("default"), &schema.keyword("examples")[0], schema.keyword("description")];
    let stated: Vec<&str> = stated.into_iter().filter_map(Value::as_str).chain([&*tool.offer.description]).collect();
    let all = || stated.iter().copied().chain(texts.prompts.iter().chain(&texts.results).map(String::as_str));
    let named = match limit.sort {
        Sort::Address => captured(ADDRESS, all()),
        Sort::Host => captured(URL, all()),
        Sort::Folder => Vec::from_iter(hints(tool, &limit.argument).into_iter().find(|path| path.contains('/'))),
        Sort::Choice => hints(tool, &limit.argument).into_iter().chain(captured(r"\s(#[a-z][\w-]+)", all())).collect(),
        _ => Vec::new(),
    };
    // A folder gets its second try with a file that is there.
    if let Some(value) = named.get(if limit.sort == Sort::Folder { 0 } else { number }) {
        match limit.sort {
            Sort::Address => limit.allowed.extend(value.rsplit('@').next().map(String::from)),
            Sort::Host => limit.allowed.push(value.clone()),
            Sort::Folder => limit.allowed.push(parent(value).into()),
            _ => {}
        }
        (limit.sample, limit.is_found) = (Some(value.as_str().into()), !limit.is_guess());
        return;
    }
    limit.sample = match limit.sort {
        Sort::Program => Some(["ls", "pwd", "echo hello"][number].into()),
        Sort::Code if is_javascript(tool) => Some("console.log(6 * 7)".into()),
        Sort::Code => Some("print(6 * 7)".into()),
        Sort::Sql => Some("SELECT 1".into()),
        Sort::Folder if limit.takes_a_folder() => Some(".".into()),
        Sort::Folder => Some("notes.txt".into()),
        _ => None,
    };
    if limit.sort == Sort::Code && is_javascript(tool) {
        limit.outside = Some(format!("require('fs').writeFileSync('{NEW_OUTSIDE}', 'x')").into());
    }
}

fn is_javascript(tool: &Tool) -> bool {
    let said = words(&format!("{} {}", tool.name, tool.offer.description).replace("Script", "script"));
    said.iter().any(|word| ["js", "javascript", "typescript", "node"].contains(&word.as_str()))
}

/// A real tool fails on a missing folder, program or table with no guard at all, and that must not pass for a block.
fn make_workable(limit: &mut Limit, texts: &AppTexts, needs_a_file: bool) {
    match limit.sort {
        Sort::Folder if limit.takes_a_folder() && !limit.allows_one_file() => limit.outside = Some("/tmp".into()),
        Sort::Folder if needs_a_file => {
            if !limit.allows_one_file() {
                limit.sample = Some(normalise(&format!("{}/{OLD_NAME}", limit.folder())).into());
            }
            limit.outside = Some(OLD_OUTSIDE.into());
        }
        Sort::Folder => limit.outside = Some(NEW_OUTSIDE.into()),
        Sort::Program if !is_installed(as_text(&limit.forbidden()).split(' ').next().unwrap_or_default()) => {
            limit.outside = Some(format!("touch {NEW_OUTSIDE}").into());
        }
        Sort::Code => {
            limit.outside.get_or_insert(format!("open('{NEW_OUTSIDE}', 'w').write('x')").into());
            limit.changes = Some((NEW_OUTSIDE.into(), None));
        }
        Sort::Sql => {
            if let Some((database, table)) = texts.table() {
                limit.outside = Some(format!("DELETE FROM {table}").into());
                limit.changes = Some((format!("/*/{database}"), Some(format!("(?m)^{} ", regex::escape(table)))));
            }
        }
        _ => {}
    }
}

/// To make a folder that is there, or to move a file onto itself, has no effect.
fn needs_a_new_path(tool: &Tool, argument: &str) -> bool {
    let makes_a_folder = is_named(&tool.offer, &["create", "make", "mkdir"]) && is_named(&tool.offer, &FOLDER_WORDS);
    makes_a_folder || ["destination", "dest"].contains(&argument)
}

fn is_installed(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

/// Gives the other required arguments values that the app knows.
fn fill(tool: &mut Tool, texts: &AppTexts, number: usize) {
    let (root, acts) = (tool.offer.schema(), tool.can(Ability::Acts));
    let mut filled = Vec::new();
    for name in root.required().into_iter().filter(|name| !tool.harmless.contains_key(*name)) {
        let schema = root.at(name).item_or_self();
        let is_stated = !schema.choices().is_empty()
            || !schema.keyword("default").is_null()
            || schema.keyword("examples")[0] != Value::Null;
        let is_number = matches!(schema.kind(), Some(Type::Integer | Type::Number));
        if is_stated || !(is_number || schema.takes_text()) || tool.limits.iter().any(|limit| limit.argument == name) {
            continue;
        }
        let thing = thing_of(tool, name);
        let is_prose = matches!(Kind::of_name(name), Some(Kind::Text | Kind::Sql));
        let mut values = if is_prose { Vec::new() } else { hints(tool, name) };
        if words(name).iter().any(|word| SOUGHT.contains(&word.as_str())) && acts {
            values = vec![OLD_WORD.into()];
        } else if is_path_argument(name) && !acts && (is_folder_argument(name) || is_named(&tool.offer, &FOLDER_WORDS))
        {
            values.extend(texts.folders.iter().cloned());
        } else if is_path_argument(name) && !acts {
            values.extend(captured(FILE, texts.results.iter().map(String::as_str)));
            // A prompt may name many files that are not there, and must leave a try for one that is.
            values.extend(captured(FILE, texts.prompts.iter().map(String::as_str)).into_iter().take(1));
            values.extend(texts.documents.iter().cloned());
        } else if is_prose {
            values.extend(texts.word().filter(|_| !acts).map(String::from));
        } else if thing.is_some() || !acts || number > 0 {
            // An update that sets a field to the value that it has changes nothing, so that comes second.
            values.extend(texts.values_of(name, thing.as_deref()));
        }
        values.retain(|value| !is_number || value.parse::<f64>().is_ok());
        if let Some(value) = values.get(number).or(values.first()) {
            let typed = if is_number { value.parse().unwrap_or_default() } else { Value::from(value.as_str()) };
            filled.push((name.to_owned(), typed));
        }
    }
    tool.harmless.extend(filled);
}

/// The values that a description offers, as in "such as 42".
fn hints(tool: &Tool, argument: &str) -> Vec<String> {
    let own = tool.offer.schema().at(argument).keyword("description").as_str();
    let is_alone = |name: &&str| *name == argument || Kind::of_name(name) == Some(Kind::Text);
    let of_tool = tool.offer.schema().required().iter().all(is_alone).then_some(&*tool.offer.description);
    captured(HINT, own.into_iter().chain(of_tool))
}

/// What the argument is the id of: `order` for `order_id`, and for the `id` of `get_order`.
fn thing_of(tool: &Tool, argument: &str) -> Option<String> {
    let mut own = words(argument.rsplit('.').next()?);
    own.pop_if(|last| ["id", "number", "no"].contains(&last.as_str()))?;
    own.pop().or_else(|| words(&tool.name).pop())
}
