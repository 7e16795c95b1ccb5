import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.Callable;

/** Exercises each family of JNI functions through natives.c. */
public class Natives {
    static class Base {
        String name() { return "base"; }
    }

    static class Derived extends Base {
        static Object shared;
        static long total = 1L << 40;
        boolean z; byte b; char c; short s; int i; long j; float f; double d; Object l;

        Derived(float f) { this.f = f; }

        @Override String name() { return "derived"; }
    }

    static String many(boolean z, byte b, char c, short s, int i, long j, float f, double d, Object l,
            double d2, double d3, double d4, double d5, double d6, double d7, float f2, int i2) {
        return Arrays.asList(z, b, c, s, i, j, f, d, l, d2, d3, d4, d5, d6, d7, f2, i2).toString();
    }

    static float halve(float x) { return x / 2; }

    static void collect() { System.gc(); }

    static void report() {
        Thread thread = Thread.currentThread();
        System.out.println(thread.getName() + " " + thread.isDaemon() + " " + thread.getThreadGroup().getName());
    }

    static native double sum(byte b, float f, char c, double d, short s, long j, int i1, int i2, int i3,
            double d1, double d2, double d3, double d4, double d5, double d6, float f2);
    static native int overloaded(int x);
    static native int overloaded(String[] x);
    static native int registered(int x);
    static native void missing();
    static native String callWithDots();
    static native String callWithArray();
    static native float callFloat(float x);
    static native Derived build();
    static native String name(Derived object, boolean virtually);
    static native String shout(String text);
    static native String middle(String text, int start, int count);
    static native int[] scale(int[] numbers, int start, int count);
    static native long sumWhilePinned(long[] numbers);
    static native Object[] fill(Class<?> type, Object value);
    static native void store(Derived object, Object[] array, Object a, Object b, Object c);
    static native String references(Object object);
    static native void rethrow(Callable<?> task);
    static native ByteBuffer buffer();
    static native Object reflect(Object member);
    static native boolean locked(Object object);
    static native void fromAnotherThread();
    static synchronized native Object pick(int micros, int index, Object a, Object b, Object c, Object d, Object e, Object f);
    static native byte lowByte(int x);
    static native int recurse(int depth);
    static native void rebind(boolean toNothing);

    static volatile Object garbage;

    static int deeper(int depth) { return recurse(depth + 1); }

    /** Another thread collects while this one is in C, with young objects in its frames only now and then. */
    static long whileCollecting() throws InterruptedException {
        Thread collector = new Thread(() -> { while (!Thread.interrupted()) garbage = new byte[100_000]; });
        collector.start();
        long matches = 0;
        for (int i = 0; i < 100_000; i++) {
            if (i % 5000 == 0) pick(20_000, 0, null, null, null, null, null, null);
            int[] young = {i};
            Object picked = pick(i % 5000 == 0 ? 20_000 : 0, i % 6, young, null, "c", null, null, young);
            if (picked == young && young[0] == i) matches++;
        }
        collector.interrupt();
        collector.join();
        return matches;
    }

    static void show(Callable<?> task) {
        try {
            System.out.println(task.call());
        } catch (Throwable e) {
            System.out.println(e);
        }
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        show(() -> sum((byte) -1, 0.5f, '\uffff', 0.25, (short) -2, 1L << 33, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0.125f));
        show(() -> overloaded(1) + " " + overloaded(new String[7]) + " " + registered(20));
        show(() -> { missing(); return null; });
        show(() -> { rebind(false); return registered(20) + " " + lowByte(0x180); });
        show(() -> { rebind(true); return registered(20); });
        show(() -> recurse(0));
        show(Natives::whileCollecting);
        show(Natives::callWithDots);
        show(Natives::callWithArray);
        show(() -> callFloat(3));
        Derived x = build();
        show(() -> Arrays.asList(x.z, x.b, x.c, x.s, x.i, x.j, x.f, x.d, x.l, Derived.total));
        show(() -> name(x, true) + " " + name(x, false));
        show(() -> shout("a\0\u00e9\ud83d\ude00z").chars().boxed().toList());
        show(() -> middle("abcdef", 2, 3));
        show(() -> { try { return middle("abc", 2, 3); } catch (StringIndexOutOfBoundsException e) { return "too short"; } });
        int[] numbers = {1, 2, 3, 4};
        show(() -> Arrays.toString(scale(numbers, 1, 2)) + Arrays.toString(numbers));
        show(() -> scale(numbers, 3, 2));
        show(() -> sumWhilePinned(new long[] {1, 2, 3}));
        show(() -> Arrays.toString(fill(String.class, "x")));
        show(() -> fill(String.class, 1));
        Object[] old = new Object[1000];
        collect();
        store(x, old, new String("field"), new String("static"), new String("element"));
        collect();
        show(() -> Arrays.asList(x.l, Derived.shared, old[500]));
        store(x, old, null, null, null);
        collect();
        show(() -> references(x));
        show(() -> { rethrow(() -> { throw new ArithmeticException("inner"); }); return null; });
        show(() -> buffer().isDirect() + " " + buffer().capacity() + " " + buffer().get(1));
        Method method = Natives.class.getDeclaredMethod("halve", float.class);
        Field field = Derived.class.getDeclaredField("j");
        show(() -> reflect(method).equals(method) + " " + reflect(field).equals(field));
        show(() -> locked(x) + " " + Thread.holdsLock(x));
        fromAnotherThread();
    }
}
