package cli

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"inflight/internal/config"
	"inflight/internal/query"
	"inflight/internal/transport/socket"
)

// socketFlag is the --socket of a command that talks to a runtime and to nothing else.
type socketFlag struct{ given string }

func addSocketFlag(command *cobra.Command, whose string) *socketFlag {
	flag := new(socketFlag)
	command.PersistentFlags().StringVar(&flag.given, "socket", "",
		"`path` of "+whose+" socket (default $"+socket.PathVariable+", else ~/.openab/run/agent.sock)")
	return flag
}

func (f *socketFlag) path() (string, error) {
	if f.given == "" {
		return socket.DefaultPath()
	}
	return config.ExpandHome(f.given), nil
}

// acceptYes lets a script give --yes to every write alike, also to one that never asks.
func acceptYes(c *cobra.Command) {
	c.Flags().BoolP("yes", "y", false, "accepted as by the other acts; "+c.Name()+" never asks")
}

// decimalFlag is a whole number in base 10. The library's own integers would read a script's 0300 as octal.
type decimalFlag[N ~int32 | ~uint64] struct {
	value   *N
	example string
}

func decimal[N ~int32 | ~uint64](value *N, example string) decimalFlag[N] {
	return decimalFlag[N]{value, example}
}

func (f decimalFlag[N]) Type() string   { return "number" }
func (f decimalFlag[N]) String() string { return fmt.Sprint(*f.value) }

func (f decimalFlag[N]) Set(typed string) error {
	number, err := strconv.ParseInt(typed, 10, 64)
	if fits := int64(N(number)) == number && (N(number) < 0) == (number < 0); err != nil || !fits {
		return errors.New("give a whole number " + f.example)
	}
	*f.value = N(number)
	return nil
}

func secondsFlag(value *uint64) decimalFlag[uint64] { return decimal(value, "of seconds, such as 300") }

// durationFlag reads a length of time as filters do, so it takes days too.
type durationFlag time.Duration

func (f *durationFlag) Type() string { return "duration" }

func (f *durationFlag) String() string {
	if *f == 0 {
		return "" // so that the help shows no default
	}
	return time.Duration(*f).String()
}

func (f *durationFlag) Set(typed string) error {
	length, ok := query.ParseDuration(typed)
	if !ok {
		return errors.New("give a length with its unit, such as 90s, 45m, 2h or 1d")
	}
	*f = durationFlag(length)
	return nil
}
