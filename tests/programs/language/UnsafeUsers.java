// vm: --add-opens=java.base/java.nio=ALL-UNNAMED -XX:MaxDirectMemorySize=8m
import java.lang.reflect.Field;
import java.nio.*;
import sun.misc.Unsafe;

/** sun.misc.Unsafe as network and data libraries use it: raw memory, buffers by address, and fields by offset. */
public class UnsafeUsers {
    static class Padded { long before; volatile long index; Object item; static int shared = 5; Padded() { throw new Error(); } }

    public static void main(String[] args) throws Exception {
        Field only = Unsafe.class.getDeclaredField("theUnsafe");
        only.setAccessible(true);
        Unsafe u = (Unsafe) only.get(null);
        Check.show("layout", u.addressSize(), u.pageSize(), Unsafe.ARRAY_BYTE_BASE_OFFSET, Unsafe.ARRAY_LONG_BASE_OFFSET, Unsafe.ARRAY_OBJECT_INDEX_SCALE);

        long block = u.reallocateMemory(u.allocateMemory(16), 4096);
        u.setMemory(block, 4096, (byte) 7);
        long[] page = new long[512];
        Object[] bases = {null, page};
        long[] offsets = {block, Unsafe.ARRAY_LONG_BASE_OFFSET};
        Check.coldAndHot("on and off the heap, unaligned", 200_000, turn -> {
            Object base = bases[turn & 1];
            long at = offsets[turn & 1] + turn % 61;
            u.putLong(base, at, turn * 0x0101010101L);
            u.putDouble(base, at + 8, turn);
            return u.getInt(base, at + 3) + u.getShort(base, at + 13) + u.getByte(base, at + 1);
        });
        byte[] copy = new byte[4];
        u.copyMemory(null, block + 200, copy, Unsafe.ARRAY_BYTE_BASE_OFFSET + 1, 2);
        Check.show("copied", copy);
        u.freeMemory(block);

        long address = u.objectFieldOffset(Buffer.class.getDeclaredField("address"));
        for (int i = 0; i < 20; i++) {
            ByteBuffer buffer = ByteBuffer.allocateDirect(4 << 20);
            u.putByte(u.getLong(buffer, address) + i, (byte) i);
            if (i == 19) Check.show("by address", buffer.get(i));
            u.invokeCleaner(buffer);
        }
        Check.outcome("past the limit", () -> ByteBuffer.allocateDirect(9 << 20));

        Padded padded = (Padded) u.allocateInstance(Padded.class);
        long index = u.objectFieldOffset(Padded.class.getDeclaredField("index")), item = u.objectFieldOffset(Padded.class.getDeclaredField("item"));
        Check.coldAndHot("queue", 200_000, turn -> {
            u.putOrderedLong(padded, index, turn);
            u.putOrderedObject(padded, item, new int[] {turn});
            return u.getAndAddLong(padded, index, 2) + (u.compareAndSwapLong(padded, index, turn + 2, 0) ? 1 : 0) + ((int[]) u.getAndSetObject(padded, item, null))[0];
        });
        Field shared = Padded.class.getDeclaredField("shared");
        u.putInt(u.staticFieldBase(shared), u.staticFieldOffset(shared), 6);
        Check.show("static", Padded.shared);
        Check.outcome("checked exception", () -> u.throwException(new java.io.IOException()));
    }
}
