// Speaks the protocol of workload.h: each request gives that much CPU time to each part that the arguments name.
package shop;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.security.MessageDigest;
import java.util.Scanner;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.LongUnaryOperator;
import java.util.zip.CRC32;

public class Shop {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final OperatingSystemMXBean SYSTEM = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    static final int DEPTH = 150;
    static long sink;
    static Object kept;

    interface Work {
        void run() throws Exception;
    }

    static void repeat(long ms, Work work) throws Exception {
        long end = THREADS.getCurrentThreadCpuTime() + ms * 1_000_000;
        while (THREADS.getCurrentThreadCpuTime() < end) work.run();
    }

    static class Cart {
        long total(long steps) {
            long state = sink;
            while (--steps != 0) state = state * state + steps; // line: total
            return state;
        }
    }

    // Loading it deoptimises all code that has inlined Cart.total.
    static class GiftCart extends Cart {
        @Override
        long total(long steps) {
            return 0;
        }
    }

    static Cart cart = new Cart();

    static void browse() {
        sink += cart.total(2000); // line: browse
    }

    static void search() {
        sink += cart.total(2000);
    }

    static void checkout() {
        sink += cart.total(2000);
    }

    // Once it is hot, the callers and their callee are all inlined here.
    static void serve(int page) {
        for (int i = 0; i < 50; i++)
            if (page == 0) browse();
            else if (page == 1) search();
            else checkout();
    }

    static void shares(long ms) throws Exception {
        for (int round = 0; round < 2; round++) {
            repeat(ms * 3 / 2, () -> serve(0));
            repeat(ms * 3 / 4, () -> serve(1));
            repeat(ms / 4, () -> serve(2));
            kept = Class.forName("shop.Shop$GiftCart").getDeclaredConstructor().newInstance();
        }
    }

    // The calls are too brief for much else than stubs, prologues and epilogues, and can't be inlined.
    static final LongUnaryOperator[] RULES = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7};

    static void applyRules() {
        for (int i = 0; i < 20_000; i++) sink = RULES[i & 3].applyAsLong(sink);
    }

    static void calls(long ms) throws Exception {
        repeat(ms, Shop::applyRules);
    }

    static final byte[] FROM = new byte[1 << 14], TO = new byte[1 << 14];

    static void copy() {
        for (int i = 0; i < 500; i++) System.arraycopy(FROM, i & 1, TO, 0, TO.length - 1);
    }

    static void digest() throws Exception {
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        CRC32 check = new CRC32();
        for (int i = 0; i < 10; i++) {
            digest.update(FROM);
            check.update(FROM);
        }
        for (int i = 0; i < 2000; i++) sink += (long) Math.exp(Math.sin(i));
    }

    static void intrinsics(long ms) throws Exception {
        repeat(ms / 2, Shop::copy);
        repeat(ms / 2, Shop::digest);
    }

    static native long callBack(int times);

    static long calledBack() {
        long state = sink;
        for (int i = 0; i < 300; i++) state = state * state + i;
        return state;
    }

    static void jni(long ms) throws Exception {
        System.load(System.getProperty("shop.library"));
        repeat(ms, () -> sink += callBack(200));
    }

    static void descend(int depth) {
        if (depth > 1) descend(depth - 1);
        else spin();
    }

    static void spin() {
        for (long i = 0; i < 50_000; i++) sink = sink * sink + i;
    }

    static void recursion(long ms) throws Exception {
        repeat(ms, () -> descend(DEPTH));
    }

    static void allocate() {
        Object[] list = null;
        for (int i = 0; i < 20_000; i++) kept = list = new Object[] {list, new long[8]};
        try {
            throw new IllegalStateException();
        } catch (IllegalStateException expected) {
            kept = expected;
        }
    }

    static void garbage(long ms) throws Exception {
        repeat(ms, Shop::allocate);
    }

    static void visit(long endNs) {
        while (SYSTEM.getProcessCpuTime() < endNs) {
            for (int i = 0; i < 20; i++) spin();
            Thread.yield();
        }
    }

    // A virtual thread has no clock of its own.
    static void virtual(long ms) throws Exception {
        var executor = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        long endNs = SYSTEM.getProcessCpuTime() + ms * 1_000_000;
        executor.submit(() -> visit(endNs)).get();
    }

    static void nap(long ms) throws Exception {
        Thread.sleep(ms);
    }

    public static void main(String[] parts) throws Exception {
        var requests = new Scanner(System.in);
        for (System.out.println("ready"); requests.hasNextLong(); System.out.println("ready")) {
            long ms = requests.nextLong();
            for (String part : parts)
                switch (part) {
                    case "shares": shares(ms); break;
                    case "calls": calls(ms); break;
                    case "intrinsics": intrinsics(ms); break;
                    case "jni": jni(ms); break;
                    case "recursion": recursion(ms); break;
                    case "garbage": garbage(ms); break;
                    case "virtual": virtual(ms); break;
                    case "nap": nap(ms); break;
                    case "plugins": Plugins.run(ms); break;
                    case "churn": Plugins.churn(); break;
                    case "crowd": Plugins.crowd(ms); break;
                    default: throw new IllegalArgumentException(part);
                }
        }
    }
}
