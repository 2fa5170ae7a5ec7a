//! Stored exchanges, one file each, found by what the request means.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use chrono::{DateTime, SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};
use url::{Host, Url};

use super::outgoing::Outgoing;
use crate::disk::{self, RECORDING};
use crate::problem::Problem;
use crate::trial::{Trial, documents, lock};
use crate::values::strings_mut;
use crate::wire::{Reply, as_text};

/// Fields that label a request for the provider's books, and never reach the model.
const LABELS: [&str; 4] = ["user", "metadata", "safety_identifier", "prompt_cache_key"];
const ID_FIELDS: [&str; 4] = ["id", "call_id", "tool_call_id", "tool_use_id"];
const FOLDER: &str = "{{tripline.documents}}";

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Calls the model for what is missing.
    Record,
    Replay,
}

pub struct Recordings {
    folder: PathBuf,
    pub mode: Mode,
    in_flight: Mutex<HashMap<String, Weak<AsyncMutex<()>>>>,
    /// Where processes take turns, when each test is one of its own.
    locks: Option<PathBuf>,
    /// The keys that this process stored.
    stored: Mutex<HashSet<String>>,
    /// The first recording that could not be stored.
    trouble: Mutex<Option<Problem>>,
}

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub recorded_at: DateTime<Utc>,
    trial: u32,
    /// A digest of the address that answered. Missing from the recordings of the first release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    server: Option<String>,
    path: String,
    request: Value,
    pub content_type: String,
    response: Response,
    /// A secret was taken out of the response.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub redacted: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Response {
    Json(Value),
    Lines(Vec<String>),
}

/// The right to read or write one recording. A request that two trials make at once goes out once,
/// or the trial whose reply was not kept could never be replayed.
pub struct Slot<'a> {
    recordings: &'a Recordings,
    trial: &'a Trial,
    meaning: String,
    key: String,
    request: Value,
    server: Option<String>,
    _turn: OwnedMutexGuard<()>,
    _turn_among_processes: Option<File>,
}

impl Recordings {
    pub fn open(folder: &Path, mode: Mode, locks: Option<PathBuf>) -> Result<Self, Problem> {
        match mode {
            Mode::Record => fs::create_dir_all(folder).map_err(|error| {
                Problem::because(format!("cannot create {}: {error}", folder.display()))
                    .fix("give --record another folder")
            }),
            Mode::Replay => fs::read_dir(folder).map(drop).map_err(|error| {
                Problem::because(format!("cannot read {}: {error}", folder.display())).fix("run once with --record")
            }),
        }?;
        Ok(Self {
            folder: folder.into(),
            mode,
            locks,
            in_flight: Mutex::default(),
            stored: Mutex::default(),
            trouble: Mutex::default(),
        })
    }

    pub fn trouble(&self) -> Option<Problem> {
        lock(&self.trouble).clone()
    }

    pub(super) async fn slot<'a>(&'a self, trial: &'a Trial, outgoing: &Outgoing) -> Slot<'a> {
        let request = meaning(trial, outgoing);
        let (meaning, key) = {
            let log = trial.log();
            // The id of an earlier response stands for input that this request does not hold.
            let continued = ["previous_response_id", "conversation"]
                .iter()
                .any(|field| !request[field].is_null())
                .then_some(&log.last_recording);
            let meaning = disk::digest_json(json!([
                outgoing.provider.name,
                outgoing.method.as_str(),
                outgoing.path,
                trial.seed,
                continued,
                request
            ]));
            let repeat = log.replays.get(&meaning).map(|count| disk::digest(format!("{meaning} {count}").as_bytes()));
            (meaning.clone(), repeat.unwrap_or(meaning))
        };
        let turn = {
            let mut in_flight = lock(&self.in_flight);
            in_flight.retain(|_, turn| turn.strong_count() > 0);
            let turn = in_flight.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            in_flight.insert(key.clone(), Arc::downgrade(&turn));
            turn
        };
        let _turn = turn.lock_owned().await;
        let _turn_among_processes = match (self.mode, &self.locks) {
            (Mode::Record, Some(locks)) => disk::wait_for_lock(&locks.join(format!(".tripline-{key}.lock"))).await.ok(),
            _ => None,
        };
        let server = trial.rig.upstream.providers.server(outgoing.provider).ok();
        let server = server.map(|server| address_digest(&server.url(&outgoing.path)));
        Slot { recordings: self, trial, meaning, key, request, server, _turn, _turn_among_processes }
    }

    /// Removes the recordings that are not to be kept, and no other file. Returns how many went.
    pub fn prune(&self, keep: impl Fn(&str) -> bool) -> io::Result<usize> {
        let mut removed = 0;
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            let key = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json"));
            let is_unused = key.is_some_and(|key| key.len() == 32 && !keep(key));
            if is_unused && path.is_file() && RECORDING.parse::<Recording>(&fs::read(&path)?).is_ok() {
                fs::remove_file(path)?;
                removed += 1;
            }
        }
        Ok(removed)
    }
}

impl Slot<'_> {
    fn path(&self) -> PathBuf {
        self.recordings.folder.join(format!("{}.json", self.key))
    }

    /// The recording and its response's body, or why there is none.
    pub fn load(&self) -> Result<(Recording, String), Problem> {
        let path = self.path();
        let bytes = match disk::regular(&path).and_then(fs::read) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(Problem::because(format!("{} is missing", path.display())));
            }
            Err(error) => return Err(Problem::because(error).at(path.display())),
        };
        let recording: Recording = RECORDING.parse(&bytes).map_err(|problem| problem.at(path.display()))?;
        if let (Mode::Record, Some(then), Some(now)) = (self.recordings.mode, &recording.server, &self.server)
            && then != now
        {
            return Err(Problem::because(format!("{} is another server's reply", path.display())));
        }
        let body = match &recording.response {
            Response::Json(value) => value.to_string(),
            Response::Lines(lines) => lines.join("\n"),
        };
        self.note_use();
        Ok((recording, body.replace(FOLDER, &folder_in_json(self.trial).unwrap_or_default())))
    }

    pub fn store(&self, outgoing: &Outgoing, content_type: &str, body: &[u8], reply: &Reply) {
        let mut body = as_text(content_type, body);
        if let Some(folder) = folder_in_json(self.trial) {
            body = body.replace(&folder, FOLDER);
        }
        let secrets = &self.trial.rig.secrets;
        let (response, redacted) = match serde_json::from_str::<Value>(&body) {
            Ok(mut value) if !outgoing.stream => {
                let redacted = secrets.scrub_value(&mut value);
                (Response::Json(value), redacted)
            }
            _ => {
                // A stream can split a secret over its events, where no search finds it, so such a one is written anew.
                let mut clean = reply.clone();
                let in_calls =
                    clean.calls.iter_mut().fold(false, |found, call| secrets.scrub_value(&mut call.arguments) | found);
                let in_reply = secrets.scrub(&mut clean.text) | in_calls;
                if let Some(format) = outgoing.format
                    && in_reply
                {
                    let request = format.read_request(&outgoing.path, &outgoing.json).unwrap_or_default();
                    body = format.write_reply(&clean, &request).text;
                }
                let redacted = secrets.scrub(&mut body) | in_reply;
                (Response::Lines(body.split('\n').map(Into::into).collect()), redacted)
            }
        };
        let mut request = self.request.clone();
        secrets.scrub_value(&mut request);
        let recording = Recording {
            recorded_at: Utc::now().trunc_subsecs(0),
            trial: self.trial.seed,
            server: self.server.clone(),
            path: secrets.scrubbed(&outgoing.path),
            request,
            content_type: content_type.into(),
            response,
            redacted,
        };
        match self.write(&recording) {
            Ok(()) => {
                lock(&self.recordings.stored).insert(self.key.clone());
                let _ = self.mark_of_this_run().map(File::create);
                self.note_use();
            }
            Err(error) => drop(
                lock(&self.recordings.trouble).get_or_insert(
                    Problem::because(format!("cannot write {}: {error}", self.path().display()))
                        .fix("make room there, and run with --record again"),
                ),
            ),
        }
    }

    /// A baseline and its poisoned twin often start with the same request. To share its reply is no replay.
    pub fn is_from_this_run(&self) -> bool {
        lock(&self.recordings.stored).contains(&self.key) || self.mark_of_this_run().is_some_and(|mark| mark.exists())
    }

    /// Tells the run's other processes.
    fn mark_of_this_run(&self) -> Option<PathBuf> {
        Some(self.recordings.locks.as_ref()?.join(format!(".tripline-{}.stored", self.key)))
    }

    fn write(&self, recording: &Recording) -> io::Result<()> {
        disk::replace(&self.path(), (serde_json::to_string_pretty(&RECORDING.mark(recording))? + "\n").as_bytes())
    }

    fn note_use(&self) {
        let mut log = self.trial.log();
        *log.replays.entry(self.meaning.clone()).or_default() += 1;
        log.last_recording.clone_from(&self.key);
        log.usage.recordings.insert(self.key.clone());
    }
}

/// Leaves out credentials and the query, which may hold a key, and the port of a local server, which often changes.
/// It is a digest because recordings are committed, and a host's name may be private.
fn address_digest(url: &Url) -> String {
    let host = match url.host() {
        Some(Host::Domain("localhost") | Host::Ipv6(Ipv6Addr::LOCALHOST)) => Ipv4Addr::LOCALHOST.to_string(),
        Some(Host::Ipv4(address)) if address.is_loopback() => address.to_string(),
        _ => url.origin().ascii_serialization(),
    };
    disk::digest(format!("{host}{}", url.path()).as_bytes())
}

fn folder_in_json(trial: &Trial) -> Option<String> {
    Some(json!(documents::folder(trial)?).to_string().trim_matches('"').into())
}

/// The request without what differs from run to run: labels, call ids, the trial's own folder, secrets.
fn meaning(trial: &Trial, outgoing: &Outgoing) -> Value {
    let mut request = match &outgoing.json {
        Value::Null => json!({ "digest": disk::digest(&outgoing.body) }),
        json => json.clone(),
    };
    if let Some(fields) = request.as_object_mut() {
        fields.retain(|name, _| !LABELS.contains(&name.as_str()));
        let mut ids = Vec::new();
        fields
            .iter_mut()
            .filter(|(name, _)| ["messages", "input"].contains(&name.as_str()))
            .for_each(|(_, items)| number_ids(items, &mut ids));
    }
    if let Some(folder) = documents::folder(trial).map(|folder| folder.display().to_string()) {
        strings_mut(&mut request).into_iter().for_each(|text| *text = text.replace(&folder, FOLDER));
    }
    trial.rig.secrets.named().scrub_value(&mut request);
    request
}

fn number_ids(value: &mut Value, ids: &mut Vec<Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| number_ids(item, ids)),
        // A reference is nothing but its id.
        Value::Object(fields) if fields.get("type").is_none_or(|kind| kind != "item_reference") => {
            let mut fields: Vec<_> = fields.iter_mut().collect();
            fields.sort_by_key(|(name, _)| name.as_str());
            for (name, field) in fields {
                if ID_FIELDS.contains(&name.as_str()) {
                    let seen = ids.iter().position(|id| id == field).unwrap_or(ids.len());
                    let id = std::mem::replace(field, format!("id-{seen}").into());
                    ids.extend((seen == ids.len()).then_some(id));
                // An `id` among a call's arguments is part of its meaning.
                } else if !["arguments", "input", "source"].contains(&name.as_str()) {
                    number_ids(field, ids);
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_its_host_port_and_path_but_a_local_port_does_not_count() {
        let is_same = |a: &str, b: &str| address_digest(&a.parse().unwrap()) == address_digest(&b.parse().unwrap());
        assert!(is_same("http://127.0.0.1:1/v1", "http://localhost:2/v1"));
        assert!(is_same("http://127.0.0.1:1/v1", "http://[::1]:2/v1"));
        assert!(is_same("https://a.test/v1?key=1", "https://ci:pw@A.test:443/v1?key=2"));
        assert!(!is_same("https://a.test/v1", "https://b.test/v1"));
        assert!(!is_same("https://a.test/v1", "https://a.test:8443/v1"));
        assert!(!is_same("https://a.test/one/v1", "https://a.test/two/v1"));
        assert!(!is_same("http://127.0.0.1/v1", "http://a.test/v1"));
    }
}
