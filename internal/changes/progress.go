package changes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
)

// An offset is a place in a stream: all before it has been delivered.
type offset struct {
	// Version is the next commit or, in the initial snapshot, that snapshot's.
	Version int64 `json:"version"`
	// Initial says that the snapshot's files from File on are still to come.
	Initial bool `json:"initial,omitempty"`
	File    int  `json:"file,omitempty"`
}

// progress is the state of a stream. A checkpoint folder holds it as numbered
// records, each stored with put-if-absent: one before a batch is handed over, so
// that a crash brings back the very same rows, and one after.
type progress struct {
	// Stream is new for each checkpoint. Batch ids start again at 0 with it, and
	// under an old name they would pass for replays.
	Stream     string `json:"stream"`
	Table      string `json:"table"`
	ChangeFeed bool   `json:"changeFeed"`
	// First is the version that the stream started with.
	First int64 `json:"first"`
	// Batch is the id of the rows between From and To, chosen under Policy, or
	// if those are equal, of the next rows.
	Batch  int64  `json:"batch"`
	From   offset `json:"from"`
	To     offset `json:"to"`
	Policy Policy `json:"policy"`

	// number is that of the record, from 1.
	number int64
}

const recordName = "progress-%020d.json"

// loadProgress returns the newest record, or one numbered 0 if there is none.
func loadProgress(ctx context.Context, store storage.Store) (p progress, err error) {
	for info, err := range store.List(ctx, storage.ListOptions{NamesOnly: true}) {
		if err != nil {
			return p, err
		}
		var number int64
		if _, err := fmt.Sscanf(info.Key, recordName, &number); err == nil {
			p.number = max(p.number, number)
		}
	}
	if p.number == 0 {
		return p, nil
	}
	key := fmt.Sprintf(recordName, p.number)
	data, err := store.Get(ctx, key)
	if err != nil {
		return p, err
	}
	if err := json.Unmarshal(data, &p); err != nil || p.Stream == "" || p.From.File < 0 || p.To.File < 0 {
		return p, deltaerr.CorruptFile.Errorf("%s is not a record of a stream's progress; restore it, or start a new checkpoint from a known version", storage.Join(store.Location(), key))
	}
	return p, nil
}

// save stores p as the next record, and deletes an old one.
func (p *progress) save(ctx context.Context, store storage.Store) error {
	// So many stay, for a second runner of the stream to collide with.
	const kept = 16
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	p.number++
	err = store.PutIfAbsent(ctx, fmt.Sprintf(recordName, p.number), data)
	if err == nil && p.number > 1 {
		// A runner that is further behind finds its last record deleted.
		_, err = store.Stat(ctx, fmt.Sprintf(recordName, p.number-1))
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return deltaerr.ConcurrentStream.Errorf("another stream is using the checkpoint at %s; stop one, or give each its own", store.Location())
	}
	if err != nil || p.number <= kept {
		return err
	}
	return store.Delete(ctx, fmt.Sprintf(recordName, p.number-kept))
}
