// Backend is the web server of the demo and the tutorial. It answers with its name and with the
// address that the request was sent to, which shows whether it was translated.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: backend NAME")
	}
	answer := func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "%s at %v\n", os.Args[1], r.Context().Value(http.LocalAddrContextKey))
	}
	server := http.Server{Addr: ":80", Handler: http.HandlerFunc(answer), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
