// Command webhook-server answers node-cleanup's webhook source from an inventory file.
// To serve another inventory, replace readInventory.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"
)

func main() {
	var files handler
	flag.StringVar(&files.inventoryFile, "inventory", "inventory.json", "the machines; read at each request")
	flag.StringVar(&files.tokenFile, "token-file", "token", "the bearer token to expect; read at each request")
	listen := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	certFile := flag.String("tls-cert", "", "the certificate to serve HTTPS with")
	keyFile := flag.String("tls-key", "", "the certificate's key")
	flag.Parse()
	log.Fatal(serve(files, *listen, *certFile, *keyFile))
}

func serve(files handler, listen, certFile, keyFile string) error {
	if _, err := readToken(files.tokenFile); err != nil {
		return fmt.Errorf("-token-file: %w", err)
	}
	if _, err := readInventory(files.inventoryFile); err != nil {
		return fmt.Errorf("-inventory: %w", err)
	}
	server := &http.Server{Addr: listen, Handler: files.routes(), ReadTimeout: 30 * time.Second, WriteTimeout: 30 * time.Second}
	log.Printf("serving %s on %s", files.inventoryFile, listen)
	if certFile != "" || keyFile != "" {
		return server.ListenAndServeTLS(certFile, keyFile)
	}
	return server.ListenAndServe()
}
