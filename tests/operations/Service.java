import java.lang.management.ManagementFactory;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorServer;

/** With "serve" it deadlocks two threads and waits for signals. With "connect" it uses JMX. With a library, it calls into that. */
public class Service {
    static native void known();
    static native void novel();

    public static void main(String[] args) throws Exception {
        if (args.length == 0) {
            System.out.println("cold tea");
        } else if (args[0].equals("serve")) {
            serve();
        } else if (args[0].equals("connect")) {
            connect();
        } else {
            System.load(args[0]);
            known();
            novel();
        }
    }

    /** Connects to its own JMX agent, which has chosen a free port. */
    static void connect() throws Exception {
        java.lang.reflect.Field server = Class.forName("jdk.internal.agent.Agent").getDeclaredField("jmxServer");
        server.setAccessible(true);
        try (JMXConnector connector = ((JMXConnectorServer) server.get(null)).toJMXConnector(null)) {
            connector.connect();
            System.out.println(connector.getMBeanServerConnection().getAttribute(new ObjectName("java.lang:type=Runtime"), "VmName"));
        }
    }

    static void serve() throws InterruptedException {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook ran")));
        ReentrantLock lock = new ReentrantLock();
        int[] monitor = {};
        Phaser both = new Phaser(2);
        new Thread(() -> { synchronized (monitor) { both.arriveAndAwaitAdvance(); lock.lock(); } }, "east").start();
        new Thread(() -> { lock.lock(); both.arriveAndAwaitAdvance(); synchronized (monitor) { monitor.notify(); } }, "west").start();
        while (ManagementFactory.getThreadMXBean().findDeadlockedThreads() == null) Thread.sleep(1);
        System.out.println(ProcessHandle.current().pid());
    }
}
