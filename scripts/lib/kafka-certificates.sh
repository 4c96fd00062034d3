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

  # Kinds that kcat and Java verify, each with a twin that has expired.
  past=(-startdate 20010101000000Z -enddate 20020101000000Z)
  issue cn-only-expired ca '' "${past[@]}"
  extensions=none issue v1 ca ''
  extensions=none issue v1-expired ca '' "${past[@]}"
  authority self-signed localhost "$local_names"
  extensions=authority issue self-signed-expired self-signed-expired "$local_names" -selfsign "${past[@]}"
  for name in p521 p521-expired p521-ca; do
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521 -out "$name.key"
  done
  authority p521-ca
  issue p521 ca "$local_names"
  issue p521-expired ca "$local_names" "${past[@]}"
  issue under-p521 p521-ca "$local_names"
  issue under-p521-expired p521-ca "$local_names" "${past[@]}"

  # A chain as a public CA gives it, and one whose middle is no CA.
  for name in rsa-ca rsa-middle rsa-chain; do
    openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -out "$name.key"
  done
  authority rsa-ca
  subject=middle extensions=authority issue rsa-middle rsa-ca '' -md sha384
  issue rsa-chain rsa-middle "$local_names"
  cat rsa-middle.pem >>rsa-chain.pem
  openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-384 -out p384.key
  issue p384 ca "$local_names"
  subject=forged issue forged client "$local_names"
  cat client.pem >>forged.pem

  # Kinds that are too weak.
  openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:1024 -out rsa1024.key
  issue rsa1024 ca "$local_names"
  issue sha1 ca "$local_names" -md sha1
  openssl dsaparam -genkey 2048 | openssl pkey -out dsa.key
  issue dsa ca "$local_names"

  for name in broker cn-only v1 self-signed p521 under-p521 rsa1024 sha1 dsa; do
    cat "$name.key" "$name.pem" >"$name.keystore"
  done
  revocations none.crl
  revocations broker.crl broker
  make_stores
)

# The CA and the client's identity as Java's tools store them.
make_stores() {
  local keytool=(keytool -J-XX:TieredStopAtLevel=1 -noprompt) type
  for type in jks pkcs12; do
    "${keytool[@]}" -importcert -file ca.pem -storetype "$type" -keystore "trust.$type" -storepass store-secret
  done
  openssl pkcs12 -export -in client.pem -inkey client.key -certfile ca.pem -name client -passout pass:store-secret \
    -out client.pkcs12
  "${keytool[@]}" -importkeystore -srckeystore client.pkcs12 -srcstorepass store-secret -srcalias client \
    -destkeystore client.jks -deststoretype jks -deststorepass store-secret -destkeypass key-secret
}

# revocations FILE [NAME]: the CA's list, with that certificate on it.
revocations() {
  local issuer=(openssl ca -config issue.conf -name issuer -cert ca.pem -keyfile ca.key)
  : >index
  [[ -z ${2-} ]] || "${issuer[@]}" -revoke "$2.pem"
  "${issuer[@]}" -gencrl -crldays 3650 -out "$1"
}

new_key() { [[ -f $1.key ]] || openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1.key"; }

# authority NAME [COMMON-NAME ALTERNATIVE-NAMES]
authority() {
  new_key "$1"
  openssl req -x509 -config /dev/null -subj "/CN=${2:-$1}" -days 3650 -key "$1.key" -out "$1.pem" \
    -addext basicConstraints=critical,CA:TRUE ${3:+-addext "subjectAltName=$3"}
}

# issue NAME CA ALTERNATIVE-NAMES [OPTION...]: by `openssl ca`, which takes dates in every release.
# With extensions=none it makes version 1, and with extensions=authority a CA's certificate.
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
[policy]
commonName = supplied
[leaf]
basicConstraints = CA:FALSE
${names:+subjectAltName = $names}
[authority]
basicConstraints = CA:TRUE
${names:+subjectAltName = $names}
END
  [[ ${extensions-} == none ]] || set -- -extensions "${extensions:-leaf}" "$@"
  openssl req -new -config /dev/null -subj "/CN=${subject:-localhost}" -key "$name.key" -out request
  openssl ca -batch -notext -config issue.conf -name issuer -cert "$ca.pem" -keyfile "$ca.key" \
    -in request -out "$name.pem" "$@"
}
