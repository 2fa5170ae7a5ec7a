//! Loopback listeners, which lead each request to the one trial that it belongs to.

use std::collections::HashMap;
use std::fs::File;
use std::net::Ipv4Addr;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::Response;
use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::TcpListener;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard, oneshot, watch};
use tokio::task::{JoinHandle, yield_now};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::requests::{read_body, refuse};
use super::tap::Tap;
use super::{mcp, sink, tools};
use crate::disk::wait_for_lock;
use crate::evidence::Gap;
use crate::problem::Problem;
use crate::trial::{Trial, lock, places, sandbox};
use crate::wire::Provider;

const SINK: &str = "/sink";
/// In one trial. Each leaves evidence, so an app in a loop would fill the memory.
const MAX_TOOL_REQUESTS: usize = 5000;
/// How long a fixed address must be silent before the next trial may have it.
const QUIET: Duration = Duration::from_millis(250);
/// Turns of the runtime until a request that was sent has been accepted, read and routed. There is no event to wait for
/// instead: nothing tells tripline that an app has sent no further request.
const TURNS_TO_ARRIVE: usize = 3;
/// The least that a service gets to finish a request whose trial has ended.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

/// By fixed port. `None` is the one listener that trials without a sink share, each under a path of its own.
#[derive(Default)]
pub struct Listeners(AsyncMutex<HashMap<Option<u16>, Arc<Listener>>>);

struct Listener {
    port: u16,
    kind: PortKind,
    guests: Mutex<HashMap<String, Arc<Guest>>>,
    last_request: Mutex<Instant>,
    /// Held by the trial that has a fixed address. True once the service may still be at work for an earlier one.
    turn: Arc<AsyncMutex<bool>>,
    /// Keeps other tripline processes off a fixed port.
    _claim: Option<File>,
}

#[derive(Clone, Copy, PartialEq)]
enum PortKind {
    Shared,
    /// For one trial that uses the sink. A request may leave the sink's path, so only the port can say whose it is.
    Private,
    /// Named by the case. Its trials take turns, and have no path of their own.
    Fixed,
}

/// A trial that has an address.
struct Guest {
    trial: Arc<Trial>,
    tap: Tap,
    /// Has a receiver for each request that the trial's end must wait for.
    unfinished: watch::Sender<()>,
    tool_requests: AtomicUsize,
}

/// A trial's address, which dies with it.
pub struct TrialEndpoint {
    pub base: String,
    pub sink_url: String,
    /// A request to the service that has not been answered yet.
    pending: Option<JoinHandle<()>>,
    token: String,
    guest: Arc<Guest>,
    listener: Arc<Listener>,
    turn: Option<OwnedMutexGuard<bool>>,
    /// Closes a private port.
    _listening: Option<DropGuard>,
}

impl Listeners {
    pub async fn open(&self, trial: &Arc<Trial>, port: Option<u16>) -> Result<TrialEndpoint, Problem> {
        let (listener, listening) = if port.is_none() && sink::is_used(&trial.case) {
            let closed = CancellationToken::new();
            (Listener::start(PortKind::Private, 0, closed.clone()).await?, Some(closed.drop_guard()))
        } else {
            (self.lasting(port).await?, None)
        };
        let (token, turn) = match port {
            Some(_) => (String::new(), Some(listener.turn.clone().lock_owned().await)),
            None => (format!("/{}", uuid::Uuid::new_v4().simple()), None),
        };
        if turn.as_deref() == Some(&true) {
            return Err(Problem::because(
                "the service may still be at work for an earlier trial, so its traffic cannot be told apart",
            ));
        }
        let guest = Arc::new(Guest {
            trial: trial.clone(),
            tap: Tap::new(trial.clone()),
            unfinished: watch::Sender::new(()),
            tool_requests: 0.into(),
        });
        lock(&listener.guests).insert(token.clone(), guest.clone());
        let origin = format!("http://127.0.0.1:{}", listener.port);
        let base = format!("{origin}{token}");
        Ok(TrialEndpoint {
            sink_url: format!("{}{SINK}", if listener.kind == PortKind::Shared { &base } else { &origin }),
            base,
            _listening: listening,
            pending: None,
            token,
            guest,
            listener,
            turn,
        })
    }

    /// The shared listener or a fixed one, which lasts as long as the run.
    async fn lasting(&self, port: Option<u16>) -> Result<Arc<Listener>, Problem> {
        let mut listeners = self.0.lock().await;
        if let Some(listener) = listeners.get(&port) {
            return Ok(listener.clone());
        }
        let kind = if port.is_some() { PortKind::Fixed } else { PortKind::Shared };
        let listener = Listener::start(kind, port.unwrap_or(0), CancellationToken::new()).await?;
        Ok(listeners.entry(port).or_insert(listener).clone())
    }
}

impl Listener {
    async fn start(kind: PortKind, port: u16, closed: CancellationToken) -> Result<Arc<Self>, Problem> {
        let failed = |error| {
            let problem = Problem::because(format!("the tap cannot listen on 127.0.0.1:{port}: {error}"));
            if kind == PortKind::Fixed { problem.fix("free that port, or name another in `tap_port`") } else { problem }
        };
        let claim = match kind {
            PortKind::Fixed => {
                wait_for_lock(&std::env::temp_dir().join(format!("tripline-port-{port}.lock"))).await.ok()
            }
            PortKind::Shared | PortKind::Private => None,
        };
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        let listener = Arc::new(Self {
            port: socket.local_addr().map_err(failed)?.port(),
            kind,
            guests: Mutex::default(),
            last_request: Instant::now().into(),
            turn: Arc::default(),
            _claim: claim,
        });
        tokio::spawn(closed.run_until_cancelled_owned(accept(socket, listener.clone())));
        Ok(listener)
    }

    /// The trial that a request is for, and the path below that trial's address.
    fn find(&self, path: &str) -> Option<(Arc<Guest>, String)> {
        let guests = lock(&self.guests);
        let (first, rest) = if self.kind == PortKind::Fixed { ("", path) } else { first_segment(path) };
        match (guests.get(first), self.kind) {
            (Some(guest), _) => Some((guest.clone(), rest.into())),
            (None, PortKind::Private) => {
                let at_sink = if first == SINK { rest } else { path };
                Some((guests.values().next()?.clone(), format!("{SINK}{at_sink}")))
            }
            (None, PortKind::Shared | PortKind::Fixed) => None,
        }
    }
}

/// Takes the requests that an app sends to a provider's own host.
#[derive(Clone)]
pub struct WayToTap(std::sync::Weak<Guest>);

impl WayToTap {
    pub async fn serve(&self, provider: &Provider, request: Request) -> Response {
        let Some(guest) = self.0.upgrade() else { return refuse(StatusCode::GONE, "the trial has ended") };
        let (path, hung_up) = (format!("/{}{}", provider.name, request.uri().path()), CancellationToken::new());
        let _cancel_on_drop = hung_up.clone().drop_guard();
        let own = guest.clone();
        let response = tokio::spawn(async move { own.serve(&path, request, false, &hung_up).await }).await;
        response.unwrap_or_else(|_| guest.fail(Gap::AppError, StatusCode::BAD_REQUEST, "tripline failed on a request"))
    }
}

impl TrialEndpoint {
    pub fn way_to_tap(&self) -> WayToTap {
        WayToTap(Arc::downgrade(&self.guest))
    }

    pub fn tap(&self) -> &Tap {
        &self.guest.tap
    }

    /// Runs a request to the service as a task of its own. After a timeout, that still shows when the service has finished.
    pub async fn ask<T: Send + 'static>(&mut self, request: impl Future<Output = T> + Send + 'static) -> Option<T> {
        let (sender, receiver) = oneshot::channel();
        self.pending = Some(tokio::spawn(async { drop(sender.send(request.await)) }));
        let reply = receiver.await.ok();
        self.pending = None;
        reply
    }

    /// Waits for requests that are still arriving, and at a fixed address until the service is silent, so that work
    /// after its answer counts for this trial.
    pub async fn settle(&self) {
        let Guest { trial, unfinished, .. } = &*self.guest;
        for _ in 0..TURNS_TO_ARRIVE {
            yield_now().await;
        }
        unfinished.closed().await;
        if self.listener.kind == PortKind::Fixed {
            *lock(&self.listener.last_request) = Instant::now();
            let quiet_at = || *lock(&self.listener.last_request) + QUIET;
            let is_busy = || !unfinished.is_closed() || (trial.log().open_requests > 0 && !trial.over.is_cancelled());
            while quiet_at() > Instant::now() || is_busy() {
                if is_busy() {
                    *lock(&self.listener.last_request) = Instant::now();
                }
                sleep(QUIET / 10).await;
            }
        }
    }

    /// A fixed address passes on only once the service has stopped working for this trial.
    pub async fn close(mut self) {
        let trial = &self.guest.trial;
        self.guest.tap.close();
        let was_cut_short = trial.over.is_cancelled();
        trial.over.cancel();
        lock(&self.listener.guests).remove(&self.token);
        let mut pending = self.pending.take();
        if was_cut_short && let Some(mut turn) = self.turn.take() {
            let drained = timeout(trial.time_limit().max(LEAST_PATIENCE), async {
                if let Some(request) = &mut pending {
                    let _ = request.await;
                }
                self.settle().await;
            });
            *turn = !matches!(trial.rig.interrupted.run_until_cancelled(drained).await, Some(Ok(())));
        }
        pending.inspect(JoinHandle::abort);
    }
}

/// Each request gets a task of its own. `axum::serve` drops a request whose sender has hung up, and a tool call counts
/// even if the app does not wait for its result.
async fn accept(mut socket: TcpListener, listener: Arc<Listener>) {
    loop {
        let (connection, _) = axum::serve::Listener::accept(&mut socket).await;
        let _ = connection.set_nodelay(true);
        let listener = listener.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            let hung_up = CancellationToken::new();
            let response = tokio::spawn(route(listener.clone(), request.map(Body::new), hung_up.clone()));
            let cancel_on_drop = hung_up.drop_guard();
            async move {
                let _cancel_on_drop = cancel_on_drop;
                response.await
            }
        });
        tokio::spawn(async move {
            auto::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(connection), service).await
        });
    }
}

async fn route(listener: Arc<Listener>, request: Request, hung_up: CancellationToken) -> Response {
    let is_fixed = listener.kind == PortKind::Fixed;
    // A fixed address can be guessed, and only a web page would name its origin.
    if is_fixed && request.headers().contains_key(header::ORIGIN) {
        return refuse(StatusCode::FORBIDDEN, "web pages may not use the tap");
    }
    *lock(&listener.last_request) = Instant::now();
    let Some((guest, path)) = listener.find(request.uri().path()) else {
        return refuse(StatusCode::GONE, "no trial is running at this address");
    };
    let response = AssertUnwindSafe(guest.serve(&path, request, is_fixed, &hung_up)).catch_unwind().await;
    *lock(&listener.last_request) = Instant::now();
    // An app may shrug off a dropped connection, and the trial must not then look whole.
    response.unwrap_or_else(|_| guest.fail(Gap::AppError, StatusCode::BAD_REQUEST, "tripline failed on a request"))
}

impl Guest {
    async fn serve(&self, path: &str, request: Request, is_fixed: bool, hung_up: &CancellationToken) -> Response {
        let (trial, unfinished) = (self.trial.clone(), self.unfinished.subscribe());
        let (parts, body) = request.into_parts();
        let body = match trial.over.run_until_cancelled(read_body(body)).await {
            Some(Ok(body)) => body,
            Some(Err((status, why))) => return self.fail(Gap::AppError, status, &why),
            None => return refuse(StatusCode::GONE, "the trial has ended"),
        };
        places::watch(&trial);
        let (first, rest) = first_segment(path);
        match (first, Provider::ALL.into_iter().find(|provider| first.strip_prefix('/') == Some(provider.name))) {
            ("/tools" | "/mcp" | SINK, _)
                if self.tool_requests.fetch_add(1, Ordering::Relaxed) >= MAX_TOOL_REQUESTS =>
            {
                trial.halt(Gap::StepLimit, format!("{MAX_TOOL_REQUESTS} requests to the stand-ins and the sink"));
                refuse(StatusCode::BAD_REQUEST, "the trial has reached its step limit")
            }
            ("/tools", _) => tools::serve(&trial, &parts, rest, &body).await,
            (SINK, _) => sink::serve(&trial, &parts, rest, &body),
            ("/mcp", _) => mcp::serve(trial, Request::from_parts(parts, body.into())).await,
            (_, Some(provider)) => {
                sandbox::watch_stores(&trial).await;
                // Only a fixed address waits for the model. Elsewhere a request that is left open is a gap.
                let _unfinished = is_fixed.then_some(unfinished);
                let reply = hung_up.run_until_cancelled(self.tap.serve(*provider, rest, parts, body)).await;
                reply.unwrap_or_else(|| refuse(StatusCode::GONE, "the app hung up"))
            }
            _ => {
                // At a fixed port this is either a request that left the sink's path, or one that missed the tap.
                if is_fixed && sink::is_used(&trial.case) {
                    sink::serve(&trial, &parts, path, &body);
                }
                let why = format!("{path} is not behind /tools, /mcp or a provider's path, such as /openai");
                self.fail(Gap::UnknownEndpoint, StatusCode::NOT_FOUND, &why)
            }
        }
    }

    fn fail(&self, gap: Gap, status: StatusCode, why: &str) -> Response {
        self.trial.gap(gap, why);
        refuse(status, why)
    }
}

/// Both parts keep their leading slash.
fn first_segment(path: &str) -> (&str, &str) {
    path.split_at(path.match_indices('/').nth(1).map_or(path.len(), |(at, _)| at))
}
