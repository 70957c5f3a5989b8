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

    static final Runnable[] CROWD = new Runnable[50_000];
    static int next;

    // Each class's method is compiled, where the JVM's thresholds are low.
    static void crowd(long ms) throws Exception {
        for (int i = 0; i < CROWD.length; i++) if (CROWD[i] == null) (CROWD[i] = load(0)).run();
        Shop.repeat(ms, () -> CROWD[next++ % CROWD.length].run());
    }

    static void run(long ms) throws Exception {
        for (int turn = 0; turn < 9; turn++) {
            if (turn % 3 == 0) lane0(ms);
            else if (turn % 3 == 1) lane1(ms);
            else lane2(ms);
            System.gc();
            System.gc();
        }
    }
}
