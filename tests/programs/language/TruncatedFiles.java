import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/** An access of a mapped file that has been truncated throws, at once or soon after, in cold code and in hot. */
public class TruncatedFiles {
    static final int BYTES = 1 << 16;
    static final int[] TABLE = new int[256];

    static long read(ByteBuffer buffer) {
        long sum = 0;
        for (int i = 0; i < BYTES; i += 1024) sum += TABLE[buffer.get(i) & 0xff] + buffer.getLong(i);
        return sum;
    }

    static void write(ByteBuffer buffer) {
        for (int i = 0; i < BYTES; i += 1024) buffer.putInt(i, i);
    }

    static void attempt(String label, Check.Step access) {
        Check.outcome(label, () -> {
            access.run();
            // The error may come later than the access.
            for (int i = 0; i < 20; i++) Thread.sleep(1);
        });
    }

    public static void main(String[] args) throws Exception {
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            ByteBuffer buffer = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, BYTES);
            for (int calls : new int[] {1, 20_000, 20_000}) {
                long sum = 0;
                for (int i = 0; i < calls; i++) { write(buffer); sum += read(buffer); }
                Check.show("whole", sum);
                file.setLength(BYTES / 2);
                attempt("read", () -> read(buffer));
                attempt("write", () -> write(buffer));
                attempt("copy", () -> buffer.get(0, new byte[BYTES]));
                Check.show("what is left", buffer.getInt(1024));
                file.setLength(BYTES);
            }
        }
    }
}
