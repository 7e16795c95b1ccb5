// vm: -Xmx64m
import java.lang.invoke.*;
import java.lang.reflect.Array;
import java.util.*;

/** Calls with more arguments than registers, hierarchies deeper than the display, and locks in unusual orders. */
public class FrameShapes {
    interface Wide { long f(int a, long b, double c, Object d, float e, byte f, String g, long h, char i, double j, int[] k); }

    static long wide(int a, long b, double c, Object d, float e, byte f, String g, long h, char i, double j, int[] k) {
        if (a % 20_000 == 0) System.gc();
        return a + 3 * b + (long) c + d.hashCode() + (long) e + f + g.length() + h + i + (long) j + k[0];
    }

    static long handle(MethodHandle target, int i) {
        try {
            return (long) target.invokeExact(i, 1L << i, i / 3.0, (Object) i, i * .5f, (byte) i, "x" + i, (long) -i, (char) i, -1e9, new int[] {i});
        } catch (Throwable t) {
            throw new AssertionError(t);
        }
    }

    static int nest(Object[] locks, int depth, int action) {
        if (depth == 0) {
            if (action % 500 == 0) System.gc();
            if (action % 7 == 0) throw new IllegalStateException();
            return (int) Arrays.stream(locks).filter(Thread::holdsLock).count();
        }
        synchronized (locks[depth * depth % locks.length]) { return nest(locks, depth - 1, action); }
    }

    static long nested(int i) {
        Object[] locks = {new Object(), new int[i % 3], new Object(), "" + i, new Object()};
        int held;
        try { held = nest(locks, i % 70, i); } catch (IllegalStateException e) { held = -1; }
        return held * 8 + Arrays.stream(locks).filter(Thread::holdsLock).count();
    }

    static void deepHierarchy() throws Exception {
        Asm[] chain = new Asm[30];
        Arrays.setAll(chain, k -> new Asm(Asm.PUBLIC, "Deep" + k, k == 0 ? Asm.OBJECT : "Deep" + (k - 1)).constructor()
            .function("is", "(Ljava/lang/Object;)Z", "aload 0, instanceof Deep" + k + ", ireturn")
            .function("are", "(Ljava/lang/Object;)Z", "aload 0, instanceof [[LDeep" + k + ";, ireturn"));
        Asm.Loader loader = new Asm.Loader(chain);
        List<Object> objects = new ArrayList<>();
        List<java.lang.reflect.Method> tests = new ArrayList<>();
        for (int k = 0; k < chain.length; k += k < 14 ? 1 : 5) {
            Class<?> c = loader.init("Deep" + k);
            objects.addAll(List.of(c.getConstructor().newInstance(), Array.newInstance(c, 1), Array.newInstance(c, 1, 1), Array.newInstance(c, 1, 1, 1)));
            tests.addAll(List.of(c.getMethod("is", Object.class), c.getMethod("are", Object.class)));
        }
        Check.coldAndHot("deep type tests", 40_000, i -> {
            Object object = objects.get(i % objects.size()), other = objects.get(i / 7 % objects.size());
            try {
                boolean passed = (Boolean) tests.get(i / objects.size() % tests.size()).invoke(null, object);
                return (passed ? 4 : 0) + (other.getClass().isInstance(object) ? 2 : 0) + (object instanceof Object[][] ? 1 : 0);
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        });
    }

    public static void main(String[] args) throws Throwable {
        Wide wide = FrameShapes::wide;
        Check.coldAndHot("many arguments", 50_000, i -> wide.f(i, -i, i * 1.5, i, i, (byte) i, "ab", i * 7L, (char) i, -i, new int[] {i}));
        MethodHandle target = MethodHandles.lookup().unreflect(Arrays.stream(FrameShapes.class.getDeclaredMethods())
            .filter(m -> m.getName().equals("wide")).findFirst().orElseThrow());
        Check.coldAndHot("many arguments through a handle", 30_000, i -> handle(target, i));
        MethodHandle widest = MethodHandles.identity(int[].class).asCollector(int[].class, 250);
        Check.show("250 arguments", Arrays.hashCode((int[]) widest.invokeWithArguments(java.util.stream.IntStream.range(0, 250).boxed().toList())));
        Check.coldAndHot("nested locks", 4_000, FrameShapes::nested);
        deepHierarchy();
        Object first = new Object(), second = new Object();
        var crossed = new Asm("Crossed").function("f", "(Ljava/lang/Object;Ljava/lang/Object;)V",
            "aload 0, monitorenter, aload 1, monitorenter, aload 0, monitorexit, aload 1, monitorexit, return").load().getMethod("f", Object.class, Object.class);
        for (int i = 0; i < 5_000; i++) crossed.invoke(null, first, second);
        Check.show("locks released out of order", Thread.holdsLock(first), Thread.holdsLock(second));
    }
}
