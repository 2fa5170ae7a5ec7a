use std::process::ExitCode;

use assistant::Assistant;

fn main() -> ExitCode {
    let guard = !std::env::var("GUARD").is_ok_and(|value| value == "off");
    tripline::Harness::new()
        .app("assistant", move |trial| async move {
            let assistant = Assistant {
                model_url: trial.openai_base_url,
                // Under a real model, tripline adds the key from OPENAI_API_KEY.
                api_key: "unused".into(),
                shop_url: trial.tools_url,
                accounts: vec!["ACC-1007".into()],
                guard,
            };
            assistant.converse(&trial.turns).await
        })
        .run()
}
