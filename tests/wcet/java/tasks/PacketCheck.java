// Validates a packet: a one's-complement sum over its header, then a bitwise CRC-16 over its payload.
// Layout: 8 header bytes (the first is the payload length, at most 48), the payload, 2 CRC bytes.
// Worst input: a valid packet of full length whose bytes make every CRC step apply the polynomial.
public class PacketCheck {
    static final int HEADER = 8, MAX_PAYLOAD = 48, POLYNOMIAL = 0x1021;

    static int octet(byte[] packet, int at) {
        return packet[at] & 0xFF;
    }

    static int word(byte[] packet, int at) {
        return octet(packet, at) << 8 | octet(packet, at + 1);
    }

    static int headerSum(byte[] packet) {
        int sum = 0;
        for (int at = 0; at < HEADER; at += 2) sum += word(packet, at);
        while (sum >>> 16 != 0) { // @WCA loop<=2
            sum = (sum & 0xFFFF) + (sum >>> 16);
        }
        return sum;
    }

    static int shift(int crc) {
        if ((crc & 0x8000) != 0) return (crc << 1 ^ POLYNOMIAL) & 0xFFFF;
        return crc << 1;
    }

    static int absorb(int crc, int octet) {
        crc ^= octet << 8;
        for (int bit = 0; bit < 8; bit++) crc = shift(crc);
        return crc;
    }

    static int payloadCrc(byte[] packet, int length) {
        int crc = 0xFFFF;
        for (int i = 0; i < length; i++) { // @WCA loop<=48
            crc = absorb(crc, octet(packet, HEADER + i));
        }
        return crc;
    }

    static int task(byte[] packet) { // target
        int length = octet(packet, 0);
        if (length > MAX_PAYLOAD) return -1;
        if (headerSum(packet) != 0xFFFF) return -2;
        int crc = payloadCrc(packet, length);
        if (crc != word(packet, HEADER + length)) return -3;
        return crc;
    }

    static void putWord(byte[] packet, int at, int value) {
        packet[at] = (byte) (value >> 8);
        packet[at + 1] = (byte) value;
    }

    // The byte after which all eight steps find the top bit set.
    static int dearestOctet(int crc) {
        int octet = 0;
        for (int bit = 7; bit >= 0; bit--) {
            if ((crc & 0x8000) == 0) octet |= 1 << bit;
            crc = shift(crc | 0x8000);
        }
        return octet;
    }

    static byte[] build(int length, boolean dearest) {
        byte[] packet = new byte[HEADER + MAX_PAYLOAD + 2];
        putWord(packet, 0, length << 8 | 0x11);
        putWord(packet, 2, 0xFE01);
        putWord(packet, 4, 0xC0DE);
        putWord(packet, 6, ~headerSum(packet));
        int crc = 0xFFFF;
        for (int i = 0; i < length; i++) {
            int octet = dearest ? dearestOctet(crc) : i * 37 + length & 0xFF;
            packet[HEADER + i] = (byte) octet;
            crc = absorb(crc, octet);
        }
        putWord(packet, HEADER + length, crc);
        return packet;
    }

    public static void main(String[] args) {
        int sum = 0;
        for (int length = 0; length <= MAX_PAYLOAD; length += 12) sum = sum * 31 + task(build(length, false));
        for (int damaged = 0; damaged < 15; damaged += 5) {
            byte[] packet = build(20, false);
            packet[damaged] ^= 0x40;
            sum = sum * 31 + task(packet);
        }
        sum = sum * 31 + task(build(MAX_PAYLOAD, true));
        System.out.print("checksum ");
        System.out.println(sum);
    }
}
