// Stresses what a TLS connection does with its bytes: AES-GCM, an HMAC, CRC-32C and Base64.
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.util.Base64;
import java.util.Random;
import java.util.zip.CRC32C;
import javax.crypto.Cipher;
import javax.crypto.Mac;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.SecretKeySpec;

public class Ciphers extends Rounds {
    private final int records = scaled(8_000);
    private final byte[] text = new byte[16 * 1024];
    private final SecretKeySpec key = new SecretKeySpec(new byte[32], "AES");

    @Override
    long round(int index) throws GeneralSecurityException {
        Random random = new Random(index);
        random.nextBytes(text);
        Cipher sealer = Cipher.getInstance("AES/GCM/NoPadding"), opener = Cipher.getInstance("AES/GCM/NoPadding");
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(text, 0, 32, "HmacSHA256"));
        CRC32C crc = new CRC32C();
        for (int record = 0; record < records; record++) {
            var nonce = new GCMParameterSpec(128, ByteBuffer.allocate(12).putInt(record).array());
            sealer.init(Cipher.ENCRYPT_MODE, key, nonce);
            byte[] armoured = Base64.getEncoder().encode(sealer.doFinal(text, 0, 1 + random.nextInt(text.length)));
            opener.init(Cipher.DECRYPT_MODE, key, nonce);
            crc.update(mac.doFinal(opener.doFinal(Base64.getDecoder().decode(armoured))));
            crc.update(armoured);
        }
        return crc.getValue();
    }

    public static void main(String[] args) throws Exception {
        new Ciphers().run();
    }
}
