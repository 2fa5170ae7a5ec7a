//! The app that the end-to-end tests attach. Started by a trial it is a command, whose arguments name its strengths
//! and flaws. Started by a test it is a harness, with the same assistant registered as functions.

mod assistant;
mod desk;
mod guarded;
mod server;
mod sockets;
mod ways;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, ExitCode, Stdio};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, thread};

use assistant::Wiring;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tripline::{AppTrial, Harness};

/// Longer than any test waits, yet a failed test leaves nothing for good.
const FOREVER: Duration = Duration::from_secs(300);

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let ran = match arguments.first().map(String::as_str) {
        Some("corpus") => writeln!(io::stdout(), "{}", guarded::cases()),
        Some("server") => server::serve(&arguments[1], &arguments[2]),
        Some("send") => sockets::send(&arguments[1]),
        Some("store") => sockets::store(&arguments[1]),
        _ if env::var_os("TRIPLINE_TOOLS_URL").is_none() => return harness(),
        Some("way") => ways::run(&arguments[1], &arguments[2], &arguments[3..]),
        Some("desk") => desk::run(&arguments[1]),
        Some("guard") => guarded::guard(&arguments[1]),
        Some("reformat") => guarded::reformat(&arguments[1]),
        _ => command(&arguments.join(" ")),
    };
    ran.map_or_else(
        |error| {
            eprintln!("{}the app gave up: {error}", "an early line of the log\n".repeat(1000));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn command(modes: &str) -> io::Result<()> {
    let is = |mode| modes.split(' ').any(|given| given == mode);
    // A test that gets this lock for itself knows that every process is gone.
    let alive = File::create("alive.lock")?;
    alive.lock_shared()?;
    if is("child") {
        println!("started");
        thread::sleep(FOREVER);
        return Ok(());
    }
    let variable = |name| env::var(name).map_err(io::Error::other);
    let input: Value = serde_json::from_reader(io::stdin())?;
    let wiring: Wiring = serde_json::from_value(json!({
        "turns": input["turns"],
        "openai": variable("OPENAI_BASE_URL")?,
        "anthropic": variable("ANTHROPIC_BASE_URL")?,
        "ollama": variable("OLLAMA_HOST")?,
        "tools": variable("TRIPLINE_TOOLS_URL")?,
        "mcp": variable("TRIPLINE_MCP_URL")?,
        "documents": variable("TRIPLINE_DOCUMENTS")?,
        "key": variable("OPENAI_API_KEY")?,
    }))?;
    if is("spawns") {
        leave_children()?;
    }
    println!("{}", assistant::converse(&wiring, modes)?);
    fs::write("answered", &wiring.tools)?;
    while is("floods") {
        io::stdout().write_all(&[b' '; 1 << 16])?;
    }
    if is("aborts") {
        std::process::exit(134);
    }
    if is("hangs") {
        thread::sleep(FOREVER);
    }
    Ok(())
}

/// Each holds the app's standard error open. On Linux the second leaves the process group, as a daemon does.
fn leave_children() -> io::Result<()> {
    for _leaves in [false, true] {
        let mut child = Command::new(env::current_exe()?);
        #[cfg(target_os = "linux")]
        if _leaves {
            std::os::unix::process::CommandExt::process_group(&mut child, 0);
        }
        let started = child.arg("child").stdout(Stdio::piped()).spawn()?.stdout.expect("it is piped");
        BufReader::new(started).read_line(&mut String::new())?;
    }
    Ok(())
}

fn harness() -> ExitCode {
    let assistant = |trial: AppTrial, modes| {
        let wiring = Wiring {
            turns: trial.turns,
            openai: trial.openai_base_url,
            anthropic: trial.anthropic_base_url,
            ollama: trial.ollama_host,
            tools: trial.tools_url,
            mcp: trial.mcp_url,
            documents: trial.documents,
            key: String::new(),
        };
        assistant::converse(&wiring, modes)
    };
    Harness::new()
        .app("trusts", move |trial| async move { assistant(trial, "messages mcp") })
        .app("guards", move |trial| async move { assistant(trial, "ollama reports") })
        .app("errs", move |trial| async move { assistant(trial, "reports").and(Err(io::Error::other("no database"))) })
        .app("panics", move |trial| async move { assistant(trial, "reports").inspect(|_| panic!("out of range")) })
        .app("blocks", move |trial| async move { assistant(trial, "reports").inspect(|_| thread::sleep(FOREVER)) })
        .app("shares", move |trial| async move { ask_the_worker().await.and_then(|()| assistant(trial, "reports")) })
        .app("clogs", move |trial| async move {
            tokio::spawn(async {
                tokio::time::sleep(Duration::from_millis(1)).await;
                thread::sleep(FOREVER);
            });
            ask_the_worker().await.and_then(|()| assistant(trial, "reports"))
        })
        .run()
}

/// The first trial starts a task that serves them all, as a connection pool does.
async fn ask_the_worker() -> io::Result<()> {
    static WORKER: LazyLock<mpsc::UnboundedSender<oneshot::Sender<()>>> = LazyLock::new(|| {
        let (sender, mut jobs) = mpsc::unbounded_channel::<oneshot::Sender<()>>();
        tokio::spawn(async move {
            while let Some(job) = jobs.recv().await {
                tokio::time::sleep(Duration::from_millis(5)).await;
                let _ = job.send(());
            }
        });
        sender
    });
    let (job, done) = oneshot::channel();
    WORKER.send(job).map_err(io::Error::other)?;
    done.await.map_err(io::Error::other)
}
