package e2e

import (
	"net"
	"testing"

	"inflight/internal/testkit"
	"inflight/internal/testkit/bintest"
)

func TestCtrlCInterruptsDoctorOnAHubThatNeverAnswers(t *testing.T) {
	t.Parallel()
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer mute.Close()
	s := open(t, bintest.New(t), []string{"INFLIGHT_KEY=k"}, "doctor", "--url", mute.Addr().String(), "--namespace", "a", "--name", "b")
	s.See(`ok +key`)
	s.Type("\x03")
	s.See(`FAIL +hub +interrupted`)
}
