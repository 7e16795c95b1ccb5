// Stresses what native code asks of the VM: fields, arrays, strings and calls back into Java.
public class JniFunctions extends Rounds {
    static {
        System.loadLibrary("calls");
        prepare();
    }

    static native void prepare();

    native void visit(int[] numbers, String text);

    private final int calls = scaled(300_000);
    private long total;

    int step(int value) {
        return value * 31 + 7;
    }

    @Override
    long round(int index) {
        int[] numbers = {index, 2, 3, 5, 8, 13};
        for (int i = 0; i < calls; i++) visit(numbers, "cortado");
        return total;
    }

    public static void main(String[] args) throws Exception {
        new JniFunctions().run();
    }
}
