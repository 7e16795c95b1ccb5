// release: 21
// Compressing and expanding bits, with masks and values of either sign.
public class MaskedBits {
    public static void main(String[] args) {
        Check.coldAndHot("bits", 6000, i -> {
            long bits = i * 0x9E3779B97F4A7C15L, mask = i % 7 == 0 ? i % 2 - 1 : Long.rotateLeft(bits, i) * 31;
            long wide = Check.mix(Long.compress(bits, mask), Long.expand(bits, mask));
            return Check.mix(Check.mix(wide, Integer.compress((int) bits, (int) mask)), Integer.expand((int) bits, (int) mask));
        });
    }
}
