# Makes the secure cluster's certificates, good and bad, with openssl.
# shellcheck shell=bash

# make_certificates FOLDER: leaves NAME.pem and NAME.key there for each.
make_certificates() (
  mkdir -p "$1"
  cd "$1" || exit
  local_names=DNS:localhost,IP:127.0.0.1
  authority ca
  authority other-ca

  issue broker ca "$local_names"
  issue cn-only ca ''
  issue wrong-host ca DNS:elsewhere.invalid
  issue name-only ca DNS:localhost
  issue address-only ca IP:127.0.0.1
  issue expired ca "$local_names" -startdate 20010101000000Z -enddate 20020101000000Z
  issue future ca "$local_names" -startdate 20980101000000Z -enddate 20990101000000Z
  issue client ca ''
  issue stranger other-ca ''
  openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -out client-rsa.key
  issue client-rsa ca ''

  # OpenSSL 3.2 and later make version 1 only when asked.
  version_1=-x509
  [[ $(openssl req -help 2>&1) != *-x509v1* ]] || version_1=-x509v1
  new_key v1
  openssl req "$version_1" -config /dev/null -subj /CN=localhost -days 3650 -key v1.key \
    -CA ca.pem -CAkey ca.key -out v1.pem

  for store in broker cn-only v1; do cat "$store.key" "$store.pem" >"$store.keystore"; done
)

new_key() { [[ -f $1.key ]] || openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1.key"; }

authority() {
  new_key "$1"
  openssl req -x509 -config /dev/null -subj "/CN=$1" -days 3650 -key "$1.key" -out "$1.pem" \
    -addext basicConstraints=critical,CA:TRUE
}

# issue NAME CA ALTERNATIVE-NAMES [OPTION...]: by `openssl ca`, which takes dates in every release.
issue() {
  local name=$1 ca=$2 names=$3
  shift 3
  new_key "$name"
  : >index
  cat >issue.conf <<END
[issuer]
database = index
new_certs_dir = .
rand_serial = yes
default_md = sha256
default_days = 3650
policy = policy
x509_extensions = extensions
[policy]
commonName = supplied
[extensions]
basicConstraints = CA:FALSE
${names:+subjectAltName = $names}
END
  openssl req -new -config /dev/null -subj /CN=localhost -key "$name.key" -out request
  openssl ca -batch -notext -config issue.conf -name issuer -cert "$ca.pem" -keyfile "$ca.key" \
    -in request -out "$name.pem" "$@"
}
