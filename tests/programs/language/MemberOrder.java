import java.lang.reflect.*;
import java.util.*;

/** The order of reflected members, in the cases where HotSpot's is the same from run to run. */
public class MemberOrder {
    static class Two { int zebra, apple; static long mango; Two() {} Two(int a) {} void later() {} }
    static class Three { Three() {} Three(int a) {} Three(int a, int b) {} }
    static class ThreeAndMore { ThreeAndMore() {} ThreeAndMore(int a) {} ThreeAndMore(int a, int b) {} void later() {} }
    static class Four { Four() {} Four(int a) {} Four(int a, int b) {} Four(int a, int b, int c) {} }
    record Parts(int zebra, long apple, String mango) {}

    public static void main(String[] args) {
        for (Class<?> type : MemberOrder.class.getDeclaredClasses()) {
            Check.show(type.getSimpleName(), Arrays.stream(type.getDeclaredConstructors()).map(Constructor::getParameterCount).toList(),
                Arrays.stream(type.getDeclaredFields()).map(Field::getName).toList(), type.getRecordComponents());
        }
    }
}
