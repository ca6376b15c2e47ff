package logging

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestABlockedOutputDropsLinesAndSaysHowMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		log := New(writer, slog.LevelInfo)
		const sent = 60_000
		for n := range sent {
			log.Info("line", "n", n) // if this blocked, synctest would report a deadlock
		}
		go func() {
			synctest.Wait()
			log.Info("after the gap")
			log.Close()
			_ = writer.Close()
		}()
		output, _ := io.ReadAll(reader)
		lines := strings.Split(strings.TrimSpace(string(output)), "\n")
		if len(output) > 2*maxWaitingBytes+1024 || !strings.Contains(lines[len(lines)-1], "after the gap") {
			t.Fatalf("kept %d bytes, and ended with %s", len(output), lines[len(lines)-1])
		}
		next := 0
		for _, line := range lines[:len(lines)-1] {
			var gap int
			if _, err := fmt.Sscanf(line[strings.LastIndex(line, " ")+1:], "lines=%d", &gap); err == nil {
				next += gap
			} else if strings.HasSuffix(line, fmt.Sprint(" n=", next)) {
				next++
			} else {
				t.Fatalf("want line %d, got %s", next, line)
			}
		}
		if next != sent {
			t.Errorf("the log accounts for %d of %d lines", next, sent)
		}
	})
}

func TestCloseGivesUpOnABlockedOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		defer reader.Close()
		log, began := New(writer, slog.LevelInfo), time.Now()
		log.Info("never read")
		log.Close()
		if waited := time.Since(began); waited != closeWait {
			t.Errorf("waited %v on the fake clock", waited)
		}
	})
}

func TestAFloodOfRefusalsIsSummedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output strings.Builder
		log := New(&output, slog.LevelInfo)
		for n := range 2000 {
			log.With("status", 401).Warn("refused a connection", "n", n)
			log.Warn(fmt.Sprint("http: TLS handshake error from port ", n))
			log.Info("registered")
		}
		log.Warn("refused a registration")
		<-time.After(summaryPeriod + time.Second)
		for range 12 {
			log.Warn("refused a connection", "n", "later")
		}
		log.Close()
		for part, want := range map[string]int{
			"status=401": 11, "status=401 n=1999 times=1990\n": 1, "TLS": 11, "registered": 2000,
			"refused a registration": 1, "n=later\n": 10, "n=later times=2\n": 1,
		} {
			if got := strings.Count(output.String(), part); got != want {
				t.Errorf("%q is in the log %d times, want %d", part, got, want)
			}
		}
	})
}
