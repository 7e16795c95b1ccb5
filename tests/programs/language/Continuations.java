// release: 21
// vm: --add-opens=java.base/jdk.internal.vm=ALL-UNNAMED
import java.lang.reflect.*;
import java.util.*;

/** The JDK's internal continuations, as generator libraries use them: nested scopes, pinning and failure. */
public class Continuations {
    static Class<?> type, scopeType;

    static Object call(Object receiver, String name, Object... arguments) {
        Method method = Arrays.stream(type.getMethods())
            .filter(it -> it.getName().equals(name) && it.getParameterCount() == arguments.length).findFirst().orElseThrow();
        try {
            return method.invoke(receiver, arguments);
        } catch (InvocationTargetException e) {
            throw (RuntimeException) e.getCause();
        } catch (IllegalAccessException e) {
            throw new AssertionError(e);
        }
    }

    static Object make(Object scope, Runnable body) throws Exception {
        return type.getConstructor(scopeType, Runnable.class).newInstance(scope, body);
    }

    static void walk(int depth, Object scope, List<Object> log) {
        if (depth == 0) return;
        walk(depth - 1, scope, log);
        log.add(depth);
        call(null, "yield", scope);
        walk(depth - 1, scope, log);
    }

    static long walks(Object continuation) {
        return Arrays.stream((StackTraceElement[]) call(continuation, "getStackTrace")).filter(it -> it.getMethodName().equals("walk")).count();
    }

    public static void main(String[] args) throws Exception {
        type = Class.forName("jdk.internal.vm.Continuation");
        scopeType = Class.forName("jdk.internal.vm.ContinuationScope");
        Object inner = scopeType.getConstructor(String.class).newInstance("inner");
        Object outer = scopeType.getConstructor(String.class).newInstance("outer");

        List<Object> log = new ArrayList<>();
        Object generator = make(inner, () -> walk(12, inner, log));
        call(generator, "run");
        Check.show("suspended", log, walks(generator));
        Check.start("elsewhere", () -> { for (int i = 0; i < 100; i++) call(generator, "run"); }).join();
        System.gc();
        while (!(Boolean) call(generator, "isDone")) call(generator, "run");
        Check.show("generated", log.size(), log.hashCode());
        Check.outcome("finished", () -> call(generator, "run"));

        log.clear();
        Object child = make(inner, () -> { walk(2, outer, log); walk(1, inner, log); walk(1, outer, log); });
        Object parent = make(outer, () -> { call(child, "run"); log.add("child yielded"); call(child, "run"); });
        while (!(Boolean) call(parent, "isDone")) { call(parent, "run"); log.add("|"); System.gc(); }
        Check.show("nested", log);

        call(make(inner, () -> {
            call(null, "pin");
            Check.show("pinned", call(null, "isPinned", inner));
            Check.message("yield", () -> call(null, "yield", inner));
            call(null, "unpin");
            Check.outcome("unpin again", () -> call(null, "unpin"));
            StackWalker.getInstance().walk(frames -> { Check.message("under a native", () -> call(null, "yield", inner)); return null; });
        }), "run");

        Object failing = make(inner, () -> { walk(1, inner, log); throw new ArithmeticException(); });
        call(failing, "run");
        Check.outcome("failing", () -> call(failing, "run"));
        Check.show("done", call(failing, "isDone"));

        Check.sink = Class.forName("jdk.internal.vm.StackChunk").getConstructor().newInstance();
        System.gc();
        Check.show("a chunk made by hand", Check.sink.getClass().getSimpleName());
    }
}
