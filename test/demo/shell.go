package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/text"
)

const thingsToTry = `kubectl get nodes
kubectl get nc -o wide --watch
kubectl describe ncp demo
kubectl explain ncp.spec
kubectl annotate node worker-2 nodecleanup.dev/opt-out=true
kubectl patch ncp demo --type merge -p '{"spec":{"mode":"Manual"}}'
node-cleanup --help`

// shell keeps the cluster up, and does to its machines what the user types.
func shell(ctx context.Context, s *stage) error {
	s.screen.heading("In another terminal")
	s.screen.block(fmt.Sprintf("export KUBECONFIG=%s\nalias kubectl=%s\nalias node-cleanup=%s", text.ShellWord(s.cluster.Kubeconfig),
		text.ShellWord(filepath.Join(s.cluster.Bin, "kubectl")), text.ShellWord(s.binary)))
	s.screen.block(thingsToTry + "\ntail -f " + text.ShellWord(s.operator.LogFile))
	s.screen.heading("In this one")
	s.screen.block(help())
	s.watch.follow(func(sighting) (line, message bool) { return true, false })

	for typed := typedLines(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-s.operator.Exited():
			return fmt.Errorf("the operator ended:\n%s", s.operator.Log())
		case line, more := <-typed:
			words := strings.Fields(strings.ToLower(line))
			switch {
			case !more:
				typed = nil
				s.screen.block("The input has ended. The cluster stays up until Ctrl-C.")
			case len(words) == 0:
			case words[0] == "quit" || words[0] == "exit":
				return nil
			default:
				if err := obey(ctx, s, words); err != nil {
					s.screen.say("%s", text.Sentence("Not done: "+err.Error()))
				}
			}
		}
	}
}

func typedLines() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
	}()
	return lines
}

func obey(ctx context.Context, s *stage, words []string) error {
	command := strings.Join(words, " ")
	switch command {
	case "help":
		s.screen.block(help())
		return nil
	case "token wrong":
		return s.useWrongToken(ctx)
	case "token right":
		return s.useRightToken(ctx)
	}
	i := slices.IndexFunc(actions, func(a action) bool { return a.verb == words[0] })
	switch {
	case words[0] == "kubectl" || words[0] == "node-cleanup":
		return fmt.Errorf("run %s in another terminal, as shown above", words[0])
	case i < 0:
		return fmt.Errorf("%q is no command; type help", command)
	case len(words) != 2:
		return fmt.Errorf("name one machine, as in: %s worker-1", words[0])
	}
	return s.act(ctx, actions[i], words[1])
}

func help() string {
	var lines []string
	add := func(command, means string) { lines = append(lines, fmt.Sprintf("%-19s %s", command, means)) }
	for _, a := range actions {
		add(a.verb+" NAME", a.means)
	}
	add("token wrong|right", "give the operator another project's token, or its own")
	add("quit, or Ctrl-C", "stop the cluster and remove it")
	return strings.Join(lines, "\n") + "\n\nThe machines: " + strings.Join(machineNames, " ") + "\nFor a start, type: destroy " + podsNode
}
