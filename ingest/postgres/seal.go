package postgres

import (
	"context"
	"crypto/rand"

	"github.com/jackc/pglogrepl"
)

// A seal shows that a server's log is still the one from which a table was copied. It is a
// message written after the copy's point, which a server that was put back cannot write again.
//
// Only a slot that is behind the copy calls for it. One that has reached the copy was made with
// it, or moved there by a run that had no such doubt, so it is not from an earlier snapshot.
type seal struct {
	// Text is random, and committed before End.
	Text string        `json:"text,omitempty"`
	End  pglogrepl.LSN `json:"end,omitempty"`
	// Started stands in where no message can be written, as on a standby. See [server].
	Started int64 `json:"started,omitempty"`
}

// writeSeal must follow the making of a copy's snapshot.
func (s *session) writeSeal(ctx context.Context) (seal, error) {
	const emit = `select set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'deltastore', $1::text)
		where not pg_is_in_recovery()`
	written := seal{Text: rand.Text()}
	tag, err := s.catalog.Exec(ctx, emit, written.Text)
	if err != nil && !hasCode(err, insufficientPrivilege, readOnlyTransaction) {
		return seal{}, err
	}
	if tag.RowsAffected() == 0 {
		return seal{Started: s.server.Started}, nil
	}
	err = s.catalog.QueryRow(ctx, `select pg_current_wal_flush_lsn()::text`).Scan(&written.End)
	return written, err
}

// checkSeal looks at a table that has not changed since its copy. It says that the server has
// been put back to before that, or else that there is no telling, or neither.
func (s *session) checkSeal(ctx context.Context, last witness) (rewound, doubt string, err error) {
	switch {
	case last.Time != 0 || last.LSN <= s.feed.slot.Confirmed:
		return "", "", nil
	case last.Seal.Text == "" && last.Seal.Started == s.server.Started:
		return "", "", nil
	case last.Seal.Text == "":
		return "", "the server has restarted, and nothing shows that it still has what was copied", nil
	}
	found, known := s.sealsFound[last.Seal]
	if !known {
		// Peeking leaves the slot where it is.
		err = s.catalog.QueryRow(ctx, `
			select exists (
				select from pg_logical_slot_peek_binary_changes($1, $2::text::pg_lsn, null, 'proto_version', '1', 'publication_names', $3::text, 'messages', 'true')
				where position($4::bytea in data) > 0)`,
			s.feed.origin.Slot, last.Seal.End.String(), quote(s.publication.name), []byte(last.Seal.Text)).Scan(&found)
		if err != nil {
			return "", "", err
		}
		s.sealsFound[last.Seal] = found
	}
	if !found {
		return rewoundReason, "", nil
	}
	return "", "", nil
}
