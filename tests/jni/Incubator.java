import static jdk.incubator.foreign.CLinker.*;

import java.lang.invoke.*;
import java.util.*;
import jdk.incubator.foreign.*;

/** JDK 17's incubating linker, with the functions that `Foreign` calls. */
public class Incubator {
    static final CLinker LINKER = CLinker.getInstance();
    static final ResourceScope SCOPE = ResourceScope.globalScope();

    static MethodHandle c(String name, MethodType type, FunctionDescriptor descriptor) {
        return LINKER.downcallHandle(SymbolLookup.loaderLookup().lookup(name).orElseThrow(), SegmentAllocator.ofScope(SCOPE), type, descriptor);
    }

    static int square(int value) {
        System.gc();
        return value * value;
    }

    public static void main(String[] args) throws Throwable {
        System.load(args[0]);
        MethodType type = MethodType.methodType(double.class, byte.class, double.class, short.class, float.class, int.class, long.class,
            char.class, byte.class, long.class, int.class, double.class, double.class, double.class, double.class, double.class,
            double.class, float.class, double.class, byte.class);
        FunctionDescriptor descriptor = FunctionDescriptor.of(C_DOUBLE, C_CHAR, C_DOUBLE, C_SHORT, C_FLOAT, C_INT, C_LONG, C_SHORT, C_CHAR,
            C_LONG, C_INT, C_DOUBLE, C_DOUBLE, C_DOUBLE, C_DOUBLE, C_DOUBLE, C_DOUBLE, C_FLOAT, C_DOUBLE, C_CHAR);
        MemoryAddress echo = LINKER.upcallStub(c("many", type, descriptor), descriptor, SCOPE);
        System.out.println(c("call_many", MethodType.methodType(double.class, MemoryAddress.class), FunctionDescriptor.of(C_DOUBLE, C_POINTER)).invoke(echo));

        MemoryLayout mixed = MemoryLayout.structLayout(C_DOUBLE, C_LONG);
        MemorySegment value = MemorySegment.allocateNative(mixed, SCOPE);
        value.copyFrom(MemorySegment.ofArray(new long[] {Double.doubleToLongBits(-8.75), 3}));
        MethodHandle swap = c("swap", MethodType.methodType(MemorySegment.class, MemorySegment.class), FunctionDescriptor.of(mixed, mixed));
        System.out.println(Arrays.toString(((MemorySegment) swap.invoke(value)).toLongArray()));

        MethodType intToInt = MethodType.methodType(int.class, int.class);
        MemoryAddress square = LINKER.upcallStub(MethodHandles.lookup().findStatic(Incubator.class, "square", intToInt), FunctionDescriptor.of(C_INT, C_INT), SCOPE);
        System.out.println(c("call_on_new_thread", MethodType.methodType(long.class, MemoryAddress.class), FunctionDescriptor.of(C_LONG, C_POINTER)).invoke(square));
    }
}
