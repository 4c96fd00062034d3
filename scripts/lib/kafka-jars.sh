# Fetches Apache Kafka's jars with Maven. Needs common.sh.
# shellcheck shell=bash disable=SC2154

jars_folder() { echo "$cache/jars/kafka-$1"; }

old_java_prefix=$cache/java-8

# Whether a release is from before Kafka 3, and so needs Scala 2.12 and Java 8.
is_ancient() { ((${1%%.*} < 3)); }

# java_for VERSION: prints the Java that runs a release's servers.
java_for() {
  if is_ancient "$1"; then echo "$old_java_prefix/bin/java"; else echo java; fi
}

# fetch_java VERSION: installs that Java, unless it is the system's or is already cached.
fetch_java() {
  have "$(java_for "$1")" || conda_install "$old_java_prefix" openjdk=8
}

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
  scala=2.13
  ! is_ancient "$1" || scala=2.12
  # The broker's own logging back end is left out, in favour of one that needs no configuration.
  mvn --batch-mode --quiet --file "$root/scripts/lib/kafka-pom.xml" dependency:copy-dependencies \
    -Dkafka.version="$1" -Dscala.version="$scala" -DincludeScope=runtime \
    -DexcludeArtifactIds=slf4j-reload4j,slf4j-log4j12 \
    -DoutputDirectory="$folder.partial" >&2 || die "could not fetch Apache Kafka $1"
  mv "$folder.partial" "$folder"
)
