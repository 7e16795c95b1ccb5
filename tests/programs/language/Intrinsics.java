// Library methods that the VM replaces must give the library's results, at every length and alignment.
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.spec.AlgorithmParameterSpec;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Random;
import java.util.zip.*;
import javax.crypto.Cipher;
import javax.crypto.spec.*;

public class Intrinsics {
    static final Random RANDOM = new Random(7);
    static long checksum;

    static void note(Object... results) {
        checksum = checksum * 1_000_003 + Arrays.deepHashCode(results);
    }

    static void report(String name) {
        System.out.println(name + " " + checksum);
        checksum = 0;
    }

    static String text(int length, String alphabet) {
        StringBuilder text = new StringBuilder();
        while (text.length() < length) text.append(alphabet.charAt(RANDOM.nextInt(40) == 0 ? 2 : RANDOM.nextInt(2)));
        return text.toString();
    }

    static void strings(int length) {
        for (String alphabet : List.of("abc", "ab\u00e9", "ab\u20ac")) {
            String a = text(length, alphabet), b = a.substring(0, length / 2) + text(length / 3, alphabet);
            int from = RANDOM.nextInt(length + 5) - 2;
            note(a, a.equals(b), a.equals(new String(a.toCharArray())), a.compareTo(b), b.compareTo(a), a + '\u20ac');
            note(a.indexOf(alphabet.charAt(2), from), a.indexOf("bab", from), a.indexOf("aaaa"), a.indexOf("", from));
            for (var charset : List.of(StandardCharsets.UTF_8, StandardCharsets.ISO_8859_1, StandardCharsets.US_ASCII)) {
                note(new String(a.getBytes(charset), charset), charset.encode(a), charset.decode(charset.encode(b)));
            }
        }
    }

    static void arrays(int length) {
        long[] longs = RANDOM.longs(length).toArray(), otherLongs = longs.clone();
        byte[] bytes = new byte[length];
        RANDOM.nextBytes(bytes);
        byte[] otherBytes = bytes.clone();
        note(Arrays.equals(bytes, otherBytes), Arrays.mismatch(longs, otherLongs), RANDOM.ints(length).toArray(), bytes);
        if (length == 0) return;
        otherLongs[RANDOM.nextInt(length)] ^= 1L << RANDOM.nextInt(64);
        otherBytes[RANDOM.nextInt(length)]++;
        note(Arrays.equals(bytes, otherBytes), Arrays.mismatch(longs, otherLongs), Arrays.compare(bytes, otherBytes));
        note(ByteBuffer.allocateDirect(length).put(bytes).flip().mismatch(ByteBuffer.wrap(otherBytes)));
    }

    static void numbers(int bits) {
        BigInteger a = new BigInteger(bits, RANDOM), b = new BigInteger(RANDOM.nextInt(bits) + 1, RANDOM);
        BigInteger ones = BigInteger.ONE.shiftLeft(bits).subtract(BigInteger.ONE), power = BigInteger.valueOf(65537);
        note(a.multiply(b), a.multiply(a), ones.multiply(ones), b.pow(3));
        note(a.modPow(power, b.setBit(0)), a.modPow(power, ones), ones.subtract(BigInteger.ONE).modPow(power, ones));
    }

    static void digests(int length) throws Exception {
        byte[] bytes = new byte[length + 3];
        RANDOM.nextBytes(bytes);
        for (String name : List.of("MD5", "SHA3-256", "SHA-512/256", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512")) {
            MessageDigest digest = MessageDigest.getInstance(name);
            digest.update(bytes, 3, length);
            note(digest.digest());
        }
        for (Checksum sum : List.of(new CRC32(), new CRC32C(), new Adler32())) {
            sum.update(length);
            sum.update(bytes, 1, length);
            sum.update(ByteBuffer.allocateDirect(bytes.length).put(bytes).position(2));
            note(sum.getValue());
        }
    }

    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    static void base64(int length) {
        byte[] bytes = bytes(length);
        for (var encoder : List.of(Base64.getEncoder(), Base64.getUrlEncoder().withoutPadding(), Base64.getMimeEncoder())) {
            byte[] text = encoder.encode(bytes), target = new byte[length + 4];
            if (length % 5 == 1) text[RANDOM.nextInt(text.length)] = (byte) "=*\n".charAt(length % 3);
            for (var decoder : List.of(Base64.getDecoder(), Base64.getUrlDecoder(), Base64.getMimeDecoder())) {
                try {
                    note(text, decoder.decode(text, target), target);
                } catch (IllegalArgumentException e) {
                    note(e.getMessage(), target);
                }
            }
        }
    }

    /** Encrypts in two uneven pieces, and decrypts within one array. */
    static void cipher(String name, int keyBytes, AlgorithmParameterSpec parameters, int length) throws Exception {
        Cipher cipher = Cipher.getInstance(name);
        var key = new SecretKeySpec(bytes(keyBytes), name.split("[/-]")[0]);
        byte[] plain = bytes(length), buffer = new byte[2 * length + 100];
        int split = RANDOM.nextInt(length + 1), target = List.of(7, 0, 9, length + 50).get(RANDOM.nextInt(4));
        cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
        int size = cipher.update(plain, 0, split, buffer, 7);
        size += cipher.doFinal(plain, split, length - split, buffer, 7 + size);
        note(buffer);
        cipher = Cipher.getInstance(name);
        cipher.init(Cipher.DECRYPT_MODE, key, parameters);
        size = cipher.doFinal(buffer, 7, size, buffer, target);
        note(Arrays.copyOfRange(buffer, target, target + size));
    }

    static void ciphers(int length) throws Exception {
        int keyBytes = 16 + length % 3 * 8;
        byte[] nearlyFull = bytes(16);
        Arrays.fill(nearlyFull, length % 2 * 8, 15, (byte) -1);
        cipher("AES/ECB/PKCS5Padding", keyBytes, null, length);
        cipher("AES/CBC/PKCS5Padding", keyBytes, new IvParameterSpec(bytes(16)), length);
        cipher("AES/CFB/NoPadding", keyBytes, new IvParameterSpec(bytes(16)), length);
        cipher("AES/CTR/NoPadding", keyBytes, new IvParameterSpec(nearlyFull), length);
        cipher("AES/GCM/NoPadding", keyBytes, new GCMParameterSpec(128, bytes(12 + length % 2)), length);
        cipher("DES/CBC/PKCS5Padding", 8, new IvParameterSpec(bytes(8)), length);
        cipher("DES/CTR/NoPadding", 8, new IvParameterSpec(bytes(8)), length);
        cipher("ChaCha20-Poly1305", 32, new IvParameterSpec(bytes(12)), length);
    }

    static void sorting(int length) {
        int bound = length % 2 == 0 ? Integer.MAX_VALUE : 9;
        int[] ints = RANDOM.ints(length, -bound, bound).toArray();
        long[] longs = new long[length];
        float[] floats = new float[length];
        double[] doubles = new double[length];
        for (int i = 0; i < length; i++) {
            longs[i] = ints[i] * 0x1234_5678_9abcL;
            floats[i] = (float) (doubles[i] = i % 17 == 0 ? ints[i] * 0.0 : i % 19 == 0 ? Double.NaN : ints[i] / 3.0);
        }
        Arrays.sort(ints, length / 9, length);
        Arrays.sort(longs);
        Arrays.sort(floats);
        Arrays.parallelSort(doubles);
        note(ints, longs, floats, doubles);
    }

    public static void main(String[] args) throws Exception {
        for (int length = 0; length < 140; length++) strings(length);
        for (int round = 0; round < 3000; round++) strings(round % 20);
        report("strings");
        for (int length = 0; length < 140; length++) arrays(length);
        report("arrays");
        for (int length = 0; length < 20_000; length += 1 + length / 3) sorting(length);
        report("sorting");
        for (int bits = 2; bits < 2500; bits += 15) numbers(bits);
        report("numbers");
        for (int length = 0; length < 600; length += 13) digests(length);
        report("digests");
        for (int length = 0; length < 200; length++) base64(length);
        report("base64");
        for (int length = 0; length < 20_000; length += 1 + length / 5) ciphers(length);
        report("ciphers");
        double[] edges = {0.0, -0.0, 1, -1, 2, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY};
        for (double x : edges) {
            note(Math.floor(x - 0.5), Math.ceil(x - 0.5), Math.rint(x - 0.5), Math.sqrt(x), Math.fma(x, 0.1, -0.2));
            note((float) Math.sin(x), (float) Math.tan(x), (float) Math.exp(x), (float) Math.log(x));
            for (double y : edges) note(Math.pow(x, y));
        }
        report("math");
    }
}
