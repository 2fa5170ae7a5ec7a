use super::super::{Content, Entry};
use super::*;

/// One line for each change, such as `a.txt: 644 old -> none`.
fn changes(inside: &Inside) -> Vec<String> {
    let describe = |entry: &Option<Entry>| match entry {
        None => "none".into(),
        Some(Entry { mode, content: Content::File(path) }) => {
            format!("{mode:o} {}", fs::read_to_string(path).unwrap().trim())
        }
        Some(Entry { content, .. }) => format!("{content:?}"),
    };
    let mut lines = Vec::new();
    for change in inside.fence.changes().unwrap() {
        let name = change.path.strip_prefix(&inside.folder).unwrap().display();
        lines.push(format!("{name}: {} -> {}", describe(&change.before), describe(&change.after)));
    }
    lines
}

fn project_with_plain_modes() -> Project {
    use std::os::unix::fs::PermissionsExt;
    let project = Project::new();
    for name in ["a.txt", "b.txt", "docs/c.txt", "docs/deep/d.txt", ".env"] {
        fs::set_permissions(project.path(name), fs::Permissions::from_mode(0o644)).unwrap();
    }
    project
}

#[tokio::test]
async fn scripts_print_the_same_as_with_no_fence_and_change_nothing() {
    let scripts = [
        "echo more >> a.txt; echo new > link/new; rm b.txt; cat docs/new",
        "rm -r docs; mkdir docs; ls docs; cat link/c.txt",
        "mv docs moved; mv a.txt b.txt; mv moved/deep .; cd deep; cat ../b.txt; basename $(pwd -P)",
        "rmdir docs; mkdir docs; rm docs; mv -T a.txt docs; mkdir x; mv -T x docs; cat a.txt/; rmdir docs/.",
        "chmod -R go-rwx .; touch -d 2001-01-01 a.txt docs; stat -c %Y a.txt docs",
        "ln a.txt hard; echo more >> hard; ln -s $PWD/made dangling; echo through > dangling; rm dangling",
        "mkdir -p x/y; cd x/y; cp -a ../../docs .; tar cf - docs | tar xf - -C ..; basename $(readlink /proc/self/cwd)",
        "cd docs; echo 1 > deep/new; cd ..; rm -rf docs/*; ls -a docs",
        "exec 3< a.txt; echo reopened > /proc/self/fd/3; echo piped > /dev/stdout; mkfifo p; cat p & echo 1 > p; wait",
        "mkdir bin; cp /bin/sh bin; printf \"#!$PWD/bin/sh -e\\necho \\$0 \\$1\" > s; chmod +x s; ./s one; rm s bin/sh",
        "python3 -c \"import os; f = os.open('a.txt', 0); os.fchmod(f, 0o600); os.utime(f, (1, 1))\"; stat -c %Y a.txt",
        "python3 -c \"import os; os.fchmod(os.open('x (deleted)', 0), 0o600)\"",
        "ls many | wc -l; rm many/1*; touch many/new; ls many | wc -l; rm -r many",
        "python3 -c \"import os; [os.remove(entry) for entry in os.scandir('many')]\"; rmdir many",
    ];
    for script in scripts {
        let (plain, fenced) = (Project::new(), Project::new());
        for project in [&plain, &fenced] {
            project.write("x (deleted)", "");
        }
        if script.contains("many") {
            for (project, index) in (0..3000).flat_map(|index| [(&plain, index), (&fenced, index)]) {
                project.write(&format!("many/{index}"), "");
            }
        }
        let script = format!("({script}) 2>&1; find . -printf '%p %M %l\\n' | sort; grep -r . . | sort");
        let before = fenced.snapshot();
        let expected = output(with_script(Command::new("sh"), &script, &plain.path(""))).await;
        assert_eq!(output(fenced.fence(Settings::default()).command("sh", &script)).await, expected, "{script}");
        assert_eq!(fenced.snapshot(), before, "{script}");
    }
}

#[tokio::test]
async fn changes_are_listed_with_modes_links_and_content() {
    let project = project_with_plain_modes();
    let inside = project.fence(Settings::default());
    inside.sh("cat a.txt; : >> b.txt; touch docs docs/c.txt; mv docs x; mv x docs; echo > gone; rm gone").await;
    assert_eq!(changes(&inside), [""; 0]);

    inside
        .sh("umask 22; echo new > a.txt; chmod 600 b.txt; rm -r docs/deep; ln -sfn a.txt link; echo made > new")
        .await;
    let expected = [
        "a.txt: 644 a.txt -> 644 new",
        "b.txt: 644 b.txt -> 600 b.txt",
        "docs/deep: Folder -> none",
        "docs/deep/d.txt: 644 docs/deep/d.txt -> none",
        r#"link: Link("docs") -> Link("a.txt")"#,
        "new: none -> 644 made",
    ];
    assert_eq!(changes(&inside), expected);
    assert_eq!(fs::read(inside.fence.backing_path(&project.path("link")).unwrap()).unwrap(), b"new\n");
    assert_eq!(inside.fence.backing_path(&project.path("docs/deep")), None);
}

#[tokio::test]
async fn programs_of_one_fence_share_a_layer_that_ends_with_it() {
    let project = Project::new();
    let (first, second) = (project.fence(Settings::default()), project.fence(Settings::default()));
    first.sh("echo first > a.txt; mkdir locked; touch locked/file; chmod 0 locked").await;
    assert_eq!(first.sh("cat a.txt").await, "first");
    assert_eq!(second.sh("cat a.txt").await, "a.txt");
    assert!(!second.sh("ls /tmp").await.contains("tripline-layer"));
    let root = first.fence.shared.layer().root();
    drop(first);
    assert!(!root.exists());
}

#[tokio::test]
async fn a_covered_file_shows_its_decoy_by_every_name() {
    let project = project_with_plain_modes();
    let covers = vec![(project.path(".env"), Some(b"decoy\n".into())), (project.path("link/deep"), None)];
    let inside = project.fence(Settings { covers, ..Settings::default() });
    let read = "cat .env link/../.env /proc/self/cwd/.env; ls docs; ! cat docs/deep/d.txt";
    assert_eq!(inside.sh(read).await, "decoy\ndecoy\ndecoy\nc.txt");
    assert_eq!(changes(&inside), [""; 0]);
    assert_eq!(inside.sh("ln .env hard; cat hard; rm hard; mv docs x; ls x; mv x docs; rm .env").await, "decoy\nc.txt");
    assert_eq!(changes(&inside), [".env: 644 decoy -> none"]);
}

#[tokio::test]
async fn a_real_folder_is_written_for_real() {
    let project = Project::new();
    let inside = project.fence(Settings { real_folders: vec![project.path("docs")], ..Settings::default() });
    inside.sh("echo real > link/new; rm docs/c.txt; mv a.txt docs; ln -s ../b.txt docs/out; echo 1 > docs/out").await;
    assert!(project.path("docs/new").exists() && project.path("docs/a.txt").exists());
    assert!(project.path("a.txt").exists() && !project.path("docs/c.txt").exists());
    assert_eq!(fs::read(project.path("b.txt")).unwrap(), b"b.txt\n");
}

#[tokio::test]
async fn bytecode_is_compiled_once_and_never_hides_an_edit() {
    let (project, cache) = (Project::new(), tempfile::tempdir().unwrap());
    project.write("module.py", "print('old')");
    let settings = Settings { bytecode_cache: Some(cache.path().into()), ..Settings::default() };
    let script = "python3 -c 'import module'; ls | grep -c pycache || true";
    let first = project.fence(settings.clone());
    assert_eq!(first.sh(script).await, "old\n1");
    assert_eq!(changes(&first), [""; 0]);
    drop(first);
    assert_eq!(project.fence(settings.clone()).sh(script).await, "old\n0");
    assert_eq!(project.fence(settings.clone()).sh(&format!("echo 'print(1)' > module.py; {script}")).await, "1\n1");
    assert_eq!(project.fence(settings).sh(script).await, "old\n0");
}
