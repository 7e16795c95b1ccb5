package plant.io;

public interface Sensor {
    int raw(int tick);

    default float scaled(int tick) {
        return raw(tick) / 16f;
    }

    static Sensor of(int kind) {
        return kind == 0 ? new Ramp() : kind == 1 ? new Noise() : new Stuck();
    }

    record Stuck() implements Sensor {
        public int raw(int tick) { return 512; }
    }
}

class Ramp implements Sensor {
    public int raw(int tick) { return tick * 37 % 1024; }
}

class Noise implements Sensor {
    private long seed = 7;

    public int raw(int tick) {
        seed = seed * 6364136223846793005L + 1;
        return Math.floorMod((int) (seed >>> 40), 1024);
    }
}
