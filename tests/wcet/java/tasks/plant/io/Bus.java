package plant.io;

/** Frames with a checksum. */
public final class Bus {
    public static final int FRAME_BYTES = 8;
    static final short[] CRC = new short[256];

    static {
        for (int octet = 0; octet < CRC.length; octet++) CRC[octet] = (short) (octet * 0x1021);
    }

    private final byte[] frame = new byte[FRAME_BYTES];
    public long sent;

    public synchronized void put(int at, int value) {
        frame[at] = (byte) value;
    }

    public int octet(int at) {
        return frame[at];
    }

    private static int absorb(int crc, byte octet) {
        return (crc << 8 ^ CRC[(crc >> 8 ^ octet) & 0xFF]) & 0xFFFF;
    }

    public int send() {
        int crc = 0xFFFF;
        for (byte octet : frame) crc = absorb(crc, octet);
        synchronized (this) {
            sent += frame.length;
        }
        return crc;
    }
}
