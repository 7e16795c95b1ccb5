// A trap for profile-guided inlining. Of 2,000 periods, 1,999 smooth a pressure reading and one
// shuts the plant down. The two paths share no method, and the rare one is by far the longer:
// inlining the hot calls leaves the bound where it was, inlining the cold ones lowers it.
// Worst input: a reading above the trip level while every valve is open.
public class RareAlarm {
    static final int TRIP_LEVEL = 9000, VALVES = 12;

    static final class Trend {
        private int mean, peak, count;

        int mean() { return mean; }
        int peak() { return peak; }
        int count() { return count; }
        void setMean(int value) { mean = value; }
        void setPeak(int value) { peak = value; }
        void setCount(int value) { count = value; }
    }

    static final class Valve {
        private final int id;
        private int opening, closedAt;

        Valve(int id, int opening) {
            this.id = id;
            this.opening = opening;
        }

        int id() { return id; }
        int opening() { return opening; }
        boolean isOpen() { return opening() > 0; }

        void close(int reading) {
            opening = 0;
            closedAt = reading;
        }
    }

    static int blend(int mean, int reading) {
        return mean + (reading - mean >> 3);
    }

    static int larger(int a, int b) {
        return a > b ? a : b;
    }

    static int smooth(Trend trend, int reading) {
        trend.setMean(blend(trend.mean(), reading));
        trend.setPeak(larger(trend.peak(), reading));
        trend.setCount(trend.count() + 1);
        return trend.mean();
    }

    static int logEntry(int id, int opening) {
        return id << 16 | opening;
    }

    static int shutDown(Valve[] valves, int[] log, int reading) {
        int entries = 0;
        for (int v = 0; v < VALVES; v++) {
            Valve valve = valves[v];
            if (valve.isOpen()) {
                log[entries++] = logEntry(valve.id(), valve.opening());
                valve.close(reading);
            }
        }
        return -entries;
    }

    static int task(Trend trend, Valve[] valves, int[] log, int reading) { // target
        if (reading > TRIP_LEVEL) return shutDown(valves, log, reading);
        return smooth(trend, reading);
    }

    public static void main(String[] args) {
        Trend trend = new Trend();
        Valve[] valves = new Valve[VALVES];
        for (int v = 0; v < VALVES; v++) valves[v] = new Valve(v, 40 + 5 * v);
        int[] log = new int[VALVES];
        int sum = 0;
        for (int period = 0; period < 2000; period++) {
            int reading = period == 1990 ? TRIP_LEVEL + 1 : 4000 + (period * 89 & 1023);
            sum = sum * 31 + task(trend, valves, log, reading);
        }
        for (int v = 0; v < VALVES; v++) sum = sum * 31 + log[v] + valves[v].closedAt;
        System.out.print("checksum ");
        System.out.println(sum + trend.peak() + trend.count());
    }
}
