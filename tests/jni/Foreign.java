import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.*;
import java.nio.file.Path;
import java.util.*;
import java.util.function.IntUnaryOperator;

/** Downcalls and upcalls of every shape. It keeps to what JDK 21's preview has, but for critical calls. */
public class Foreign {
    static final Linker LINKER = Linker.nativeLinker();
    static final Arena ARENA = Arena.global();
    static final MemoryLayout FLOATS = MemoryLayout.structLayout(JAVA_FLOAT, JAVA_FLOAT, JAVA_FLOAT);
    static final MemoryLayout MIXED = MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_LONG);
    static final MemoryLayout TINY = MemoryLayout.structLayout(MemoryLayout.sequenceLayout(3, JAVA_BYTE));
    static final MemoryLayout LARGE = MemoryLayout.structLayout(MemoryLayout.sequenceLayout(5, JAVA_LONG));
    static final FunctionDescriptor INT_TO_INT = FunctionDescriptor.of(JAVA_INT, JAVA_INT);
    static final FunctionDescriptor MANY = FunctionDescriptor.of(JAVA_DOUBLE, JAVA_BYTE, JAVA_DOUBLE, JAVA_SHORT, JAVA_FLOAT,
        JAVA_INT, JAVA_LONG, JAVA_CHAR, JAVA_BOOLEAN, JAVA_LONG, JAVA_INT, JAVA_DOUBLE, JAVA_DOUBLE, JAVA_DOUBLE, JAVA_DOUBLE,
        JAVA_DOUBLE, JAVA_DOUBLE, JAVA_FLOAT, JAVA_DOUBLE, JAVA_BYTE);
    static SymbolLookup library;
    static MethodHandle callInt;
    static MemorySegment descend;

    static MethodHandle c(String name, FunctionDescriptor type, Linker.Option... options) {
        return LINKER.downcallHandle(library.find(name).orElseThrow(), type, options);
    }

    static MemorySegment copy(MemorySegment heap) {
        return ARENA.allocate(heap.byteSize(), 8).copyFrom(heap);
    }

    /** An upcall that goes straight back to the C function. */
    static MemorySegment echo(String name, FunctionDescriptor type) {
        MethodHandle down = c(name, type);
        return LINKER.upcallStub(type.returnLayout().get() instanceof GroupLayout ? down.bindTo(ARENA) : down, type, ARENA);
    }

    static MemorySegment upcall(IntUnaryOperator body, Arena arena) throws ReflectiveOperationException {
        MethodHandle apply = MethodHandles.lookup().findVirtual(IntUnaryOperator.class, "applyAsInt", INT_TO_INT.toMethodType());
        return LINKER.upcallStub(apply.bindTo(body), INT_TO_INT, arena);
    }

    static int callBack(MemorySegment function, int value) {
        try {
            return (int) callInt.invokeExact(function, value);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    static void show(String label, Object... values) {
        System.out.println(label + ": " + Arrays.deepToString(values));
    }

    static void showMixed(String label, Object result) {
        show(label, ((MemorySegment) result).get(JAVA_DOUBLE, 0), ((MemorySegment) result).get(JAVA_LONG, 8));
    }

    public static void main(String[] args) throws Throwable {
        library = SymbolLookup.libraryLookup(Path.of(args[0]), ARENA);
        show("many", c("many", MANY).invokeWithArguments((byte) -7, 1.5, (short) -300, 2.5f, -5, 1L << 40, '\uffff', true, -9L, 10,
            0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 7.5f, 8.5, (byte) -128));
        show("narrow", c("low_byte", FunctionDescriptor.of(JAVA_BYTE, JAVA_LONG)).invoke(0x1234_5680L),
            c("halve", FunctionDescriptor.of(JAVA_FLOAT, JAVA_FLOAT)).invoke(-5f));

        FunctionDescriptor rotate = FunctionDescriptor.of(FLOATS, FLOATS), swap = FunctionDescriptor.of(MIXED, MIXED);
        FunctionDescriptor shift = FunctionDescriptor.of(LARGE, JAVA_INT, LARGE);
        MemorySegment floats = copy(MemorySegment.ofArray(new float[] {1, 2, 3}));
        MemorySegment mixed = copy(MemorySegment.ofArray(new long[] {Double.doubleToLongBits(-8.75), 3}));
        MemorySegment large = copy(MemorySegment.ofArray(new long[] {1, 2, 3, 4, 5}));
        show("floats", ((MemorySegment) c("rotate", rotate).invoke(ARENA, floats)).toArray(JAVA_FLOAT));
        showMixed("mixed", c("swap", swap).invoke(ARENA, mixed));
        show("tiny", ((MemorySegment) c("reverse", FunctionDescriptor.of(TINY, TINY))
            .invoke(ARENA, copy(MemorySegment.ofArray(new byte[] {1, 2, -3})))).toArray(JAVA_BYTE));
        show("large", ((MemorySegment) c("shift", shift).invoke(ARENA, 10, large)).toArray(JAVA_LONG));

        for (int count : new int[] {1, 3, 24}) {
            FunctionDescriptor type = FunctionDescriptor.of(JAVA_DOUBLE, JAVA_INT);
            List<Object> arguments = new ArrayList<>(List.of(count));
            for (int i = 0; i < count; i++) {
                type = type.appendArgumentLayouts(i % 3 == 2 ? JAVA_INT : JAVA_DOUBLE);
                arguments.add(i % 3 == 2 ? (Object) (i * i) : (Object) (i + 0.25));
            }
            show("variadic", c("average", type, Linker.Option.firstVariadicArg(1)).invokeWithArguments(arguments));
        }

        Linker.Option errno = Linker.Option.captureCallState("errno");
        MemorySegment state = ARENA.allocate(Linker.Option.captureStateLayout());
        showMixed("failed", c("fail_with", FunctionDescriptor.of(MIXED, JAVA_INT), errno).invoke(ARENA, state, 42));
        show("errno", state.get(JAVA_INT, 0));
        if (Runtime.version().feature() > 21) {
            var critical = (Linker.Option) Linker.Option.class.getMethod("critical", boolean.class).invoke(null, true);
            MethodHandle doubleAll = c("double_all", FunctionDescriptor.ofVoid(ADDRESS, JAVA_INT), critical, errno);
            int[] numbers = {1, 2, 3, 4}, heapState = {0};
            doubleAll.invoke(MemorySegment.ofArray(heapState), MemorySegment.ofArray(numbers).asSlice(4), 3);
            doubleAll.invoke(state, floats, 1);
            show("critical", numbers, heapState, state.get(JAVA_INT, 0));
        }

        show("back with many", c("call_many", FunctionDescriptor.of(JAVA_DOUBLE, ADDRESS)).invoke(echo("many", MANY)));
        show("back with floats", ((MemorySegment) c("call_floats", rotate.insertArgumentLayouts(0, ADDRESS))
            .invoke(ARENA, echo("rotate", rotate), floats)).toArray(JAVA_FLOAT));
        showMixed("back with mixed", c("call_mixed", swap.insertArgumentLayouts(0, ADDRESS)).invoke(ARENA, echo("swap", swap), mixed));
        show("back with large", ((MemorySegment) c("call_large", FunctionDescriptor.of(LARGE, ADDRESS, LARGE))
            .invoke(ARENA, echo("shift", shift), large)).toArray(JAVA_LONG));

        callInt = c("call_int", INT_TO_INT.insertArgumentLayouts(0, ADDRESS));
        descend = upcall(depth -> {
            int[] kept = {depth};
            if (depth == 0) System.gc();
            return depth == 0 ? new Throwable().getStackTrace().length : callBack(descend, depth - 1) + kept[0];
        }, ARENA);
        show("nested", callBack(descend, 20));

        long sum = 0;
        for (int stub = 0; stub < 300; stub++) {
            try (Arena arena = Arena.ofConfined()) {
                int own = stub;
                MemorySegment function = upcall(value -> String.valueOf(value * own).length(), arena);
                for (int i = 0; i < 100; i++) sum += callBack(function, i);
            }
        }
        show("short-lived upcalls", sum);

        Set<Thread> callers = new HashSet<>();
        MemorySegment note = upcall(value -> {
            callers.add(Thread.currentThread());
            return Thread.currentThread().isDaemon() ? value + 10 : -1;
        }, ARENA);
        show("from a new thread", c("call_on_new_thread", FunctionDescriptor.of(JAVA_LONG, ADDRESS)).invoke(note), callers.size());
        show("which has ended", callers.iterator().next().isAlive());

        MemorySegment pinned = upcall(value -> {
            Thread.yield();
            return Thread.currentThread().isVirtual() ? value : -1;
        }, ARENA);
        Thread.startVirtualThread(() -> show("on a virtual thread", callBack(pinned, 6))).join();
    }
}
