// One charge with Go's own client. The argument is its key, or is empty.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"
)

func main() {
	form := strings.NewReader("amount=2450&currency=usd&source=tok_visa")
	request, _ := http.NewRequest("POST", "https://api.stripe.com/v1/charges", form)
	request.Header.Set("Authorization", "Bearer sk_test_made_up")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if key := os.Args[1]; key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	answer, err := (&http.Client{Timeout: 3 * time.Second}).Do(request)
	if err != nil {
		log.Fatal(err)
	}
	if body, err := io.ReadAll(answer.Body); err != nil || answer.StatusCode != 200 {
		log.Fatal(answer.Status, string(body), err)
	}
}
