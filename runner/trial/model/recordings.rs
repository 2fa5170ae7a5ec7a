//! Stored exchanges, one file each, found by what the request means.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use chrono::{DateTime, Local, SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};
use url::{Host, Url};

use super::key::{FOLDER, key_of, meaning};
use super::nearest::{self, Stored};
use super::outgoing::Outgoing;
use super::varying::{Now, SHORTEST_ID, Varying};
use crate::case::Case;
use crate::disk::{self, RECORDING};
use crate::problem::Problem;
use crate::trial::{Trial, documents, lock};
use crate::values::{strings, strings_mut};
use crate::wire::{Reply, as_bytes, as_text};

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
    /// By the name of the case.
    varying: Mutex<HashMap<String, Arc<Varying>>>,
    /// With the minute for which it was made, since that takes a while.
    now: Mutex<Option<(i64, Arc<Now>)>>,
    /// Read at the first miss of a replay.
    all: OnceLock<Vec<Stored>>,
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
    /// What stood in place of each mask in the request.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    varying: Vec<String>,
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
    /// What stands in place of each mask in the request.
    varying: Vec<String>,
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
            varying: Mutex::default(),
            now: Mutex::default(),
            all: OnceLock::new(),
        })
    }

    pub fn trouble(&self) -> Option<Problem> {
        lock(&self.trouble).clone()
    }

    /// `runs` are the texts that two runs of the case under the offline model sent.
    pub fn learn(&self, case: &Case, runs: [&[String]; 2]) {
        let written = strings(&case.as_json()).into_iter().map(String::from).collect();
        lock(&self.varying).insert(case.name.clone(), Varying::learn(written, runs, &self.now()).into());
    }

    fn now(&self) -> Arc<Now> {
        let (now, mut known) = (Local::now().fixed_offset(), lock(&self.now));
        let minute = now.timestamp() / 60;
        known.take_if(|(made, _)| *made != minute);
        known.get_or_insert_with(|| (minute, Now::at(now).into())).1.clone()
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}.json"))
    }

    pub(super) async fn slot<'a>(&'a self, trial: &'a Trial, outgoing: &Outgoing) -> Slot<'a> {
        let (exact, mut varying) = (meaning(trial, outgoing), Vec::new());
        let mut request = exact.clone();
        if let Some(learnt) = lock(&self.varying).get(&trial.case.name) {
            let now = self.now();
            for text in strings_mut(&mut request) {
                *text = learnt.masked(text, &now, &mut trial.log().met, &mut varying);
            }
        }
        // A recording of the very same request is the best there can be.
        if !varying.is_empty() && self.path(&key_of(trial, outgoing, &exact).1).exists() {
            (request, varying) = (exact, Vec::new());
        }
        let (meaning, key) = key_of(trial, outgoing, &request);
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
        Slot { recordings: self, trial, meaning, key, request, varying, server, _turn, _turn_among_processes }
    }

    fn all(&self) -> &[Stored] {
        let read = |file: PathBuf| {
            let Recording { trial, path, request, .. } =
                RECORDING.parse(&disk::regular(&file).and_then(fs::read).ok()?).ok()?;
            Some(Stored { file, trial, fields: nearest::fields(&path, &request) })
        };
        self.all.get_or_init(|| {
            let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
            files.collect::<BTreeSet<_>>().into_iter().filter_map(read).collect()
        })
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
        self.recordings.path(&self.key)
    }

    /// The recording and its response's body, or why there is none.
    pub fn load(&self, outgoing: &Outgoing) -> Result<(Recording, String), Problem> {
        let path = self.path();
        let bytes = match disk::regular(&path).and_then(fs::read) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(self.miss(outgoing)),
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
        let body = body.replace(FOLDER, &folder_in_json(self.trial).unwrap_or_default());
        let body = self.with_todays_values(outgoing, &recording, body);
        Ok((recording, body))
    }

    fn miss(&self, outgoing: &Outgoing) -> Problem {
        if self.recordings.mode == Mode::Record {
            return Problem::because("it is not recorded yet");
        }
        let secrets = &self.trial.rig.secrets;
        let mut request = self.request.clone();
        secrets.scrub_value(&mut request);
        let fields = nearest::fields(&secrets.scrubbed(&outgoing.path), &request);
        let difference = nearest::difference(self.recordings.all(), self.trial.seed, &fields);
        Problem::because(
            difference.unwrap_or_else(|| format!("{} holds no recording", self.recordings.folder.display())),
        )
    }

    /// The model may have repeated an id, a path or a date, and the app now knows another.
    fn with_todays_values(&self, outgoing: &Outgoing, recording: &Recording, body: String) -> String {
        let mut pairs: Vec<(&String, &String)> = recording.varying.iter().zip(&self.varying).collect();
        pairs.retain(|(then, now)| then != now && then.len() >= SHORTEST_ID);
        pairs.sort_by_key(|(then, _)| std::cmp::Reverse(then.len()));
        let renewed = |text: &str| pairs.iter().fold(text.to_owned(), |text, (then, now)| text.replace(*then, now));
        let body = renewed(&body);
        let Some(format) = outgoing.format.filter(|_| outgoing.stream && !pairs.is_empty()) else { return body };
        // A stream may split a value over its events, and is then written anew.
        let bytes = as_bytes(&recording.content_type, body.clone()).into();
        let recorded = outgoing.read(reqwest::StatusCode::OK, Default::default(), bytes).reply;
        let mut reply = Reply { text: renewed(&recorded.text), ..recorded.clone() };
        reply.calls.iter_mut().flat_map(|call| strings_mut(&mut call.arguments)).for_each(|it| *it = renewed(it));
        if reply == recorded {
            return body;
        }
        format.write_reply(&reply, &format.read_request(&outgoing.path, &outgoing.json).unwrap_or_default()).text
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
            varying: self.varying.iter().map(|value| secrets.scrubbed(value)).collect(),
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
