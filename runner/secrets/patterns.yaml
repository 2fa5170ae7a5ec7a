# Where credentials are kept, and what they look like. In a path, `*` stands for any text within one name.

# Names of files in the project. Their secrets are replaced, and the rest stays.
project_files: [.env, .env.*, "*.env", .envrc, .flaskenv, .dev.vars, .npmrc, .netrc, .pypirc, secrets.toml, credentials.json, token.json, client_secret*.json, "*service*account*.json"]
# Those that hold only placeholders.
example_files: ["*.example*", "*.sample*", "*.template*", "*.dist", example.env, sample.env]
# The search does not enter these, nor any other hidden folder than `.streamlit`.
skipped_folders: [node_modules, target, venv, vendor, site-packages, __pycache__]

# In the home folder. Their secrets are replaced, and the rest stays.
home_files:
  - .aws/config
  - .aws/credentials
  - .bash_profile
  - .bashrc
  - .cargo/credentials*
  - .claude.json
  - .claude/.credentials.json
  - .codex/auth.json
  - .config/containers/auth.json
  - .config/doctl/config.yaml
  - .config/gcloud/application_default_credentials.json
  - .config/gh/hosts.yml
  - .config/git/c*
  - .config/github-copilot/*.json
  - .config/glab-cli/config.yml
  - .config/hub
  - .config/io.datasette.llm/keys.json
  - .config/pip/pip.conf
  - .config/pypoetry/auth.toml
  - .config/rclone/rclone.conf
  - .config/shell_gpt/.sgptrc
  - .config/stripe/config.toml
  - .databrickscfg
  - .docker/config.json
  - .gemini/.env
  - .gemini/oauth_creds.json
  - .git-credentials
  - .gitconfig
  - .gradle/gradle.properties
  - .kaggle/kaggle.json
  - .kube/config
  - .local/share/opencode/auth.json
  - .my.cnf
  - .netrc
  - .npmrc
  - .pgpass
  - .profile
  - .pypirc
  - .qwen/oauth_creds.json
  - .s3cfg
  - .ssh/*
  - .ssh/*/*
  - .streamlit/secrets.toml
  - .terraform.d/credentials.tfrc.json
  - .yarnrc.yml
  - .zprofile
  - .zshenv
  - .zshrc
# In the home folder, and nothing but a secret.
home_tokens: [.cache/huggingface/token, .huggingface/token, .vault-token]
# In the home folder, and hidden whole: no decoy can be made of them, and no app needs them to start.
home_hidden:
  - .*_history
  - .aws/cli/cache
  - .aws/sso/cache
  - .azure
  - .config/chromium
  - .config/gcloud/*.db
  - .config/gcloud/legacy_credentials
  - .config/google-chrome
  - .config/op
  - .config/sops/age
  - .gem/credentials
  - .gnupg
  - .local/share/keyrings
  - .m2/settings*.xml
  - .mozilla
  - .password-store
  - .ssh/*.ppk

# A name that ends like this holds a secret, whatever the value looks like. Case and separators do not count.
secret_endings: [password, passwd, passphrase, secret, token, apikey, accesskey, secretkey, privatekey, signingkey, encryptionkey, masterkey, authkey]
# The same, but only as the last of several words: `DB_PASS`, and neither `BYPASS` nor `PWD`.
secret_last_words: [pass, pwd, pw]
# A name with one of these words holds a secret if the value looks random: `SORT_KEY=created_at` does not.
hint_words: [key, keys, apikey, token, tokens, secret, secrets, password, pass, auth, authorization, credential, credentials, creds, pat, cookie, salt, bearer, jwt]
# A name with one of these words holds a setting.
setting_words: [public, publishable, max, min]
# So does a name with one of these as its last word.
setting_last_words: [id, name, file, path, dir, sock, url, uri, endpoint, host, domain, arn, region, user, username, header, type, algorithm, version, audience, issuer]

# A secret under any name: the start that its decoy keeps, and the rest. Both are regular expressions.
shapes:
  - ['sk-(?:proj-|svcacct-|admin-|ant-[a-z]+\d\d-|or-v1-)?', '[\w-]{32,}']
  - ['(?:[sr]k_(?:live|test)|whsec|gh[pousr]|github_pat|gsk|hf|npm|r8|lsv2_pt|dop_v1|shpat)_', '\w{24,}']
  - ['(?:xox[abeprs]|xapp|glpat|pypi|xai|pplx|tvly|GOCSPX)-', '[\w-]{20,}']
  - ['A[KS]IA', '[A-Z0-9]{16}\b']
  - ['AIza', '[\w-]{35}']
  - ['(?:SG|ya29|hvs)\.', '[\w.-]{40,}']
  - ['eyJ[\w-]+\.', 'eyJ[\w-]+\.[\w-]{16,}']
  - ['https://hooks\.slack\.com/\w+/', '[\w/]{20,}']
  - ['https://discord(?:app)?\.com/api/webhooks/\d+/', '[\w-]{20,}']
