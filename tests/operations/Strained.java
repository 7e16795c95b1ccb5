import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.function.IntUnaryOperator;
import sun.misc.Unsafe;

/** Breaks the VM, or takes it past a limit, in the way that the argument names. */
public class Strained {
    static final Unsafe UNSAFE = unsafe();
    static final long CELL = UNSAFE.allocateMemory(4);

    static Unsafe unsafe() {
        try {
            Field field = Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            return (Unsafe) field.get(null);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static void store(long address) { UNSAFE.putInt(address, 1); }

    static void strayStore(int goodOnes) {
        // With no branch, which would take the last store out of optimised code.
        for (int i = goodOnes; i >= 0; i--) store(8192 + (CELL - 8192) * Math.min(i, 1));
    }

    static void corruptString() throws Exception {
        String text = new String("text");
        UNSAFE.putObject(text, UNSAFE.objectFieldOffset(String.class.getDeclaredField("value")), new Object[1]);
        text.intern();
    }

    static void endlessThreads() throws Exception {
        CountDownLatch gate = new CountDownLatch(1);
        List<Thread> started = new ArrayList<>();
        Thread next = null;
        try {
            while (true) {
                next = new Thread(() -> { try { gate.await(); } catch (InterruptedException e) { throw new AssertionError(e); } });
                next.start();
                started.add(next);
            }
        } catch (OutOfMemoryError e) {
            System.out.println(e.getMessage().split(":")[0] + ", which is " + next.getState());
        }
        gate.countDown();
        for (Thread thread : started) thread.join();
        Check.garbage(50);
        System.out.println(started.size() > 20 ? "goes on" : "too few");
    }

    static void deepHierarchy() throws Exception {
        Asm.Loader loader = new Asm.Loader(new Asm("C0"));
        Class<?> leaf = null;
        for (int i = 1; i < 5_000; i++) leaf = loader.add("C" + i, new Asm(Asm.PUBLIC, "C" + i, "C" + (i - 1)).bytes()).init("C" + i);
        Check.outcome("array", leaf::arrayType);
    }

    static int atTheBottom(IntUnaryOperator operator) {
        try {
            return atTheBottom(operator);
        } catch (StackOverflowError e) {
            return operator.applyAsInt(0);
        }
    }

    /** Optimised code that has inlined a method with an enormous frame is deoptimised where the stack is full. */
    static void enormousFrame() throws Exception {
        var operator = (IntUnaryOperator) new Asm(Asm.PUBLIC, "Wide", Asm.OBJECT, "java/util/function/IntUnaryOperator")
            .constructor()
            .function("divide", "(I)I", "limits 2 60000, iconst_1, iload 0, idiv, ireturn")
            .method(Asm.PUBLIC, "applyAsInt", "(I)I", "iload 1, invokestatic Wide divide (I)I, ireturn")
            .load().getConstructor().newInstance();
        for (int i = 1; i < 100_000; i++) operator.applyAsInt(i);
        Check.outcome("division", () -> atTheBottom(operator));
    }

    /** 240 MB of class files, in far fewer classes than would be collected for their number. */
    static void largeClasses() throws Exception {
        Asm large = new Asm("Large");
        for (int i = 0; i < 10; i++) large.field(Asm.STATIC, i + "x".repeat(60_000), "I");
        byte[] bytes = large.bytes();
        for (int i = 0; i < 400; i++) new Asm.Loader().add("Large", bytes).loadClass("Large");
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "nothing" -> System.out.println("ran");
            case "cold-store" -> strayStore(0);
            case "hot-store" -> strayStore(1_000_000);
            case "panic" -> corruptString();
            case "threads" -> endlessThreads();
            case "hierarchy" -> deepHierarchy();
            case "frame" -> enormousFrame();
            case "classes" -> largeClasses();
            default -> throw new IllegalArgumentException(args[0]);
        }
    }
}
