// release: 22
// Stresses calls of C through java.lang.foreign: plain, critical, and with structs by value.
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;

public class Downcalls extends Rounds {
    private static final MemoryLayout POINT = MemoryLayout.structLayout(JAVA_DOUBLE, JAVA_DOUBLE);
    private static final FunctionDescriptor SUM = FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT);
    private static final MethodHandle ADD = link("add", SUM), CRITICAL_ADD = link("add", SUM, Linker.Option.critical(false));
    private static final MethodHandle DOT = link("dot", FunctionDescriptor.of(JAVA_DOUBLE, POINT, POINT));

    static MethodHandle link(String name, FunctionDescriptor type, Linker.Option... options) {
        System.loadLibrary("calls");
        return Linker.nativeLinker().downcallHandle(SymbolLookup.loaderLookup().find(name).orElseThrow(), type, options);
    }

    private final int calls = scaled(2_000_000);

    @Override
    long round(int index) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment point = arena.allocateFrom(JAVA_DOUBLE, 1.5, index);
            long checksum = 0;
            for (int i = 0; i < calls; i++) {
                checksum += (int) ADD.invokeExact(i, index) + (int) CRITICAL_ADD.invokeExact(i, 1);
                checksum += (long) (double) DOT.invokeExact(point, point);
            }
            return checksum;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] args) throws Exception {
        new Downcalls().run();
    }
}
