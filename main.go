// node-cleanup removes the Node objects of machines that no longer exist.
package main

import (
	"os"

	"nodecleanup.dev/node-cleanup/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
