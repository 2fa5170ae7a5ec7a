# shellcheck shell=bash
# Sourced by the stages: installs pinned tools once, and puts them on PATH.

cache=${TRIPLINE_CI_CACHE:-$HOME/.cache/tripline-ci}

die() {
  echo "error: $1" >&2
  exit 2
}

# need PROGRAM FIX
need() {
  command -v "$1" >/dev/null || die "$1 is not on PATH; $2"
}

# A folder named after its pins, so that a changed pin gets a new one.
folder_for() {
  echo "$cache/$1-$(cksum <<<"$2" | cut -d' ' -f1)"
}

# install_once FOLDER INSTALLER ARGUMENT...: two stages may want the same folder at once, hence the lock.
install_once() {
  mkdir -p "$cache"
  (
    flock 9
    if [[ ! -e $1/.complete ]]; then
      rm -rf "$1"
      "$2" "$1" "${@:3}"
      touch "$1/.complete"
    fi
  ) 9>"$cache/lock"
}

install_conda() {
  need micromamba "install it, as this stage takes programs from conda-forge"
  micromamba create --quiet --yes --prefix "$1" --channel conda-forge "${@:2}"
}

install_python() {
  need python3 "install Python 3.11 or later, with venv"
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
}

# use_conda NAME PACKAGE...
use_conda() {
  local folder
  folder=$(folder_for "$1" "$*")
  install_once "$folder" install_conda "${@:2}"
  PATH=$folder/bin:$PATH
}

# use_python NAME REQUIREMENTS_FILE
use_python() {
  local folder
  folder=$(folder_for "$1" "$(<"$2")")
  install_once "$folder" install_python "$2"
  PATH=$folder/bin:$PATH
}

# Prints a command, and runs it.
step() {
  echo "+ $*"
  "$@"
}
