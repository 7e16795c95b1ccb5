public class Status {
    public static void main(String[] args) {
        System.exit(Integer.getInteger("base") + args.length);
    }
}
