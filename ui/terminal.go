package ui

import (
	"context"
	"errors"
)

// Run shows the dashboard until the user quits.
func Run(context.Context, Options) error { return errors.New("the dashboard is not built yet") }
