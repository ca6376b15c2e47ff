package wire

import (
	"fmt"
	"strings"
	"time"
)

// Time is written as v1 writes it: UTC, with 0, 3, 6 or 9 fractional digits.
type Time struct{ time.Time }

// At returns t as it would read back from a frame: in UTC, with no monotonic reading.
func At(t time.Time) Time { return Time{t.UTC()} }

// Shifted moves a time that is set and leaves an unset one unset.
func (t Time) Shifted(by time.Duration) Time {
	if t.IsZero() {
		return t
	}
	return Time{t.Add(by)}
}

// MarshalJSON implements json.Marshaler.
func (t Time) MarshalJSON() ([]byte, error) {
	layout := "2006-01-02T15:04:05.000000000Z"
	switch nanos := t.Nanosecond(); {
	case nanos == 0:
		layout = "2006-01-02T15:04:05Z"
	case nanos%1e6 == 0:
		layout = "2006-01-02T15:04:05.000Z"
	case nanos%1e3 == 0:
		layout = "2006-01-02T15:04:05.000000Z"
	}
	out := append(make([]byte, 0, len(layout)+2), '"')
	return append(t.UTC().AppendFormat(out, layout), '"'), nil
}

// UnmarshalJSON reads RFC 3339 at any offset.
func (t *Time) UnmarshalJSON(data []byte) error {
	if t.Time.UnmarshalJSON(data) != nil {
		// OpenAB also takes a lower-case t or z, a space for the T, and an offset with no colon.
		relaxed := strings.Replace(strings.ToUpper(string(data)), " ", "T", 1)
		var err error
		if t.Time, err = time.Parse(`"`+time.RFC3339+`"`, relaxed); err != nil {
			t.Time, err = time.Parse(`"2006-01-02T15:04:05Z0700"`, relaxed)
		}
		if err != nil {
			return fmt.Errorf("%s is not an RFC 3339 time", Clip(string(data), 64))
		}
	}
	t.Time = t.UTC()
	// An offset can carry a time out of the years that RFC 3339 can write again.
	if year := t.Year(); year < 0 || year > 9999 {
		return fmt.Errorf("%s is out of range", data)
	}
	return nil
}
