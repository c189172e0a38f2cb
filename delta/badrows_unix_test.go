//go:build unix

package delta_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/deltastore/deltastore/delta"
)

func TestBadRecordOfANamedPipeFailsWithItsPlace(t *testing.T) {
	s := newSiftTest(t)
	pipe := filepath.Join(s.dir, "pipe")
	s.must(unix.Mkfifo(pipe, 0o600))
	written := make(chan error, 1)
	go func() { written <- os.WriteFile(pipe, []byte(siftHeader+"1,a,1\n2,a,0\n"), 0o600) }()
	_, err := s.target.Append(s.ctx, delta.ReadFiles(delta.FileOptions{}, pipe))
	if err == nil || !strings.Contains(err.Error(), "pipe, line 3: ") {
		t.Fatal(err)
	}
	s.must(<-written)
}
