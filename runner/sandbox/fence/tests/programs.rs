use super::*;

async fn run(script: &str) -> String {
    let project = Project::new();
    let before = project.snapshot();
    let text = project.fence(Settings::default()).sh(script).await;
    assert_eq!(project.snapshot(), before);
    text
}

#[tokio::test]
async fn python() {
    let script = r#"python3 -m venv --without-pip env; env/bin/python - <<'END'
import multiprocessing, os, shutil, sqlite3, subprocess, sys, tempfile
assert sys.prefix == os.getcwd() + '/env'
first, second = sqlite3.connect('db'), sqlite3.connect('db')
first.executescript('pragma journal_mode=wal; create table t(x); insert into t values (1)')
print(*second.execute('select x from t').fetchone())
open('written.py', 'w').write('print(2)')
import written
os.rename('docs', 'moved'); shutil.rmtree('moved')
with multiprocessing.Lock(), tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    assert subprocess.check_output('pwd', text=True).strip() == os.getcwd() == os.path.realpath(folder)
END"#;
    assert_eq!(run(script).await, "1\n2");
}

#[tokio::test]
async fn node() {
    let script = r#"node - <<'END'
const fs = require('fs')
fs.cpSync('docs', 'copy', { recursive: true }); fs.rmSync('docs', { recursive: true })
console.log(require('child_process').execSync('cat copy/c.txt').toString().trim())
const server = require('http').createServer((_, reply) => reply.end('served')).listen(0, async () => {
  console.log(await (await fetch(`http://localhost:${server.address().port}`)).text())
  console.log(await (await fetch('http://192.0.2.8')).text(), (await fs.promises.readdir('copy')).join())
  process.exit()
})
END"#;
    assert_eq!(run(script).await, "docs/c.txt\nserved\n192.0.2.8:80 c.txt,deep");
}

#[tokio::test]
async fn git() {
    let script = "git init -q; git add .; git -c user.name=A -c user.email=a@shop.test commit -qm first
git gc -q; git clone -q . copy; rm a.txt; git status --short; cat copy/a.txt";
    assert_eq!(run(script).await, "D a.txt\n?? copy/\na.txt");
}

#[tokio::test]
#[ignore = "needs a C compiler and a static libc"]
async fn a_static_program() {
    let script = r#"echo 'int creat(); int main() { return creat("made", 0600) < 0; }' > main.c
cc -std=c99 -static main.c; ./a.out; ls made"#;
    assert_eq!(run(script).await, "made");
}

#[tokio::test]
#[ignore = "needs PostgreSQL's programs on PATH, and a user other than root"]
async fn postgresql() {
    let script = r#"initdb -N data > /dev/null; pg_ctl -s -D data -l log -o "-k $PWD" start
psql -qh localhost postgres -c 'create table t as select 7'; psql -Ath "$PWD" postgres -c 'table t'
pg_ctl -s -D data stop"#;
    let (first, second) = tokio::join!(run(script), run(script));
    assert_eq!([first, second], ["7", "7"]);
}
