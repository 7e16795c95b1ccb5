package plant.control;

import java.util.Objects;
import java.util.function.IntUnaryOperator;
import plant.io.Bus;
import plant.io.Sensor;

/** A task as people write them: packages, enums, records, floating point and the JDK. */
public final class Loop {
    enum Mode { IDLE, HEAT, COOL }

    record Band(double low, double high) {
        double clamp(double value) { return Math.max(low, Math.min(high, value)); }
    }

    static final class Halve implements IntUnaryOperator {
        public int applyAsInt(int value) { return value >> 1; }
    }

    private static final String HEX = "0123456789ABCDEF";
    private final Sensor[] sensors = {Sensor.of(0), Sensor.of(1), Sensor.of(2)};
    private final IntUnaryOperator damping = new Halve();
    private final Bus bus = new Bus();
    private final Object[] history = new Object[4];
    private Mode mode = Mode.IDLE;
    private double integral;
    private int faults;

    static int checked(int duty) {
        if (duty < -255 || duty > 255) throw new IllegalStateException("duty " + duty);
        return duty;
    }

    int tick(int tick) { // target
        float mean = 0;
        for (Sensor sensor : sensors) mean += Objects.requireNonNull(sensor).scaled(tick) / sensors.length;
        double error = 30 - mean;
        Band band = new Band(-40, 40);
        integral = band.clamp(integral + error * 0.125);
        mode = switch (mode) {
            case IDLE -> Math.abs(error) < 2 ? Mode.IDLE : error > 0 ? Mode.HEAT : Mode.COOL;
            case HEAT -> error < 0 ? Mode.IDLE : mode;
            case COOL -> error > 0 ? Mode.IDLE : mode;
        };
        int duty = 0;
        try {
            duty = checked(damping.applyAsInt((int) (error * 40 + integral)));
        } catch (IllegalStateException tooMuch) {
            faults++;
        } finally {
            history[tick & 3] = band;
        }
        if (history[tick + 1 & 3] instanceof Band earlier && earlier.high() > 0) duty += Integer.bitCount(duty);
        int[][] scratch = new int[2][3];
        switch (tick % 1000) {
            case 1, 10 -> scratch[0][1] = Integer.signum(duty);
            case 700 -> scratch[1][2] = Long.numberOfTrailingZeros(bus.sent / 3);
            default -> scratch[0][0] = Math.round(Math.abs(mean));
        }
        for (int at = 0; at < Bus.FRAME_BYTES; at++) bus.put(at, HEX.charAt(duty + scratch[0][0] >> 4 * at & 15));
        return bus.send();
    }

    int poll() { // target
        int sum = 0;
        for (int at = 0; at < sensors.length; at++) sum += sensors[at].raw(at) + bus.octet(at);
        return sum;
    }

    public static void main(String[] args) {
        Loop loop = new Loop();
        int sum = 0;
        for (int tick = 0; tick < 40; tick++) sum = sum * 31 + loop.tick(tick) + loop.poll();
        System.out.println(sum + " " + loop.faults + " " + loop.mode + " " + loop.integral);
    }
}
