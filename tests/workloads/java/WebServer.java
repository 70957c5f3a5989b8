// Speaks the protocol of workload.h, but each request is thousands of pages to fetch from its own Jetty.
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URL;
import java.util.Scanner;
import java.util.TreeMap;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.handler.AbstractHandler;

public class WebServer extends AbstractHandler {
    @Override
    public void handle(String target, Request base, HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        var prices = new TreeMap<String, Integer>();
        for (int i = 0; i < 100; i++) prices.put(request.getParameter("item") + i * 7919 % 1000, i);
        var page = response.getWriter();
        prices.forEach((item, price) -> page.printf("<li>%s: %d</li>%n", item, price));
        base.setHandled(true);
    }

    public static void main(String[] arguments) throws Exception {
        var server = new Server(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        server.setHandler(new WebServer());
        server.start();
        URL url = server.getURI().resolve("/prices?item=tea").toURL();

        var requests = new Scanner(System.in);
        for (System.out.println("ready"); requests.hasNextLong(); System.out.println("ready"))
            for (long count = requests.nextLong() * 1000; count > 0; count--)
                try (var page = url.openConnection(java.net.Proxy.NO_PROXY).getInputStream()) {
                    page.readAllBytes();
                }
        server.stop();
    }
}
