package wire

import (
	"testing"

	"inflight/internal/testkit"
)

func TestTimeReadsWhatOpenABReads(t *testing.T) {
	for _, spelling := range []string{`"2027-03-04t09:10:00.5z"`, `"2027-03-04 09:10:00.5Z"`, `"2027-03-04T17:10:00.5+0800"`} {
		var got Time
		if err := got.UnmarshalJSON([]byte(spelling)); err != nil || string(testkit.Value(got.MarshalJSON())) != `"2027-03-04T09:10:00.500Z"` {
			t.Errorf("%s: %v, %v", spelling, got, err)
		}
	}
	for _, spelling := range []string{`"2027-03-04T09:10:00"`, `"9999-12-31T23:59:59-01:00"`, `17`} {
		if new(Time).UnmarshalJSON([]byte(spelling)) == nil {
			t.Errorf("%s was accepted", spelling)
		}
	}
}
