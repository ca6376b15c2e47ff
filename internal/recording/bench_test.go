package recording

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"inflight/internal/testkit"
	"inflight/model"
	"inflight/model/wire"
)

var benchRate = flag.Float64("recording.rate", 7, "changes a second in BenchmarkDay's recording; a tenth of them end a delegation")

func recordDay(b *testing.B) (path string) {
	path = filepath.Join(b.TempDir(), "day.jsonl")
	file, err := os.Create(path)
	testkit.Must(b, err)
	defer file.Close()
	_, err = file.WriteString(`{"format":"inflight-recording","version":1}` + "\n")
	testkit.Must(b, err)
	for source := newSession(1, false, time.Duration(4*float64(time.Second) / *benchRate)); source.now.Before(epoch.Add(24 * time.Hour)); {
		var lines []byte
		for _, change := range source.take(100) {
			text, err := wire.Marshal(change)
			testkit.Must(b, err)
			lines = append(append(lines, text...), '\n')
		}
		_, err = file.Write(lines)
		testkit.Must(b, err)
	}
	return path
}

// BenchmarkDay times the first batch of a day-long recording, its indexing, and seeks to random times.
func BenchmarkDay(b *testing.B) {
	path := recordDay(b)
	open := func(b *testing.B) *Player {
		p, err := Open(path, nil)
		testkit.Must(b, err)
		p.Pause(true)
		feed(b, p)
		return p
	}
	b.Run("open", func(b *testing.B) {
		for b.Loop() {
			testkit.Must(b, open(b).Close())
		}
	})
	began, p := time.Now(), open(b)
	defer p.Close()
	<-p.index.done
	indexing := time.Since(began)
	b.Run("ten-seconds-back", func(b *testing.B) {
		for to := epoch.Add(20 * time.Hour); b.Loop(); to = to.Add(-10 * time.Second) {
			p.Seek(to)
			feed(b, p)
		}
	})
	b.Run("seek", func(b *testing.B) {
		dice, fleet := rand.New(rand.NewPCG(1, 2)), model.New()
		var slowest time.Duration
		for b.Loop() {
			began := time.Now()
			p.Seek(epoch.Add(time.Duration(dice.Int64N(int64(24 * time.Hour)))))
			changes, err := p.Next(b.Context())
			testkit.Must(b, err)
			fleet.Apply(changes[0])
			slowest = max(slowest, time.Since(began))
		}
		b.ReportMetric(float64(slowest.Milliseconds()), "slowest-ms")
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
		b.ReportMetric(float64(p.file.Size())/1e6, "file-MB")
		b.ReportMetric(indexing.Seconds(), "index-s")
		b.ReportMetric(float64(len(p.index.checkpoints)), "checkpoints")
	})
}
