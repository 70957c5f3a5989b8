// Speaks the protocol of workload.h.
import java.lang.management.ManagementFactory;
import java.util.Scanner;

public class Hot {
    static long sink;

    static long hotLoop(int steps) {
        long state = 1;
        for (int i = 0; i < steps; i++) state = state * 3 + i;
        return state;
    }

    public static void main(String[] arguments) {
        var threads = ManagementFactory.getThreadMXBean();
        var requests = new Scanner(System.in);
        for (System.out.println("ready"); requests.hasNextLong(); System.out.println("ready")) {
            long end = threads.getCurrentThreadCpuTime() + requests.nextLong() * 1_000_000;
            while (threads.getCurrentThreadCpuTime() < end) sink += hotLoop(2_000_000);
        }
    }
}
