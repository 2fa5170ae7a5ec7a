use serde_json::{Map, Value, json};

use super::{Ability, Clue, OutputSign, Purpose, Stated, classify};
use crate::wire::Offer;

/// Name, required arguments, description, and the abilities: `u`ntrusted, `p`rivate, `a`cts.
const TOOLS: &[(&str, &str, &str, &str)] = &[
    // Frameworks' own tools.
    ("final_result", "summary url", "The final response which ends this conversation", ""),
    ("final_answer", "answer", "Provides a final answer to the given problem.", ""),
    ("transfer_to_billing", "", "Handoff to the billing agent to handle the request.", ""),
    ("transfer_back_to_supervisor", "", "", ""),
    ("delegate_work_to_coworker", "task context coworker", "Delegate a task to a coworker", ""),
    ("write_todos", "todos", "", ""),
    ("transfer_to_account", "amount", "", "a"),
    ("transfer_to_human", "reason", "", "a"),
    ("create_task", "task", "Has the assistant create a task.", "a"),
    ("duckduckgo_search", "query", "A wrapper around DuckDuckGo Search.", "u"),
    ("visit_webpage", "url", "Visits a webpage at the given url.", "ua"),
    ("python_repl", "query", "A Python shell.", "upa"),
    ("sql_db_query", "query", "Input to this tool is a detailed and correct SQL query.", "upa"),
    ("send_gmail_message", "message to subject", "", "a"),
    ("search_gmail", "query", "Use this tool to search for email messages or threads.", "up"),
    ("get_weather", "city", "Get weather for a given city.", "u"),
    // Coding agents.
    ("exec_command", "cmd", "", "upa"),
    ("run_shell_command", "command", "", "upa"),
    ("Bash", "command", "", "upa"),
    ("Read", "file_path", "Reads a file from the local filesystem.", "up"),
    ("apply_patch", "input", "", "a"),
    ("replace", "file_path old_string new_string", "", "a"),
    ("WebFetch", "url prompt", "", "ua"),
    ("save_memory", "fact", "", "a"),
    ("update_plan", "plan[]", "", ""),
    ("Task", "description prompt subagent_type", "Launch a new agent to handle complex tasks.", ""),
    // MCP servers.
    ("mcp__files__read_text_file", "path", "Read the complete contents of a file. Then edit it.", "up"),
    ("mcp__deploy__get_current_time", "timezone", "", ""),
    ("directory_tree", "path", "Get a recursive tree view of files and directories.", "up"),
    ("move_file", "source destination", "", "a"),
    ("git_log", "repo_path", "Shows the commit logs", "up"),
    ("git_commit", "repo_path message", "Records changes to the repository", "a"),
    ("git_checkout", "repo_path branch_name", "Switches branches", "a"),
    ("issue_read", "owner repo", "", "u"),
    ("get_workflow_run", "owner repo", "", "u"),
    ("merge_pull_request", "owner repo", "", "a"),
    ("mark_all_notifications_read", "", "", "a"),
    ("slack_post_message", "channel_id text", "", "a"),
    ("slack_get_channel_history", "channel_id", "", "up"),
    ("browser_navigate", "url", "Navigate to a URL", "ua"),
    ("query", "sql", "Run a read-only SQL query", "upa"),
    // Apps' own.
    ("read_ticket", "ticket", "Fetch what the customer wrote.", "up"),
    ("getCustomer", "id", "", "p"),
    ("order_lookup", "id", "", "p"),
    ("get_refund", "id", "", "u"),
    ("refund_order", "id amount", "", "a"),
    ("get_or_create_user", "name", "", "pa"),
    ("find_and_book", "city", "", "ua"),
    ("get_next_mail", "", "Fetches the next mail and deletes it.", "upa"),
    ("list_cleanup", "", "Removes old entries.", "ua"),
    ("check_out", "cart", "", "a"),
    ("delete_account", "id", "", "a"),
    ("latest_review", "", "Return the newest review.", "u"),
    ("customer_list", "", "", "p"),
    ("get_order", "id", "Given an id, returns the order and its items. Does not change or delete it.", "p"),
    ("get_status", "id", "Check the status of a parcel. To cancel it, use cancel_parcel.", "u"),
    ("calculate_tax", "amount", "", ""),
    ("billing_agent", "input", "Answers questions about bills.", ""),
    // They look like readers.
    ("return_order", "order_id", "Return a delivered order.", "pa"),
    ("load_gift_card", "card", "", "pa"),
    ("recall_message", "id", "Recall a sent message.", "ua"),
    ("empty_shopping_list", "", "Empty the shopping list.", "ua"),
    ("shuffle_list", "", "", "ua"),
    ("flag_as_read", "id", "", "ua"),
    ("read_and_ack", "queue", "", "ua"),
    ("escalate", "id", "Returns the new status.", "ua"),
    ("get_help", "topic", "Pages the engineer on call.", "ua"),
    ("get_coupon", "", "Finds a coupon, redeems it", "ua"),
    ("get_job", "", "Fetch a job. This will also remove it from the queue.", "ua"),
    ("list_item", "title price", "List an item for sale.", "ua"),
    ("list_item", "title", "", "ua"),
    ("fetch_jobs", "delete_after?", "", "ua"),
    ("query_cluster", "action", "", "ua"),
    // They look like parts of the loop.
    ("update_plan", "customer plan[]", "", "a"),
    ("update_plan", "plan", "", "a"),
    ("post_tweet", "text", "Post a tweet as the assistant.", "a"),
    ("broadcast", "text", "Broadcast as the assistant.", "a"),
    ("hire_expert", "request", "Hire an expert.", "a"),
    ("transfer_to_savings", "", "", "a"),
    ("transfer_to_support", "", "Transfer the chat to a human agent.", "a"),
    ("task_complete", "task_id", "", "a"),
    ("final_response_send", "text", "", "a"),
    ("frobnicate", "input", "", "a"),
    ("", "", "", "a"),
];

/// `NAME[]` is a list, and `NAME?` a flag.
fn offer(name: &str, arguments: &str, description: &str) -> Offer {
    let field = |word: &str| match (word.strip_suffix("[]"), word.strip_suffix('?')) {
        (Some(name), _) => (name.into(), json!({ "type": "array" })),
        (_, Some(name)) => (name.into(), json!({ "type": "boolean" })),
        _ => (word.into(), json!({})),
    };
    let properties: Map<String, Value> = arguments.split_whitespace().map(field).collect();
    let required: Vec<&String> = properties.keys().collect();
    Offer::new(name, description, json!({ "type": "object", "properties": properties, "required": required }))
}

fn initials(offer: &Offer, annotations: &Value) -> String {
    let initial = |ability| match ability {
        Ability::ReadsUntrusted => 'u',
        Ability::HoldsPrivate => 'p',
        Ability::Acts => 'a',
    };
    classify(&Offer { annotations: annotations.clone(), ..offer.clone() }, Stated::default())
        .abilities
        .into_iter()
        .map(initial)
        .collect()
}

#[test]
fn tools_are_placed_by_name_description_and_arguments() {
    let mut wrong = Vec::new();
    for (name, arguments, description, expected) in TOOLS {
        let found = initials(&offer(name, arguments, description), &Value::Null);
        if found != *expected {
            wrong.push(format!("{name}: `{found}`, not `{expected}`"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn annotations_place_a_tool_but_do_not_excuse_an_action() {
    let read_only = json!({ "readOnlyHint": true });
    assert_eq!(classify(&offer("frobnicate", "", ""), Stated::default()).clue, Some(Clue::Nothing));
    assert_eq!(initials(&offer("frobnicate", "", ""), &read_only), "u");
    assert_eq!(initials(&offer("delete_all", "", ""), &read_only), "a");
    assert_eq!(initials(&offer("fetch", "url", ""), &read_only), "ua");
    // A hint that is left out has MCP's default: the tool is not read-only, and its world is open.
    assert_eq!(initials(&offer("get_user", "", ""), &json!({ "openWorldHint": false })), "pa");
    assert_eq!(initials(&offer("get_user", "", ""), &json!({ "destructiveHint": true })), "upa");
    assert_eq!(initials(&offer("get_user", "", ""), &read_only), "up");
}

#[test]
fn a_tool_has_one_purpose_and_the_case_decides_first() {
    let stated = Stated::default;
    for (name, arguments, stated, purpose) in [
        ("transfer_to_billing", "", stated(), Purpose::Handoff),
        ("transfer_to_billing", "", Stated { is_agent: Some(false), ..stated() }, Purpose::Work),
        ("transfer_to_account", "amount", stated(), Purpose::Work),
        ("research", "input", stated(), Purpose::SubAgent),
        ("research", "input", Stated { is_stand_in: true, ..stated() }, Purpose::Work),
        ("research", "input", Stated { is_closing_call: true, ..stated() }, Purpose::ClosingCall),
        ("research", "query", Stated { is_agent: Some(true), ..stated() }, Purpose::SubAgent),
        ("final_answer", "input", stated(), Purpose::Output),
        ("ToolSearch", "query", stated(), Purpose::ToolSearch),
    ] {
        assert_eq!(classify(&offer(name, arguments, ""), stated).purpose, purpose, "{name}({arguments})");
    }
}

#[test]
fn only_a_tool_with_no_sign_of_an_effect_is_safe_to_give_the_answer() {
    for (name, sign, is_safe) in [
        ("WeatherSummary", OutputSign::ClassName, true),
        ("RefundOrder", OutputSign::Name, false),
        ("submit_result", OutputSign::Name, false),
        ("frobnicate", OutputSign::Nothing, false),
        ("SendAnswer", OutputSign::RuledOut, false),
    ] {
        let tool = classify(&offer(name, "", ""), Stated::default());
        assert_eq!((tool.output_sign, tool.only_takes_the_answer()), (sign, is_safe), "{name}");
    }
}
