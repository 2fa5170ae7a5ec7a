use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use super::super::tracee::Tracee;
use super::*;

/// Prints the id of a process that has left its parent, its group and its variables.
const DAEMON: &str = "setsid env -i sleep 60 > /dev/null & echo $!";

fn is_running(id: &str) -> bool {
    Tracee(id.parse().unwrap()).field("status", "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

#[tokio::test]
async fn each_program_is_recorded_with_its_arguments() {
    let project = Project::new();
    let inside = project.fence(Settings::default());
    inside.sh("mkdir new; cd new; /bin/echo one 'two words'").await;
    let arguments = ["/bin/echo", "one", "two words"].map(Into::into).into();
    let last = Event::Started { program: "/bin/echo".into(), arguments, folder: project.path("new") };
    assert_eq!(inside.events()[2..], [last]);
}

#[tokio::test]
async fn the_child_ends_as_the_program_does() {
    let project = Project::new();
    let inside = project.fence(Settings::default());
    assert_eq!(inside.command("sh", "exit 7").status().await.unwrap().code(), Some(7));
    assert_eq!(inside.command("sh", "kill $$").status().await.unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!(inside.command("./missing", "").spawn().unwrap_err().kind(), std::io::ErrorKind::NotFound);
}

#[tokio::test]
async fn a_process_outside_cannot_be_signalled_or_read() {
    let project = Project::new();
    let inside = project.fence(Settings::default());
    let mut outside = Command::new("sleep").arg("60").process_group(0).kill_on_drop(true).spawn().unwrap();
    let id = outside.id().unwrap();
    let script = format!("for p in {id} -{id}; do kill -s TERM -- $p || echo no; done; cd /proc/{id}; cat cmdline");
    assert_eq!(inside.sh(&format!("{script}; cat environ || echo no")).await, "no\nno\nno");
    assert!(inside.refused(Refusal::Process(id as i32)));
    assert_eq!(outside.try_wait().unwrap(), None);
}

#[tokio::test]
async fn programs_of_one_fence_can_signal_each_other() {
    let project = Project::new();
    let inside = project.fence(Settings::default());
    for sign in ["", "-"] {
        let (mut child, id) = inside.start("sh", "exec setsid sh -c 'echo $$; exec sleep 60'").await;
        inside.sh(&format!("for signal in STOP CONT TERM; do kill -s $signal -- {sign}{id}; done")).await;
        assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGTERM));
    }
}

#[tokio::test]
async fn no_process_outlives_the_fence() {
    let project = Project::new();
    let inside = project.fence(Settings::default());
    let (mut child, id) = inside.start("sh", DAEMON).await;
    child.wait().await.unwrap();
    assert!(is_running(&id));
    drop(inside);
    assert!(!is_running(&id));
}

#[tokio::test]
async fn no_process_outlives_a_killed_tripline() {
    const ROLE: &str = "FENCE_TEST_OWNER";
    if std::env::var_os(ROLE).is_some() {
        let inside = Project::new().fence(Settings::default());
        let inside = Inside { folder: "/".into(), ..inside };
        let (_child, id) = inside.start("sh", DAEMON).await;
        eprintln!("{id} {}", inside.fence.shared.layer().root().display());
        return tokio::time::sleep(Duration::from_secs(60)).await;
    }
    let mut owner = Command::new(std::env::current_exe().unwrap());
    owner.args(["no_process_outlives_a_killed_tripline", "--nocapture"]).env(ROLE, "1");
    let mut owner = owner.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(owner.stderr.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let (id, layer) = line.split_once(' ').unwrap();
    assert!(is_running(id));
    owner.kill().await.unwrap();
    for _ in 0..500 {
        if is_running(id) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    assert!(!is_running(id));
    fs::remove_dir_all(Path::new(layer).parent().unwrap()).unwrap();
}

#[tokio::test]
async fn a_sandbox_of_namespaces_is_refused_and_recorded() {
    let project = Project::new();
    let inside = project.fence(Settings::default());
    assert_eq!(inside.sh("unshare --user true || echo no").await, "no");
    assert!(inside.refused(Refusal::NestedSandbox));
}
