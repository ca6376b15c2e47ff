package client

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"inflight/internal/statedir"
	"inflight/internal/testkit"
	"inflight/internal/testkit/fieldguard"
	"inflight/model/wire"
)

func TestHandlesFixtureOfVersion1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/handles-v1.json")
	file, parseErr := statedir.Read[handlesFile]("testdata/handles-v1.json", handlesVersion)
	handles := file.Handles
	if err != nil || parseErr != nil || len(fieldguard.Unset(handles)) > 0 {
		t.Fatal(err, parseErr, fieldguard.Unset(handles))
	}
	store := handleStore{path: filepath.Join(t.TempDir(), "handles.json")}
	store.put(handles[0])
	if written, _ := os.ReadFile(store.path); !bytes.Equal(written, fixture) {
		t.Errorf("wrote %s", written)
	}
}

func TestHandlesOfTwoDashboardsAreAllKept(t *testing.T) {
	d := newDesk(t)
	d.stock()
	var dashboards sync.WaitGroup
	for range 4 {
		o := NewOperator(d.options)
		dashboards.Go(func() {
			for range 10 {
				if _, err := o.Spawn(t.Context(), heronRequest, wire.Ref{}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	dashboards.Wait()
	files, _ := os.ReadDir(filepath.Dir(d.options.HandlesFile))
	if saved := NewOperator(d.options).Access(t.Context()).Saved; len(saved) != 40 || len(files) != 1 {
		t.Errorf("%d handles in %v", len(saved), files)
	}
}

func TestHandlesExpireAndAreBounded(t *testing.T) {
	var all []savedHandle
	for i := range maxHandles + 1 {
		all = append(all, savedHandle{ID: wire.DelegationID(fmt.Sprint(i)), Expires: wire.At(time.Now().Add(time.Hour))})
	}
	kept := merged(all, savedHandle{ID: "expired", Expires: wire.At(time.Now().Add(-time.Hour))})
	if len(kept) != maxHandles || kept[0] != all[1] || kept[maxHandles-1] != all[maxHandles] {
		t.Errorf("kept %d, from %s to %s", len(kept), kept[0].ID, kept[len(kept)-1].ID)
	}
}

func TestHandlesStillWorkWhenTheirFileDoesNot(t *testing.T) {
	for content, want := range map[string]string{
		`{"version":2,"handles":{"a":"new shape"}}`: "has format 2 and this release reads 1",
		`{"version":1,"handles":[{"soc`:             "is damaged",
	} {
		d := newDesk(t)
		d.stock()
		testkit.Must(d, os.Mkdir(filepath.Dir(d.options.HandlesFile), 0o700), os.WriteFile(d.options.HandlesFile, []byte(content), 0o600))
		o := NewOperator(d.options)
		first := d.spawn(o)
		d.refused(o.HandlesProblem(), want)
		_, err := o.Act(t.Context(), cancelOf(first))
		testkit.Must(d, err)
		if after, _ := os.ReadFile(d.options.HandlesFile); string(after) != content {
			t.Errorf("the file became %s", after)
		}

		testkit.Must(d, os.Remove(d.options.HandlesFile))
		d.spawn(o)
		if saved := NewOperator(d.options).Access(t.Context()).Saved; o.HandlesProblem() != nil || len(saved) != 2 {
			t.Errorf("after the fix: %v, %v", saved, o.HandlesProblem())
		}
	}
}

func TestHandlesGoToTheStateDirectory(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	for state, want := range map[string]string{"/state": "/state", "": "/home/me/.local/state", "relative": "/home/me/.local/state"} {
		t.Setenv("XDG_STATE_HOME", state)
		if got := NewOperator(OperatorOptions{}).stock.handles.path; got != want+"/inflight/handles.json" {
			t.Errorf("%q: got %s", state, got)
		}
	}
}
