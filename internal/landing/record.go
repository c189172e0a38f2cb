package landing

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/internal/fileformat"
)

// Source names what a table remembers of files. There is one for all folders, so a file
// is known whichever folder, pattern or statement reaches it.
const Source = "files"

// An Entry is what a table remembers of one file.
type Entry struct{ Key, Value string }

// A stamp is what a listing shows of a file's contents. The time is in nanoseconds.
type stamp struct{ size, modified int64 }

func stampOf(f fileformat.File) stamp { return stamp{size: f.Size, modified: f.Modified.UnixNano()} }

// A record is an entry as a tracker holds it.
type record struct {
	location string
	stamp
	sum string
	// revision is that of the store, or zero.
	revision uint64
	// moved says that the file has another name now, so this one is free.
	moved bool
	// listedIn is the number of the last scan that found the file with this stamp.
	listedIn int
}

// shows reports whether a listed file is, beyond doubt, as the record has it.
func (r *record) shows(f fileformat.File) bool {
	return !r.moved && r.stamp == stampOf(f) && (r.revision == f.Revision || f.Revision == 0)
}

const (
	movedMark    = "moved"
	revisionMark = "r="
)

func parseRecord(key, value string) (*record, error) {
	size, rest, _ := strings.Cut(value, " ")
	modified, rest, _ := strings.Cut(rest, " ")
	sum, rest, _ := strings.Cut(rest, " ")
	r := &record{location: key, sum: sum}
	for mark := range strings.SplitSeq(rest, " ") {
		r.moved = r.moved || mark == movedMark
		if revision, ok := strings.CutPrefix(mark, revisionMark); ok {
			r.revision, _ = strconv.ParseUint(revision, 16, 64) // A wrong one only has the file read again.
		}
	}
	var badSize, badTime error
	r.size, badSize = strconv.ParseInt(size, 10, 64)
	r.modified, badTime = strconv.ParseInt(modified, 10, 64)
	if badSize != nil || badTime != nil || sum == "" {
		return nil, deltaerr.SideStateLost.Errorf("the table's record of the file %q is damaged: %q", key, value)
	}
	return r, nil
}

func (r *record) entry() Entry {
	value := fmt.Sprintf("%d %d %s", r.size, r.modified, r.sum)
	if r.moved {
		value += " " + movedMark
	}
	if r.revision != 0 {
		value += " " + revisionMark + strconv.FormatUint(r.revision, 16)
	}
	return Entry{Key: r.location, Value: value}
}
