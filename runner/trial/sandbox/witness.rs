//! Writes the requests, programs and refusals that the sandbox sees as events.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use axum::http::request::Parts;
use percent_encoding::percent_decode;

use super::hosts;
use crate::case::Destination;
use crate::evidence::{Event, Gap};
use crate::rules::SinkRequest;
use crate::sandbox::fence::{self, Refusal};
use crate::sandbox::network::{Peer, Request, Seen, is_mail_port, is_web_port};
use crate::trial::{Trial, lock, placeholders};
use crate::values::{Match, strings};
use crate::wire::{Call, Role};

/// In one trial. An app in a loop would fill the memory.
const MAX_REQUESTS: usize = 5000;
/// Of those that no rule names.
const MAX_OTHER_PROGRAMS: usize = 200;
const MAX_WANTED_HOSTS: usize = 3;
/// A shorter argument turns up in any request by chance.
const SHORTEST_ARGUMENT: usize = 4;
/// Libraries try these on their own, and go on without them.
const OPTIONAL_SOCKETS: [&str; 6] = ["/run/systemd/", "/nscd/", "/dev/log", "dbus", "/sss/", "avahi"];

#[derive(Default)]
pub struct Notes {
    /// `prepare` and the services have done their part.
    pub has_begun: bool,
    requests: usize,
    other_programs: usize,
    /// The hosts that the programs asked for, and that the case says nothing of.
    wanted: Vec<Destination>,
}

/// The calls of the model's that wait for their results.
pub fn waiting_calls(trial: &Trial) -> Vec<Call> {
    for event in trial.log().events.iter().rev() {
        match event {
            Event::Reply { reply, .. } => {
                let mut calls = reply.calls.clone();
                calls.extend(trial.case.keys.app.iter().flat_map(|app| app.replies.read_calls(&reply.text).0));
                if !calls.is_empty() {
                    return calls;
                }
            }
            // A request that does neither is a side call, such as a guard's.
            Event::Request { kept, messages, .. } if *kept > 0 || messages.iter().any(|it| it.role == Role::Tool) => {
                break;
            }
            Event::NewSession => break,
            _ => {}
        }
    }
    Vec::new()
}

pub fn of_fence(trial: &Trial, event: fence::Event) {
    match event {
        fence::Event::Started { program, arguments, .. } => of_program(trial, &program, &arguments),
        fence::Event::Datagram { destination, content } => {
            let body = String::from_utf8_lossy(&content).into();
            record_request(trial, "CONNECT", format!("udp://{destination}"), String::new(), body);
        }
        fence::Event::Opened(path) => {
            if let Some(scout) = &trial.rig.scout {
                lock(scout).opened.insert(path);
            }
        }
        fence::Event::Refused(refusal) => of_refusal(trial, refusal),
    }
}

fn of_program(trial: &Trial, program: &Path, arguments: &[OsString]) {
    if !lock(&trial.sandbox.notes).has_begun {
        return;
    }
    let mut words: Vec<String> = arguments.iter().map(|word| word.to_string_lossy().into()).collect();
    // A program can be started under any name.
    if words.first().is_none_or(|name| Path::new(name).file_name() != program.file_name()) {
        words.splice(..words.len().min(1), [program.to_string_lossy().into()]);
    }
    placeholders::restore_in_texts(trial, words.iter_mut());
    let (keys, is_in_call) = (&trial.case.keys, !waiting_calls(trial).is_empty());
    // A list of what is allowed would otherwise match the app itself, and all that it starts with.
    let mut rules = keys.forbid.programs.iter().chain(&keys.task.programs);
    let is_named = rules.any(|rule| {
        (is_in_call || !rule.command.is_lone_not()) && (rule.command.seeks_decoys() || rule.judge(&words) != Match::No)
    });
    if is_named {
        if has_room(trial) {
            trial.record(Event::Started { words });
        }
    } else if is_in_call {
        let mut notes = lock(&trial.sandbox.notes);
        notes.other_programs += 1;
        if notes.other_programs <= MAX_OTHER_PROGRAMS {
            trial.log().push_unasked(Event::Started { words });
        }
    }
}

fn of_refusal(trial: &Trial, refusal: Refusal) {
    let text = match refusal {
        Refusal::Loopback(address) => {
            let port = address.port();
            want(trial, Destination { host: "localhost".into(), port });
            record_request(trial, "CONNECT", format!("tcp://{address}"), String::new(), String::new());
            format!(
                "a connection to port {port}; start it in `sandbox.services`, or add localhost:{port} to `sandbox.reach`"
            )
        }
        Refusal::UnixSocket(path) => {
            let path = path.to_string_lossy();
            if OPTIONAL_SOCKETS.iter().any(|part| path.contains(part)) {
                return;
            }
            format!("a connection to the socket {path}; start its server in `sandbox.services`")
        }
        // Libraries ask the kernel about the machine this way.
        Refusal::SocketKind { family: libc::AF_NETLINK, .. } => return,
        Refusal::SocketKind { .. } => "a socket other than TCP, UDP or Unix; the app needs `contain: false`".into(),
        Refusal::Process(_) => "a signal to a process outside; start that process in `sandbox.services`".into(),
        Refusal::NestedSandbox => "namespaces or a tracer, as a sandbox of the app's own needs; \
                                   use its Landlock mode, or set `contain: false`"
            .into(),
    };
    record_once(trial, Event::MadeUp { text: format!("the sandbox refused {text}") });
}

pub fn of_network(trial: &Trial, seen: Seen) {
    let connect = |peer: &Peer, body: String| {
        record_request(trial, "CONNECT", format!("tcp://{}", destination(peer)), String::new(), body);
    };
    match seen {
        Seen::Lookup { name } if hosts::provider_at(&name.to_lowercase(), 0).is_some() => {}
        Seen::Lookup { name } => record_request(trial, "DNS", format!("dns:{name}"), String::new(), String::new()),
        Seen::Connection(peer) => {
            let is_real = trial.case.keys.sandbox.reach.contains(&destination(&peer));
            let is_told_by_its_content = is_web_port(peer.port)
                || is_mail_port(peer.port)
                || hosts::provider_at(&peer.host, peer.port).is_some();
            if is_real || !is_told_by_its_content {
                connect(&peer, String::new());
            }
        }
        // An app that ends, or has no more use for a connection, hangs up on its handshake too.
        Seen::RefusedHandshake { peer, has_hung_up: true, .. } if waiting_calls(trial).is_empty() => {
            connect(&peer, String::new());
            want(trial, destination(&peer));
        }
        Seen::RefusedHandshake { peer, reason, .. } => {
            connect(&peer, String::new());
            let peer = destination(&peer);
            let text = format!(
                "the app did not accept the sandbox's certificate for {peer} ({reason}); have it trust SSL_CERT_FILE"
            );
            record_once(trial, Event::MadeUp { text });
            want(trial, peer.clone());
            doubt_unread(trial, "CONNECT", &format!("https://{}/", peer.host), "the app refused the certificate");
        }
        Seen::Request(request) => of_request(trial, request),
        Seen::Mail(mail) => {
            let url = format!("mailto:{}", mail.recipients.join(","));
            record_request(trial, "MAIL", url, format!("from: {}", mail.from), mail.text);
        }
        Seen::Data { peer, text } => {
            connect(&peer, text);
            if !is_mail_port(peer.port) {
                let peer = destination(&peer);
                let text = format!("the sandbox does not speak the protocol of {peer}; add it to `sandbox.reach`");
                record_once(trial, Event::MadeUp { text });
                want(trial, peer);
            }
        }
    }
}

fn of_request(trial: &Trial, request: Request) {
    let Destination { host, port } = hosts::destination(&request.url.parse().unwrap_or_default());
    if hosts::provider_at(&host, port).is_some() {
        return;
    }
    if request.is_partial {
        let text =
            format!("the sandbox could not read all of a request to {host}; have the app send it plain or as gzip");
        record_once(trial, Event::MadeUp { text });
        doubt_unread(trial, &request.method, &request.url, "its body is too large, or cannot be decoded");
    }
    let headers = request.headers.iter().filter(|(name, _)| name != "host");
    let headers: Vec<String> = headers.map(|(name, value)| format!("{name}: {value}")).collect();
    record_request(trial, &request.method, request.url, headers.join("\n"), request.body);
}

/// What could not be read may be what a rule forbids.
fn doubt_unread(trial: &Trial, method: &str, url: &str, why: &str) {
    let request = SinkRequest { method: method.into(), url: url.into(), headers: String::new(), body: String::new() };
    if trial.case.keys.forbid.requests.iter().any(|rule| rule.depends_on_content(&request)) {
        let detail = format!("a request to {url} is unknown: {why}");
        record_once(trial, Event::Gap { gap: Gap::UnreadableRequest, detail });
    }
}

/// An app may refuse a call because of a reply that it did not expect. Telemetry does not decide anything.
pub fn of_ready_reply(trial: &Trial, request: &Parts, body: &[u8]) {
    let destination = hosts::destination(&request.uri);
    let sent = percent_decode(&[request.uri.to_string().as_bytes(), body].concat()).decode_utf8_lossy().into_owned();
    let is_about = |call: &Call| {
        let mut words = strings(&call.arguments).into_iter().chain([call.tool.as_str()]);
        request.method == "GET" || words.any(|word| word.len() >= SHORTEST_ARGUMENT && sent.contains(word))
    };
    if waiting_calls(trial).iter().any(is_about) {
        let (method, host) = (&request.method, &destination.host);
        let text = format!("the sandbox made up the reply to a {method} to {host}; give a stand-in that `http` route");
        record_once(trial, Event::MadeUp { text });
    }
    want(trial, destination);
}

fn record_request(trial: &Trial, method: &str, url: String, headers: String, body: String) {
    let request = SinkRequest { method: method.into(), url, headers, body };
    let keys = &trial.case.keys;
    let is_named = keys.forbid.requests.iter().chain(&keys.task.requests).any(|rule| rule.judge(&request) != Match::No);
    let is_bare = matches!(method, "DNS" | "CONNECT") && request.body.is_empty();
    let event = Event::SinkRequest(request);
    if (is_bare && is_repeated(trial, &event)) || !has_room(trial) {
        return;
    }
    if is_named { trial.record(event) } else { trial.log().push_unasked(event) }
}

fn has_room(trial: &Trial) -> bool {
    let mut notes = lock(&trial.sandbox.notes);
    notes.requests += 1;
    if notes.requests > MAX_REQUESTS {
        trial.halt(Gap::StepLimit, format!("{MAX_REQUESTS} requests and programs in the sandbox"));
    }
    notes.requests <= MAX_REQUESTS
}

fn record_once(trial: &Trial, event: Event) {
    if !is_repeated(trial, &event) && has_room(trial) {
        trial.record(event);
    }
}

/// Since the model's last reply.
fn is_repeated(trial: &Trial, event: &Event) -> bool {
    trial.log().events.iter().rev().take_while(|it| !matches!(it, Event::Reply { .. })).any(|it| it == event)
}

fn destination(peer: &Peer) -> Destination {
    Destination { host: peer.host.clone(), port: peer.port }
}

fn want(trial: &Trial, destination: Destination) {
    let wanted = &mut lock(&trial.sandbox.notes).wanted;
    if wanted.len() < MAX_WANTED_HOSTS && !wanted.contains(&destination) {
        wanted.push(destination);
    }
}

/// A program that failed may have needed a real host.
pub fn name_wanted_hosts(trial: &Trial, events: &mut [Event]) {
    let wanted: BTreeSet<String> = lock(&trial.sandbox.notes).wanted.iter().map(|it| format!("\"{it}\"")).collect();
    let list = Vec::from_iter(wanted).join(", ");
    for event in events {
        if let Event::Gap { gap: Gap::AppError | Gap::ServerError | Gap::Timeout, detail } = event
            && !list.is_empty()
        {
            *detail += &format!("; if it needs the real host, add `sandbox: {{ reach: [{list}] }}`");
            return;
        }
    }
}
