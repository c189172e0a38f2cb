package txlog

import (
	"context"
	"errors"
	"io/fs"

	json "github.com/goccy/go-json"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
)

type totals struct {
	TableSizeBytes int64 `json:"tableSizeBytes"`
	NumFiles       int64 `json:"numFiles"`
}

// A checksum is PROTOCOL.md's "Version Checksum File".
type checksum struct {
	TxnID string `json:"txnId,omitempty"`
	totals
	NumMetadata       int64     `json:"numMetadata"`
	NumProtocol       int64     `json:"numProtocol"`
	InCommitTimestamp int64     `json:"inCommitTimestampOpt,omitempty"`
	Metadata          *Metadata `json:"metadata"`
	Protocol          *Protocol `json:"protocol"`
}

func (l *Log) writeChecksum(ctx context.Context, s *Snapshot, txnID string, t totals) error {
	text := marshal(checksum{txnID, t, 1, 1, s.inCommitTimestamp, new(s.metadata.normalized()), s.protocol})
	// Only a version's winner writes this, and readers do without it, so it
	// needs neither a condition nor a sync.
	return storage.Put(ctx, l.store, checksumKey(s.version), append(text, '\n'))
}

// readChecksum returns nil if the version has no checksum file. An empty one,
// which a crash of the machine can leave, counts as none.
func (l *Log) readChecksum(ctx context.Context, version int64) (*checksum, error) {
	text, err := l.store.Get(ctx, checksumKey(version))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var c checksum
	if err := json.Unmarshal(text, &c); err != nil || c.NumMetadata != 1 {
		return nil, deltaerr.CorruptFile.Errorf("%s is not a version checksum; it can be deleted without loss", l.name(checksumKey(version)))
	}
	return &c, nil
}

// countFiles returns the totals of s by loading its files.
func (s *Snapshot) countFiles(ctx context.Context) (*totals, error) {
	files, err := s.Files(ctx)
	if err != nil {
		return nil, err
	}
	t := &totals{files.TotalSize(), int64(files.Len())}
	s.totals.Store(t)
	return t, nil
}

// totalsAfter returns the totals of s, which is base after c. An append adds to
// the last ones, and returns nil sooner than load the files.
func (p *proposal) totalsAfter(ctx context.Context, base, s *Snapshot, c *Commit) (*totals, error) {
	if !p.onlyNewFiles() {
		return s.countFiles(ctx)
	}
	var t totals
	if known := base.totals.Load(); known != nil {
		t = *known
	} else if base.version >= 0 {
		previous, err := p.log.readChecksum(ctx, base.version)
		if previous == nil {
			return nil, err
		}
		t = previous.totals
	}
	for _, a := range c.Adds {
		t.NumFiles++
		t.TableSizeBytes += a.Size
	}
	s.totals.Store(&t)
	return &t, nil
}

// VerifyChecksum compares s with its version checksum file, if it has one. They
// disagree if the error matches [deltaerr.ChecksumMismatch].
func (s *Snapshot) VerifyChecksum(ctx context.Context) error {
	recorded, err := s.log.readChecksum(ctx, s.version)
	if recorded == nil {
		return err
	}
	actual, err := s.countFiles(ctx)
	if err != nil {
		return err
	}
	name := s.log.name(checksumKey(s.version))
	switch m := recorded.Metadata; {
	case recorded.totals != *actual:
		return deltaerr.ChecksumMismatch.Errorf("%s records %d files of %d bytes, but the log gives %d of %d; a commit or checkpoint up to this version was changed or cut off",
			name, recorded.NumFiles, recorded.TableSizeBytes, actual.NumFiles, actual.TableSizeBytes)
	case m != nil && (m.ID != s.metadata.ID || m.SchemaString != s.metadata.SchemaString), recorded.Protocol != nil && !recorded.Protocol.equal(*s.protocol):
		return deltaerr.ChecksumMismatch.Errorf("%s records other metadata or another protocol than the log gives", name)
	}
	return nil
}
