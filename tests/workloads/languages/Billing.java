package bank;

public class Billing {
    static long sum;

    static void charge() {
        for (long i = 0; i < 1_000_000; i++) {
            sum = sum * 31 + i;
        }
    }

    public static void main(String[] arguments) {
        while (true) {
            charge();
        }
    }
}
