// A fixed-point PID speed controller for four motors, written with many small accessors.
// Most of its time is call overhead, so inlining lowers the bound a great deal.
// Worst input: every motor is enabled and both of its clamps hit their upper limit.
public class MotorPid {
    static final int MOTORS = 4;

    static final class Gains {
        private final int p, i, d;

        Gains(int p, int i, int d) {
            this.p = p;
            this.i = i;
            this.d = d;
        }

        int p() { return p; }
        int i() { return i; }
        int d() { return d; }
    }

    static final class Range {
        private final int low, high;

        Range(int low, int high) {
            this.low = low;
            this.high = high;
        }

        int low() { return low; }
        int high() { return high; }

        int clamp(int value) {
            if (value < low()) return low();
            if (value > high()) return high();
            return value;
        }
    }

    static final class Motor {
        private final Gains gains;
        private final Range windup = new Range(-4000, 4000);
        private final Range drive = new Range(-1023, 1023);
        private boolean enabled;
        private int target, integral, lastError, duty;

        Motor(Gains gains) { this.gains = gains; }

        Gains gains() { return gains; }
        Range windup() { return windup; }
        Range drive() { return drive; }
        boolean enabled() { return enabled; }
        int target() { return target; }
        int integral() { return integral; }
        int lastError() { return lastError; }
        int duty() { return duty; }
        void setIntegral(int value) { integral = value; }
        void setLastError(int value) { lastError = value; }
        void setDuty(int value) { duty = value; }

        void command(boolean on, int speed) {
            enabled = on;
            target = speed;
        }
    }

    static void regulate(Motor motor, int speed) {
        int error = motor.target() - speed;
        motor.setIntegral(motor.windup().clamp(motor.integral() + error));
        int sum = motor.gains().p() * error
                + motor.gains().i() * motor.integral()
                + motor.gains().d() * (error - motor.lastError());
        motor.setLastError(error);
        motor.setDuty(motor.drive().clamp(sum >> 8));
    }

    static int task(Motor[] motors, int[] speeds) { // target
        int total = 0;
        for (int m = 0; m < MOTORS; m++) {
            Motor motor = motors[m];
            if (motor.enabled()) {
                regulate(motor, speeds[m]);
            } else {
                motor.setDuty(0);
            }
            total += motor.duty();
        }
        return total;
    }

    public static void main(String[] args) {
        Motor[] motors = new Motor[MOTORS];
        int[] speeds = new int[MOTORS];
        for (int m = 0; m < MOTORS; m++) motors[m] = new Motor(new Gains(180 + 20 * m, 12, 40));
        int sum = task(motors, speeds);

        for (int m = 0; m < MOTORS; m++) motors[m].command(m != 2, 300 - 250 * m);
        for (int tick = 0; tick < 40; tick++) {
            sum = sum * 31 + task(motors, speeds);
            for (int m = 0; m < MOTORS; m++) speeds[m] += (motors[m].duty() - speeds[m]) >> 2;
        }

        for (int m = 0; m < MOTORS; m++) motors[m].command(true, 20000);
        sum = sum * 31 + task(motors, speeds);
        System.out.print("checksum ");
        System.out.println(sum);
    }
}
