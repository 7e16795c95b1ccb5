import java.lang.management.ManagementFactory;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.function.IntToLongFunction;

/**
 * Damages the classes of Specimens.java, one mutant for each seed, and prints how each is refused or what it computes.
 * The arguments are the first seed, the seed after the last, and the seeds to leave out. With -Dkeep=true it writes each
 * mutant to a file, and says all that is thrown.
 */
public class Mutants {
    static final String[] COMPILED = {"Numbers", "Branches", "Cells", "Dispatch", "Handlers", "Locks", "Modern"};
    /** Enough for --adaptive=eager to optimise a method without loops. */
    static final int CALLS = 600;
    static final long PATIENCE_NANOS = 150_000_000;
    static final boolean KEEPS = Boolean.getBoolean("keep");

    static volatile int current;

    static final class Loader extends ClassLoader {
        Class<?> define(String name, byte[] bytes) { return defineClass(name, bytes, 0, bytes.length); }
    }

    static String outcome(String name, byte[] bytes) {
        Constructor<?> constructor = null;
        IntToLongFunction function;
        try {
            constructor = new Loader().define(name, bytes).getDeclaredConstructor();
            constructor.setAccessible(true);
            function = (IntToLongFunction) constructor.newInstance();
        } catch (InvocationTargetException e) {
            return "throws " + describe(e.getCause());
        } catch (Throwable e) {
            String kind = describe(e);
            // A file with two faults may be refused for either.
            return constructor == null && e instanceof LinkageError ? "is refused" : "throws " + kind;
        }
        long digest = 0;
        Set<String> thrown = new TreeSet<>();
        for (int call = 0; call < CALLS; call++) {
            try {
                digest = digest * 31 + function.applyAsLong(call);
            } catch (Throwable e) {
                thrown.add(describe(e));
                digest *= 37;
            }
        }
        return "computes " + digest + " " + thrown;
    }

    /** How deep a stack can grow and what fits in the heap differ between VMs. */
    static String describe(Throwable thrown) {
        if (KEEPS) thrown.printStackTrace();
        if (thrown instanceof StackOverflowError || thrown instanceof OutOfMemoryError) giveUp();
        return thrown.getClass().getSimpleName();
    }

    /** A running mutant cannot be stopped, so the caller starts again after it. */
    static synchronized void giveUp() {
        System.out.println(current + " is unbounded");
        Runtime.getRuntime().halt(0);
    }

    @SuppressWarnings("deprecation")
    static void watch(Thread runner) {
        var threads = ManagementFactory.getThreadMXBean();
        for (long seen = -1, since = 0; ; java.util.concurrent.locks.LockSupport.parkNanos(PATIENCE_NANOS / 8)) {
            synchronized (Mutants.class) {
                long now = threads.getThreadCpuTime(runner.getId());
                if (seen != current) {
                    seen = current;
                    since = now;
                } else if (now - since > PATIENCE_NANOS) {
                    giveUp();
                }
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        List<Integer> numbers = Arrays.stream(arguments).map(Integer::valueOf).toList();
        List<Mutator> specimens = new ArrayList<>(List.of(new Mutator("Subroutines", Specimens.subroutines())));
        for (String name : COMPILED) specimens.add(new Mutator(name, Asm.bytesOf(name)));
        for (Mutator specimen : specimens) {
            String sound = outcome(specimen.name, specimen.bytes);
            if (!sound.endsWith(" []")) throw new AssertionError(specimen.name + " " + sound);
        }
        current = numbers.get(0);
        if (Boolean.getBoolean("watch")) {
            Thread runner = Thread.currentThread(), watcher = new Thread(() -> watch(runner));
            watcher.setDaemon(true);
            watcher.start();
        }
        Set<Integer> unbounded = new HashSet<>(numbers.subList(2, numbers.size()));
        while (current < numbers.get(1)) {
            Mutator specimen = specimens.get(current % specimens.size());
            byte[] mutant = specimen.mutate(new SplittableRandom(current));
            if (KEEPS) Files.write(Path.of(current + ".class"), mutant);
            String outcome = unbounded.contains(current) ? "is unbounded" : outcome(specimen.name, mutant);
            synchronized (Mutants.class) {
                System.out.println(current++ + " " + outcome);
            }
        }
    }
}
