// Command peer runs the upstream node lifecycle controller as a process of its own, for the benchmark.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	_ "net/http/pprof"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"nodecleanup.dev/node-cleanup/test/peer"
)

func main() {
	// The defaults are a cloud controller manager's.
	options := peer.Options{Period: 5 * time.Second}
	kubeconfig := flag.String("kubeconfig", "", "path to a kubeconfig")
	profiler := flag.String("pprof-bind-address", "127.0.0.1:0", "address for Go's profiler")
	qps := flag.Int("qps", 20, "requests a second to the API server")
	flag.IntVar(&options.Workers, "workers", 1, "Nodes handled at a time")
	flag.StringVar(&options.Endpoint, "endpoint", "", "URL of the cloud double")
	flag.StringVar(&options.Token, "token", "", "the double's token")
	flag.Parse()

	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	config.QPS, config.Burst = float32(*qps), *qps*3/2
	go func() { log.Fatal(http.ListenAndServe(*profiler, nil)) }()
	log.Fatal(peer.Run(context.Background(), kubernetes.NewForConfigOrDie(config), options))
}
