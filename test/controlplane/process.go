package controlplane

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Process is a program that runs beside a test, with its output in a file.
type Process struct {
	LogFile string
	command *exec.Cmd
	exited  chan struct{}
}

// StartProcess starts a program, and appends its output to the log file.
func StartProcess(logFile, program string, args ...string) (*Process, error) {
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	p := &Process{LogFile: logFile, command: exec.Command(program, args...), exited: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = log, log
	// A group of its own keeps Ctrl-C from it, so that whoever started it can stop things in order.
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(p.command.SysProcAttr)
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", program, err)
	}
	go func() {
		defer close(p.exited)
		_ = p.command.Wait() // Stop reports the exit code.
	}()
	return p, nil
}

// PID returns the process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Log returns the output so far.
func (p *Process) Log() string {
	output, _ := os.ReadFile(p.LogFile)
	return string(output)
}

// Kill ends the process with no warning.
func (p *Process) Kill() {
	_ = p.command.Process.Kill()
	<-p.exited
}

// Stop asks the process to end, and returns an error unless it does so cleanly.
func (p *Process) Stop() error {
	_ = p.command.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(40 * time.Second):
		p.Kill()
		return errors.New("the process ignored SIGTERM")
	}
	if !p.command.ProcessState.Success() {
		return fmt.Errorf("the process ended with %s", p.command.ProcessState)
	}
	return nil
}
