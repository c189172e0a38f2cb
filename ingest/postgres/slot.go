package postgres

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/deltastore/deltastore/deltaerr"
	"github.com/deltastore/deltastore/ingest"
	"github.com/deltastore/deltastore/internal/parallel"
)

// plugin is PostgreSQL's own decoder of its log.
const plugin = "pgoutput"

// A server takes a moment to notice that the last user of a slot has gone.
const (
	slotPatience = 3 * time.Second
	slotPoll     = 20 * time.Millisecond
)

// A slot is a replication slot, as the server lists it.
type slot struct {
	// Confirmed is where its stream resumes.
	Confirmed pglogrepl.LSN
	// Process is the one that is using it, or 0.
	Process int
	// Lost is set if the server no longer has the log for it.
	Lost bool
	// Fits is set if it is one of our plugin, in this database.
	Fits bool
}

// defaultSlot returns the name of a target's slot. It is the same in every run, so one
// that is killed before its first commit leaves no slot that the next would not find.
func defaultSlot(target, database string) string {
	hash := sha256.Sum256([]byte(target + "\x00" + database))
	return fmt.Sprintf("deltastore_%x", hash[:8])
}

// findSlot returns nil if there is no slot of the name.
func findSlot(ctx context.Context, conn *pgx.Conn, name string) (*slot, error) {
	// Newer servers have more columns, and more reasons to invalidate a slot.
	return queryFirst[slot](ctx, conn, `
		select coalesce(confirmed_flush_lsn, '0/0')::text, coalesce(active_pid, 0),
			coalesce(wal_status = 'lost', false) or to_jsonb(s) ->> 'invalidation_reason' is not null,
			coalesce(plugin = $2 and database = current_database(), false)
		from pg_replication_slots s where slot_name = $1`, name, plugin)
}

// lockSlot returns a slot that nobody is using, or nil if there is none. Until unlockSlot or
// the end of conn no other run gets past here, so only one makes, drops or starts the slot.
func lockSlot(ctx context.Context, conn *pgx.Conn, name string) (*slot, error) {
	deadline := time.Now().Add(slotPatience)
	locked := false
	for {
		if !locked {
			err := conn.QueryRow(ctx, `select pg_try_advisory_lock(hashtextextended('deltastore ' || $1, 0))`, name).Scan(&locked)
			if err != nil {
				return nil, err
			}
		}
		found, err := findSlot(ctx, conn, name)
		if err != nil {
			return nil, err
		}
		if locked && (found == nil || found.Process == 0) {
			return found, nil
		}
		if time.Now().After(deadline) {
			return nil, slotInUse(name, found)
		}
		if err := parallel.Sleep(ctx, slotPoll); err != nil {
			return nil, err
		}
	}
}

func unlockSlot(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `select pg_advisory_unlock_all()`)
	return err
}

func slotInUse(name string, found *slot) error {
	user := "another run that is starting"
	if found != nil && found.Process != 0 {
		user = fmt.Sprintf("another run, through PostgreSQL's process %d", found.Process)
	}
	return ingest.Passing(deltaerr.SourceInUse.Errorf("the slot %s is in use by %s", name, user))
}

func dropSlot(ctx context.Context, conn *pgx.Conn, name string) error {
	_, err := conn.Exec(ctx, `select pg_drop_replication_slot($1)`, name)
	return err
}

// createSlot makes a slot, or a temporary one if name is "". It returns the point at which its
// stream starts, and the name of a snapshot that shows just the transactions before that point.
// The snapshot can be imported until conn takes another command.
func createSlot(ctx context.Context, conn *pgconn.PgConn, name string) (start pglogrepl.LSN, snapshot string, err error) {
	options := pglogrepl.CreateReplicationSlotOptions{Temporary: name == "", SnapshotAction: "EXPORT_SNAPSHOT"}
	if options.Temporary {
		name = "deltastore_copy_" + strings.ToLower(rand.Text())
	}
	made, err := pglogrepl.CreateReplicationSlot(ctx, conn, name, plugin, options)
	if hasCode(err, configurationLimit) {
		return 0, "", notReady("raise max_replication_slots, or remove a slot that is no longer needed",
			"PostgreSQL has no replication slot to spare; a run takes one, and briefly a second to add a table")
	}
	if err != nil {
		return 0, "", err
	}
	start, err = pglogrepl.ParseLSN(made.ConsistentPoint)
	return start, made.SnapshotName, err
}

// flushLog makes the server flush transactions that committed asynchronously, since it sends
// no others. It does so by committing a message, which no stream of ours is sent.
func flushLog(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `
		select set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'deltastore', '')
		where case when not pg_is_in_recovery() then pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn() end`)
	if hasCode(err, insufficientPrivilege, readOnlyTransaction) {
		// Those transactions are then left to the next run.
		return nil
	}
	return err
}

// readForks returns the point at which the server left each timeline before the given one.
func readForks(ctx context.Context, conn *pgconn.PgConn, timeline int32) (map[int32]pglogrepl.LSN, error) {
	if timeline == 1 {
		return nil, nil
	}
	history, err := pglogrepl.TimelineHistory(ctx, conn, timeline)
	if hasCode(err, undefinedFile) {
		return nil, nil
	}
	return parseForks(string(history.Content)), err
}

// parseForks reads a timeline's history, whose other lines are blank or comments.
func parseForks(history string) map[int32]pglogrepl.LSN {
	forks := map[int32]pglogrepl.LSN{}
	for line := range strings.Lines(history) {
		var timeline int32
		var high, low uint32
		if _, err := fmt.Sscanf(line, "%d %X/%X", &timeline, &high, &low); err == nil {
			forks[timeline] = pglogrepl.LSN(high)<<32 | pglogrepl.LSN(low)
		}
	}
	return forks
}
