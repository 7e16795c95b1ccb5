import java.util.concurrent.locks.LockSupport;

/** What host.c calls. As a program, it says which VM it runs on, and so does a JVM that it starts. */
public class Guest {
    public static void main(String[] args) throws Exception {
        String home = System.getProperty("java.home");
        System.out.println(System.getProperty("java.vm.name") + " in " + home);
        if (args.length > 0) {
            System.exit(new ProcessBuilder(home + "/bin/java", "Guest").inheritIO().start().waitFor());
        }
    }

    static void greet(String word) {
        for (int turn = 0; turn < 200; turn++) {
            System.getProperties().put("garbage", new byte[1 << 20]);
        }
        System.out.println(word + " " + System.getProperty("word") + " on " + Thread.currentThread().getName());
    }

    static void overflow(String word) {
        overflow(word);
    }

    static void exit(String word) {
        System.exit(word.length());
    }

    /** Leaves a thread that the VM must wait for, one that it must not, and a shutdown hook. */
    static void linger(String word) {
        Thread spinner = new Thread(() -> {
            while (true) {
                LockSupport.parkNanos(1000);
            }
        });
        spinner.setDaemon(true);
        spinner.start();
        Thread last = new Thread(() -> LockSupport.parkNanos(100_000_000));
        last.start();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println(word + " alive: " + last.isAlive())));
    }
}
