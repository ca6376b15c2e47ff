package sqlstore

import "sync/atomic"

// Faults holds why a back end's writes fail. It is safe for concurrent use.
type Faults struct {
	OnChange func() // may be nil
	current  atomic.Value
}

// Fault implements [store.Status].
func (f *Faults) Fault() string {
	fault, _ := f.current.Load().(string)
	return fault
}

// Report records the outcome of a write.
func (f *Faults) Report(err error) {
	var fault string
	if err != nil {
		fault = err.Error()
	}
	if old, _ := f.current.Swap(fault).(string); old != fault && f.OnChange != nil {
		f.OnChange()
	}
}
