# Fetches Apache Kafka's jars with Maven. Needs common.sh.
# shellcheck shell=bash disable=SC2154

jars_folder() { echo "$cache/jars/kafka-$1"; }

# fetch_jars VERSION: does nothing when they are already cached.
fetch_jars() (
  folder=$(jars_folder "$1")
  [[ ! -d $folder ]] || exit 0
  mkdir -p "$cache/jars"
  exec 8>"$folder.lock"
  flock 8
  [[ ! -d $folder ]] || exit 0

  have mvn || die "Maven is missing: run scripts/setup"
  say "fetching Apache Kafka $1"
  rm -rf "$folder.partial"
  # The broker's own logging back end is left out, in favour of one that needs no configuration.
  mvn --batch-mode --quiet --file "$root/scripts/lib/kafka-pom.xml" dependency:copy-dependencies \
    -Dkafka.version="$1" -DincludeScope=runtime -DexcludeArtifactIds=slf4j-reload4j \
    -DoutputDirectory="$folder.partial" >&2 || die "could not fetch Apache Kafka $1"
  mv "$folder.partial" "$folder"
)
