// release: 22
// Stresses calls from C into a method handle.
import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

public class Upcalls extends Rounds {
    private static final FunctionDescriptor NEXT = FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_INT);
    private static final MethodHandle REPEAT = Downcalls.link("repeat", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, ADDRESS));

    private final int calls = scaled(1_000_000);
    private final MemorySegment next;

    Upcalls() throws ReflectiveOperationException {
        MethodHandle target = MethodHandles.lookup().findStatic(Upcalls.class, "next", NEXT.toMethodType());
        next = Linker.nativeLinker().upcallStub(target, NEXT, Arena.ofAuto());
    }

    static long next(long state, int value) {
        return mix(state, value);
    }

    @Override
    long round(int index) {
        try {
            return (long) REPEAT.invokeExact(calls + index, next);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] args) throws Exception {
        new Upcalls().run();
    }
}
