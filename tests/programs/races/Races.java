// vm: -Xmx128m
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.util.*;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntUnaryOperator;

/** Class loading, deoptimisation, safepoints, collections and the end of threads, all at once. */
public class Races {
    static final int ROUNDS = Integer.getInteger("rounds", 20);
    static final String OPERATOR = "java/util/function/IntUnaryOperator";
    static volatile boolean isOver;

    /** Repeats each step on a thread of its own while the body runs. */
    static void beside(Check.Step body, Check.Step... steps) throws Throwable {
        isOver = false;
        List<Thread> threads = new ArrayList<>();
        for (Check.Step step : steps) threads.add(Check.start("beside", () -> { while (!isOver) step.run(); }));
        body.run();
        isOver = true;
        for (Thread thread : threads) thread.join();
    }

    static void together(int count, Check.Step step) throws InterruptedException {
        CyclicBarrier start = new CyclicBarrier(count);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < count; i++) threads.add(Check.start("racer", () -> { start.await(); step.run(); }));
        for (Thread thread : threads) thread.join();
    }

    static void collect() throws InterruptedException { Check.garbage(2); System.gc(); Thread.sleep(20); }

    static void inspect() throws InterruptedException {
        Thread.getAllStackTraces();
        ManagementFactory.getThreadMXBean().dumpAllThreads(true, false);
        Thread.sleep(5);
    }

    public static volatile Object current;

    /** Threads loop in code that has inlined the only implementation, while a second one arrives and takes over. */
    static void overriding(int round) throws Throwable {
        Asm base = new Asm(Asm.PUBLIC, "Base", Asm.OBJECT, OPERATOR).constructor()
            .method(Asm.PUBLIC, "step", "()I", "iconst_0, ireturn")
            .method(Asm.PUBLIC, "applyAsInt", "(I)I", "L:, frame Base I / , iload 1, iconst_1, iadd, istore 1, "
                + "getstatic Races current Ljava/lang/Object;, checkcast Base, invokevirtual Base step ()I, dup, istore 2, "
                + "ifeq L, iload 2, ireturn");
        Asm.Loader loader = new Asm.Loader(base,
            new Asm(Asm.PUBLIC, "Late", "Base").constructor().method(Asm.PUBLIC, "step", "()I", "sipush 7, ireturn"));
        IntUnaryOperator first = (IntUnaryOperator) loader.init("Base").getConstructor().newInstance();
        current = first;
        AtomicInteger sum = new AtomicInteger();
        Thread loops = Check.start("loops", () -> together(2, () -> sum.addAndGet(first.applyAsInt(0))));
        Thread.sleep(round % 5 * 8);
        together(2, () -> current = loader.init("Late").getConstructor().newInstance());
        loops.join();
        if (sum.get() != 14) Check.show("a stale implementation ran", sum);
    }

    static final AtomicInteger initialised = new AtomicInteger();
    public static int initialise() { Thread.yield(); return initialised.incrementAndGet(); }

    /** Threads race to define, link and initialise one class, which is then unloaded. */
    static void initialising() throws Throwable {
        Asm.Loader loader = new Asm.Loader(new Asm("Once").field(Asm.PUBLIC | Asm.STATIC, "n", "I")
            .method(Asm.STATIC, "<clinit>", "()V", "invokestatic Races initialise ()I, putstatic Once n I, return")
            .function("get", "()I", "getstatic Once n I, ireturn"));
        int expected = initialised.get() + 1;
        Set<Class<?>> arrays = Collections.synchronizedSet(new HashSet<>());
        together(3, () -> {
            Class<?> once = Class.forName("Once", false, loader);
            arrays.add(once.arrayType().arrayType());
            if (!once.getMethod("get").invoke(null).equals(expected)) Check.show("seen before its initialiser ended");
        });
        if (arrays.size() != 1 || initialised.get() != expected) Check.show("made twice", arrays, initialised);
    }

    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
    static final MethodHandle TARGET = SITE.dynamicInvoker();
    static volatile int published;

    static void callSite() throws Throwable {
        for (int i = 0; i < 2_000; i++) {
            int least = published;
            if ((int) TARGET.invokeExact() < least) Check.show("an old target ran");
        }
    }

    /** Threads are asked about, woken and joined as they end, holding fresh objects and locks. */
    static void ending() throws Throwable {
        long[] result = new long[1];
        Thread brief = Check.start("brief", () -> { synchronized (result) { result[0] = new long[] {1, 2}.clone()[1]; } });
        while (brief.isAlive()) {
            brief.getStackTrace();
            brief.interrupt();
            java.util.concurrent.locks.LockSupport.unpark(brief);
            Thread.yield();
        }
        if (result[0] != 2 || brief.getState() != Thread.State.TERMINATED) Check.show("ended early", brief.getState());
    }

    /** An element that changes during a copy must not get into an array that cannot hold it. */
    static void copying() throws Throwable {
        Object[] source = new Object[512];
        String[] target = new String[source.length];
        Arrays.fill(source, "text");
        Object[] pair = {"text", 1};
        int[] intruders = {0};
        beside(() -> {
            for (int i = 0; i < 1_000 * ROUNDS; i++) {
                try { System.arraycopy(source, 0, target, 0, source.length); } catch (ArrayStoreException expected) {}
                if (!String.class.isInstance(Arrays.asList((Object[]) target).toArray()[7]) && target[7] != null) intruders[0]++;
            }
        }, () -> { for (Object element : pair) { source[7] = element; published++; } });
        Check.show("numbers among the strings", intruders[0]);
    }

    public static void main(String[] args) throws Throwable {
        beside(() -> { for (int round = 0; round < ROUNDS; round++) overriding(round); }, Races::collect, Races::inspect);
        Check.show("overriding", "done");
        beside(() -> {
            for (int round = 1; round <= ROUNDS; round++) {
                for (int i = 0; i < 4; i++) initialising();
                SITE.setTarget(MethodHandles.constant(int.class, round));
                MutableCallSite.syncAll(new MutableCallSite[] {SITE});
                published = round;
            }
        }, Races::collect, Races::inspect, Races::ending, () -> { callSite(); Thread.sleep(1); });
        Check.show("initialisers", initialised);
        copying();
    }
}
