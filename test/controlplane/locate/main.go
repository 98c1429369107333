// Command locate prints the folder with the control plane's programs, and builds them first if need be.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"nodecleanup.dev/node-cleanup/test/controlplane"
)

func main() {
	dir, err := controlplane.Binaries(context.Background(), os.Stderr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dir)
}
