package routines.java.lang;

import routines.Doubles;
import routines.Heap;

// Each class stands in for the native methods of the JDK's class of the same name.

final class Double {
    public static long doubleToRawLongBits(long bits) {
        return bits;
    }

    public static long longBitsToDouble(long bits) {
        return bits;
    }
}

final class Float {
    public static int floatToRawIntBits(int bits) {
        return bits;
    }

    public static int intBitsToFloat(int bits) {
        return bits;
    }
}

final class Object extends Heap {
    public static int clone(int array, int length) {
        return cloneArray(array, length);
    }
}

final class StrictMath extends Doubles {
    public static long sqrt(long bits) {
        return squareRoot(bits);
    }
}

final class System extends Heap {
    public static void arraycopy(int source, int from, int target, int to, int length) {
        copyArray(source, from, target, to, length);
    }
}
