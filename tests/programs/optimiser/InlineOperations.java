// Array copies, clones, raw accesses, call sites and null checks that compiled code makes without the runtime.
import java.lang.invoke.*;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.*;
import java.util.function.IntToLongFunction;

public class InlineOperations {
    static final int CALLS = 4000;
    static final MethodHandle VALUE, CHANGING, OFTEN_CHANGING;
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MutableCallSite RESTLESS = new MutableCallSite(SITE.type());
    static final VarHandle SMALL, WORDS = MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.BIG_ENDIAN);
    static final Object[] OLD = new Object[3000];

    static {
        try {
            VALUE = MethodHandles.lookup().findGetter(Sheep.class, "value", long.class);
            SMALL = MethodHandles.lookup().findVarHandle(Sheep.class, "small", byte.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
        CHANGING = SITE.dynamicInvoker();
        OFTEN_CHANGING = RESTLESS.dynamicInvoker();
    }

    static class Animal { boolean tame; String name; }

    static final class Sheep extends Animal implements Cloneable {
        byte small;
        long value;
        Sheep next;

        @Override
        public Sheep clone() {
            try {
                return (Sheep) super.clone();
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }
    }

    static boolean late(int i) { return i > CALLS - 200 && i % 7 == 0; }

    static long overlapping(int i) {
        byte[] bytes = new byte[400];
        double[] reals = new double[60];
        for (int at = 0; at < bytes.length; at++) reals[at % 60] = bytes[at] = (byte) (at * 7);
        double kept = reals[5] / 3 + bytes[20];
        System.arraycopy(bytes, i % 37, bytes, i % 23, i % 150);
        System.arraycopy(reals, i % 5, reals, i % 7, i % 41);
        System.arraycopy(reals, 1, reals, 2, 3);
        return Arrays.hashCode(bytes) * 31L + Arrays.hashCode(reals) + (long) kept + bytes[20];
    }

    static long outOfRange(int i) {
        char[] from = "abcdefgh".toCharArray(), to = new char[8];
        int[] awkward = {-1, 9, Integer.MAX_VALUE, Integer.MIN_VALUE};
        int bad = late(i) ? awkward[i % 4] : 1;
        try {
            System.arraycopy(from, i % 3 == 0 ? bad : 0, i == CALLS - 1 ? null : to, i % 3 == 1 ? bad : 0, i % 3 == 2 ? bad : 2);
        } catch (IndexOutOfBoundsException | NullPointerException e) {
            return e.getClass().getName().length();
        }
        return Arrays.hashCode(to);
    }

    static long references(int i) {
        Object[] young = new Object[i % 300];
        Arrays.setAll(young, at -> "s" + (i + at));
        System.arraycopy(young, 0, OLD, i * 13 % 2700, young.length);
        Object[] mixed = {"a", late(i) ? 5 : "b", "c"}, target = i % 2 == 0 ? new String[3] : new Object[3];
        try {
            System.arraycopy(mixed, 0, target, 0, 3);
        } catch (ArrayStoreException e) {
            target[2] = "refused";
        }
        return Arrays.hashCode(target) + (i % 50 == 0 ? Arrays.hashCode(OLD) : 0);
    }

    static long clones(int i) {
        Object[] array = i % 2 == 0 ? new String[] {"a", "b"} : new Integer[i % 11], copy = array.clone();
        boolean[] flags = new boolean[] {i % 3 == 0, true}.clone();
        Sheep sheep = new Sheep();
        sheep.tame = i % 2 == 0;
        sheep.name = "Dolly";
        sheep.value = -i;
        Sheep twin = sheep.clone();
        sheep.value++;
        return Objects.hash(copy.getClass().getName(), Arrays.hashCode(copy), copy == array, flags[0], twin.tame, twin.name, twin.value);
    }

    static long tables(int i) {
        try {
            long[][] table = new long[3][late(i) ? -1 : i % 5];
            String[][][] deep = new String[2][i % 3][];
            return table[2].length + (table[0] == table[1] ? 100 : 0) + deep[1].length + deep[0].getClass().getName().length();
        } catch (NegativeArraySizeException e) {
            return -1;
        }
    }

    static long rawAccesses(int i) {
        byte[] bytes = new byte[64];
        ByteBuffer buffer = ByteBuffer.wrap(bytes);
        Sheep sheep = new Sheep();
        long total = 0;
        for (int at = 0; at < 14; at++) {
            total += bytes[7];
            WORDS.set(bytes, 4, i * at);
            total = total * 3 + bytes[7];
            bytes[at * 4 + 1] = (byte) at;
            buffer.putShort(6, (short) (buffer.getInt(at * 4) >> 9));
            SMALL.set(sheep, (byte) (sheep.small + bytes[7]));
            sheep.value += sheep.small;
        }
        try {
            return total + (long) VALUE.invokeExact(sheep);
        } catch (Throwable t) {
            throw new AssertionError(t);
        }
    }

    static long callSites(int i) {
        if (i % 100 == 0) RESTLESS.setTarget(MethodHandles.constant(int.class, i));
        long total = 0;
        try {
            for (int turn = 0; turn < 5; turn++) {
                total = total * 3 + (int) CHANGING.invokeExact() + (int) OFTEN_CHANGING.invokeExact();
                change(i % 1500 == 1499 && turn == 2, i);
            }
        } catch (Throwable t) {
            throw new AssertionError(t);
        }
        return total;
    }

    static void change(boolean now, int value) {
        SITE.setTarget(now ? MethodHandles.constant(int.class, value) : SITE.getTarget());
    }

    static final Sheep[] FLOCK = new Sheep[4];
    static Object anything;

    static long nulls(int i) {
        for (int at = 0; at < 3; at++) FLOCK[at] = new Sheep();
        anything = i == CALLS - 20 ? null : "text";
        long total = i * 3L;
        double real = i / 7.0;
        try {
            total += FLOCK[i == CALLS - 3000 ? 3 : 0].value;
            FLOCK[i == CALLS - 2000 ? 3 : 1].next = FLOCK[0];
            total += FLOCK[i == CALLS - 1000 ? 2 : 1].next.small + anything.hashCode();
        } catch (NullPointerException e) {
            return total + (long) real + e.getStackTrace()[0].getLineNumber();
        }
        return total;
    }

    static long signedIndices(int i) {
        String text = "the quick brown fox jumps over the lazy dog";
        List<Integer> list = new ArrayList<>(Collections.nCopies(i % 30, i));
        long total = 0;
        try {
            for (int at = i % 5; at < (late(i) ? 50 : 40); at++) total += text.charAt(at) + text.charAt(42 - at);
            for (int at = i % 9; at != (i == CALLS - 1 ? 2 : 30); at++) total += text.charAt(at);
            for (int element : list) total += i == CALLS - 2 && list.add(0) ? 0 : element;
        } catch (IndexOutOfBoundsException | ConcurrentModificationException e) {
            return -total;
        }
        return total;
    }

    public static void main(String[] args) {
        IntToLongFunction[] cases = {
            InlineOperations::overlapping, InlineOperations::outOfRange, InlineOperations::references,
            InlineOperations::clones, InlineOperations::tables, InlineOperations::rawAccesses,
            InlineOperations::callSites, InlineOperations::nulls, InlineOperations::signedIndices,
        };
        for (int index = 0; index < cases.length; index++) Check.coldAndHot("case " + index, CALLS, cases[index]);
    }
}
