package main

import (
	"strings"
	"testing"
)

// A job panics if it fails. The commands are left out, as they need a program built.
func TestEveryJobRuns(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, a := range axes {
		f := newFixture(t.TempDir()+"/w", a.axis, a.sizes[0])
		for _, j := range allJobs() {
			if j.axes&a.axis != 0 && !strings.HasPrefix(j.name, "`deltactl") && f.time(j, 1) <= 0 {
				t.Errorf("%s: %s was not timed", a.unit, j.name)
			}
		}
	}
}
