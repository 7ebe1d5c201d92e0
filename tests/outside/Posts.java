import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** Posts to a URL many times, each under a new key. The first failure ends it with an exception. */
public class Posts {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newHttpClient();
        var body = "{\"mode\": \"dry_run\", \"amount_minor\": 1, \"merchant\": \"Amazon\"}";
        var statuses = new java.util.TreeSet<Integer>();
        for (int n = 0; n < 600; n++) {
            var request = HttpRequest.newBuilder(URI.create(arguments[0]))
                    .header("Authorization", "Bearer " + System.getenv("QUATTRINO_API_KEY"))
                    .header("Idempotency-Key", "purchase-" + n)
                    .POST(HttpRequest.BodyPublishers.ofString(body));
            statuses.add(client.send(request.build(), HttpResponse.BodyHandlers.ofString()).statusCode());
        }
        System.out.println(statuses);
    }
}
