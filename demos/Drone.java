/**
 * One control period of a quadcopter, which has 10,000 cycles. It misses that deadline until it is optimised:
 *
 * <pre>
 * javac -d classes demos/Drone.java
 * cortado-wcet analyze  -cp classes   --source-path demos --target Drone.period --deadline 10000
 * cortado-wcet optimize -cp classes   --source-path demos --target Drone.period -o drone.jar --report drone.html
 * cortado-wcet measure  -cp drone.jar --target Drone.period --deadline 10000 Drone
 * </pre>
 */
public class Drone {
    static final int AXES = 3, ROTORS = 4, MAX_COMMANDS = 6, FULL_POWER = 1000;
    /** How each rotor answers to roll, pitch and yaw. */
    static final int[] MIXER = {1, 1, -1, -1, 1, 1, -1, -1, -1, 1, -1, 1};

    /** A moving average of a gyroscope's readings. */
    static final class Smoother {
        private final int[] window = new int[8];
        private int next;

        int size() { return window.length; }
        int sample(int at) { return window[at]; }

        int add(int reading) {
            window[next++ & 7] = reading;
            int sum = 0;
            for (int at = 0; at < size(); at++) sum += sample(at);
            return sum >> 3;
        }
    }

    static final class Axis {
        private final Smoother rate = new Smoother();
        private int wanted, integral, lastError, torque;

        void aim(int value) { wanted = clamp(value, -500, 500); }
        int torque() { return torque; }

        void regulate(int reading) {
            int error = wanted - rate.add(reading);
            integral = clamp(integral + error, -2000, 2000);
            torque = 12 * error + integral + 4 * (error - lastError) >> 5;
            lastError = error;
        }
    }

    private final Axis[] axes = {new Axis(), new Axis(), new Axis()};
    private final int[] power = new int[ROTORS];

    static int clamp(int value, int least, int most) {
        return Math.max(least, Math.min(most, value));
    }

    /** Each command is an axis and a rate. The radio delivers at most six in a period. */
    void period(int[] commands, int[] gyroscope, int throttle) {
        for (int command : commands) { // @WCA loop<=MAX_COMMANDS
            axes[command & 3].aim(command >> 2);
        }
        for (int axis = 0; axis < AXES; axis++) axes[axis].regulate(gyroscope[axis]);
        for (int rotor = 0; rotor < ROTORS; rotor++) {
            int sum = throttle;
            for (int axis = 0; axis < AXES; axis++) sum += MIXER[rotor * AXES + axis] * axes[axis].torque();
            power[rotor] = clamp(sum, 0, FULL_POWER);
        }
    }

    public static void main(String[] args) {
        Drone drone = new Drone();
        int[] gyroscope = new int[AXES];
        for (int period = 0; period < 200; period++) {
            int[] commands = new int[period % (MAX_COMMANDS + 1)];
            for (int at = 0; at < commands.length; at++) commands[at] = 40 * (at % AXES + 1) << 2 | at % AXES;
            drone.period(commands, gyroscope, 500);
            for (int axis = 0; axis < AXES; axis++) gyroscope[axis] += drone.axes[axis].torque() - gyroscope[axis] / 8;
        }
        System.out.println("rates " + java.util.Arrays.toString(gyroscope));
    }
}
