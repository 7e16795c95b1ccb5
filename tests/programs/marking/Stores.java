import java.lang.invoke.*;
import java.lang.ref.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.atomic.*;
import sun.misc.Unsafe;

/** Each way to store into an old object, of an old value or of null. A mirror that missed one would mark something else. */
public class Stores {
    /** Padded, so that no two share a card and no store covers for another. */
    static class Padding { long a, b, c, d, e, f, g, h; }
    static class Box extends Padding { Object plain; volatile Object shared; final byte[] gap = new byte[1024]; }
    static class Statics { static Object value; }

    interface Store { void into(Target target, Object value) throws Throwable; }

    static class Target {
        final Box box = new Box();
        final Object[] small = new Object[300], large = new Object[50_000];
        final AtomicReference<Object> atomic = new AtomicReference<>();
        final byte[] gap = new byte[1024];
    }

    static final Field PLAIN;
    static final VarHandle SHARED, ELEMENT = MethodHandles.arrayElementVarHandle(Object[].class);
    static final MethodHandle SETTER;
    static final Unsafe UNSAFE;
    static final long OFFSET;
    static {
        try {
            PLAIN = Box.class.getDeclaredField("plain");
            SHARED = MethodHandles.lookup().findVarHandle(Box.class, "shared", Object.class);
            SETTER = MethodHandles.lookup().unreflectSetter(PLAIN);
            Field unsafe = Unsafe.class.getDeclaredField("theUnsafe");
            unsafe.setAccessible(true);
            UNSAFE = (Unsafe) unsafe.get(null);
            OFFSET = UNSAFE.objectFieldOffset(PLAIN);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** Where null has a branch of its own, a compiler sees it as a constant. */
    static final List<Store> STORES = List.of(
        (t, v) -> { if (v == null) t.box.plain = null; else t.box.plain = v; },
        (t, v) -> { if (v == null) t.box.shared = null; else t.box.shared = v; },
        (t, v) -> { if (v == null) Statics.value = null; else Statics.value = v; },
        (t, v) -> { if (v == null) t.small[150] = null; else t.small[150] = v; },
        (t, v) -> { if (v == null) t.large[40_000] = null; else t.large[40_000] = v; },
        (t, v) -> { if (v == null) Arrays.fill(t.small, null); else Arrays.fill(t.small, v); },
        (t, v) -> System.arraycopy(new Object[] {v, v}, 0, t.large, 20_000, 2),
        (t, v) -> PLAIN.set(t.box, v),
        (t, v) -> Array.set(t.small, 150, v),
        (t, v) -> { SETTER.invokeExact(t.box, v); },
        (t, v) -> { if (v == null) UNSAFE.putObject(t.box, OFFSET, null); else UNSAFE.putObject(t.box, OFFSET, v); },
        (t, v) -> SHARED.compareAndSet(t.box, t.box.shared, v),
        (t, v) -> ELEMENT.setRelease(t.small, 150, v),
        (t, v) -> t.atomic.getAndSet(v));

    public static void main(String[] args) throws Throwable {
        int count = STORES.size();
        Target[] targets = new Target[count];
        Arrays.setAll(targets, i -> new Target());
        Object[] values = new Object[count];
        for (int i = 0; i < 20_000; i++) STORES.get(i % count).into(targets[i % count], i / count % 2 == 0 ? args : null);
        Arrays.setAll(values, i -> new int[200]);
        List<WeakReference<Object>> watched = Arrays.stream(values).map(WeakReference<Object>::new).toList();
        System.gc();

        for (int i = 0; i < count; i++) STORES.get(i).into(targets[i], values[i]);
        Object[] copy = targets[4].large.clone();
        Arrays.fill(values, null);
        System.gc();
        Check.show("stored", watched.stream().map(r -> !r.refersTo(null)).toList());

        for (int i = 0; i < count; i++) STORES.get(i).into(targets[i], null);
        System.gc();
        Check.show("overwritten, but for the copy", watched.stream().map(r -> !r.refersTo(null)).toList());
        Reference.reachabilityFence(targets);
        Reference.reachabilityFence(copy);
    }
}
