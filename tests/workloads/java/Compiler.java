// Speaks the protocol of workload.h, but each request is a number of times to compile a part of the JDK's sources.
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import javax.tools.ToolProvider;

public class Compiler {
    public static void main(String[] arguments) throws Exception {
        Path sources = FileSystems.newFileSystem(Path.of(arguments[0]), (ClassLoader) null).getPath("/java.base");
        Path folder = Files.createDirectory(Path.of(arguments[1]));
        var options = new ArrayList<>(List.of(
                "-nowarn", "-proc:none", "--patch-module", "java.base=" + folder, "-d", folder + "-classes"));
        for (Path source : (Iterable<Path>) Files.walk(sources.resolve("java/util/concurrent"))::iterator) {
            Path copy = folder.resolve(sources.relativize(source).toString());
            if (Files.isDirectory(source)) Files.createDirectories(copy);
            else options.add(Files.copy(source, copy).toString());
        }

        var requests = new Scanner(System.in);
        for (System.out.println("ready"); requests.hasNextLong(); System.out.println("ready"))
            for (long steps = requests.nextLong(); steps > 0; steps--)
                if (ToolProvider.getSystemJavaCompiler().run(null, System.err, null, options.toArray(new String[0])) != 0)
                    System.exit(1);
    }
}
