import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.CountDownLatch;
import java.util.function.IntUnaryOperator;

/** {@code Growth JOB SIZE} does one kind of job, checks its result, and prints its seconds and peak megabytes. */
public class Growth {
    static final String OPERATOR = "java/util/function/IntUnaryOperator", APPLY = "applyAsInt";

    static void expect(long actual, long expected) {
        if (actual != expected) throw new AssertionError(actual + " is not " + expected);
    }

    static Asm operator(String name, String parent, String body, String... interfaces) {
        return new Asm(Asm.PUBLIC, name, parent, interfaces).constructor().method(Asm.PUBLIC, APPLY, "(I)I", body + ", ireturn");
    }

    static Asm increment(String name) { return operator(name, Asm.OBJECT, "iload 1, iconst_1, iadd", OPERATOR); }

    static Class<?> define(Asm.Loader loader, String name, Asm definition) throws Exception {
        return loader.add(name, definition.bytes()).init(name);
    }

    static IntUnaryOperator instance(Class<?> type) throws Exception {
        return (IntUnaryOperator) type.getConstructor().newInstance();
    }

    static int repeat(IntUnaryOperator operator, int calls) {
        int value = 0;
        for (int i = 0; i < calls; i++) value = operator.applyAsInt(value);
        return value;
    }

    record Link(Link next, int[] load) {}

    static void objects(int count) {
        Link list = null;
        for (int i = 0; i < count / 2; i++) list = new Link(list, new int[] {1});
        System.gc();
        long sum = 0;
        for (; list != null; list = list.next) sum += list.load[0];
        expect(sum, count / 2);
    }

    /** Fills the heap, whose size is the job's. */
    static void exhaustion(int megabytes) {
        Link list = null;
        try {
            while (true) list = new Link(list, new int[10]);
        } catch (OutOfMemoryError expected) {
            list = null;
        }
        objects(megabytes * 1000);
    }

    static void strings(int count) {
        List<Object> kept = new ArrayList<>();
        for (int i = 0; i < count; i++) kept.addAll(List.of(("s" + i).intern(), new WeakReference<>(new int[1])));
        System.gc();
        for (int i = 0; i < count; i++) expect(("s" + i).intern() == kept.get(2 * i) ? 1 : 0, 1);
    }

    static void classes(int count, int calls, boolean shareLoader) throws Exception {
        List<Object> kept = new ArrayList<>();
        Asm.Loader shared = new Asm.Loader();
        for (int i = 0; i < count; i++) {
            IntUnaryOperator operator = instance(define(shareLoader ? shared : new Asm.Loader(), "C" + i, increment("C" + i)));
            expect(repeat(operator, calls), calls);
            kept.add(operator);
        }
        System.gc();
        expect(kept.size(), count);
    }

    /** Nothing is kept, and each class is 250 kB. */
    static void largeClasses(int count) throws Exception {
        Asm large = increment("Large");
        for (int i = 0; i < 4; i++) large.function("f" + i, "()V", "nop, ".repeat(62_000) + "return");
        byte[] bytes = large.bytes();
        for (int i = 0; i < count; i++) expect(repeat(instance(new Asm.Loader().add("Large", bytes).init("Large")), 1), 1);
    }

    static void superclasses(int depth) throws Exception {
        Asm.Loader loader = new Asm.Loader();
        Class<?> root = define(loader, "C0", increment("C0")), leaf = root;
        for (int i = 1; i < depth; i++) {
            leaf = define(loader, "C" + i, operator("C" + i, "C" + (i - 1), "iload 1, iconst_2, iadd"));
        }
        expect(root.arrayType().isAssignableFrom(leaf.arrayType()) ? repeat(instance(leaf), 100_000) : 0, 200_000);
    }

    /** Each interface extends the two before it, so the paths to the first are past counting. */
    static void interfaces(int depth) throws Exception {
        Asm.Loader loader = new Asm.Loader();
        define(loader, "I0", new Asm(Asm.INTERFACE, "I0", Asm.OBJECT, OPERATOR)
            .method(Asm.PUBLIC, APPLY, "(I)I", "iload 1, iconst_1, iadd, ireturn"));
        define(loader, "I1", new Asm(Asm.INTERFACE, "I1", Asm.OBJECT, "I0"));
        for (int i = 2; i < depth; i++) define(loader, "I" + i, new Asm(Asm.INTERFACE, "I" + i, Asm.OBJECT, "I" + (i - 1), "I" + (i - 2)));
        Asm leaf = new Asm(Asm.PUBLIC, "Leaf", Asm.OBJECT, "I" + (depth - 1)).constructor();
        expect(repeat(instance(define(loader, "Leaf", leaf)), 100_000), 100_000);
    }

    /** A class that overrides, and calls, every method of its superclass. */
    static void methods(int count) throws Exception {
        Asm base = new Asm("Base").constructor();
        StringBuilder calls = new StringBuilder("iload 1");
        for (int i = 0; i < count; i++) calls.append(", aload 0, invokevirtual Base m%d ()I, iadd".formatted(i));
        Asm derived = operator("Derived", "Base", calls.toString(), OPERATOR);
        for (int i = 0; i < count; i++) {
            base.method(Asm.PUBLIC, "m" + i, "()I", "iconst_0, ireturn");
            derived.method(Asm.PUBLIC, "m" + i, "()I", "iconst_1, ireturn");
        }
        expect(repeat(instance(new Asm.Loader(base, derived).init("Derived")), 100), 100L * count);
    }

    /** A method with a branch in every 12 bytes, which adds one for each. */
    static Asm branches(String name, int bytes) {
        StringBuilder body = new StringBuilder();
        for (int i = 0; i < bytes / 12; i++) {
            body.append("iload 1, iflt L%d, iload 1, iconst_1, iadd, istore 1, nop, L%<d:, frame %s I / , ".formatted(i, name));
        }
        return operator(name, Asm.OBJECT, body + "iload 1", OPERATOR);
    }

    static List<IntUnaryOperator> bytecode(int methods, int bytes, int calls) throws Exception {
        byte[] file = branches("Big", bytes).bytes();
        List<IntUnaryOperator> kept = new ArrayList<>();
        for (int i = 0; i < methods; i++) {
            kept.add(instance(new Asm.Loader().add("Big", file).init("Big")));
            expect(repeat(kept.get(i), calls), (long) calls * (bytes / 12));
        }
        return kept;
    }

    /** Nested loops, each of which carries 250 variables round. */
    static void nest(int depth) throws Exception {
        StringBuilder body = new StringBuilder();
        for (int local = 2; local < 252; local++) body.append("iconst_0, istore %d, ".formatted(local));
        for (int i = 0; i < depth; i++) body.append("L%d:, nop, ".formatted(i));
        for (int local = 2; local < 252; local++) body.append("iload %d, iconst_1, iadd, istore %<d, ".formatted(local));
        for (int i = depth - 1; i >= 0; i--) body.append("iload 1, iflt L%d, ".formatted(i));
        Asm nest = operator("Nest", Asm.OBJECT, "limits 2 252, " + body + "iload 1, iload 2, iadd", OPERATOR).version(49);
        expect(repeat(instance(define(new Asm.Loader(), "Nest", nest)), 20_000), 20_000);
    }

    /** Methods whose profiles are eight times their size. */
    static void profiles(int methods) throws Exception {
        String casts = "aload 0, " + "checkcast Casts, ".repeat(20_000) + "pop, iload 1, iconst_1, iadd";
        byte[] file = operator("Casts", Asm.OBJECT, casts, OPERATOR).bytes();
        List<IntUnaryOperator> kept = new ArrayList<>();
        for (int i = 0; i < methods; i++) {
            kept.add(instance(new Asm.Loader().add("Casts", file).init("Casts")));
            expect(repeat(kept.get(i), 100), 100);
        }
    }

    /** The last of the methods gets hot while the code cache is full, and again once the others are gone. */
    static void codeAfterUnloading(int methods) throws Exception {
        List<IntUnaryOperator> kept = bytecode(methods, 60_000, 100);
        IntUnaryOperator late = instance(define(new Asm.Loader(), "Late", branches("Late", 60_000)));
        expect(repeat(late, 100), 100 * 5000);
        kept.clear();
        System.gc();
        expect(repeat(late, 100), 100 * 5000);
    }

    /** Array classes are the smallest. Once there is no id left, dropping them must free some. */
    static void classIds(int most) throws Exception {
        byte[] file = new Asm("Element").bytes();
        List<Class<?>> kept = new ArrayList<>();
        try {
            for (int count = 0; count < most; count += 256) {
                kept.add(new Asm.Loader().add("Element", file).init("Element"));
                Class<?> type = kept.get(kept.size() - 1);
                for (int i = 0; i < 255; i++) type = type.arrayType();
            }
        } catch (OutOfMemoryError error) {
            kept.clear();
            System.gc();
            System.err.println(error);
        }
        classes(100, 1, false);
    }

    static void threads(int count) throws Exception {
        CountDownLatch gate = new CountDownLatch(1);
        List<Thread> all = new ArrayList<>();
        for (int i = 0; i < count; i++) all.add(Check.start("waiter", gate::await));
        System.gc();
        long[] ids = all.stream().mapToLong(Thread::getId).toArray();
        var bean = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        expect(bean.getThreadInfo(ids, true, false).length + bean.getThreadCpuTime(ids).length, 2L * count);
        gate.countDown();
        for (Thread thread : all) thread.join();
    }

    /** Each frame holds a lock and an object of its own. */
    static int frames(int depth) {
        int[] own = {1};
        if (depth == 0) System.gc();
        synchronized (own) { return depth == 0 ? 0 : frames(depth - 1) + own[0]; }
    }

    public static void main(String[] args) throws Exception {
        int size = Integer.parseInt(args[1]);
        long start = System.nanoTime();
        switch (args[0]) {
            case "objects" -> objects(size);
            case "exhaustion" -> exhaustion(size);
            case "strings" -> strings(size);
            case "classes" -> classes(size, 1, true);
            case "loaders" -> classes(size, 1, false);
            case "hot-methods" -> classes(size, 10_000, true);
            case "dead-classes" -> largeClasses(size);
            case "superclasses" -> superclasses(size);
            case "interfaces" -> interfaces(size);
            case "methods" -> methods(size);
            case "bytecode" -> bytecode(1, size, 100_000);
            case "code" -> bytecode(size, 60_000, 100);
            case "nest" -> nest(size);
            case "profiles" -> profiles(size);
            case "code-again" -> codeAfterUnloading(size);
            case "class-ids" -> classIds(size);
            case "threads" -> threads(size);
            case "frames" -> expect(frames(size), size);
            default -> throw new IllegalArgumentException(args[0]);
        }
        double seconds = (System.nanoTime() - start) / 1e9;
        String peak = Files.readAllLines(Path.of("/proc/self/status")).stream().filter(line -> line.startsWith("VmHWM")).findAny().orElseThrow();
        System.out.printf(Locale.ROOT, "%8.2f%8d", seconds, Long.parseLong(peak.replaceAll("\\D", "")) >> 10);
    }
}
