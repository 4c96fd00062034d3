# The secure cluster's listeners and users. Needs kafka-profiles.sh.
# shellcheck shell=bash disable=SC2034,SC2154

# Numbered from 1 in this order, which tests/support/secure.rs repeats. Number 9 is the controller's.
secure_listeners=(TLS:SSL MUTUAL:SSL MUTUAL12:SSL SASL:SASL_PLAINTEXT SASLTLS:SASL_SSL SCRAM512:SASL_PLAINTEXT
  CNONLY:SSL V1:SSL CONTROLLER:PLAINTEXT SELFSIGNED:SSL P521:SSL UNDERP521:SSL RSA1024:SSL SHA1:SSL DSA:SSL
  JWT:SASL_SSL IAM:SASL_SSL KERBEROS:SASL_PLAINTEXT)
secure_password=correct-horse-battery
realm=POLLKA.TEST
scram_users=(
  --add-scram "SCRAM-SHA-256=[name=gateway,password=$secure_password]"
  --add-scram "SCRAM-SHA-512=[name=gateway,password=$secure_password]"
)

# Each overrides a plain cluster's property of the same name.
security_properties() {
  local id=$1 number=0 listener name listeners advertised map=PLAINTEXT:PLAINTEXT host_and_port
  local modules=org.apache.kafka.common.security
  listeners=PLAINTEXT://$(address "$id" 0)
  advertised=$listeners
  for listener in "${secure_listeners[@]}"; do
    number=$((number + 1))
    name=${listener%:*}
    host_and_port=$(address "$id" "$number")
    listeners+=,$name://$host_and_port
    map+=,$listener
    # A CN and a Kerberos principal hold a name, and no address.
    [[ $name != @(CNONLY|V1|KERBEROS) ]] || host_and_port=localhost:${host_and_port#*:}
    [[ $name == CONTROLLER ]] || advertised+=,$name://$host_and_port
  done
  for name in cn-only v1 self-signed p521 under-p521 rsa1024 sha1 dsa; do
    echo "listener.name.${name//-/}.ssl.keystore.location=$state/certificates/$name.keystore"
  done
  cat <<END
listeners=$listeners
advertised.listeners=$advertised
listener.security.protocol.map=$map

ssl.keystore.type=PEM
ssl.keystore.location=$state/certificates/broker.keystore
ssl.truststore.type=PEM
ssl.truststore.location=$state/certificates/ca.pem
listener.name.mutual.ssl.client.auth=required
listener.name.mutual12.ssl.client.auth=required
listener.name.mutual12.ssl.enabled.protocols=TLSv1.2

sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasltls.connections.max.reauth.ms=5000
listener.name.scram512.sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.scram512.scram-sha-512.sasl.jaas.config=$modules.scram.ScramLoginModule required;

listener.name.jwt.sasl.enabled.mechanisms=OAUTHBEARER
listener.name.jwt.connections.max.reauth.ms=3600000
listener.name.jwt.oauthbearer.sasl.jaas.config=$modules.oauthbearer.OAuthBearerLoginModule required;
listener.name.jwt.oauthbearer.sasl.server.callback.handler.class=$modules.oauthbearer.OAuthBearerValidatorCallbackHandler
listener.name.jwt.sasl.oauthbearer.jwks.endpoint.url=file:$state/certificates/jwks.json
listener.name.jwt.sasl.oauthbearer.expected.audience=kafka
listener.name.jwt.sasl.oauthbearer.expected.issuer=tests
listener.name.jwt.sasl.oauthbearer.clock.skew.seconds=0

listener.name.iam.sasl.enabled.mechanisms=OAUTHBEARER
listener.name.iam.oauthbearer.sasl.jaas.config=$modules.oauthbearer.OAuthBearerLoginModule required \
  unsecuredLoginStringClaim_sub="broker" secret="$secure_password";
listener.name.iam.oauthbearer.sasl.server.callback.handler.class=IamValidator

sasl.kerberos.service.name=kafka
listener.name.kerberos.sasl.enabled.mechanisms=GSSAPI
listener.name.kerberos.connections.max.reauth.ms=3000
listener.name.kerberos.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required \
  useKeyTab=true storeKey=true isInitiator=false keyTab="$state/certificates/kafka.keytab" principal="kafka/localhost@$realm";

# There are no ACLs, so the user "guest" can log in and do nothing else.
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:gateway;User:CN=localhost;User:brief;User:\$ConnectionString
END
  for listener in sasl sasltls; do
    cat <<END
listener.name.$listener.plain.sasl.jaas.config=$modules.plain.PlainLoginModule required \
  user_gateway="$secure_password" user_guest="$secure_password" \
  user_\$ConnectionString="Endpoint=sb://hub.invalid/;SharedAccessKeyName=send;SharedAccessKey=$secure_password=";
listener.name.$listener.scram-sha-256.sasl.jaas.config=$modules.scram.ScramLoginModule required;
listener.name.$listener.scram-sha-512.sasl.jaas.config=$modules.scram.ScramLoginModule required;
listener.name.$listener.oauthbearer.sasl.jaas.config=$modules.oauthbearer.OAuthBearerLoginModule required \
  unsecuredLoginStringClaim_sub="broker";
END
  done
}

# make_logins FOLDER: the key that signs the tests' tokens, the class that checks MSK's, and a Kerberos realm.
make_logins() (
  cd "$1" || exit
  openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -out jwt.key
  modulus=$(openssl rsa -in jwt.key -noout -modulus | cut -d= -f2 | basenc --decode --base16 | basenc --base64url -w0)
  echo "{\"keys\": [{\"kty\": \"RSA\", \"kid\": \"tests\", \"e\": \"AQAB\", \"n\": \"${modulus//=/}\"}]}" >jwks.json
  javac -J-XX:TieredStopAtLevel=1 -proc:none -cp "$(jars_folder "$version")/*" -d . "$root/tests/peers/IamValidator.java"

  kerberos_configuration "$1" >krb5.conf
  export KRB5_CONFIG=$1/krb5.conf KRB5_KDC_PROFILE=/dev/null PATH=$PATH:/usr/sbin
  kdb5_util create -s -P "$secure_password"
  kadmin.local -p admin <<END
addprinc -randkey kafka/localhost
addprinc -randkey gateway
addprinc -randkey -maxlife "40 seconds" brief
ktadd -k kafka.keytab kafka/localhost
ktadd -k gateway.keytab gateway
ktadd -k brief.keytab brief
END
)

# For the KDC and its clients alike. Nothing in it asks DNS.
kerberos_configuration() {
  cat <<END
[libdefaults]
default_realm = $realm
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
[kdcdefaults]
kdc_listen = $(address 0 8)
kdc_tcp_listen = $(address 0 8)
[realms]
$realm = {
  kdc = $(address 0 8)
  database_name = $1/principals
  key_stash_file = $1/stash
}
[logging]
kdc = FILE:$1/kdc.log
END
}
