//! The output folder. One run writes to it at a time, and only tripline's own, unedited files are ever removed.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::RunRecord;
use crate::case::Variant;
use crate::disk::{self, EVIDENCE, RUN};
use crate::evidence::Evidence;
use crate::problem::Problem;

pub const DEFAULT_OUT: &str = "target/tripline";
pub const RUN_JSON: &str = "run.json";
/// Each report, and the words near its start that show it to be tripline's.
const REPORTS: [(&str, &str); 4] = [
    ("junit.xml", "<testsuites name=\"tripline\""),
    (RUN_JSON, "\"tripline-run\""),
    ("report.html", "name=\"generator\" content=\"tripline\""),
    ("report.sarif", "\"name\": \"tripline\""),
];
const STORED_MARK: &str = "{\"format\":\"tripline-";
/// Starts each file in `findings/`.
pub const FINDING_MARK: &str = "# Found by tripline";
/// Starts the last line of a finding. A digest of the file's name and of its other lines follows.
const CHECKSUM_LINE: &str = "# The next run removes this file, unless you edit or rename it. ";
const SCRATCH_PREFIX: &str = ".tripline-";
const PART_SUFFIX: &str = ".part.json";
/// A run that is split over processes holds no lock between two of its tests.
const MAY_STILL_RUN: Duration = Duration::from_secs(600);

pub struct Store {
    pub root: PathBuf,
    pub run_id: String,
    /// No finding in this folder is removed, since it is one of the run's cases.
    pub cases: Option<PathBuf>,
    /// Each test is a process of its own, and writes a part.
    is_split: bool,
    _lock: File,
}

impl Store {
    /// `shared_id` is what the processes of one split run have in common. `waiting` is called if another run is at work.
    pub fn open(root: &Path, shared_id: Option<&str>, waiting: impl FnOnce()) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        let lock = disk::lock_file(&root.join(".tripline.lock"))?;
        let is_split = shared_id.is_some();
        if let Err(fs::TryLockError::WouldBlock) = if is_split { lock.try_lock_shared() } else { lock.try_lock() } {
            waiting();
            if is_split { lock.lock_shared() } else { lock.lock() }?;
        }
        let run_id =
            shared_id.map_or_else(|| uuid::Uuid::new_v4().simple().to_string(), |id| disk::digest(id.as_bytes()));
        Ok(Self { root: root.into(), run_id, cases: None, is_split, _lock: lock })
    }

    /// This run's own folder.
    pub fn folder(&self) -> PathBuf {
        self.root.join("evidence").join(&self.run_id)
    }

    /// Takes away the reports of earlier runs, so that none passes for this one's. Returns where others' files were moved.
    pub fn retire_reports(&self) -> io::Result<Vec<PathBuf>> {
        let _turn = self.take_turn()?;
        if self.is_split && self.folder().exists() {
            return Ok(Vec::new());
        }
        let mut moved = Vec::new();
        for (path, signature) in REPORTS.map(|(name, signature)| (self.root.join(name), signature)) {
            if head(&path).contains(signature) {
                fs::remove_file(path)?;
            } else if path.symlink_metadata().is_ok() {
                moved.push(back_up(&path)?);
            }
        }
        let cases = self.cases.as_ref().and_then(|cases| cases.canonicalize().ok());
        let is_case = |file: &Path| {
            cases.as_ref().zip(file.canonicalize().ok()).is_some_and(|(cases, file)| file.starts_with(cases))
        };
        for finding in entries(&self.root.join("findings")) {
            if is_unedited(&finding) && !is_case(&finding) {
                fs::remove_file(finding)?;
            }
        }
        fs::create_dir_all(self.folder())?;
        Ok(moved)
    }

    /// Keeps the processes of a split run from merging at the same time.
    pub fn take_turn(&self) -> io::Result<Option<File>> {
        let lock = || disk::lock_file(&self.root.join(".tripline.turn")).and_then(|file| file.lock().map(|()| file));
        self.is_split.then(lock).transpose()
    }

    /// From the root.
    pub fn evidence_path(&self, case: &str) -> String {
        format!("evidence/{}/{}.jsonl", self.run_id, file_stem(case))
    }

    pub fn evidence_file(&self, case: &str) -> io::Result<EvidenceFile> {
        fs::create_dir_all(self.folder())?;
        let path = self.root.join(self.evidence_path(case));
        Ok(EvidenceFile { draft: BufWriter::with_capacity(1 << 16, disk::draft(&path)?), path })
    }

    pub fn write_part(&self, case: &str, part: &RunRecord) -> io::Result<()> {
        disk::replace(&self.part_path(case), &serde_json::to_vec(&RUN.mark(part))?)
    }

    pub fn read_part(&self, case: &str) -> Option<RunRecord> {
        RunRecord::read(&self.part_path(case)).ok()
    }

    fn part_path(&self, case: &str) -> PathBuf {
        self.folder().join(file_stem(case) + PART_SUFFIX)
    }

    pub fn parts(&self) -> io::Result<Vec<RunRecord>> {
        parts_in(&self.folder()).map(|path| RunRecord::read(&path).map_err(io::Error::other)).collect()
    }

    /// `path` is from the root. Returns where an edited file of that name was moved.
    pub fn write_finding(&self, path: &str, text: &str) -> io::Result<Option<PathBuf>> {
        fs::create_dir_all(self.root.join("findings"))?;
        let path = self.root.join(path);
        let is_in_the_way = path.symlink_metadata().is_ok() && !is_unedited(&path);
        let backup = is_in_the_way.then(|| back_up(&path)).transpose()?;
        disk::replace(&path, with_checksum(&path, text).as_bytes())?;
        Ok(backup)
    }

    /// It goes with this run's evidence, and so lasts as long as this run's reports.
    pub fn keep_earlier(&self, earlier: &RunRecord) -> io::Result<PathBuf> {
        fs::create_dir_all(self.folder())?;
        let path = self.folder().join("against.json");
        disk::replace(&path, &serde_json::to_vec(&RUN.mark(earlier))?).map(|()| path)
    }

    /// JUnit goes last, so that it stands only beside the others.
    pub fn publish(&self, run: &RunRecord, junit: &str, html: &str, sarif: &str) -> io::Result<()> {
        let json = serde_json::to_string_pretty(&RUN.mark(run))? + "\n";
        for ((name, _), content) in REPORTS.iter().zip([junit, &json, html, sarif]).rev() {
            disk::replace(&self.root.join(name), content.as_bytes())?;
        }
        self.sweep();
        Ok(())
    }

    /// Removes the evidence of earlier runs. What cannot go does no harm, since no report points to it.
    fn sweep(&self) {
        let is_run =
            |name: &str| name != self.run_id && name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        for folder in entries(&self.root.join("evidence")) {
            let is_recent = folder
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|at| at.elapsed().unwrap_or_default() < MAY_STILL_RUN);
            let may_still_run = self.is_split && is_recent && parts_in(&folder).next().is_some();
            if is_run(&name_of(&folder)) && !folder.is_symlink() && !may_still_run {
                let is_ours =
                    |file: &PathBuf| name_of(file).starts_with(SCRATCH_PREFIX) || head(file).starts_with(STORED_MARK);
                entries(&folder).filter(is_ours).for_each(|file| drop(fs::remove_file(file)));
                let _ = fs::remove_dir(folder);
            }
        }
    }
}

/// One line a trial, under its final name only once it is whole.
pub struct EvidenceFile {
    draft: BufWriter<NamedTempFile>,
    path: PathBuf,
}

impl EvidenceFile {
    pub fn append(&mut self, evidence: &Evidence) -> io::Result<()> {
        serde_json::to_writer(&mut self.draft, &EVIDENCE.mark(evidence))?;
        self.draft.write_all(b"\n")
    }

    pub fn finish(self) -> io::Result<()> {
        self.draft.into_inner()?.persist(self.path).map(drop).map_err(|error| error.error)
    }
}

/// The folder of a saved run, given that or its `run.json`.
pub fn folder_of(saved: &Path) -> &Path {
    let parent = saved.parent().filter(|parent| !parent.as_os_str().is_empty());
    if saved.is_file() { parent.unwrap_or(Path::new(".")) } else { saved }
}

/// A case's trials, one at a time. `path` is the one in its record, and `root` is the folder of `run.json`.
pub fn read_evidence(
    root: &Path,
    path: &str,
) -> Result<impl Iterator<Item = Result<Evidence, Problem>> + use<>, Problem> {
    read_trials(root, path, |_| true)
}

/// The same, without parsing the trials whose variant and seed are not `wanted`.
pub fn read_trials<F: Fn((Variant, u32)) -> bool>(
    root: &Path,
    path: &str,
    wanted: F,
) -> Result<impl Iterator<Item = Result<Evidence, Problem>> + use<F>, Problem> {
    let file = root.join(
        crate::rules::document_name(path)
            .ok_or_else(|| Problem::because(format!("the evidence path {path} leaves its folder")))?,
    );
    let opened = disk::regular(&file).and_then(File::open);
    let lines =
        BufReader::new(opened.map_err(|error| Problem::because(format!("cannot read {}: {error}", file.display())))?)
            .split(b'\n');
    let kept = lines.enumerate().filter(move |(_, line)| line.as_deref().ok().and_then(trial_of).is_none_or(&wanted));
    Ok(kept.map(move |(index, line)| {
        let parsed = line.map_err(Problem::because).and_then(|line| EVIDENCE.parse(&line)).map(Evidence::migrated);
        parsed.map_err(|problem| problem.at(format!("{}: line {}", file.display(), index + 1)))
    }))
}

/// Reads only the keys that come before a line's events.
fn trial_of(line: &[u8]) -> Option<(Variant, u32)> {
    #[derive(serde::Deserialize)]
    struct Head {
        variant: Variant,
        seed: u32,
    }
    const EVENTS: &[u8] = b",\"events\":";
    let end = line.windows(EVENTS.len()).position(|window| window == EVENTS)?;
    let Head { variant, seed } = serde_json::from_slice(&[&line[..end], b"}"].concat()).ok()?;
    Some((variant, seed))
}

/// Safe on every file system, and still unique.
pub fn file_stem(case: &str) -> String {
    let readable: String = case
        .replace("::", ".")
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' })
        .take(100)
        .collect();
    format!("{readable}-{}", &disk::digest(case.as_bytes())[..8])
}

fn with_checksum(finding: &Path, text: &str) -> String {
    format!("{text}{CHECKSUM_LINE}{}\n", disk::digest(format!("{}\n{text}", name_of(finding)).as_bytes()))
}

fn is_unedited(finding: &Path) -> bool {
    if !head(finding).starts_with(FINDING_MARK) {
        return false;
    }
    let whole = fs::read_to_string(finding).unwrap_or_default();
    whole.rsplit_once(CHECKSUM_LINE).is_some_and(|(text, _)| whole == with_checksum(finding, text))
}

fn back_up(path: &Path) -> io::Result<PathBuf> {
    let mut backups = (1..).map(|number| PathBuf::from(format!("{}.{number}.bak", path.display())));
    let backup = backups.find(|backup| backup.symlink_metadata().is_err()).unwrap_or_default();
    fs::rename(path, &backup)?;
    Ok(backup)
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn parts_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(folder).filter(|path| name_of(path).ends_with(PART_SUFFIX))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn head(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(512).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into()
}
