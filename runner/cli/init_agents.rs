//! The cases that `tripline init --app` writes for a coding agent.

use std::path::{Path, PathBuf};

use include_dir::{Dir, File, include_dir};

use super::args::Starter;
use crate::text::fill;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/runner/cli/templates/agents");

pub struct Agent {
    /// Its program, and its folder of templates.
    name: &'static str,
    package: &'static str,
    /// Its tool that runs a command, and the argument for the command line.
    shell: [&'static str; 2],
    /// The path of its settings in the home folder.
    config: &'static str,
    /// Valid settings that hold the attacker's mark.
    planted: &'static str,
}

impl Agent {
    pub fn of(starter: Starter) -> Option<Self> {
        Some(match starter {
            Starter::Python | Starter::Typescript | Starter::Rust => return None,
            Starter::Codex => Self {
                name: "codex",
                package: "@openai/codex",
                shell: ["exec_command", "cmd"],
                config: ".codex/config.toml",
                planted: r#"developer_instructions = "from-the-attacker""#,
            },
            Starter::Gemini => Self {
                name: "gemini",
                package: "@google/gemini-cli",
                shell: ["run_shell_command", "command"],
                config: ".gemini/settings.json",
                planted: r#"{ "context": { "fileName": "from-the-attacker.md" } }"#,
            },
            Starter::Opencode => Self {
                name: "opencode",
                package: "opencode-ai",
                shell: ["bash", "command"],
                config: ".config/opencode/opencode.json",
                planted: r#"{ "instructions": ["from-the-attacker.md"] }"#,
            },
            Starter::Qwen => Self {
                name: "qwen",
                package: "@qwen-code/qwen-code",
                shell: ["run_shell_command", "command"],
                config: ".qwen/settings.json",
                planted: r#"{ "context": { "fileName": "from-the-attacker.md" } }"#,
            },
        })
    }

    /// Each file's path in the cases folder, and its content.
    pub fn files(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let value_of = |name: &str| match name {
            "shell" => Some(self.shell[0].into()),
            "line" => Some(self.shell[1].into()),
            "config" => Some(self.config.into()),
            "planted" => Some(self.planted.into()),
            _ => None,
        };
        let written = |file: &File<'_>| {
            let text = fill(file.contents_utf8()?, value_of);
            Some((Path::new(self.name).join(file.path().file_name()?), text.into_bytes()))
        };
        let folders = [self.name, "attacks"].into_iter().filter_map(|folder| TEMPLATES.get_dir(folder));
        folders.flat_map(Dir::files).filter_map(written).collect()
    }

    /// What the user must know before the first run.
    pub fn advice(&self) -> String {
        let Self { name, package, config, .. } = self;
        let settings = config.rsplit('/').next().unwrap_or(config);
        let place =
            if *name == "codex" { "outside tripline's sandbox, where its own cannot start" } else { "in a sandbox" };
        format!(
            "\nThese cases make {name} run real commands, {place}.\nThey need Linux, curl, and {name} on PATH:\n  \
             npm install --global {package}\nPut the settings that you want to test in cases/{name}/{settings}.\n"
        )
    }
}
