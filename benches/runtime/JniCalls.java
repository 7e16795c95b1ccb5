// Stresses the way into a native method and back.
public class JniCalls extends Rounds {
    static {
        System.loadLibrary("calls");
    }

    static native int add(int a, int b);

    native double scale(double value, long by);

    static native Object choose(boolean first, Object a, Object b);

    private final int calls = scaled(2_000_000);

    @Override
    long round(int index) {
        long checksum = 0;
        for (int i = 0; i < calls; i++) {
            checksum += add(i, index) + (long) scale(0.5, i);
            if (choose(i % 3 == 0, this, null) == this) checksum++;
        }
        return checksum;
    }

    public static void main(String[] args) throws Exception {
        new JniCalls().run();
    }
}
