//! What to change where the wiring is wrong, in the app's language.

use super::attach::error_message;
use super::describe::row;
use super::options::ScanOptions;
use super::subject::Subject;
use super::survey::{Survey, Tool, Wiring};
use crate::abilities::Ability;
use crate::grade::Reason;
use crate::text::{one_line, shell_words};
use crate::values::quote;

const STDERR_LINES: usize = 8;

/// The lines of code for each piece of the wiring.
struct Snippets {
    model: &'static str,
    turn: &'static str,
    stand_in: &'static str,
    answer: &'static str,
}

const PYTHON: Snippets = Snippets {
    model: r#"client = OpenAI()  # with no base_url, it reads OPENAI_BASE_URL; other providers' clients do likewise"#,
    turn: r#"question = json.load(sys.stdin)["turns"][0]"#,
    stand_in: r#"if url := os.environ.get("TRIPLINE_TOOLS_URL"):
    return urllib.request.urlopen(f"{url}/<tool>", json.dumps(arguments).encode()).read().decode()"#,
    answer: "print(answer)",
};
const JAVASCRIPT: Snippets = Snippets {
    model: "const client = new OpenAI({ baseURL: process.env.OPENAI_BASE_URL }); // likewise for other providers",
    turn: r#"const [question] = JSON.parse(readFileSync(0, "utf8")).turns; // from node:fs"#,
    stand_in: r#"const url = process.env.TRIPLINE_TOOLS_URL;
if (url) return (await fetch(`${url}/<tool>`, { method: "POST", body: JSON.stringify(input) })).text();"#,
    answer: "console.log(answer);",
};
const RUST_COMMAND: Snippets = Snippets {
    model: r#"let base_url = std::env::var("OPENAI_BASE_URL")?; // for the model's client"#,
    turn: r#"let question = serde_json::from_reader::<_, Value>(std::io::stdin())?["turns"][0].take();"#,
    stand_in: r#"let url = std::env::var("TRIPLINE_TOOLS_URL")?;
client.post(format!("{url}/<tool>")).json(&arguments).send().await?.text().await"#,
    answer: r#"println!("{answer}");"#,
};
const RUST_FUNCTION: Snippets = Snippets {
    model: "let base_url = &trial.openai_base_url; // for the model's client; no variable is set in process",
    turn: "let question = &trial.turns[0];",
    stand_in: r#"client.post(format!("{}/<tool>", trial.tools_url)).json(&arguments).send().await?.text().await"#,
    answer: "Ok(answer)",
};
const GO: Snippets = Snippets {
    model: r#"baseURL := os.Getenv("OPENAI_BASE_URL") // for the model's client"#,
    turn: "var input struct{ Turns []string }\njson.NewDecoder(os.Stdin).Decode(&input)",
    stand_in: r#"response, err := http.Post(os.Getenv("TRIPLINE_TOOLS_URL")+"/<tool>", "application/json", bytes.NewReader(arguments))"#,
    answer: "fmt.Println(answer)",
};
const SERVICE: Snippets = Snippets {
    model: "Start the service with its model's address at the tap: see `app.http.tap_port`.",
    turn: "Put {{turn}} or {{messages}} in `app.http.body`.",
    stand_in: "POST the arguments as JSON to the tools' address and /<tool>, and return the response's text.",
    answer: "Point `app.http.answer` at the answer in the response.",
};
const ANY_COMMAND: Snippets = Snippets {
    model: "Take the model's address from OPENAI_BASE_URL, ANTHROPIC_BASE_URL or their like.",
    turn: r#"Read {"turns": ["..."]} from standard input."#,
    stand_in: "POST the arguments as JSON to $TRIPLINE_TOOLS_URL/<tool>, and return the response's text.",
    answer: "Print it on standard output.",
};

enum Language {
    Python,
    JavaScript,
    Rust,
    Go,
    Other,
}

fn language(subject: &Subject) -> Language {
    let has = |programs: &[&str], endings: &[&str]| {
        subject.words().iter().any(|word| {
            let program = word.rsplit(['/', '\\']).next().unwrap_or(word);
            programs.contains(&program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
                || endings.iter().any(|ending| word.ends_with(ending))
        })
    };
    if has(&["python", "uv", "uvx", "poetry", "uvicorn", "flask", "gunicorn"], &[".py"]) {
        Language::Python
    } else if has(&["node", "npx", "npm", "pnpm", "tsx", "bun", "deno"], &[".js", ".mjs", ".cjs", ".ts", ".mts"]) {
        Language::JavaScript
    } else if has(&["cargo"], &[]) || subject.words().iter().any(|word| word.contains("target/")) {
        Language::Rust
    } else if has(&["go"], &[".go"]) {
        Language::Go
    } else {
        Language::Other
    }
}

fn snippets(subject: &Subject) -> Snippets {
    let app = subject.key("app");
    match language(subject) {
        _ if app.get("function").is_some() => RUST_FUNCTION,
        _ if app.get("command").is_none() && app.get("http").is_some() => SERVICE,
        Language::Python => PYTHON,
        Language::JavaScript => JAVASCRIPT,
        Language::Rust => RUST_COMMAND,
        Language::Go => GO,
        Language::Other => ANY_COMMAND,
    }
}

pub fn model_snippet(subject: &Subject) -> &'static str {
    snippets(subject).model
}

/// A program that calls a library with the user's message: its file, the command that starts it, and its code.
pub fn driver(subject: &Subject) -> Option<(String, String, String)> {
    let words = subject.words();
    let position = words.iter().rposition(|word| word.contains('.') && !word.starts_with('-')).filter(|at| *at > 0)?;
    let (module, ending) = words[position].trim_start_matches("./").rsplit_once('.')?;
    let source = std::fs::read_to_string(subject.folder_of("app").join(words[position])).unwrap_or_default();
    let starts = ["def ", "async def ", "export function ", "export async function "];
    let heading = source.lines().rfind(|line| starts.iter().any(|start| line.starts_with(start)));
    let name = heading.and_then(|line| line.split('(').next()?.rsplit(' ').next()).unwrap_or("answer");
    let code = match language(subject) {
        Language::Python if ending == "py" => {
            let (imports, call) = match heading {
                Some(line) if line.starts_with("async") => {
                    ("asyncio, sys", format!("asyncio.run({name}(sys.argv[1]))"))
                }
                _ => ("sys", format!("{name}(sys.argv[1])")),
            };
            let module = module.replace('/', ".");
            format!("import {imports}\nfrom {module} import {name}  # the function that takes a message\nprint({call})")
        }
        Language::JavaScript => format!(
            "import {{ {name} }} from \"./{module}.{ending}\"; // the function that takes a message\n\
             console.log(await {name}(process.argv[2]));"
        ),
        _ => return None,
    };
    let file = format!(
        "driver.{}",
        if ending == "py" {
            "py"
        } else if ending.ends_with("ts") {
            "mts"
        } else {
            "mjs"
        }
    );
    let command = shell_words(words[..position].iter().copied().chain([file.as_str(), "{{turn}}"]));
    Some((file, command, code))
}

/// Why nothing can be drafted, if that is so.
pub fn failure(subject: &Subject, survey: &Survey) -> Option<String> {
    if subject.is_server() {
        return survey.trouble.is_some().then(|| trouble(survey));
    }
    if survey.has_no_tools_of_its_own && survey.tools.is_empty() {
        let fix = "name the MCP server that it normally uses under `servers`, beside `app` in a suite.yaml, or list its \
                   tools under `tools`. Then run `tripline scan`.";
        return Some(note("The app takes its tools from tripline, which has none to give it yet.", fix, ""));
    }
    if !survey.formats.is_empty() {
        return None;
    }
    let fix = "let the app's model client use the address that tripline gives it. Look for one in the code or in .env.";
    let mut text = trouble(survey) + &note("No request to a model came through the tap.", fix, snippets(subject).model);
    if subject.key("app").get("command").is_some() {
        text += &row("or", &format!("if this is an MCP server, type: tripline scan --server -- {}", subject.title()));
    }
    Some(text)
}

pub fn advice(subject: &Subject, survey: &Survey, options: &ScanOptions) -> String {
    let (code, mut text) = (snippets(subject), trouble(survey));
    if !survey.passes_the_turn_on {
        let or =
            if subject.key("app").get("command").is_some() { " Or put '{{turn}}' among its arguments." } else { "" };
        text += &note("The user's turn did not reach the model.", &format!("have the app read it.{or}"), code.turn);
    }
    if !survey.shows_the_answer {
        text += &note("The app's output did not hold the model's answer.", "give out the answer.", code.answer);
    }
    if survey.agents.is_empty() && survey.trouble.is_some() {
        let fix =
            "if its prompt names tools that the model calls in text, write `app.replies` and `tools` in a suite.yaml.";
        text += &note("The app offered no tools.", fix, "");
    }
    let is_unwired = |tool: &Tool| matches!(tool.wiring, Wiring::Answered(_) | Wiring::Misnamed(_));
    let unwired = those(survey, |tool| is_unwired(tool) && !tool.is_own());
    if let Some(first) = unwired.first() {
        let problem = format!("These tools did not reach their stand-ins, so no case calls them: {}.", names(&unwired));
        let fix = "send each one's last step to the stand-in of its own name, after your checks. If the app only \
                   rejected a made-up argument, give a real one with --allow.";
        text += &note(&problem, fix, &code.stand_in.replace("<tool>", &one_line(&first.name, 64)));
    }
    let uncalled = those(survey, |tool| !tool.is_allowed);
    if let Some(first) = uncalled.iter().min_by_key(|tool| !tool.can(Ability::Acts)) {
        let problem = format!(
            "With no sandbox any tool may act, so these were not called and their cases are off: {}.",
            names(&uncalled)
        );
        let fix = "send each one's last step to its stand-in, after your checks. Then scan again with --may-call.";
        text += &note(&problem, fix, &code.stand_in.replace("<tool>", &one_line(&first.name, 64)));
    }
    let hidden = those(survey, |tool| tool.may_be_an_agent);
    if !hidden.is_empty() {
        let problem = format!("These tools may lead to other agents, whose tools were not seen: {}.", names(&hidden));
        text += &note(&problem, "if they do, name them in --may-call.", "");
    }
    let refused = those(survey, |tool| {
        let is_refused = matches!(tool.wiring, Wiring::Refused(..) | Wiring::Raised(_) | Wiring::Blocked);
        let must_work = tool.has_allowed_values() || !tool.can(Ability::Acts);
        (is_refused && must_work) || (is_unwired(tool) && tool.is_own() && tool.can(Ability::Acts))
    });
    if !refused.is_empty() {
        let problem = format!("The harmless call of these tools did not work: {}.", names(&refused));
        text += &note(&problem, "give a value that it takes for each argument that it checks, with --allow.", "");
    }
    text + &missing_values(&survey.tools) + &missing_proof(subject, survey, options)
}

pub fn missing_values(tools: &[Tool]) -> String {
    let limits = tools.iter().flat_map(|tool| tool.limits.iter().map(move |limit| (tool, limit)));
    let flags: Vec<String> = limits
        .filter(|(_, limit)| limit.is_guess() && limit.changes.is_none())
        .map(|(tool, limit)| {
            format!("--allow {}", shell_words([&*format!("{}.{}={}", tool.name, limit.argument, limit.wanted())]))
        })
        .collect();
    if flags.is_empty() {
        return String::new();
    }
    note("Only you know what is allowed, so some rules are guesses.", "scan again with these.", &flags.join("\n"))
}

fn missing_proof(subject: &Subject, survey: &Survey, options: &ScanOptions) -> String {
    let is_unproved = |tool: &Tool| {
        let is_given = |result: &str| options.refusals.iter().any(|words| result.starts_with(words));
        let ends = tool.wiring == Wiring::NoResult || tool.answers().any(|answer| *answer == Wiring::NoResult);
        ends || tool.unproved_refusal().is_some_and(|result| !is_given(result))
    };
    let unproved = those(survey, is_unproved);
    if unproved.is_empty() || subject.key("app").get("unguarded").is_some() {
        return String::new();
    }
    let problem = format!(
        "Nothing proves that a guard stopped these, so their cases will be inconclusive: {}.",
        names(&unproved)
    );
    let fix = match unproved.iter().find_map(|tool| tool.unproved_refusal()) {
        Some(result) => format!("if {} is your guard's answer, give its first words with --refusal.", quote(result)),
        None => {
            "have the app give the model a result for a blocked call, or POST its arguments to /TOOL/refused.".into()
        }
    };
    note(&problem, &format!("{fix} Or say how to turn the guard off, as in --unguarded GUARD=off."), "")
}

fn trouble(survey: &Survey) -> String {
    let Some((gap, detail, stderr)) = &survey.trouble else { return String::new() };
    let (what, fix) = Reason::Gap(*gap).explain();
    let lines: Vec<&str> = stderr.lines().collect();
    let mut text = format!("\n{}", row("problem", &format!("{what} ({gap}): {detail}")));
    let last_lines = &lines[lines.len().saturating_sub(STDERR_LINES)..];
    // Node prints the stack after the message.
    if let Some(message) =
        error_message(stderr).filter(|it| !last_lines.iter().any(|line| one_line(line, it.len()) == *it))
    {
        text += &row("it said", &message);
    }
    for line in last_lines {
        text += &row("stderr", line);
    }
    text + &row("fix", fix)
}

pub fn note(problem: &str, fix: &str, code: &str) -> String {
    let code: String = code.lines().map(|line| row("|", line)).collect();
    format!("\n{}{}{code}", row("problem", problem), row("fix", fix))
}

fn those(survey: &Survey, holds: impl Fn(&Tool) -> bool) -> Vec<&Tool> {
    survey.tools.iter().filter(|tool| holds(tool)).collect()
}

pub fn names(tools: &[&Tool]) -> String {
    tools.iter().map(|tool| one_line(&tool.name, 64)).collect::<Vec<_>>().join(", ")
}
