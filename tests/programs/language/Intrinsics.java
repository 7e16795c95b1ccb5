// Library methods that the VM replaces must give the library's results, at every length and alignment.
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.zip.CRC32;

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
        for (String name : List.of("SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512")) {
            MessageDigest digest = MessageDigest.getInstance(name);
            digest.update(bytes, 3, length);
            note(digest.digest());
        }
        CRC32 crc = new CRC32();
        crc.update(length);
        crc.update(bytes, 1, length);
        crc.update(ByteBuffer.allocateDirect(bytes.length).put(bytes).position(2));
        note(crc.getValue());
    }

    public static void main(String[] args) throws Exception {
        for (int length = 0; length < 140; length++) strings(length);
        report("strings");
        for (int length = 0; length < 140; length++) arrays(length);
        report("arrays");
        for (int bits = 2; bits < 2500; bits += 15) numbers(bits);
        report("numbers");
        for (int length = 0; length < 600; length += 13) digests(length);
        report("digests");
        double[] edges = {0.0, -0.0, 1, -1, 2, Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY};
        for (double x : edges) {
            note(Math.floor(x - 0.5), Math.ceil(x - 0.5), Math.rint(x - 0.5), Math.sqrt(x), Math.fma(x, 0.1, -0.2));
            note((float) Math.sin(x), (float) Math.tan(x), (float) Math.exp(x), (float) Math.log(x));
            for (double y : edges) note(Math.pow(x, y));
        }
        report("math");
    }
}
