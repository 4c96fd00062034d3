# The secure cluster's listeners and users. Needs kafka-profiles.sh.
# shellcheck shell=bash disable=SC2034,SC2154

# Numbered from 1 in this order, which tests/support/secure.rs repeats.
secure_listeners=(TLS:SSL MUTUAL:SSL MUTUAL12:SSL SASL:SASL_PLAINTEXT SASLTLS:SASL_SSL SCRAM512:SASL_PLAINTEXT
  CNONLY:SSL V1:SSL)
secure_password=correct-horse-battery
scram_users=(
  --add-scram "SCRAM-SHA-256=[name=gateway,password=$secure_password]"
  --add-scram "SCRAM-SHA-512=[name=gateway,password=$secure_password]"
)

# Each overrides a plain cluster's property of the same name.
security_properties() {
  local id=$1 number=0 listener listeners map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
  local modules=org.apache.kafka.common.security
  listeners=PLAINTEXT://$(address "$id" 0)
  for listener in "${secure_listeners[@]}"; do
    number=$((number + 1))
    listeners+=,${listener%:*}://$(address "$id" "$number")
    map+=,$listener
  done
  cat <<END
listeners=$listeners,CONTROLLER://$(address "$id" 9)
advertised.listeners=$listeners
listener.security.protocol.map=$map

ssl.keystore.type=PEM
ssl.keystore.location=$state/certificates/broker.keystore
ssl.truststore.type=PEM
ssl.truststore.location=$state/certificates/ca.pem
listener.name.mutual.ssl.client.auth=required
listener.name.mutual12.ssl.client.auth=required
listener.name.mutual12.ssl.enabled.protocols=TLSv1.2
listener.name.cnonly.ssl.keystore.location=$state/certificates/cn-only.keystore
listener.name.v1.ssl.keystore.location=$state/certificates/v1.keystore

sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasltls.connections.max.reauth.ms=5000
listener.name.scram512.sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.scram512.scram-sha-512.sasl.jaas.config=$modules.scram.ScramLoginModule required;

# There are no ACLs, so the user "guest" can log in and do nothing else.
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:gateway;User:CN=localhost
END
  for listener in sasl sasltls; do
    cat <<END
listener.name.$listener.plain.sasl.jaas.config=$modules.plain.PlainLoginModule required \
  user_gateway="$secure_password" user_guest="$secure_password";
listener.name.$listener.scram-sha-256.sasl.jaas.config=$modules.scram.ScramLoginModule required;
listener.name.$listener.scram-sha-512.sasl.jaas.config=$modules.scram.ScramLoginModule required;
listener.name.$listener.oauthbearer.sasl.jaas.config=$modules.oauthbearer.OAuthBearerLoginModule required \
  unsecuredLoginStringClaim_sub="broker";
END
  done
}
