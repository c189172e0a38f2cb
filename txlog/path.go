package txlog

import (
	"context"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/storage"
)

// Dir is the log's folder within a table.
const Dir = "_delta_log"

const (
	lastCheckpointKey = Dir + "/_last_checkpoint"
	sidecarDir        = Dir + "/_sidecars"
	versionDigits     = 20
)

func versionKey(version int64, suffix string) string {
	return fmt.Sprintf("%s/%0*d%s", Dir, versionDigits, version, suffix)
}

func commitKey(version int64) string   { return versionKey(version, ".json") }
func checksumKey(version int64) string { return versionKey(version, ".crc") }

// cutVersion splits a name that starts with a version and a dot.
func cutVersion(name string) (version int64, rest string, ok bool) {
	digits, rest, _ := strings.Cut(name, ".")
	if len(digits) != versionDigits {
		return 0, "", false
	}
	n, err := strconv.ParseUint(digits, 10, 62)
	return int64(n), rest, err == nil
}

// EncodePath returns the path that an action gives to a file of the table.
func EncodePath(key string) string {
	// A colon could be taken for the end of a scheme.
	return strings.ReplaceAll((&url.URL{Path: key}).EscapedPath(), ":", "%3A")
}

// decodePath undoes [EncodePath]. Some writers never encoded, so a path that
// is no valid URI stands for itself.
func decodePath(logPath string) string {
	if strings.Contains(logPath, "%") {
		if decoded, err := url.PathUnescape(logPath); err == nil {
			return decoded
		}
	}
	return logPath
}

// canonicalPath is equal for the spellings that engines give to one file.
func canonicalPath(logPath string) string {
	if local, ok := strings.CutPrefix(logPath, "file:/"); ok {
		logPath = "/" + strings.TrimLeft(strings.TrimPrefix(local, "/localhost/"), "/")
	}
	return decodePath(logPath)
}

// Locate resolves the path of an action. For a file within the table's folder,
// however it is spelled, the store is the table's own. A table that is not on
// local disk may not name a local file.
func (l *Log) Locate(ctx context.Context, logPath string) (store storage.Store, key string, err error) {
	name, root := canonicalPath(logPath), l.store.Location()
	local := strings.HasPrefix(name, "/")
	if !local && storage.Scheme(logPath) == "" {
		if key = path.Clean(name); storage.CheckKey(key) != nil {
			return nil, "", deltaerr.CorruptLog.Errorf("the log of %s names %q, which is not a file within the table", root, logPath)
		}
		return l.store, key, nil
	}
	if local && storage.Scheme(root) != "" || !local && storage.Scheme(name) == "file" {
		return nil, "", deltaerr.CorruptLog.Errorf("the log of %s names the local file %q, which only a local table may", root, logPath)
	}
	if local {
		name, root = path.Clean(name), filepath.ToSlash(root)
		if filepath.VolumeName(name[1:]) != "" {
			name = name[1:]
		}
	}
	if key, ok := strings.CutPrefix(name, root+"/"); ok {
		return l.store, key, storage.CheckKey(key)
	}
	folder, key := storage.Split(name)
	if !local && strings.Contains(folder, "?") {
		return nil, "", deltaerr.CorruptLog.Errorf("the log of %s names a file by a URL with a query, which could redirect the request", root)
	}
	if cached, ok := l.folders.Load(folder); ok {
		return cached.(storage.Store), key, nil
	}
	if store, err = l.opts.Open(ctx, folder); err == nil {
		l.folders.Store(folder, store)
	}
	return store, key, err
}

// name returns the full name of one of the table's files, for messages.
func (l *Log) name(key string) string { return storage.Join(l.store.Location(), key) }
