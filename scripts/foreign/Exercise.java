import java.nio.channels.Selector;
import java.util.*;
import java.util.stream.*;

/** Leans on what a JVM does with signals and threads. Running it from source runs the compiler too. */
public class Exercise {
    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        int nulls = 0, overflows = 0;
        for (int i = 0; i < 50_000_000; i++) {
            String text = i % 100_000 == 0 ? null : "";
            try {
                nulls += text.length();
            } catch (NullPointerException expected) {
                nulls++;
            }
        }
        System.out.println("null pointers: " + nulls);
        for (int i = 0; i < 200; i++) {
            try {
                descend(0);
            } catch (StackOverflowError expected) {
                overflows++;
            }
        }
        System.out.println("stack overflows: " + overflows);
        long garbage = IntStream.range(0, 200).parallel().mapToLong(seed ->
            new Random(seed).ints(20_000).mapToObj(Integer::toString).collect(Collectors.toCollection(TreeSet::new)).size()
        ).sum();
        System.out.println("garbage: " + garbage);
        for (int i = 0; i < 500; i++) {
            Thread thread = new Thread(null, Thread::yield, "brief", 1);
            thread.start();
            thread.join();
        }
        System.out.println("select: " + Selector.open().select(100));
        System.out.println("child: " + new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("shutdown hook: ran")));
        new ProcessBuilder("sh", "-c", "kill -TERM " + ProcessHandle.current().pid()).start();
        Thread.sleep(60_000);
    }
}
