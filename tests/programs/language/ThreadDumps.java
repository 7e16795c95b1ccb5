// release: 25
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.*;
import java.util.concurrent.Semaphore;

/** The dump that includes virtual threads. */
public class ThreadDumps {
    static void linger(Semaphore gate) { gate.acquireUninterruptibly(); }

    public static void main(String[] args) throws Exception {
        Semaphore gate = new Semaphore(0);
        Thread virtual = Thread.ofVirtual().name("light").start(() -> linger(gate));
        Thread platform = Check.start("heavy", () -> { synchronized (args) { linger(gate); } });
        Check.await(() -> virtual.getState() == Thread.State.WAITING && platform.getState() == Thread.State.WAITING);
        Path file = Path.of("threads.txt").toAbsolutePath();
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpThreads(file.toString(), HotSpotDiagnosticMXBean.ThreadDumpFormat.TEXT_PLAIN);
        gate.release(2);
        String dump = Files.readString(file);
        Check.show("states", dump.contains("\"light\" virtual WAITING"), dump.contains("\"heavy\" WAITING"));
        Check.show("frames", dump.split("ThreadDumps.linger").length - 1, "lock", dump.contains("- locked <[Ljava.lang.String;@"));
    }
}
