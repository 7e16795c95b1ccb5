import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntUnaryOperator;
import java.util.function.ToLongFunction;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;

/**
 * A server on the loopback interface that keeps redeploying its application in a new class loader, with its own
 * clients. It checks every answer, never asks for a collection, and fails if memory outside the heap keeps growing.
 */
public class Soak {
    static final int CLIENTS = 4, REQUESTS_OF_A_CLIENT = 25, REQUEST_PAUSE_MS = 20, DEPLOYMENT_PAUSE_MS = 40;
    static final int PERIODS = 10, SAMPLES = 20;
    static final long HEAP_START = 1L << 30, HEAP_LIMIT = 1L << 35, MB = 1 << 20;

    static final AtomicLong requests = new AtomicLong(), deployments = new AtomicLong();
    static volatile IntUnaryOperator application = new Application();

    /** Gives the VM one of each thing that it must free with a class loader. */
    public static class Application implements IntUnaryOperator {
        final Map<Integer, String> sessions = Collections.synchronizedMap(new HashMap<>());
        final IntUnaryOperator step;

        public Application() {
            IntUnaryOperator lambda = value -> value * 31 + 7;
            step = (IntUnaryOperator) Proxy.newProxyInstance(getClass().getClassLoader(),
                new Class<?>[] {IntUnaryOperator.class}, (proxy, method, arguments) -> method.invoke(lambda, arguments));
        }

        static int mix(int value) { return value ^ value >>> 7; }

        @Override public int applyAsInt(int request) {
            int hash = request;
            for (int i = 0; i < 20_000; i++) hash = mix(hash) * 33 + i;
            for (int i = 0; i < 10; i++) hash = step.applyAsInt(hash);
            sessions.put(request & 63, ("session " + hash).intern());
            try {
                var type = MethodType.methodType(int.class, int.class);
                hash = (int) MethodHandles.lookup().findStatic(Application.class, "mix", type).invokeExact(hash);
                return hash / (request & 3);
            } catch (Throwable thrown) {
                return hash + thrown.getStackTrace()[0].getLineNumber();
            }
        }
    }

    static void deploy(byte[] bytes) throws Exception {
        var loader = new Asm.Loader().add("Soak$Application", bytes);
        var fresh = (IntUnaryOperator) loader.init("Soak$Application").getConstructor().newInstance();
        // Some deployments get hot enough to be optimised.
        int calls = deployments.incrementAndGet() % 16 == 0 ? 200 : 2;
        for (int i = 0; i < calls; i++) fresh.applyAsInt(i);
        application = fresh;
    }

    static void answer(HttpExchange exchange) throws IOException {
        int result = application.applyAsInt(Integer.parseInt(exchange.getRequestURI().getQuery()));
        byte[] body = new byte[Integer.BYTES];
        ByteBuffer.allocateDirect(4096).putInt(0, result).get(body);
        exchange.sendResponseHeaders(200, 0);
        try (var out = new GZIPOutputStream(exchange.getResponseBody())) { out.write(body); }
    }

    static void ask(String server, IntUnaryOperator reference) throws Exception {
        for (int i = 0; i < REQUESTS_OF_A_CLIENT; i++) {
            int request = (int) requests.incrementAndGet();
            try (var in = new GZIPInputStream(URI.create(server + request).toURL().openStream())) {
                if (ByteBuffer.wrap(in.readAllBytes()).getInt() != reference.applyAsInt(request)) {
                    throw new AssertionError("a wrong answer to request " + request);
                }
            }
            Thread.sleep(REQUEST_PAUSE_MS);
        }
    }

    /** Runs the step again and again, each time on a new thread. */
    static void repeat(Check.Step step) {
        Check.Step once = () -> { try { step.run(); } catch (Throwable t) { t.printStackTrace(); System.exit(1); } };
        Check.start("repeater", () -> { while (true) Check.start("step", once).join(); });
    }

    record Sample(long nativeBytes, long codeBytes) {
        static Sample take() throws IOException {
            long resident = 0;
            boolean isHeap = false;
            for (String line : Files.readAllLines(Path.of("/proc/self/smaps"))) {
                if (!Character.isUpperCase(line.charAt(0))) {
                    long start = Long.parseUnsignedLong(line, 0, line.indexOf('-'), 16);
                    isHeap = start >= HEAP_START && start < HEAP_LIMIT;
                } else if (line.startsWith("Anonymous:") && !isHeap) {
                    resident += Long.parseLong(line.replaceAll("\\D", "")) * 1024;
                }
            }
            var code = ManagementFactory.getMemoryPoolMXBeans().stream().filter(pool -> pool.getName().contains("Code"));
            return new Sample(resident, code.mapToLong(pool -> pool.getUsage().getUsed()).sum());
        }
    }

    static long peak(List<Sample> samples, ToLongFunction<Sample> measure) {
        return samples.stream().mapToLong(measure).max().orElseThrow();
    }

    /** Both rise and fall with the collections, so the peaks of the second half are compared with those of the first. */
    static boolean isFlat(String name, List<Sample> samples, ToLongFunction<Sample> measure) {
        int half = samples.size() / 2;
        long early = peak(samples.subList(0, half), measure), late = peak(samples.subList(half, 2 * half), measure);
        System.out.printf("%s: %.1f MB in the first half, %.1f MB in the second%n", name, 1.0 * early / MB, 1.0 * late / MB);
        return late <= early + early / 10 + MB;
    }

    public static void main(String[] args) throws Exception {
        long pause = Long.parseLong(args[0]) * 60_000 / (PERIODS * SAMPLES);
        System.setProperty("sun.net.httpserver.nodelay", "true");
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0), 0);
        server.createContext("/", Soak::answer);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
        String address = "http://127.0.0.1:" + server.getAddress().getPort() + "/?";
        byte[] bytes = Asm.bytesOf("Soak$Application");
        IntUnaryOperator reference = application;
        for (int i = 0; i < CLIENTS; i++) repeat(() -> ask(address, reference));
        repeat(() -> { deploy(bytes); Thread.sleep(DEPLOYMENT_PAUSE_MS); });

        List<Sample> samples = new ArrayList<>();
        System.out.println("  requests  loaders  unloaded classes  native MB  code MB");
        for (int period = 0; period < PERIODS; period++) {
            for (int i = 0; i < SAMPLES; i++) {
                Thread.sleep(pause);
                samples.add(Sample.take());
            }
            List<Sample> recent = samples.subList(period * SAMPLES, samples.size());
            System.out.printf("%10d%9d%18d%11.1f%9.1f%n", requests.get(), deployments.get(),
                ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount(),
                1.0 * peak(recent, Sample::nativeBytes) / MB, 1.0 * peak(recent, Sample::codeBytes) / MB);
        }
        boolean isFlat = isFlat("native memory", samples, Sample::nativeBytes) & isFlat("code", samples, Sample::codeBytes);
        System.out.println(isFlat ? "flat" : "growing");
        System.exit(isFlat ? 0 : 1);
    }
}
