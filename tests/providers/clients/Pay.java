import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;

/** One charge with Java's own client. The argument is its key, or is empty. */
public class Pay {
    public static void main(String[] arguments) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("https://api.stripe.com/v1/charges"))
            .header("Authorization", "Bearer sk_test_made_up")
            .header("Content-Type", "application/x-www-form-urlencoded")
            .timeout(Duration.ofSeconds(8))
            .POST(HttpRequest.BodyPublishers.ofString("amount=2450&currency=usd&source=tok_visa"));
        if (!arguments[0].isEmpty()) {
            request.header("Idempotency-Key", arguments[0]);
        }
        var answer = HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString());
        System.exit(answer.statusCode() == 200 ? 0 : 1);
    }
}
