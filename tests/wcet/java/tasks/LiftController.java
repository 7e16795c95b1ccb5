// One control period of an eight-floor lift: latch the buttons, step the state machine, set the lamps.
// The states exclude one another, so only the dearest of them belongs in the bound.
// Worst input: parked at the top floor while the buttons of all the other floors are pressed.
public class LiftController {
    static final int FLOORS = 8;
    static final int PARKED = 0, TRAVELLING = 1, DOOR_OPEN = 2, HALTED = 3;
    static final int STOP_BUTTON = 1 << 8, DOOR_BLOCKED = 1 << 9, AT_FLOOR = 1 << 10;

    static final class Car {
        final boolean[] calls = new boolean[FLOORS];
        private int state, floor, direction, timer;

        int state() { return state; }
        int floor() { return floor; }
        int direction() { return direction; }
        boolean wanted(int at) { return calls[at]; }
        void setCall(int at, boolean on) { calls[at] = on; }
        void advance() { floor += direction; }
        boolean timerExpired() { return --timer <= 0; }

        void enter(int next, int heading, int ticks) {
            state = next;
            direction = heading;
            timer = ticks;
        }
    }

    static boolean pressed(int inputs, int mask) {
        return (inputs & mask) != 0;
    }

    static int headingToNextCall(Car car) {
        int step = car.floor() * 2 < FLOORS ? 1 : -1;
        int at = step > 0 ? FLOORS - 1 : 0;
        int heading = 0;
        while (at >= 0 && at < FLOORS) { // @WCA loop<=8
            if (car.wanted(at)) heading = at < car.floor() ? -1 : 1;
            at -= step;
        }
        return heading;
    }

    static void openDoor(Car car) {
        car.setCall(car.floor(), false);
        car.enter(DOOR_OPEN, 0, 3);
    }

    static void whileParked(Car car) {
        if (car.wanted(car.floor())) {
            openDoor(car);
            return;
        }
        int heading = headingToNextCall(car);
        if (heading != 0) car.enter(TRAVELLING, heading, 0);
    }

    static void whileTravelling(Car car, int inputs) {
        if (!pressed(inputs, AT_FLOOR)) return;
        car.advance();
        if (car.wanted(car.floor())) openDoor(car);
    }

    static void whileDoorOpen(Car car, int inputs) {
        if (pressed(inputs, DOOR_BLOCKED)) {
            openDoor(car);
        } else if (car.timerExpired()) {
            car.enter(PARKED, 0, 0);
        }
    }

    static int task(Car car, int inputs) { // target
        for (int at = 0; at < FLOORS; at++) {
            if (pressed(inputs, 1 << at)) car.setCall(at, true);
        }
        int state = car.state();
        if (pressed(inputs, STOP_BUTTON)) {
            car.enter(HALTED, 0, 5);
        } else if (state == PARKED) {
            whileParked(car);
        } else if (state == TRAVELLING) {
            whileTravelling(car, inputs);
        } else if (state == DOOR_OPEN) {
            whileDoorOpen(car, inputs);
        } else if (car.timerExpired()) {
            car.enter(PARKED, 0, 0);
        }
        return car.state() << 8 | (car.direction() & 3) << 4 | car.floor();
    }

    public static void main(String[] args) {
        Car car = new Car();
        int sum = 0, random = 7;
        for (int tick = 0; tick < 150; tick++) {
            random = random * 1103515245 + 12345;
            int inputs = (tick & 1) == 0 ? AT_FLOOR : 0;
            if ((random >>> 28) < 2) inputs |= 1 << (random >>> 16 & 7);
            if ((random >>> 20 & 15) == 0) inputs |= DOOR_BLOCKED;
            if (tick == 90) inputs |= STOP_BUTTON;
            sum = sum * 31 + task(car, inputs);
        }

        Car top = new Car();
        top.floor = FLOORS - 1;
        sum = sum * 31 + task(top, 0x7F);
        System.out.print("checksum ");
        System.out.println(sum);
    }
}
