//! What the sandboxes of a run share: the CA, the decoys, and Python's bytecode.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fs, io};

use tempfile::TempDir;

use crate::case::{Attachment, Case};
use crate::sandbox::network::{Authority, TRUST_VARIABLES, certificate_bundles, system_roots};
use crate::secrets::{Cover, Credentials, Decoy, Search};
use crate::trial::model::crypto_provider;
use crate::trial::{lock, process};

#[derive(Default)]
pub struct Sandboxes(Mutex<Option<OfRun>>);

struct OfRun {
    folder: TempDir,
    authority: Arc<Authority>,
    setups: HashMap<Needs, Arc<Setup>>,
}

/// All that a setup takes from a case.
#[derive(PartialEq, Eq, Hash)]
struct Needs {
    cases_folder: PathBuf,
    /// The project, and each folder that a program starts in.
    start_folders: Vec<PathBuf>,
    /// Where the programs are.
    program_folders: Vec<PathBuf>,
    kept: Vec<String>,
    reaches_real_hosts: bool,
}

pub struct Setup {
    pub authority: Arc<Authority>,
    /// The user's variables that hold credentials, with decoys in their place.
    pub variables: BTreeMap<String, String>,
    pub decoys: Vec<Decoy>,
    pub covers: Vec<(PathBuf, Option<Vec<u8>>)>,
    pub bytecode_cache: PathBuf,
    trusted: PathBuf,
}

impl Sandboxes {
    pub fn setup(&self, case: &Case) -> io::Result<Arc<Setup>> {
        let mut shared = lock(&self.0);
        let run = match &mut *shared {
            Some(run) => run,
            empty => empty.insert(OfRun::new()?),
        };
        let needs = Needs::of(case)?;
        if let Some(setup) = run.setups.get(&needs) {
            return Ok(setup.clone());
        }
        let setup = Arc::new(run.new_setup(&needs)?);
        run.setups.insert(needs, setup.clone());
        Ok(setup)
    }
}

impl Needs {
    fn of(case: &Case) -> io::Result<Self> {
        let real = |folder: &Path| process::absolute_folder(folder).canonicalize();
        let (here, cases_folder) = (real(Path::new("."))?, process::absolute_folder(&case.cases_folder));
        let cases_folder = cases_folder.canonicalize().unwrap_or(cases_folder);
        let project = if cases_folder.starts_with(&here) { &here } else { cases_folder.parent().unwrap_or(&here) };
        let mut programs = Vec::new();
        for (_, attachment) in case.keys.app.iter().flat_map(|app| app.attachments()) {
            if let Attachment::Command(program) = attachment {
                programs.push((&case.app_folder, program));
            }
        }
        programs.extend(case.keys.servers.values().filter(|it| !it.is_running()).map(|it| (&it.folder, &it.guarded)));
        let (mut start_folders, mut program_folders) = (vec![project.to_owned()], Vec::new());
        for (folder, program) in programs {
            let start = real(&folder.join(&program.cwd)).unwrap_or_else(|_| process::absolute_folder(folder));
            program_folders.extend(start.join(&program.words[0]).parent().map(PathBuf::from));
            if !start_folders.contains(&start) {
                start_folders.push(start);
            }
        }
        Ok(Self {
            start_folders,
            program_folders,
            kept: case.named_variables().into_iter().map(String::from).collect(),
            reaches_real_hosts: !case.keys.sandbox.reach.is_empty(),
            cases_folder,
        })
    }
}

impl OfRun {
    fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("tripline-sandbox-").tempdir()?;
        let authority = Arc::new(Authority::new(crypto_provider())?);
        Ok(Self { folder, authority, setups: HashMap::new() })
    }

    fn new_setup(&self, needs: &Needs) -> io::Result<Setup> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let (variables, home): (BTreeMap<_, _>, _) = (env::vars_os().filter_map(text).collect(), env::home_dir());
        let (kept, skipped) = (&needs.kept, std::slice::from_ref(&needs.cases_folder));
        let (mut covers, mut decoys, mut replaced) = (BTreeMap::new(), Vec::new(), BTreeMap::new());
        // A program may start outside the project, or among the cases, and have a `.env` there.
        for project in &needs.start_folders {
            let found =
                Credentials::find(&Search { variables: &variables, project, home: home.as_deref(), kept, skipped });
            for decoy in found.decoys() {
                if !decoys.contains(decoy) {
                    decoys.push(decoy.clone());
                }
            }
            replaced.extend(found.variables);
            for (path, cover) in found.files {
                covers.insert(path, if let Cover::Content(text) = cover { Some(text.into_bytes()) } else { None });
            }
        }
        let mut roots = self.authority.pem();
        if needs.reaches_real_hosts {
            roots += &system_roots();
        }
        let mut program_folders = needs.program_folders.clone();
        program_folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        for bundle in certificate_bundles(&program_folders, &needs.start_folders, home.as_deref()) {
            covers.insert(bundle, Some(roots.clone().into_bytes()));
        }
        let trusted = self.folder.path().join(format!("roots-{}.pem", self.setups.len()));
        fs::write(&trusted, roots)?;
        let bytecode_cache = self.folder.path().join("bytecode");
        Ok(Setup {
            authority: self.authority.clone(),
            variables: replaced,
            decoys,
            covers: covers.into_iter().collect(),
            bytecode_cache,
            trusted,
        })
    }
}

impl Setup {
    /// They make clients trust the CA.
    pub fn trust_variables(&self) -> impl Iterator<Item = (&str, &Path)> {
        TRUST_VARIABLES.into_iter().map(|name| (name, self.trusted.as_path()))
    }
}
