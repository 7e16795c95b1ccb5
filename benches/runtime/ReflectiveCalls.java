// Stresses reflection as frameworks use it: members that are looked up once and kept in tables.
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;

public class ReflectiveCalls extends Rounds {
    public static class Bean {
        public int count;
        public String label;

        public Bean(String label) {
            this.label = label;
        }

        public int getCount() {
            return count;
        }

        public int getLength() {
            return label.length();
        }

        public void setCount(int count) {
            this.count = count;
        }
    }

    private final int calls = scaled(500_000);
    private final Constructor<Bean> constructor = Bean.class.getConstructor(String.class);
    private final Method[] getters = {Bean.class.getMethod("getCount"), Bean.class.getMethod("getLength")};
    private final Method setter = Bean.class.getMethod("setCount", int.class);
    private final Field count = Bean.class.getField("count"), label = Bean.class.getField("label");

    ReflectiveCalls() throws ReflectiveOperationException {}

    @Override
    long round(int index) throws ReflectiveOperationException {
        long checksum = 0;
        for (int i = 0; i < calls; i++) {
            Bean bean = constructor.newInstance("bean");
            setter.invoke(bean, i + index);
            if (i % 4 == 0) label.set(bean, "longer label");
            for (Method getter : getters) checksum += (Integer) getter.invoke(bean);
            checksum += count.getInt(bean);
        }
        return checksum;
    }

    public static void main(String[] args) throws Exception {
        new ReflectiveCalls().run();
    }
}
