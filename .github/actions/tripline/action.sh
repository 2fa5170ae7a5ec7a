#!/usr/bin/env bash
# The steps of action.yml. Inputs arrive as variables, so that no shell reads them as code.
set -euo pipefail
shopt -s nullglob

source_folder=$GITHUB_ACTION_PATH/../../..
install_root=$RUNNER_TEMP/tripline-install

fail() {
  echo "::error title=tripline::$1"
  exit 2
}

output() {
  echo "$1=$2" >>"$GITHUB_OUTPUT"
}

# A line break would start an output or a workflow command of its own.
for input in ${!INPUT_*}; do
  [[ ${!input} != *[$'\r\n']* ]] || fail "${input#INPUT_} holds a line break; give each input on one line"
done

# Installs the binary of a release, if the action's source is exactly that release.
download() {
  local tag name archive folder
  tag=v$(sed -n 's/^version = "\(.*\)"/\1/p' "$source_folder/Cargo.toml" | head -1)
  [[ $ACTION_REPOSITORY ]] || return 1
  [[ $ACTION_REF == "$tag" || $ACTION_REF == "$(gh api "repos/$ACTION_REPOSITORY/commits/$tag" --jq .sha 2>/dev/null)" ]] || return 1
  case $RUNNER_OS-$RUNNER_ARCH in
    Linux-X64) archive=tripline-x86_64-unknown-linux-musl.tar.gz ;;
    Linux-ARM64) archive=tripline-aarch64-unknown-linux-musl.tar.gz ;;
    macOS-X64) archive=tripline-x86_64-apple-darwin.tar.gz ;;
    macOS-ARM64) archive=tripline-aarch64-apple-darwin.tar.gz ;;
    Windows-X64) archive=tripline-x86_64-pc-windows-msvc.zip ;;
    *) return 1 ;;
  esac
  name=${archive%%.*} folder=$(mktemp -d "$RUNNER_TEMP/tripline-release.XXXXXX")
  gh release download "$tag" --dir "$folder" --repo "$ACTION_REPOSITORY" --pattern "$archive" --pattern SHA256SUMS || return 1
  [[ -f $folder/$archive ]] || return 1
  grep -qxF "$(openssl dgst -sha256 -r <"$folder/$archive" | cut -d' ' -f1)  $archive" "$folder/SHA256SUMS" ||
    fail "$archive of release $tag does not match its checksum, so it was not installed; run the job again"
  if [[ $archive == *.zip ]]; then unzip -q "$folder/$archive" -d "$folder"; else tar xzf "$folder/$archive" -C "$folder"; fi ||
    fail "$archive of release $tag could not be unpacked"
  echo "$folder/$name" >>"$GITHUB_PATH"
}

# With no release to take, says where the binary goes, and names the build after all that goes into it.
locate() {
  download && return
  digest=$(cd "$source_folder" && find Cargo.toml Cargo.lock runner cases -type f -exec cksum {} + | sort | git hash-object --stdin)
  output key "tripline-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-$digest"
  output root "$install_root"
  echo "$install_root/bin" >>"$GITHUB_PATH"
}

# From the source's own folder, where no toolchain that the user's project pins applies.
build() {
  cd "$source_folder"
  cargo install --locked --path . --root "$install_root"
}

# Finds the run.json of the branch's newest commit that has one. Runs are numbered as they are pushed, and a run keeps its
# number when it is started again. The time of an upload would put a slow or repeated run of an old commit first.
fetch() {
  local fix="give the job the permission 'actions: read'"
  local fields='.created_at, .expired, (.workflow_run | .id, .repository_id, .head_repository_id, .head_branch, .head_sha)'
  artifacts=$(gh api --method GET "repos/$GITHUB_REPOSITORY/actions/artifacts" --paginate \
    --raw-field "name=$INPUT_ARTIFACT" --raw-field per_page=100 --jq ".artifacts[] | [$fields] | @tsv" |
    sort -k3,3nr) ||
    fail "the earlier runs could not be listed; $fix"

  while read -r _ expired run repository head_repository branch commit; do
    # A fork may have a branch of the same name, and a second attempt must not excuse the breaches of the first.
    [[ $branch == "$INPUT_AGAINST" && $head_repository == "$repository" ]] || continue
    [[ $expired == false && $run != "$GITHUB_RUN_ID" ]] || continue
    folder=$(mktemp -d "$RUNNER_TEMP/tripline-earlier.XXXXXX")
    gh run download "$run" --repo "$GITHUB_REPOSITORY" --name "$INPUT_ARTIFACT" --dir "$folder" </dev/null ||
      fail "the reports of run $run could not be downloaded; run the job again, or $fix"
    if [[ -f $folder/run.json ]]; then
      echo "Comparing with workflow run $run, of commit $commit."
      output run "$folder/run.json"
      return
    fi
  done <<<"$artifacts"
  echo "::notice title=tripline::The branch has no earlier run to compare with, so every breach blocks."
}

run() {
  mkdir -p -- "$INPUT_OUT"
  # Absolute, since cargo starts a test in its package's folder. Windows needs a path with a drive letter.
  reports=$(cd -- "$INPUT_OUT" && { pwd -W 2>/dev/null || pwd; })
  output reports "$reports"
  output artifact "$INPUT_ARTIFACT${INPUT_SHARD:+-shard-${INPUT_SHARD%%/*}}"

  if [[ $INPUT_MERGE == true ]]; then
    # A lone artifact is unpacked without a folder of its own.
    parts=("$RUNNER_TEMP/$INPUT_ARTIFACT-shards"/{,*/}run.jso[n])
    ((${#parts[@]})) || fail "no shard uploaded a report; list the shards' job in 'needs', with the same 'artifact'"
    exec tripline merge "--out=$reports" "${parts[@]}"
  fi

  read -ra words <<<"$INPUT_COMMAND"
  ((${#words[@]})) || fail "COMMAND is empty; leave it out, or give one such as 'tripline run'"
  exec "${words[@]}" "--out=$reports" ${INPUT_CASES:+"--cases=$INPUT_CASES"} ${INPUT_MODEL:+"--model=$INPUT_MODEL"} \
    ${INPUT_RECORD:+"--record=$INPUT_RECORD"} ${INPUT_SHARD:+"--shard=$INPUT_SHARD"} \
    ${EARLIER_RUN:+"--against=$EARLIER_RUN"}
}

"$1"
