/** Says which VM and which class library are running it. */
public class Hello {
    public static void main(String[] args) {
        System.out.printf("Hello from %s, on the class library of JDK %d.%n",
            System.getProperty("java.vm.name"), Runtime.version().feature());
    }
}
