// vm: -Xmx64m
import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.ReentrantLock;
import javax.management.*;
import javax.management.openmbean.CompositeData;

/** What profilers and metrics libraries ask of the management beans: locks, contention, allocation and collections. */
public class Monitoring {
    static final com.sun.management.ThreadMXBean THREADS = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    static final ReentrantLock LOCK = new ReentrantLock();

    static synchronized void outer(Object first, Object second) throws InterruptedException {
        synchronized (first) { middle(second); }
    }
    static void middle(Object second) throws InterruptedException {
        LOCK.lock();
        synchronized (second) { Thread.sleep(1); }
        synchronized (second) { Check.sink = THREADS.getThreadInfo(new long[] {Thread.currentThread().getId()}, true, true)[0]; }
        LOCK.unlock();
    }

    static void locks() throws Exception {
        Check.start("holder", () -> outer(new int[0], new long[0])).join();
        ThreadInfo info = (ThreadInfo) Check.sink;
        for (MonitorInfo monitor : info.getLockedMonitors()) Check.show("monitor", monitor.getClassName(), monitor.getLockedStackFrame().getMethodName());
        for (LockInfo lock : info.getLockedSynchronizers()) Check.show("synchronizer", lock.getClassName());
        Check.show("waits", info.getWaitedCount(), info.getWaitedTime());
    }

    static void contention() throws Exception {
        THREADS.setThreadContentionMonitoringEnabled(true);
        Object lock = new Object();
        Thread rival;
        synchronized (lock) {
            rival = Check.start("rival", () -> { synchronized (lock) { Check.sink = lock; } });
            Check.await(() -> rival.getState() == Thread.State.BLOCKED);
            Thread.sleep(30);
            ThreadInfo info = THREADS.getThreadInfo(rival.getId());
            Check.show("blocked", info.getBlockedCount(), info.getBlockedTime() >= 20, info.getWaitedCount());
        }
        // Left to run late, it would overwrite the array that the later steps keep in the sink.
        rival.join();
    }

    static void allocation() {
        long id = Thread.currentThread().getId(), before = THREADS.getCurrentThreadAllocatedBytes();
        Check.garbage(100);
        Check.sink = new byte[8 << 20];
        Check.show("megabytes allocated", THREADS.getCurrentThreadAllocatedBytes() - before >> 20,
            THREADS.getThreadAllocatedBytes(new long[] {id})[0] - before >> 20, THREADS.getThreadAllocatedBytes(1L << 40));
    }

    static void collections() throws Exception {
        BlockingQueue<Notification> heard = new LinkedBlockingQueue<>(), lowMemory = new LinkedBlockingQueue<>();
        for (var collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            ((NotificationEmitter) collector).addNotificationListener((notification, handback) -> heard.add(notification), null, null);
        }
        ((NotificationEmitter) ManagementFactory.getMemoryMXBean()).addNotificationListener((notification, handback) -> lowMemory.add(notification), null, null);
        ManagementFactory.getMemoryPoolMXBeans().stream().filter(pool -> pool.getType() == MemoryType.HEAP && pool.isUsageThresholdSupported())
            .forEach(pool -> pool.setCollectionUsageThreshold(1));
        System.gc();
        GarbageCollectionNotificationInfo info;
        do info = GarbageCollectionNotificationInfo.from((CompositeData) heard.poll(1, TimeUnit.MINUTES).getUserData());
        while (!info.getGcCause().equals("System.gc()"));
        long kept = info.getGcInfo().getMemoryUsageAfterGc().values().stream().mapToLong(MemoryUsage::getUsed).sum();
        Check.show("collection", info.getGcAction(), info.getGcInfo().getId() > 0, kept > 8 << 20);
        Check.show("own attributes", info.getGcInfo().values().size() > 6);
        Check.show("threshold", lowMemory.poll(1, TimeUnit.MINUTES).getType());
    }

    public static void main(String[] args) throws Exception {
        locks();
        contention();
        allocation();
        collections();
        Check.show("code can be watched", ManagementFactory.getMemoryPoolMXBeans().stream()
            .anyMatch(pool -> pool.getType() == MemoryType.NON_HEAP && pool.isUsageThresholdSupported()));
        HotSpotDiagnosticMXBean diagnostics = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        for (String option : List.of("UseCompressedOops", "ObjectAlignmentInBytes", "MaxHeapSize", "NoSuchOption")) {
            Check.value(option, () -> diagnostics.getVMOption(option).getValue());
        }
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        Set<String> unreadable = new TreeSet<>();
        for (ObjectName bean : server.queryNames(new ObjectName("java.*:*"), null)) {
            for (MBeanAttributeInfo attribute : server.getMBeanInfo(bean).getAttributes()) {
                try { server.getAttribute(bean, attribute.getName()); } catch (RuntimeMBeanException e) { unreadable.add(attribute.getName()); }
            }
        }
        unreadable.removeIf(name -> name.contains("Threshold")); // Not every pool has thresholds.
        Check.show("unreadable", unreadable);
    }
}
