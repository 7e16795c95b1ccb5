// Comparisons and searches of strings and arrays, with what is sought at every place of every short length.
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;

public class Scans {
    static long ofStrings(String plain, String marked, char mark, int from) {
        long h = Check.mix(plain.equals(marked) ? 1 : 0, plain.compareTo(marked));
        h = Check.mix(h, marked.compareTo(plain.substring(from)));
        h = Check.mix(Check.mix(h, marked.indexOf(mark)), marked.indexOf(mark, from));
        h = Check.mix(Check.mix(h, marked.indexOf('\0')), marked.indexOf(mark + 256));
        String pair = plain.substring(0, Math.min(from, 3)) + mark;
        h = Check.mix(Check.mix(h, marked.indexOf(pair)), marked.indexOf(pair, from));
        h = Check.mix(Check.mix(h, marked.indexOf("" + mark + mark)), marked.indexOf(plain.substring(from), 1));
        h = Check.mix(h, marked.startsWith(plain.substring(from), from) ? 1 : 0);
        return Check.mix(h, new String(marked.getBytes(UTF_8), UTF_8).equals(marked) ? 1 : 0);
    }

    static long ofArrays(char[] plain, char[] marked, int from) {
        int length = plain.length;
        long[] longs = new long[length], markedLongs = new long[length];
        for (int i = 0; i < length; i++) markedLongs[i] = (long) (plain[i] ^ marked[i]) << i % 48;
        byte[] bytes = new String(plain).getBytes(UTF_8), markedBytes = new String(marked).getBytes(UTF_8);
        long h = Check.mix(Arrays.equals(plain, marked) ? 1 : 0, Arrays.equals(bytes, markedBytes) ? 1 : 0);
        h = Check.mix(Check.mix(h, Arrays.mismatch(plain, marked)), Arrays.compare(bytes, markedBytes));
        return Check.mix(h, Arrays.mismatch(longs, from, length, markedLongs, from, length));
    }

    public static void main(String[] args) {
        for (String pair : new String[] {"ab", "a\u00e9", "\u20ac\u20ad", "\u0161\u6101", "\u0161a"}) {
            long strings = 0, arrays = 0;
            for (int length = 0; length < 140; length += length < 70 ? 1 : 7) {
                char[] plain = new char[length];
                Arrays.fill(plain, pair.charAt(0));
                for (int place = 0; place <= length; place++) {
                    char[] marked = plain.clone();
                    if (place < length) marked[place] = pair.charAt(1);
                    int from = place * 7 % (length + 1);
                    strings = Check.mix(strings, ofStrings(new String(plain), new String(marked), pair.charAt(1), from));
                    arrays = Check.mix(arrays, ofArrays(plain, marked, from));
                }
            }
            Check.show("pair " + pair.hashCode(), strings, arrays);
        }
        Check.show("nulls", Arrays.equals((byte[]) null, null), Arrays.equals(new char[0], null));
    }
}
