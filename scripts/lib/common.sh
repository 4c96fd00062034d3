# Sourced by every script: shared locations and helpers.
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/pollka
target=${CARGO_TARGET_DIR:-$root/target}
librdkafka_version=2.14
librdkafka_prefix=$cache/librdkafka-$librdkafka_version
# The release whose interface the stand-in has, with Python's binding for it. capi's tests name this folder too.
binding_prefix=$cache/confluent-kafka-2.14
msk_signer_version=1.0.2
msk_signer=$cache/msk-signer-$msk_signer_version

# Progress goes to stderr, because callers capture stdout.
say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Prints the comment at the top of the running script.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
  exit 2
}

# conda_install PREFIX ARGUMENT...: installs from conda-forge, whatever channels the user has set.
conda_install() {
  local prefix=$1
  shift
  have micromamba || die "micromamba is needed to fetch ${*: -1} from conda-forge: install it and run this again"
  say "fetching ${*: -1}"
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
}

# Puts Go on the path. Debian's is too old for franz-go.
need_go() {
  PATH+=:$cache/go/bin
  have go || conda_install "$cache/go" go-nocgo
}

# Starts the named clusters. Those that were not already running stop when the script exits.
borrow_clusters() {
  local name
  started_clusters=()
  for name; do
    "$root/scripts/kafka" status "$name" >/dev/null || started_clusters+=("$name")
  done
  trap clean_up EXIT
  "$root/scripts/kafka" start "$@" >/dev/null
}

# Sets $scratch to a folder that is removed when the script exits.
make_scratch() {
  scratch=$(mktemp -d)
  trap clean_up EXIT
}

clean_up() {
  [[ -z $scratch ]] || rm -rf "$scratch"
  ((${#started_clusters[@]} == 0)) || "$root/scripts/kafka" stop "${started_clusters[@]}"
}

scratch=
started_clusters=()
