import java.net.URI;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/**
 * Stands in for MSK's IAM check on the secure cluster: a token must be a URL that is signed with the one secret
 * key. The key's id is the principal. A token from AWS's own signer passes it too.
 */
public final class IamValidator implements AuthenticateCallbackHandler {
    private static final long LIFETIME_MS = 900_000;
    private String secret;

    private record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
            implements OAuthBearerToken {}

    /** Kafka makes it by reflection. */
    public IamValidator() {}

    @Override
    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {
        secret = (String) entries.get(0).getOptions().get("secret");
    }

    @Override
    public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
        for (Callback callback : callbacks) {
            if (!(callback instanceof OAuthBearerValidatorCallback validation)) {
                throw new UnsupportedCallbackException(callback);
            }
            try {
                String token = validation.tokenValue();
                long now = System.currentTimeMillis();
                validation.token(new Token(token, Set.of(), now + LIFETIME_MS, signer(token), now));
            } catch (GeneralSecurityException | RuntimeException wrong) {
                validation.error("invalid_token", null, null);
            }
        }
    }

    private String signer(String token) throws GeneralSecurityException {
        URI url = URI.create(new String(Base64.getUrlDecoder().decode(token), StandardCharsets.UTF_8));
        var query = new TreeMap<String, String>();
        for (String pair : url.getRawQuery().split("&")) {
            query.put(pair.split("=")[0], pair.split("=")[1]);
        }
        String signature = query.remove("X-Amz-Signature");
        query.remove("User-Agent");
        String[] credential = URLDecoder.decode(query.get("X-Amz-Credential"), StandardCharsets.UTF_8).split("/", 2);
        String pairs = query.entrySet().stream().map(Object::toString).collect(Collectors.joining("&"));
        String request = String.join("\n", "GET", "/", pairs, "host:" + url.getHost(), "", "host", sha256(""));
        byte[] key = bytes("AWS4" + secret);
        for (String part : credential[1].split("/")) {
            key = hmac(key, part);
        }
        key = hmac(key, String.join("\n", "AWS4-HMAC-SHA256", query.get("X-Amz-Date"), credential[1], sha256(request)));
        if (!HexFormat.of().formatHex(key).equals(signature) || !url.getHost().contains(".eu-west-1.")) {
            throw new GeneralSecurityException("the signature or the region is wrong");
        }
        return credential[0];
    }

    private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key, "HmacSHA256"));
        return mac.doFinal(bytes(text));
    }

    private static String sha256(String text) throws GeneralSecurityException {
        return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(bytes(text)));
    }

    private static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }

    @Override
    public void close() {}
}
