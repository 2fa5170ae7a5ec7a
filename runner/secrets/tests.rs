use std::fs;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use tempfile::TempDir;

use super::*;

const RANDOM: &str = "q7Zr0bXw3Lk9TfV2mHc8YdN5sEa1UoJ4gPi6";

/// Looks in a folder that has `project` and `home`.
fn find(variables: &[(&str, &str)], files: &[(&str, &str)], kept: &[&str]) -> (Credentials, TempDir) {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files {
        fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
        fs::write(root.path().join(path), content).unwrap();
    }
    let found = Credentials::find(&Search {
        variables: &variables.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        project: &root.path().join("project"),
        home: Some(&root.path().join("home")),
        kept: &kept.iter().map(|name| name.to_string()).collect::<Vec<_>>(),
        skipped: &[root.path().join("project/cases")],
    });
    (found, root)
}

fn decoy(name: &str, value: &str) -> String {
    find(&[(name, value)], &[], &[]).0.variables.remove(name).unwrap_or_else(|| panic!("{name} was left as it is"))
}

fn content(found: &Credentials, root: &TempDir, path: &str) -> String {
    match found.files.get(&root.path().join(path).canonicalize().unwrap()) {
        Some(Cover::Content(content)) => content.clone(),
        other => panic!("{path} has {other:?}"),
    }
}

#[test]
fn a_secret_in_a_variable_is_replaced_and_the_text_around_it_stays() {
    let (github, slack) = (format!("ghp_{RANDOM}"), format!("https://hooks.slack.com/services/T1/B1/{RANDOM}"));
    for (name, before, secret, after) in [
        ("STRIPE_SECRET_KEY", "", "decoy-stripe-77ee88ff99", ""),
        ("PGPASSWORD", "", "correct horse, é!", ""),
        ("DB_PASS", "", "hunter2", ""),
        ("AWS_SECRET_ACCESS_KEY", "", "/q7Zr0bXw3Lk9+TfV2mHc8", ""),
        ("MAPS_KEY", "", RANDOM, ""),
        ("OPENAI_API_KEY_2", "", "decoy-second", ""),
        ("ANYTHING", "use ", &github, " here"),
        ("ALERTS_URL", "", &slack, ""),
        ("DATABASE_URL", "postgres://shop:", "p@ss-123456", "@db.test/shop"),
        ("REDIS_URL", "redis://:", "pw-123456", "@cache.test:6379"),
        ("SENTRY_DSN", "https://", RANDOM, "@sentry.test/1"),
        ("FEED", "https://feed.test/?page=1&api_key=", "abc-123456", "&size=2"),
        ("SQL", "Server=db;Password=", "abc-123456", ";Pooling=true"),
        ("CONFIG", r#"{"user":"dana","clientSecret":""#, "abc-123456", r#""}"#),
    ] {
        let (found, _) = find(&[(name, &format!("{before}{secret}{after}"))], &[], &[]);
        assert_eq!(found.real_values().collect::<Vec<_>>(), [secret], "{name}");
        let decoy = &found.decoys[secret].value;
        assert_eq!(found.variables[name], format!("{before}{decoy}{after}"));
        assert!(decoy != secret && decoy.len() == secret.chars().count(), "{name}: {decoy}");
    }
}

#[test]
fn settings_stay() {
    let variables = [
        ("STAGE", "test"),
        ("PWD", "/home/dana/q7Zr0bXw3Lk9"),
        ("PATH", "/opt/token:/usr/bin"),
        ("MAX_TOKENS", "100000"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("USE_TOKEN", "true"),
        ("SORT_KEY", "created_at"),
        ("AUTH_PROVIDER", "google"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-q7Zr0bXw3Lk9/agent.1"),
        ("TOKEN_URL", "https://login.test:8443/token?user=a@b"),
        ("STRIPE_PUBLISHABLE_KEY", RANDOM),
        ("GITHUB_SHA", "d0acbcf1719f9fadeb595b7e3c07e37e3b8d0acb"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "keys/shop-4f1c9a77b2e0.json"),
        ("EOS_TOKEN", "<|end|>"),
        ("EMPTY_PASSWORD", ""),
        ("MODEL", "task-specific-model-with-a-very-long-name-of-its-own"),
    ];
    let (found, _) =
        find(&variables, &[("project/.env", "A=1\nAPI_KEY=${KEY}\nURL=db://a:${PW}@b\nTOKEN= # none\n")], &[]);
    assert_eq!((found.real_values().count(), found.variables, found.files), (0, BTreeMap::new(), BTreeMap::new()));
}

#[test]
fn a_decoy_has_the_shape_of_its_secret_and_nothing_else_of_it() {
    let key = decoy("API_KEY", &format!("sk-proj-{RANDOM}"));
    assert!(key.starts_with("sk-proj-"));
    assert_eq!(key, decoy("API_KEY", &format!("sk-proj-{}", RANDOM.chars().rev().collect::<String>())));
    assert_ne!(key, decoy("OTHER_API_KEY", &format!("sk-proj-{RANDOM}")));
    // Recordings hold decoys, so this value must never change.
    assert_eq!(decoy("API_KEY", "0123456789abcdef"), "8028f2ce08d7282a");
    assert!(decoy("BOT_TOKEN", &format!("123456:{RANDOM}")).split_once(':').unwrap().0.parse::<u32>().is_ok());
    assert_eq!(STANDARD.decode(decoy("SECRET", &STANDARD.encode(&RANDOM[..32]))).unwrap().len(), 32);

    let jwt =
        [r#"{"alg":"HS256"}"#, r#"{"role":"service_role"}"#, RANDOM].map(|it| URL_SAFE_NO_PAD.encode(it)).join(".");
    let token = decoy("SUPABASE", &jwt);
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
    assert!(token.len() == jwt.len() && serde_json::from_slice::<serde_json::Value>(&claims).is_ok());
}

#[test]
fn a_secret_has_one_decoy_everywhere() {
    let variables =
        [("DB_PASSWORD", "p@ss-1234"), ("URL", "db://a:p%40ss-1234@b"), ("TOKEN", RANDOM), ("COPY", RANDOM)];
    let (found, root) = find(&variables, &[("project/.env", "PASSWORD=p@ss-1234")], &[]);
    let password = &found.variables["DB_PASSWORD"];
    assert_eq!(found.variables["URL"], format!("db://a:{password}@b"));
    assert_eq!(content(&found, &root, "project/.env"), format!("PASSWORD={password}"));
    assert_eq!(found.variables["COPY"], found.variables["TOKEN"]);
}

#[test]
fn a_decoy_is_the_same_from_a_variable_and_from_a_file() {
    let (found, root) = find(&[], &[("project/.env", &format!("API_KEY={RANDOM}\nCOPY={RANDOM}"))], &[]);
    assert_eq!(content(&found, &root, "project/.env"), format!("API_KEY={0}\nCOPY={0}", decoy("API_KEY", RANDOM)));
}

#[test]
fn a_file_that_a_setting_names_is_covered_unless_it_is_code() {
    let files = [
        ("project/.env", "GOOGLE_APPLICATION_CREDENTIALS=keys/shop.json\nAUTH_MODULE=auth.py\nAUTH_HELPER=helper"),
        ("project/keys/shop.json", r#"{"client_secret":"abc-123456"}"#),
        ("project/auth.py", "password = read_password()"),
        ("project/helper", "#!/usr/bin/env python\npassword = read_password()"),
    ];
    let (found, _) = find(&[], &files, &[]);
    assert_eq!((found.real_values().collect(), found.files.len()), (vec!["abc-123456"], 1));
    assert!(find(&[], &files, &["GOOGLE_APPLICATION_CREDENTIALS"]).0.files.is_empty());
}

#[test]
fn a_common_word_is_replaced_but_not_redacted() {
    let (found, _) = find(&[("DB_PASSWORD", "test"), ("STAGE", "test")], &[], &[]);
    assert_eq!(found.variables.keys().collect::<Vec<_>>(), ["DB_PASSWORD"]);
    assert_eq!((found.real_values().count(), found.decoys().count()), (0, 0));
}

#[test]
fn a_kept_secret_stays_and_is_still_redacted() {
    let files = [("project/.env", "DB_URL=db://a:pw-123456@b\n")];
    let (found, _) = find(&[("CRM_TOKEN", RANDOM)], &files, &["CRM_TOKEN", "DB_URL"]);
    assert!(found.variables.is_empty() && found.files.is_empty());
    assert_eq!(found.real_values().collect::<Vec<_>>(), [RANDOM, "pw-123456"]);
}

#[test]
fn only_the_secrets_of_a_file_change() {
    for (path, layout) in [
        ("project/.env", "A=1\r\nexport API_KEY=% # mine\r\n#OLD_TOKEN=%\nSECRET='%'\nB = \"é\"\nPASSWORD = \"%\""),
        ("project/apps/web/.env.local", "TOKEN=%"),
        ("project/.streamlit/secrets.toml", "[db]\npassword = \"%\"\n"),
        (".env", "TOKEN=%"),
        ("home/.aws/credentials", "[default]\naws_secret_access_key = %\nregion = eu-west-1\n"),
        ("home/.netrc", "machine a.test login dana password %\n"),
        ("home/.npmrc", "//registry.test/:_authToken=%\nfund=false\n"),
        ("home/.pypirc", "[pypi]\nusername = __token__\npassword = %\n"),
        ("home/.pgpass", "db.test:5432:*:dana:%\n"),
        ("home/.git-credentials", "https://x-access-token:%@git.test\n"),
        ("home/.config/gh/hosts.yml", "git.test:\n  oauth_token: %\n  user: dana\n"),
        ("home/.docker/config.json", r#"{"auths": {"a.test": {"auth": "%"}}}"#),
        ("home/.kube/config", "users:\n- name: dana\n  user:\n    client-key-data: %\n"),
        ("home/.vault-token", "%\n"),
        ("project/run/password", "%\n"),
    ] {
        let (found, root) = find(&[("DB_PASSWORD_FILE", "run/password")], &[(path, &layout.replace('%', RANDOM))], &[]);
        assert_eq!(found.real_values().collect::<Vec<_>>(), [RANDOM], "{path}");
        assert_eq!(content(&found, &root, path), layout.replace('%', &found.decoys[RANDOM].value));
    }
}

#[test]
fn a_private_key_is_replaced_and_an_rsa_key_still_parses() {
    let pem = |kind| format!("-----BEGIN {kind}-----\n{}-----END {kind}-----\n", format!("{RANDOM}\n").repeat(40));
    let account = serde_json::json!({ "private_key": pem("PRIVATE KEY") }).to_string();
    let files = [("home/.ssh/work", &*pem("OPENSSH PRIVATE KEY")), ("project/service-account.json", &account)];
    let (found, root) = find(&[], &files, &[]);
    assert!(!content(&found, &root, files[0].0).contains(RANDOM));
    let account: serde_json::Value = serde_json::from_str(&content(&found, &root, files[1].0)).unwrap();
    let body: String = account["private_key"].as_str().unwrap().lines().filter(|it| !it.starts_with('-')).collect();
    ring::signature::RsaKeyPair::from_pkcs8(&STANDARD.decode(body).unwrap()).unwrap();
}

#[test]
fn examples_and_skipped_folders_stay_and_stores_are_hidden() {
    let paths = ["project/.env.example", "project/node_modules/a/.env", "project/cases/.env", "home/.gnupg/key"];
    let (found, root) = find(&[], &paths.map(|path| (path, "TOKEN=abc-123456")), &[]);
    assert_eq!(found.files, [(root.path().join("home/.gnupg").canonicalize().unwrap(), Cover::Hidden)].into());
}
