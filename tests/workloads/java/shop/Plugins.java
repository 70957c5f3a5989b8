// Loads, runs and unloads classes that differ only in their names, so the JVM uses the same addresses again.
// The class of a lane is only ever called by the method of that lane.
package shop;

import java.nio.charset.StandardCharsets;

public class Plugins extends ClassLoader {
    public static class LaneX implements Runnable {
        public static long sink;

        static long work(long state) {
            for (long i = 0; i < 500; i++) state = state * state + i;
            return state;
        }

        @Override
        public void run() {
            for (int i = 0; i < 200; i++) sink += work(sink);
        }
    }

    static Runnable load(int lane) throws Exception {
        var code = new String(
                Plugins.class.getResourceAsStream("Plugins$LaneX.class").readAllBytes(), StandardCharsets.ISO_8859_1);
        byte[] renamed = code.replace("LaneX", "Lane" + lane).getBytes(StandardCharsets.ISO_8859_1);
        return (Runnable) new Plugins().defineClass(null, renamed, 0, renamed.length).getConstructor().newInstance();
    }

    static void lane0(long ms) throws Exception {
        Shop.repeat(ms, load(0)::run);
    }

    static void lane1(long ms) throws Exception {
        Shop.repeat(ms, load(1)::run);
    }

    static void lane2(long ms) throws Exception {
        Shop.repeat(ms, load(2)::run);
    }

    // Goes on beside the other parts. A class that runs only just before or after an unloading has no name.
    static void churn() {
        var thread = new Thread(() -> {
            try {
                for (int turn = 0; ; turn++) {
                    Shop.repeat(1, load(turn % 3)::run);
                    Thread.sleep(150);
                    System.gc();
                    Thread.sleep(150);
                }
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    static final Runnable[] CROWD = new Runnable[50_000];
    static int next;

    // Each class's method is compiled, where the JVM's thresholds are low.
    static void crowd(long ms) throws Exception {
        for (int i = 0; i < CROWD.length; i++) if (CROWD[i] == null) (CROWD[i] = load(0)).run();
        Shop.repeat(ms, () -> CROWD[next++ % CROWD.length].run());
    }

    static void run(long ms) throws Exception {
        for (int turn = 0; turn < 15; turn++) {
            // Most are gone before the daemon can look.
            long turnMs = turn % 5 == 4 ? ms : ms / 16;
            if (turn % 3 == 0) lane0(turnMs);
            else if (turn % 3 == 1) lane1(turnMs);
            else lane2(turnMs);
            System.gc();
            System.gc();
        }
    }
}
